"""Tells spikes that are a record's own, such as rain, glitches, narrow lines and pacing pulses, from foreign ones."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import flat_stretches
from stillwave.dsp.median import running_median
from stillwave.noise.whiteness import has_signal

_FEWEST_IN_TIME = 12  # spikes. Fewer may well be evenly spread by chance.
_FEWEST_FOR_FLANKS = 5
_FEWEST_SHARPER, _MODEST = 10, 50  # bends; times the noise
_LIKE_SIZE = 3  # times the usual height of the record's own spikes
_LEAST_FLANK = 0.12  # of a peak's height, in its two neighbours together
_SURE_FLANKS = 5  # times the noise: about three deviations of the median of sums of two
_RINGING, _SWINGS = 16, 0.88  # samples on each side; and the quantile of their bends that one more spike cannot raise
_CROWDED, _FEWEST_IN_A_CROWD = 0.001, 5  # spikes of each sign, a sample and in all; ringing gives far fewer
_SHORTEST_JUDGED = 16  # samples, from which a record can be told to hold nothing
_CALM_DRAWS = 64  # places at which the calm parts of a record are looked for
_LIKE_SWING = 0.25  # of a spike's height
_LEAST_DWELL = 16  # samples on a level
_LONGEST_EDGE = 4  # samples from one level to the next
_BEAT_WINDOWS = (48, 192)  # samples after a spike, within which its beat is looked for
_CHANCE_DRAWS = 200


def belongs(x: Array, mended: Array, spans: Array, insist: bool) -> Array:
    """For each spike, whether it stays. `mended` is `x` without them all, and `spans` holds their starts and stops.

    With `insist`, only spikes that recur as part of the signal stay.
    """
    excess = x - mended
    tops = np.array([start + np.abs(excess[start:stop]).argmax() for start, stop in spans])
    heights = excess[tops]
    recur = _keep_time(tops) or _have_flanks(mended, spans, heights) or _lead_beats(mended, spans[:, 0])
    if recur or insist:
        return recur & _of_like_size(heights, heights)
    if _holds_nothing(mended) or _holds_nothing(mended[~flat_stretches(mended, 3, sloping=True)]):  # and without gaps
        return np.ones(len(spans), bool)
    noise = _noise(mended)
    own = _reach_a_level(mended, mended[tops], heights, noise)
    # Among a crowd of both signs, the peaks and swings beside a spike are more spikes, which were missed.
    of_rarer_sign = min(np.count_nonzero(heights > 0), np.count_nonzero(heights < 0))
    crowd = of_rarer_sign > max(_CROWDED * len(x), _FEWEST_IN_A_CROWD)
    if not crowd:
        own |= _share_a_shape(x, excess != 0, tops, heights, noise)
    if own.mean() > 0.5:  # the others are the same thing, seen less clearly
        own |= _of_like_size(heights, heights[own])
    if not crowd:
        own |= _lie_in_ringing(mended, tops, heights)
    return own | _overshoot(mended, spans, heights) | _are_a_tail(mended, heights, noise)


def _of_like_size(heights: Array, own_heights: Array) -> Array:
    return np.abs(heights) < _LIKE_SIZE * np.median(np.abs(own_heights))


def is_bell(x: Array, spans: Array) -> Array:
    """For each spike, whether a Gaussian or Lorentzian peak on a slope fits it about as well as the noise allows."""
    at, noise = np.arange(-7, 8), _noise(x)
    centres, widths = (
        grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(-1.5, 1.5, 31), np.geomspace(1.3, 8, 24))
    )
    distances = (2 * (at - centres) / widths) ** 2
    bells = _detrended(np.vstack([0.5**distances, 1 / (1 + distances), (0.5**distances + 1 / (1 + distances)) / 2]))
    around = _detrended(_windows(x, (spans.sum(axis=1) - 1) // 2, at))
    energy = np.vecdot(around, around)
    misfit = energy - ((around @ bells.T) ** 2 / np.vecdot(bells, bells)).max(axis=1)
    return misfit < 2.5 * len(at) * noise**2 + 0.004 * energy


def _noise(x: Array) -> float:
    return 0.6 * float(np.median(np.abs(np.diff(x, 2))))


def _windows(x: Array, places: Array, offsets: Array) -> Array:
    return x[np.clip(places[..., None] + offsets, 0, len(x) - 1)]


def _detrended(rows: Array) -> Array:
    ramp = np.arange(rows.shape[-1]) - (rows.shape[-1] - 1) / 2
    return rows - rows.mean(axis=-1, keepdims=True) - (rows @ ramp / (ramp @ ramp))[..., None] * ramp


def _holds_nothing(mended: Array) -> bool:
    """Whether the spikes are all that there is, beside a constant and white noise."""
    if len(mended) < _SHORTEST_JUDGED:
        return False
    rest = mended - np.median(mended)
    limit = 4 * np.median(np.abs(rest))  # smaller events of the same sort are still in it
    rest = np.clip(rest, -limit, limit)
    return bool(limit < 1e-9 or not has_signal(rest / rest.std()))


def _keep_time(places: Array) -> bool:
    gaps = np.diff(places)
    gaps = gaps[gaps > 2]
    if len(gaps) + 1 < _FEWEST_IN_TIME:
        return False
    return bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) > 0.75)


def _have_flanks(mended: Array, spans: Array, heights: Array) -> bool:
    """Whether the spikes are on average flanked by a shape of their own, as the tips of beats or impacts are."""
    if len(spans) < _FEWEST_FOR_FLANKS:
        return False
    around = np.hstack([_windows(mended, spans[:, 0], np.arange(-8, 0)), _windows(mended, spans[:, 1], np.arange(8))])
    flanks = _detrended(around)[:, 4:12] / heights[:, None]
    typical = np.median(flanks, axis=0)
    error = 1.86 * np.median(np.abs(flanks - typical), axis=0) / np.sqrt(len(spans))
    return bool(np.any(np.abs(typical) > np.maximum(0.04, (5 + 30 / len(spans)) * error)))


def _lead_beats(mended: Array, places: Array) -> bool:
    """Whether one and the same prominent wave follows the spikes, as it does not follow places drawn by chance."""
    places = places[:: len(places) // 32 + 1]
    if len(places) < 2:
        return False
    for length in _BEAT_WINDOWS:
        offsets = np.arange(0, length, length // 48)
        after = _detrended(_windows(mended, places, offsets))
        if (likeness := _likeness(after)) > 0.4 + 0.8 / len(places):
            drawn = np.random.default_rng(0).integers(0, len(mended), (_CHANCE_DRAWS, len(places)))
            by_chance = _detrended(_windows(mended, drawn, offsets))
            prominent = np.abs(after.mean(axis=0)).max() > 3 * np.median(by_chance.std(axis=-1))
            if prominent and likeness > np.quantile(_likeness(by_chance), 0.99):
                return True
    return False


def _likeness(windows: Array) -> Array:
    """1 where the windows are equal, and about 0 where they are unrelated."""
    total, energy = windows.sum(axis=-2), np.square(windows).sum(axis=(-2, -1))
    return (np.vecdot(total, total) / (energy + 1e-300) - 1) / (windows.shape[-2] - 1)


def _are_a_tail(mended: Array, heights: Array, noise: float) -> Array:
    """Whether each spike is a modest one in a rough record, which has many sharper bends that were not repaired."""
    bends = np.abs(np.diff(mended, 2)) / 2
    rank = max(len(bends) - max(_FEWEST_SHARPER, len(bends) // 2000, 2 * len(heights)), 0)
    return np.abs(heights) < min(np.partition(bends, rank)[rank], _MODEST * noise)


def _lie_in_ringing(mended: Array, tops: Array, heights: Array) -> Array:
    """Whether each spike is one swing among others, in a stretch that is far more restless than the calm ones."""
    bends = np.abs(np.diff(mended, 2)) / 2
    places = np.r_[tops - 1, np.linspace(0, len(bends), _CALM_DRAWS, dtype=int)]
    unrest = np.quantile(_windows(bends, places, np.arange(-_RINGING, _RINGING + 1)), _SWINGS, axis=1)
    return unrest[: len(tops)] > np.maximum(_LIKE_SWING * np.abs(heights), 2 * np.quantile(unrest[len(tops) :], 0.25))


def _overshoot(mended: Array, spans: Array, heights: Array) -> Array:
    """Whether each spike sits on a step from one level to another, which a foreign one would seldom hit."""
    before, after = _windows(mended, spans[:, 0], np.arange(-6, 0)), _windows(mended, spans[:, 1], np.arange(6))
    scatter = np.maximum(np.ptp(before, axis=1), np.ptp(after, axis=1))
    return np.abs(after.mean(axis=1) - before.mean(axis=1)) > np.maximum(0.1 * np.abs(heights), 3 * scatter)


def _reach_a_level(mended: Array, bases: Array, heights: Array, noise: float) -> Array:
    """Whether each spike goes from one of the record's levels to another, or wraps round as its other jumps do."""
    values, sizes, tops = np.sort(mended), np.abs(heights), bases + heights
    reach = np.clip(3 * noise, 0.02 * sizes, 0.15 * sizes)
    base, between, top = (
        np.searchsorted(values, level + reach) - np.searchsorted(values, level - reach)
        for level in (bases, bases + heights / 2, tops)
    )
    on_levels = np.minimum(base, top) > np.maximum(_LEAST_DWELL, 4 * between)
    span = values[-1] - values[0]
    inside = np.abs(tops - (values[0] + values[-1]) / 2) < 0.55 * span
    jump = np.abs(mended[_LONGEST_EDGE:] - mended[:-_LONGEST_EDGE]).max()
    wraps = inside & (sizes > 0.8 * span) & (np.abs(np.diff(mended)).max() > 0.8 * span)
    return wraps | (on_levels & (jump > 0.4 * sizes))


