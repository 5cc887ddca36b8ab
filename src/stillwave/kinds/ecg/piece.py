"""Cleans a few minutes of one or more leads: finds the beats, fits their shapes, and sifts what is left."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands
from stillwave.kinds.ecg.beats import Lead, beat_times, leads_of_one_heart
from stillwave.kinds.ecg.families import sorted_beats
from stillwave.kinds.ecg.peaks import r_peaks
from stillwave.kinds.ecg.residue import heart_share
from stillwave.kinds.ecg.shapes import fit_beats
from stillwave.kinds.ecg.trust import absent, lapses, loud, misfits, unsure
from stillwave.noise.drift import drift_wave

_SLOW_HERTZ = 0.15  # what is slower is set aside, so that the ends of a piece meet
_POSSIBLE = -3  # the log odds from which a peak is spared, though it is not listed
_SAME_BEAT, _BEAT = 0.15, (-0.08, 0.3)  # seconds from a peak
_BEATS_PER_TREND = 6  # fine enough to follow an ST episode of ten beats


@dataclass(frozen=True, eq=False)
class Heart:
    """One lead's ECG, right but for what lies below 0.5 Hz; or, where `beats` is empty, the lead as it came."""

    samples: Array
    beats: Array
    doubtful: Array
    """True at the samples where it cannot be read."""
    leads: int = 1


def hearts_in(raw: Array, calmed: Array, fs: float) -> list[Heart]:
    """The ECG in each row of `calmed`, by the beats in `raw`. What is left of denoised noise might pass for beats."""
    hearts = [Heart(row.astype(np.float32), np.zeros(0, int), np.ones(len(row), bool)) for row in calmed]
    leads = [Lead.of(row, fs) for row in raw]
    for group in leads_of_one_heart(leads) if len(leads) > 1 else [[0]]:
        if (found := beat_times(judged := [leads[i] for i in group])).size:
            for lead, heart in zip(group, _cleaned(calmed[group], found, judged, fs), strict=True):
                hearts[lead] = heart
    return hearts


def _cleaned(leads: Array, found: Array, judged: list[Lead], fs: float) -> list[Heart]:
    times, odds = found
    bands, slow = Bands(fs, leads.shape[1]), np.array([drift_wave(row, fs, _SLOW_HERTZ) for row in leads])
    x = bands.padded(leads - slow)
    sizes = x.std(axis=1, keepdims=True) + 1e-9
    x /= sizes
    places = bands.inside.start + np.rint(times * fs).astype(int)
    beats = sorted_beats(bands.split(x), places, bands)
    fitted = fit_beats(x, beats, bands, _BEATS_PER_TREND)
    residue, model = bands.residue(x, fitted), bands.split(fitted)
    kept = heart_share(
        residue, model, beats, _spared(judged, times, misfits(residue, model, beats, bands), bands), bands
    )
    lost = lapses(beats, bands) | absent(residue, model, beats, bands)
    if lost.any():
        kept[1:] += (residue - kept)[1:] * bands.smooth(lost.astype(np.float32), 0.1)
    cleaned = fitted + bands.join(kept)
    peaks = np.unique(np.clip(r_peaks(cleaned, beats, places, bands) - bands.inside.start, 0, leads.shape[1] - 1))
    doubtful = bands.samples(lost | unsure(beats, odds, bands) | loud(residue, model, beats, bands))[:, bands.inside]
    restored = (cleaned[:, bands.inside] * sizes + slow).astype(np.float32)
    return [Heart(samples, peaks, doubt, len(leads)) for samples, doubt in zip(restored, doubtful, strict=True)]


def _spared(judged: list[Lead], times: Array, unfitted: Array, bands: Bands) -> Array:
    """For each lead, 1 in the frames of a peak that may be a beat but was not taken, or of one that is `unfitted`."""
    spared = np.zeros((len(judged), bands.frames), np.float32)
    for row, lead, own in zip(spared, judged, unfitted, strict=True):
        maybe = lead.times[lead.odds > _POSSIBLE]
        alone = np.searchsorted(times, maybe - _SAME_BEAT) == np.searchsorted(times, maybe + _SAME_BEAT)
        frames = bands.nearest(bands.inside.start + (np.append(maybe[alone], times[own]) * bands.fs).astype(int))
        row[frames[:, None] + np.arange(*map(bands.span, _BEAT))] = 1
    return spared
