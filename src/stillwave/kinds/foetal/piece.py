"""Both hearts in about a minute of leads, over which neither shape changes much."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import signal

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.heart import beats_in, fitted_beats
from stillwave.kinds.foetal.beamformer import FINE
from stillwave.kinds.foetal.search import Foetus, find_foetus
from stillwave.separation.filtering import band_passed

RATE = 1000
"""In hertz. The mother's beats may be fifty times the foetus's, so they must be placed to a millisecond."""

_MOST_LEADS = 8  # of more, the principal components are searched
_BEYOND_DOUBT = 2  # in significance
_LARGE = 0.1  # of the mother's power
_FASTEST_MOTHER = 60 / 130 * RATE  # samples. Of two hearts, one this fast is hers only if the other is faster.
_AROUND = np.arange(-RATE // 8, RATE // 8 + 1)  # the samples of a beat


class Hearts(NamedTuple):
    """Everything is at `RATE`."""

    maternal_beats: Array
    maternal_part: Array
    foetus: Foetus | None


def hearts_in(leads: Array, known: Array) -> Hearts | None:
    """`leads` are free of drift and hum, and measured where `known` is true."""
    first = _both(leads, known, beats_in(leads, RATE), leads)
    foetus = first.foetus if first else None
    if first and foetus and foetus.significance > _BEYOND_DOUBT:
        if np.var(foetus.heard) < _LARGE * np.var(first.maternal_part):
            return first
        largest = foetus
    elif (largest := _search(leads, known, np.zeros(0, int))).significance < 1:
        return first
    # A foetus as large as its mother is taken for her, or for some of her beats, unless it is removed first.
    train = np.bincount(largest.places, minlength=leads.shape[1])[None]
    mean_beats = signal.oaconvolve(train, _mean_beat(leads, largest.places), axes=1)[:, _AROUND[-1] :]
    second = _both(leads, known, beats_in(leads - largest.heard, RATE), leads - mean_beats[:, : leads.shape[1]])
    better = second and second.foetus and (not foetus or second.foetus.significance > 0.95 * foetus.significance)
    return second if better else first


def _both(leads: Array, known: Array, maternal: Array, heard: Array) -> Hearts | None:
    """The `maternal` beats as fitted to `heard`, and the heart in what they leave, if it can be her foetus's."""
    if not len(maternal):
        return None
    fitted = fitted_beats(heard, maternal, RATE)
    foetus = _search(leads - fitted, known, maternal)
    if foetus.significance < 1 or np.count_nonzero(foetus.sure) < 2:
        return Hearts(maternal, fitted, None)
    its, hers = (np.median(np.diff(beats)) for beats in (foetus.places, maternal))
    foetal = its < hers or (hers > _FASTEST_MOTHER and _sharpness(leads, foetus.places) > _sharpness(leads, maternal))
    return Hearts(maternal, fitted, foetus if foetal else None)


def _search(leads: Array, known: Array, maternal: Array) -> Foetus:
    rows = signal.resample_poly(band_passed(leads * known, RATE, 5, 110), 1, FINE, axis=1)
    measured, sizes = known[:, ::FINE], np.quantile(np.abs(rows), 0.75, axis=1) + 0.1 * rows.std(axis=1) + 1e-9
    rows, axes = rows / sizes[:, None], np.eye(len(rows))
    if len(rows) > _MOST_LEADS:
        axes = np.linalg.eigh(rows @ rows.T)[1][:, -_MOST_LEADS:]
        measured = np.tile(measured.any(axis=0), (_MOST_LEADS, 1))
    found = find_foetus(axes.T @ rows, measured, maternal // FINE)
    heard = signal.resample_poly(sizes[:, None] * axes @ found.heard, FINE, 1, axis=1)[:, : leads.shape[1]]
    return replace(found, places=np.round(FINE * found.places).astype(int), heard=heard)


def _mean_beat(leads: Array, beats: Array) -> Array:
    return leads.take(beats[:, None] + _AROUND, axis=1, mode="clip").mean(axis=1) * signal.windows.tukey(len(_AROUND))


def _sharpness(leads: Array, beats: Array) -> float:
    """The slope of the mean QRS complex over its size."""
    beat = _mean_beat(band_passed(leads, RATE, 5, 60), beats)
    return float(np.linalg.norm(np.diff(beat)) / np.linalg.norm(beat))