def _share_a_shape(x: Array, spiked: Array, tops: Array, heights: Array, noise: float) -> Array:
    """Whether each spike is about as wide as the record's narrow peaks, which were not taken for spikes."""
    own, rise = np.zeros(len(tops), bool), x - running_median(x, 11)
    for sign in np.unique(np.sign(heights)):
        alike = np.sign(heights) == sign
        high = np.flatnonzero((sign * rise > max(6 * noise, 0.1 * np.median(np.abs(heights[alike])))) & ~spiked)
        shapes = _windows(rise, high, np.arange(-3, 4)) / rise[high, None]
        is_top, is_narrow = shapes.max(axis=1) <= 1, np.abs(shapes[:, [0, 1, 5, 6]]).max(axis=1) < 0.35
        flanks = (shapes[:, 2] + shapes[:, 4])[is_top & is_narrow]
        # Spikes that were missed have flanks of noise, or by chance another spike, whose median is nothing.
        sizes = flanks * np.abs(rise[high[is_top & is_narrow]])
        beyond_chance = len(sizes) and np.median(sizes) * np.sqrt(len(sizes)) > _SURE_FLANKS * noise
        flanks = flanks[flanks > _LEAST_FLANK]
        if beyond_chance and len(flanks) >= 0.3 * np.count_nonzero(alike):
            own_flanks = _windows(rise, tops, np.array([-1, 1])).sum(axis=1) / heights
            own |= alike & (own_flanks + 2 * noise / np.abs(heights) > flanks.min() / 2)
    return own
