"""Finds spikes: runs of samples that begin abruptly, and without which an autoregressive model fits far better.

Each run that the model's innovations point to gets a likelihood ratio: that its samples had something added to them,
against that the signal is louder there for a moment. Neighbouring spikes hide one another, and all of them spoil the
model, so the search starts from a median filter's guess and sweeps the record a few times. Between sweeps it learns
how common spikes are, and how wide.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel, subroutine
from stillwave.core.parallel import limit_threads, on_cores, thread_count
from stillwave.dsp.median import running_median
from stillwave.dsp.pieces import cut
from stillwave.dsp.prediction import local_error_filters
from stillwave.dsp.scaling import runs
from stillwave.dsp.smoothing import running_mean

NARROW, WIDEST = 2, 64  # samples: a glitch, and a click in music
_SECTION, _BLOCK = 2**15, 256  # samples that share what is learned of the spikes, and a model
_SURROUNDINGS = 2**12  # samples that are searched where one bends sharply
_ORDER, _BEHIND = 16, 8  # innovations after a run and before it, which show how loud the signal is there
_AROUND = _ORDER + _BEHIND
_SWEEPS = 3
_MOST = 0.75  # of the spikes are no wider than the usual ones
_LONG = 12  # samples, beyond which one more makes a spike hardly less likely
_NEARBY = 33  # samples over which the first guesses judge how rough the record is
_STRAY = 1.75  # mean steps from the median, for the first guess
_SHARP = 5.5  # mean bends: noise goes so far in one sample of a hundred thousand
_PLAIN = 3.0  # mean steps of the record: a lower spike is lost among them
_TAIL, _BEYOND_TAIL = 0.98, 2.5  # a quantile of the noise, and a multiple of it that even Laplace noise seldom reaches
_CORE = 0.25  # of its height: where a spike's width is measured
_ABRUPT = 0.5  # of its height: the least that a spike bends where it begins. A heartbeat is rounder.
_FEWEST_LEVELS = 6  # with fewer, a step between values is no flicker of the last digit
_ROUNDING = 1e-13  # of the range
_CLIPPED_AT = 3.0  # mean sizes, in a robust variance
# In variances of the innovations:
_ALARM, _CALM = 12.0, 1.5
_EVIDENCE, _MORE_EVIDENCE = 36.0, 6.0  # that a lone spike must explain, and each further sample of it
_RARITY = 3.0  # times the log of the distance between spikes: what one like the others must explain, if that is less
_LIKE_HEIGHT = 0.3  # of the median height


class _Prior(NamedTuple):
    """What is expected of a section's spikes."""

    widest: int
    width: int
    """Up to which there are known to be some."""
    evidence: float
    """That a narrow one needs, if it is no lower than `like_height`."""
    like_height: float
    price: float
    """Of each further sample, in twice the log of its odds."""


@dataclass(frozen=True, eq=False)
class Spikes:
    """A record `mended` of all its spikes, their starts and stops, and their heights and widths."""

    mended: Array
    spans: Array
    heights: Array
    widths: Array

    def places(self, chosen: Array) -> Array:
        """The indices of the samples of the `chosen` spikes."""
        return np.concatenate([np.zeros(0, int), *(np.arange(*span) for span in self.spans[chosen])])


