"""Where a lead cannot be read. The answers are masks, with a row for each lead and mostly a column for each frame."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg import atrial
from stillwave.kinds.ecg.bands import Bands, power
from stillwave.kinds.ecg.families import Beats

_QRS_HERTZ, _WAVE_HERTZ = (7, 40), (1.5, 25)
_LAPSE_SECONDS, _LAPSE_INTERVALS = 3, 2.5
_BEAT_SECONDS = 0.3  # on each side
_FAINTEST = 0.04  # of the power of a lead's usual beats
_MISFIT = 0.15  # of a fitted complex's power
_SURE = 3  # log odds
_LOUD = 0.25  # of the ECG's power: artefact that can hide a beat, or pass for one
_ATRIAL_WEIGHT = 0.4  # so that coarse flutter is not loud


def lapses(beats: Beats, bands: Bands) -> Array:
    """Long stretches with no beat. One lead cannot tell a pause from a dead electrode, nor fibrillation from motion."""
    edges = np.concatenate([[bands.inside.start], beats.places, [bands.inside.stop]])
    found, margin = np.zeros((1, bands.frames), bool), bands.count(_BEAT_SECONDS)
    for i in np.flatnonzero(np.diff(edges) > max(bands.count(_LAPSE_SECONDS), _LAPSE_INTERVALS * beats.interval)):
        found[
            :,
            (edges[i] + margin * (i > 0)) // bands.hop : (edges[i + 1] - margin * (i < len(beats.places))) // bands.hop
            + 1,
        ] = True
    return found


def absent(residue: Array, model: Array, beats: Beats, bands: Bands) -> Array:
    """Where a lead lacks the beats that the others show. `model` holds the bands of the fit, `residue` of the rest."""
    qrs, centres = bands.within(*_QRS_HERTZ), bands.nearest(beats.places)
    if model.shape[1] == 1:
        return np.zeros((1, bands.frames), bool)
    fitted, shown = ((model[qrs].conj() * each).real.sum(axis=0) for each in (model[qrs], model[qrs] + residue[qrs]))
    fitted, shown = (bands.smooth(each, _LAPSE_SECONDS / 2)[:, centres] for each in (fitted, shown))
    lacking = shown < fitted / 2 + _FAINTEST * np.median(fitted, axis=1, keepdims=True)
    return lacking[:, _nearest_beats(beats, bands)]


def unsure(beats: Beats, odds: Array, bands: Bands) -> Array:
    """Where the beats, whose log `odds` are given, were little more than guesses."""
    return (odds < _SURE)[None, _nearest_beats(beats, bands)]


def _nearest_beats(beats: Beats, bands: Bands) -> Array:
    return np.searchsorted((beats.places[1:] + beats.places[:-1]) // 2, np.arange(bands.frames) * bands.hop)


def misfits(residue: Array, model: Array, beats: Beats, bands: Bands) -> Array:
    """For each lead and beat, whether its fit leaves much of the complex."""
    waves, centres = bands.within(*atrial.HERTZ), bands.nearest(beats.places)
    return power(residue[waves][..., centres]).sum(axis=0) > _MISFIT * power(model[waves][..., centres]).sum(axis=0)


def loud(residue: Array, model: Array, beats: Beats, bands: Bands) -> Array:
    """Where what the beats leave is about as strong as they are."""
    size = np.median(bands.smooth(power(model[1:]).sum(axis=0), 2)[:, bands.nearest(beats.places)], axis=1)
    left = power(residue[bands.within(*_WAVE_HERTZ)]).sum(axis=0)
    left -= (1 - _ATRIAL_WEIGHT) * power(residue[bands.within(*atrial.HERTZ)]).sum(axis=0)
    return bands.smooth(left, 1) > _LOUD * size[:, None]
