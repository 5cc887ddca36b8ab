"""Cleans a few minutes of one or more leads: finds the beats, fits their shapes, and sifts what is left."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import flat_stretches
from stillwave.denoising.method import Trace
from stillwave.kinds.ecg.bands import Bands
from stillwave.kinds.ecg.beats import Beats, find_beats, irregularity, qrs_weights
from stillwave.kinds.ecg.peaks import r_peaks
from stillwave.kinds.ecg.residue import heart_share
from stillwave.kinds.ecg.shapes import fit_beats
from stillwave.kinds.ecg.trust import absent, loud, recognised, unreadable, without_lapses
from stillwave.noise.drift import drift_wave

_SHORTEST_SECONDS = 1.5
_BURIED_EVIDENCE = 4  # twice what the pulse enhancer needs, as real noise is skewed too
_SHORTEST_BURIED = 20  # seconds
_SMALLEST_BURIED = 0.08  # of the power; muscle noise often holds a trace of the heart, which makes no ECG of it
_BEATS_PER_TREND = 6  # fine enough to follow an ST episode of ten beats
_MANY, _REGULAR = 24, 0.2  # beats, and their irregularity: peaks of noise have 0.3 or more
_SWELL = 3  # how much more than the others one lead may grow in power, as it does at an ectopic beat
_TOGETHER = 0.4  # the correlation of QRS activity from which two channels count as leads of one heart


@dataclass(frozen=True, eq=False)
class Heart:
    """One lead's ECG, right but for what lies below 0.5 Hz; or, where `beats` is empty, the lead as it came."""

    samples: Array
    beats: Array
    doubtful: Array
    """True at the samples where it cannot be read."""
    leads: int = 1

    @property
    def plain(self) -> bool:
        """Whether the beats are many, regular and mostly readable."""
        return len(self.beats) >= _MANY and irregularity(self.beats) < _REGULAR and self.doubtful.mean() < 0.5


def hearts_in(channels: Array, fs: float) -> list[Heart]:
    """The ECG in each row of `channels`."""
    hearts = [Heart(row.astype(np.float32), np.zeros(0, int), np.ones(len(row), bool)) for row in channels]
    if channels.shape[1] < _SHORTEST_SECONDS * fs:
        return hearts
    bands = Bands(fs, channels.shape[1])
    slow = np.array([drift_wave(row, fs, 0.15) for row in channels])
    sizes = np.maximum((channels - slow).std(axis=1, keepdims=True), 1e-9)
    x = bands.padded((channels - slow) / sizes)
    parts = bands.split(x)
    view = _view(qrs_weights(parts, None, bands), parts)
    # Filters leave faint ripples in a flat stretch or a bridged gap, which would stand out there like beats.
    bends = np.array([~flat_stretches(row, bands.count(0.1), sloping=True) for row in channels])
    live = bands.smooth(bands.frames(bands.padded(bends)), 0.1) > 1e-4
    groups = _leads_of_one_heart(view, bands)
    while groups:
        leads = groups.pop()
        if found := _clean(x[leads], parts[:, leads], view[leads], live[leads], bands):
            for lead, samples, doubtful in zip(leads, *found[1:], strict=True):
                restored = samples * sizes[lead] + slow[lead]
                hearts[lead] = Heart(restored.astype(np.float32), found[0], doubtful, len(leads))
        elif len(leads) > 1:
            groups += [[lead] for lead in leads]
    return hearts


def _view(weights: Array, parts: Array) -> Array:
    return np.einsum("bl,blt->lt", weights, parts)


def _leads_of_one_heart(view: Array, bands: Bands) -> list[list[int]]:
    activity = np.sqrt(bands.smooth(bands.frames(view**2), 0.1))
    activity = (activity / (bands.smooth(activity, 1.5) + 1e-9))[:, bands.inside_frames]
    activity -= activity.mean(axis=1, keepdims=True)
    activity /= np.linalg.norm(activity, axis=1, keepdims=True) + 1e-9
    together = (activity @ activity.T > _TOGETHER) | np.eye(len(view), dtype=bool)
    groups, free = [], np.ones(len(view), bool)
    while free.any():
        members = free & together[np.argmax(free * (together & free).sum(axis=1))]
        groups.append(np.flatnonzero(members).tolist())
        free &= ~members
    return groups