def find_spikes(
    x: Array, noise: float = 0.0, plain: bool = False, stated_width: int = 0, widest: int = WIDEST
) -> Spikes:
    """`x` is finite and real, in double precision, and holds white noise of at least the deviation `noise`.

    With `plain`, only those are sought that are plain to see, which is far quicker where there are none. A long
    flat pulse is taken for a level, and is found only up to a `stated_width`. No run is tried beyond `widest`, so that
    a spike beside a sharp event is not merged with it.
    """
    sections, lowest = cut(len(x), _SECTION, 0), 0.0
    if plain:
        stride = len(x) // _SECTION | 1
        lowest = _PLAIN * np.abs(x[1::stride] - x[:-1:stride]).mean()
        suspects = np.concatenate([at.start + _sharp_bends(x[at], lowest) for at in sections])
        pieces = cut(len(x), _SURROUNDINGS, 0)
        sections = [pieces[i] for i in sorted({*np.searchsorted([at.stop for at in pieces], suspects, "right")})]
    if not sections:
        return Spikes(x, np.zeros((0, 2), int), np.zeros(0), np.zeros(0, int))
    padded, mended = np.pad(x, (_AROUND, _AROUND + WIDEST), "reflect"), x.copy()

    def mend(at: slice) -> None:
        section = padded[at.start : at.stop + 2 * _AROUND + WIDEST]
        found = _mended(section, noise, plain, stated_width, widest)
        # Where most are narrow they go first, or one beside a step or a heartbeat would pass for a wide one.
        widths = np.zeros(0) if plain else np.diff(runs(found != section))
        if widths.size and (usual := int(np.quantile(widths, _MOST)) + 1) < min(widths.max(), 2 * NARROW):
            found = _mended(_mended(section, noise, plain, stated_width, usual), noise, plain, stated_width, WIDEST)
        mended[at] = found[_AROUND : -_AROUND - WIDEST]

    with limit_threads(1 if plain else thread_count()):  # on short pieces, threads mostly wait for the interpreter
        on_cores(mend, sections)
    differs = mended != x
    spans, changed = runs(differs), np.flatnonzero(differs)
    heights = np.maximum.reduceat(np.abs(x[changed] - mended[changed]), changed.searchsorted(spans[:, 0]))
    if plain:
        residuals = [mended[at] - running_median(mended[at], 2 * NARROW + 1) for at in sections]
        lowest = max(lowest, _BEYOND_TAIL * np.quantile(np.abs(np.concatenate(residuals)), _TAIL))
    widths, dropped = np.diff(spans)[:, 0], heights <= lowest
    for i in np.flatnonzero(widths > 1):  # a run may hold a low tail, or two spikes and the calm between them
        run = slice(*spans[i])
        cores = run.start + runs(np.abs(x[run] - mended[run]) > _CORE * heights[i])
        core = x[slice(*cores[np.diff(cores).argmax()])]
        widths[i] = len(core)
        dropped[i] |= len(core) > max(_BEHIND, stated_width) and np.ptp(core) < _CORE * heights[i]  # a level of its own
    # A run that only leads from one level to another is an edge.
    before, across, after = np.abs(np.diff(padded[_AROUND + spans.repeat(2, axis=1) + [-2, -1, 0, 1]])).T
    dropped |= (widths <= 2 * NARROW) & (across > heights) & (np.maximum(before, after) < _CORE * across)
    # Beyond its ends the record is only mirrored. The corner that this leaves is wide, or as low as the steps there.
    for at_end, end in ((spans[:, 0] <= NARROW, mended[:_BEHIND]), (spans[:, 1] >= len(x) - NARROW, mended[-_BEHIND:])):
        dropped |= at_end & ((widths > NARROW) | (heights < _PLAIN * np.abs(np.diff(end)).max()))
    for start, stop in spans[dropped]:
        mended[start:stop] = x[start:stop]
    return Spikes(mended, spans[~dropped], heights[~dropped], widths[~dropped])


def repair_spikes(x: Array, widest: int = NARROW, plain: bool = False) -> tuple[Array, Array]:
    """A copy of `x` without its spikes of up to `widest` samples, and the indices of their samples."""
    found, repaired = find_spikes(x, plain=plain, stated_width=widest if widest < WIDEST else 0), x.copy()
    places = found.places(found.widths <= widest)
    repaired[places] = found.mended[places]
    return repaired, places


def _sharp_bends(x: Array, lowest: float) -> Array:
    bends = np.abs(x[2:] - 2 * x[1:-1] + x[:-2])
    sharp = (bends > np.maximum(_SHARP * running_mean(bends, 2 * _NEARBY - 1), lowest)).nonzero()[0]
    if not len(sharp):
        return sharp
    around = x.take(sharp[:, None] + np.arange(-NARROW, 2 * NARROW + 1), mode="clip")
    return 1 + sharp[bends[sharp] > _ABRUPT * np.ptp(around, axis=1)]


