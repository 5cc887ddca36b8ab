"""Cleans a few minutes of one or more leads: finds the beats, fits their shapes, and sifts what is left."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.atrial import WAVES, audited
from stillwave.kinds.ecg.bands import Bands, power
from stillwave.kinds.ecg.beats import Lead, beat_times, leads_of_one_heart
from stillwave.kinds.ecg.families import Beats
from stillwave.kinds.ecg.peaks import r_peaks
from stillwave.kinds.ecg.residue import heart_share
from stillwave.kinds.ecg.shapes import fit_beats
from stillwave.kinds.ecg.trust import absent, lapses, loud

_SURE = 3  # log odds, below which beats are little more than guesses
_MISFIT = 0.15  # of a fitted complex's power: a beat of which more is left is spared
_NEARLY_ALL = 0.9  # of the atrial bands: where so much is kept, an audit has no lasting wave to give back
_SPREAD = 0.2  # of their power, by which the beats of one family may differ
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
    bands, leads = Bands(fs, leads.shape[1]), leads - leads.mean(axis=1, keepdims=True)
    sizes = np.diff(leads).std(axis=1, keepdims=True).astype(np.float32) + 1e-9
    x = bands.padded(leads / sizes)
    beats = Beats(parts := bands.split(x), bands.inside.start + np.rint(times * fs).astype(int), bands, _SPREAD)
    # No beats are fitted in the margins, so those are made afresh.
    cleaned = bands.padded(fit_beats(x, beats, bands, _BEATS_PER_TREND)[:, bands.inside])
    residue = parts - (model := bands.split(cleaned))
    left, fitted = power(residue), power(model)
    waves, centres = bands.within(*WAVES), bands.nearest(beats.places)
    misfits = (left[waves][..., centres] - _MISFIT * fitted[waves][..., centres]).sum(axis=0) > 0
    share = heart_share(left, fitted, beats, _spared(judged, times, misfits, bands), bands)
    if (lost := lapses(beats, bands) | absent(parts, model, beats, bands)).any():
        share[1:] += (1 - share[1:]) * bands.smooth(lost, 0.1)
    cleaned += bands.join(kept := residue * share)
    if np.median(share[waves][..., :: bands.span(1)].min(axis=(0, 1))) < _NEARLY_ALL:
        cleaned += audited(residue - kept, left, beats, bands)
    peaks = np.unique(np.clip(r_peaks(cleaned, beats, bands) - bands.inside.start, 0, leads.shape[1] - 1))
    doubtful = lost | (odds < _SURE)[beats.nearest] | loud(left, fitted, beats, bands)
    cleaned, doubtful = cleaned[:, bands.inside] * sizes, doubtful.repeat(bands.hop, axis=1)[:, bands.inside]
    return [Heart(samples, peaks, doubt, len(leads)) for samples, doubt in zip(cleaned, doubtful, strict=True)]


def _spared(judged: list[Lead], times: Array, unfitted: Array, bands: Bands) -> Array:
    """For each lead, 1 in the frames of a peak that may be a beat but was not taken, or of one that is `unfitted`."""
    spared = np.zeros((len(judged), bands.frames), np.float32)
    for row, lead, own in zip(spared, judged, unfitted, strict=True):
        maybe = lead.times[lead.odds > _POSSIBLE]
        alone = np.searchsorted(times, maybe - _SAME_BEAT) == np.searchsorted(times, maybe + _SAME_BEAT)
        frames = bands.nearest(bands.inside.start + (np.append(maybe[alone], times[own]) * bands.fs).astype(int))
        row[frames[:, None] + np.arange(*map(bands.span, _BEAT))] = 1
    return spared