def _clean(x: Array, parts: Array, view: Array, live: Array, bands: Bands) -> tuple[Array, Array, Array] | None:
    """The R peaks, the cleaned leads, and where each is in doubt."""
    beats = _evident_beats(x, parts, view, live.max(axis=0), bands)
    if beats and (known := recognised(beats, parts, bands)).any():
        beats, lapses = without_lapses(beats, known, bands)
    else:
        beats, lapses = _buried_beats(x, parts, view, bands) if len(x) == 1 else None, []
    if beats is None or len(beats.places) < 2:
        return None
    fitted = fit_beats(x, beats, bands, rounds=2, beats_per_trend=_BEATS_PER_TREND)
    residue, model = bands.residue(x, fitted), bands.split(fitted)
    kept = heart_share(residue, model, beats, bands)
    power = bands.smooth(bands.frames(model[1:].sum(axis=0) ** 2), 2)
    size = np.median(power[:, beats.places // bands.hop], axis=1, keepdims=True)
    cleaned = fitted + kept.sum(axis=0)
    lost = unreadable(lapses, residue, size, bands) | absent(residue, model, beats, live, bands)
    if lost.any():
        cleaned += (x - parts[0] - cleaned) * bands.samples(bands.smooth(lost.astype(np.float32), 0.1))
    doubtful = lost | loud(residue, size, bands)
    peaks = r_peaks(cleaned, beats, bands) - bands.inside.start
    return peaks, cleaned[:, bands.inside], bands.samples(doubtful)[:, bands.inside]


def _evident_beats(x: Array, parts: Array, view: Array, live: Array, bands: Bands) -> Beats | None:
    heed = _heed(view, bands)
    if (rough := find_beats(heed * view, None, live, bands)) is None:
        return None
    # What a first fit leaves is a fair sample of the noise, with no T waves in it. The second search knows it.
    noise = bands.residue(x, fit_beats(x, rough, bands, rounds=1))
    weights = qrs_weights(parts, noise, bands)
    return find_beats(heed * _view(weights, parts), heed * _view(weights, noise), live, bands)


def _heed(view: Array, bands: Bands) -> Array:
    """A weight for each sample, which falls where one lead is far louder than usual and the others are not."""
    if len(view) == 1:
        return np.ones((1, 1), np.float32)
    power = bands.smooth(bands.frames(view**2), 0.6)
    swell = power / (np.median(power[:, bands.inside_frames], axis=1, keepdims=True) + 1e-12)
    shared = np.maximum(np.sort(swell, axis=0)[(len(view) - 1) // 2], 1)
    return bands.samples(np.minimum(_SWELL * shared / (swell + 1e-12), 1))


def _buried_beats(x: Array, parts: Array, view: Array, bands: Bands) -> Beats | None:
    """Beats that are weaker than the noise in their own bands. The pulse enhancer finds them by their skew."""
    in_bands = (parts[:, 0, bands.inside] ** 2).mean(axis=1)
    slow, fast = in_bands[bands.within(0.7, 4)].sum(), in_bands[bands.within(4, np.inf)].sum()
    motion = slow > fast / 2  # it repeats too, and only detail could tell it from a heart
    if motion or bands.inside.stop - bands.inside.start < bands.count(_SHORTEST_BURIED):
        return None
    from scipy.signal import find_peaks  # both are slow to import

    from stillwave.denoising.published.pulse import HOSPulse

    found = HOSPulse(bands.count(0.55) | 1).estimate(Trace(x[0, bands.inside].astype(float)))
    power = (found.samples - found.samples.mean()) ** 2
    sharp = np.mean(power**2) > 6 * power.mean() ** 2
    sizeable = _SMALLEST_BURIED * (slow + fast) < power.mean() < 0.5
    if not (found.ok and found.settings["evidence"] > _BURIED_EVIDENCE and sharp and sizeable):
        return None
    peaks = find_peaks(power, distance=bands.count(0.25))[0]
    places = bands.inside.start + peaks[power[peaks] > 0.3 * np.quantile(power[peaks], 0.9)]
    beats = Beats(places, np.zeros(len(places), int), np.ones(len(places)), view, clarity=1)
    return beats if beats.rhythmic(bands.fs) else None