def _mended(x: Array, noise: float, plain: bool, stated_width: int, widest: int) -> Array:
    """`x` has `_AROUND` samples of margin before it, and `WIDEST` more after it."""
    inside, median = slice(_AROUND, len(x) - _AROUND - WIDEST), running_median(x, 2 * NARROW + 1)
    steps = np.abs(np.diff(x, prepend=x[0]))
    last_digit = steps.min(where=steps > 0, initial=np.ptp(median) / _FEWEST_LEVELS)
    least = max(noise, last_digit / 2, _ROUNDING * np.ptp(x)) ** 2
    mended = np.where(np.abs(x - median) > _STRAY * running_mean(steps, _NEARBY), median, x)
    prior = _Prior(widest, stated_width, _EVIDENCE, 0.0, _price(1 / (1 + NARROW)))
    for done in range(_SWEEPS):
        filters = local_error_filters(mended, _ORDER, _BLOCK)
        # A loud click teaches its own model to expect it, so the first models are those from just before.
        _sweep(x, mended, filters if done else np.roll(filters, 2, axis=0), least, prior)
        excess = np.abs(x - mended)[inside]
        if not len(spans := runs(excess > 0)):
            break
        widths = np.diff(spans)
        prior = prior._replace(price=_price((np.count_nonzero(widths > NARROW) + 0.5) / (len(spans) + 1)))
        if not plain:
            prior = prior._replace(
                width=max(stated_width, min(int(np.median(widths)) + 1, _LONG)),
                evidence=min(_EVIDENCE, _RARITY * np.log(len(x) / len(spans))),
                like_height=_LIKE_HEIGHT * np.median(np.maximum.reduceat(excess, spans[:, 0])),
            )
    return np.concatenate([x[: inside.start], mended[inside], x[inside.stop :]])


def _price(wide_share: float) -> float:
    return 1 - 2 * np.log(wide_share)


@kernel
def _sweep(x: Array, mended: Array, filters: Array, least: float, prior: _Prior) -> None:
    """Judge each run of `mended` anew, with the others as they are, and look for more."""
    innovations, basis = np.empty(len(x)), np.empty((WIDEST, 2 * WIDEST + _ORDER))
    trial, excess = np.empty(_AROUND + 2 * WIDEST), np.empty(WIDEST)
    at, end = _AROUND, len(x) - _AROUND - WIDEST
    for block in range(len(filters)):
        taps, stop = filters[block], min((block + 1) * _BLOCK, end)
        low, high = max(stop - _BLOCK - _AROUND, _ORDER), stop + WIDEST + _ORDER
        _predict(mended[low - _ORDER : high], taps, innovations[low:high])
        usual = max(_robust_variance(innovations[low:high]), least)
        for k in range(WIDEST):
            basis[k, WIDEST + _ORDER + k] = 0
        while at < stop:
            if mended[at] == x[at] and innovations[at] ** 2 <= _ALARM * usual:
                at += 1
                continue
            for i in range(at, at + WIDEST):
                if mended[i] == x[i]:
                    break
                _move(mended, innovations, taps, i, x[i])
            best, first, width = 0.0, at, 0
            if innovations[at] ** 2 > _ALARM * max(usual, _robust_variance(innovations[at - _BEHIND : at]) / 2):
                for start in range(max(at - NARROW, _AROUND), at + 1):  # its first sample may be a low one
                    most = min(end - start, prior.widest)
                    score, found = _best_run(
                        innovations[start - _BEHIND :], taps, basis, most, usual, prior, best, trial, excess
                    )
                    if found:
                        best, first, width = score, start, found
            for i in range(width):
                _move(mended, innovations, taps, first + i, mended[first + i] - excess[i])
            at = max(at + 1, first + width)


