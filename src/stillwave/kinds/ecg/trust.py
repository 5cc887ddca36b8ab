"""Where a lead cannot be read. The answers are masks, with a column for each frame and mostly a row for each lead."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.scaling import long_runs
from stillwave.kinds.ecg.atrial import WAVES
from stillwave.kinds.ecg.bands import Bands
from stillwave.kinds.ecg.families import Beats

_QRS_HERTZ, _WAVE_HERTZ = (7, 40), (1.5, 25)
_LAPSE_SECONDS, _LAPSE_INTERVALS = 3, 2.5
_BEAT_SECONDS = 0.3  # on each side
_FAINTEST = 0.04  # of the power of a lead's usual beats
_LOUD = 0.25  # of the ECG's power: artefact that can hide a beat, or pass for one
_ATRIAL_WEIGHT = 0.4  # so that coarse flutter is not loud


def lapses(beats: Beats, bands: Bands) -> Array:
    """Long stretches with no beat. One lead cannot tell a pause from a dead electrode, nor fibrillation from motion."""
    seconds = max(_LAPSE_SECONDS, _LAPSE_INTERVALS * beats.interval / bands.fs) - 2 * _BEAT_SECONDS
    return long_runs((beats.distance > _BEAT_SECONDS) & (beats.between == 1), bands.span(seconds))


def absent(parts: Array, model: Array, beats: Beats, bands: Bands) -> Array:
    """Where a lead lacks the beats that the others show. `parts` holds its bands, and `model` those of the fit."""
    qrs, centres = bands.within(*_QRS_HERTZ), bands.nearest(beats.places)
    if model.shape[1] == 1:
        return np.zeros((1, bands.frames), bool)
    fitted, shown = ((model[qrs].conj() * each[qrs]).real.sum(axis=0) for each in (model, parts))
    fitted, shown = (bands.smooth(each, _LAPSE_SECONDS / 2)[:, centres] for each in (fitted, shown))
    return (shown < fitted / 2 + _FAINTEST * np.median(fitted, axis=1, keepdims=True))[:, beats.nearest]


def loud(left: Array, fitted: Array, beats: Beats, bands: Bands) -> Array:
    """Where the power that the beats have `left` is about as great as that of the `fitted` beats."""
    size = np.median(bands.smooth(fitted[1:].sum(axis=0), 2)[:, bands.nearest(beats.places)], axis=1)
    waves, atria = (left[bands.within(*hertz)].sum(axis=0) for hertz in (_WAVE_HERTZ, WAVES))
    return bands.smooth(waves - (1 - _ATRIAL_WEIGHT) * atria, 1) > _LOUD * size[:, None]
