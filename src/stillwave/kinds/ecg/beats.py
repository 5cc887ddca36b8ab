"""Finds heartbeats in noise. A beat is taken only where the record shows it: the rhythm alone never adds one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands, windows
from stillwave.kinds.ecg.families import sort_into_families
from stillwave.kinds.ecg.odds import weigh
from stillwave.kinds.ecg.rhythm import likeliest

_REACH = 0.12  # seconds on each side of a beat's centre by which its shape is judged
_SLACK = 0.07  # how far a beat may move to fit its family
_FREEDOM = 6  # independent values of the noise in one lead's view of one beat
_QRS_HERTZ = (1.5, 60)
_QRS_SECONDS = 0.06  # over which power is smoothed into one peak for each complex
_BEAT_BLOCK = 1.5  # seconds, which hold a beat at any rate above 40 a minute
_FEW_BEATS, _CLEAR_ALONE = 8, 6  # with so few beats there is no rhythm to judge, and clarity must vouch for them
_SLOWEST_PAIR = 7  # seconds for two intervals
_IRREGULARITY = (1.5, 3, 30), (0.2, 0.5, 0.7)  # by clarity: the clearer the beats, the less regular they need be
_FULL_WEIGHT_HERTZ = 10  # wide ventricular beats need the bands below, but T waves and electrode motion fill those too
_MOST_CONTRAST = 0.1  # of the best band's signal: a floor under the noise, so that no quiet band takes all the weight
_OWN_PEAK, _NEIGHBOURHOOD = 0.25, 0.6  # seconds around a candidate
_WAVE = 0.1  # of the neighbourhood's peak: below it, a candidate is a neighbour's P or T wave
_FAINTEST, _ABOVE_NOISE = 0.015, 2  # of the typical peak and of the floor. Lower finds small beats, and more noise.


@dataclass(frozen=True, eq=False)
class Beats:
    """The centre of each beat in order, its family, and the power of the noise under it in `view`."""

    places: Array
    families: Array
    noise: Array
    view: Array
    """The leads, filtered to show QRS complexes best."""
    clarity: float
    """The usual beat's power over that of the noise."""

    @property
    def interval(self) -> float:
        return float(np.median(np.diff(self.places)))

    def rhythmic(self, fs: float) -> bool:
        """Whether these could be a heart's beats, and not the peaks of noise."""
        if len(self.places) < _FEW_BEATS:
            return self.clarity > _CLEAR_ALONE
        alive = np.median(self.places[2:] - self.places[:-2]) < _SLOWEST_PAIR * fs
        return bool(alive and irregularity(self.places) < np.interp(self.clarity, *_IRREGULARITY))


def irregularity(places: Array) -> float:
    """The interquartile range of the intervals over their median. They are taken in pairs, to allow for bigeminy."""
    low, usual, high = np.quantile(places[2:] - places[:-2], (0.25, 0.5, 0.75))
    return float((high - low) / usual)


def qrs_weights(parts: Array, noise_parts: Array | None, bands: Bands) -> Array:
    """For each band of each lead, a weight by how far QRS complexes stand out in it."""
    used = (bands.centres > _QRS_HERTZ[0]) & (bands.centres < _QRS_HERTZ[1])

    def power_of(split: Array, seconds: float) -> Array:
        return bands.smooth(bands.frames(split[used] ** 2), seconds)[..., bands.inside_frames]

    power = power_of(parts, _QRS_SECONDS)
    beats = np.median(_blocks(power, bands.span(_BEAT_BLOCK)).max(axis=-1), axis=-1) + 1e-12
    if noise_parts is None:
        noise = 1.5 * np.quantile(power, 0.3, axis=-1)
    else:
        noise = np.quantile(power_of(noise_parts, 0.3), 0.6, axis=-1)
    tilt = np.minimum(bands.centres[used, None] / _FULL_WEIGHT_HERTZ, 1)
    signal = np.maximum(beats - 3 * noise, 0.02 * beats) * tilt
    weights = np.zeros(parts.shape[:2], np.float32)
    wiener_gain, least_noise = signal / (signal + noise), _MOST_CONTRAST * signal.max(axis=0)
    weights[used] = np.sqrt(tilt * wiener_gain / (noise * tilt + least_noise))
    return weights