@subroutine
def _best_run(
    innovations: Array,
    taps: Array,
    basis: Array,
    most: int,
    usual: float,
    prior: _Prior,
    best: float,
    trial: Array,
    found: Array,
) -> tuple[float, int]:
    """The score and width of the likeliest run from `_BEHIND` on, if it beats `best`. Its excess goes into `found`.

    The score is twice the log of the likelihood ratio, less a price for each further sample.
    """
    size = WIDEST + _AROUND
    for i in range(len(trial)):
        trial[i] = innovations[i] if i < size else 0
    left, excess, gain, width = trial[_BEHIND:], trial[size:], 0.0, 0
    for w in range(1, most + 1):
        row = _direction(basis, taps, w - 1)
        along = _dot(row, left, w + _ORDER)
        for i in range(w + _ORDER):
            left[i] -= along * row[i]
        height = 0.0
        for i in range(w):
            excess[i] += along * row[size - _BEHIND + i]
            height = max(height, abs(excess[i]))
        gain += along**2
        variance = max(_dot(trial, trial, w + _AROUND) / _AROUND, usual)
        free = min(w, _LONG) if w <= prior.width else w  # the samples that count as free to take any value
        score = (
            (_AROUND + free) * np.log((_AROUND * variance + gain) / (_AROUND + free))
            - _AROUND * np.log(variance)
            - free * np.log(_dot(excess, excess, w) / w + variance)
            - prior.price * (min(free, _LONG) - 1)
            - max(free - _LONG, 0)
        )
        bend = _bend(excess, w)
        if bend > _ABRUPT * height and score > best:
            # Glitches come in crowds, and must not count as loudness against one another.
            loudness = max(_robust_variance(trial[: w + _AROUND]), usual) if w <= max(NARROW, prior.width) else variance
            needed = loudness * (prior.evidence if w <= NARROW and height > prior.like_height else _EVIDENCE)
            if gain - _MORE_EVIDENCE * (w - 1) * loudness > max(needed, _step_gain(innovations[_BEHIND:], taps, w)):
                best, width = score, w
                for i in range(w):
                    found[i] = excess[i]
        if w > NARROW and (variance < _CALM * usual or bend < min(_ABRUPT * height, np.sqrt(_EVIDENCE * usual))):
            break
    return best, width


@subroutine
def _direction(basis: Array, taps: Array, k: int) -> Array:
    """What sample `k` of a run can take from the innovations that those before it cannot, and then the run's change.

    These are orthonormal, by Gram and Schmidt, and are made when a block first needs them.
    """
    row, size = basis[k], WIDEST + _ORDER
    if not row[size + k]:
        for i in range(len(row)):
            row[i] = taps[i - k] if k <= i <= k + _ORDER else i == size + k
        for earlier in range(max(k - _ORDER, 0), k):
            other = basis[earlier]
            overlap = _dot(taps, other[k:], _ORDER + 1)
            for i in range(len(row)):
                row[i] -= overlap * other[i]
        norm = np.sqrt(_dot(row, row, size))
        for i in range(len(row)):
            row[i] /= norm
    return row


@subroutine
def _bend(excess: Array, width: int) -> float:
    """The largest second difference where a run begins."""
    bend, before, last = 0.0, 0.0, 0.0
    for i in range(min(width, NARROW + 1)):
        bend, before, last = max(bend, abs(excess[i] - 2 * last + before)), last, excess[i]
    return bend


@subroutine
def _step_gain(innovations: Array, taps: Array, width: int) -> float:
    """What a shift to another level, where the run begins, would explain of the same innovations."""
    most = 0.0
    for at in range(min(width, NARROW + 1) + 1):
        response, along, norm = 0.0, 0.0, 0.0
        for k in range(width + _ORDER - at):
            response += taps[k] if k <= _ORDER else 0
            along += response * innovations[at + k]
            norm += response**2
        most = max(most, along**2 / norm)
    return most


@subroutine
def _predict(x: Array, taps: Array, innovations: Array) -> None:
    """Fill in the innovations of all but the first `_ORDER` samples, about their mean."""
    total = 0.0
    for i in range(len(innovations)):
        innovations[i] = 0
    for k in range(_ORDER + 1):
        earlier = x[_ORDER - k :]
        for i in range(len(innovations)):
            innovations[i] += taps[k] * earlier[i]
    for i in range(len(innovations)):
        total += innovations[i]
    for i in range(len(innovations)):
        innovations[i] -= total / len(innovations)


@subroutine
def _move(mended: Array, innovations: Array, taps: Array, at: int, to: float) -> None:
    for k in range(_ORDER + 1):
        innovations[at + k] += (to - mended[at]) * taps[k]
    mended[at] = to


@subroutine
def _robust_variance(values: Array) -> float:
    """From a mean size that large values cannot pull, which unlike a median needs no sorting."""
    size = np.inf
    for _ in range(_SWEEPS):
        total = 0.0
        for i in range(len(values)):
            total += min(abs(values[i]), _CLIPPED_AT * size)
        size = total / len(values)
    return np.pi / 2 * size**2


@subroutine
def _dot(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total