def find_beats(view: Array, noise_view: Array | None, live: Array, bands: Bands) -> Beats | None:
    """The beats in the `live` frames of `view`, or None. `noise_view` is the noise alone, where that is known."""
    envelope = bands.smooth(bands.frames((view**2).sum(axis=0)), _QRS_SECONDS)
    if noise_view is None:
        floor = 1.4 * ndimage.percentile_filter(envelope, 25, bands.span(1))
    else:
        floor = 1.2 * ndimage.median_filter(bands.smooth(bands.frames((noise_view**2).sum(axis=0)), 0.1), bands.span(1))
    frames = _candidates(envelope, floor, bands)
    frames = frames[live[frames]]
    if len(frames) < 2:
        return None
    places, noise = frames * bands.hop + bands.hop // 2, floor[frames] + 1e-6
    step = bands.step
    reach, slack = bands.count(_REACH) // step, bands.count(_SLACK) // step
    around = windows(view, places - (reach + slack) * step, 2 * (reach + slack) * step + 1)[..., ::step]
    shifted = windows(around, np.arange(2 * slack + 1), 2 * reach + 1).transpose(1, 2, 0, 3)
    shifted = shifted.reshape(len(places), 2 * slack + 1, -1) / np.float32(np.sqrt(2 * reach + 1))
    families = sort_into_families(shifted, noise)
    if families.sizes[0] < 2:
        return None
    moved = places[:, None] + np.arange(-slack, slack + 1) * step
    odds = weigh(shifted, families, moved / bands.fs, noise, _FREEDOM * len(view))
    places = moved[np.arange(len(places)), odds.shifts]
    order, times = np.argsort(places, kind="stable"), places / bands.fs
    kept = order[np.isfinite(odds.logs[order])]
    if len(kept) >= 2:
        kept = kept[likeliest(times[kept], odds.logs[kept], odds.steepness[kept], np.sort(times[odds.anchors]))]
    if len(kept) < 2:
        return None
    labels = np.unique(odds.labels[kept], return_inverse=True)[1]
    return Beats(_sharpened(view, places[kept], labels, bands), labels, noise[kept], view, odds.clarity)


def _blocks(x: Array, size: int) -> Array:
    size = min(size, x.shape[-1])
    return x[..., : x.shape[-1] // size * size].reshape(*x.shape[:-1], -1, size)


def _candidates(envelope: Array, floor: Array, bands: Bands) -> Array:
    """The frames at which the envelope peaks well above the noise."""
    tops = ndimage.percentile_filter(_blocks(envelope, bands.span(_BEAT_BLOCK)).max(axis=-1), 30, 15, mode="mirror")
    typical = np.interp(np.arange(len(envelope)) / bands.span(_BEAT_BLOCK) - 0.5, np.arange(len(tops)), tops)
    peak = envelope == ndimage.maximum_filter1d(envelope, bands.span(_OWN_PEAK))
    peak &= envelope > _WAVE * ndimage.maximum_filter1d(envelope, bands.span(_NEIGHBOURHOOD))
    peak &= envelope > np.maximum(_FAINTEST * typical, _ABOVE_NOISE * floor) + 1e-6
    first = bands.inside_frames.start - 1
    return first + np.flatnonzero(peak[first : bands.inside_frames.stop + 1])


def _sharpened(view: Array, places: Array, labels: Array, bands: Bands) -> Array:
    """The places to the nearest sample, by correlation with each family's mean."""
    reach, moves = bands.count(_REACH), np.arange(-bands.step, bands.step + 1)
    for family in np.flatnonzero(np.bincount(labels) > 1):
        starts = places[labels == family] - reach
        shape = windows(view, starts, 2 * reach + 1).mean(axis=1)
        scores = [np.einsum("lkt,lt->k", windows(view, starts + move, 2 * reach + 1), shape) for move in moves]
        places[labels == family] += moves[np.argmax(scores, axis=0)]
    return places
