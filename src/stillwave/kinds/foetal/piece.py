"""Both hearts in about a minute of leads, over which neither shape changes much."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import signal

from stillwave.core.arrays import Array
from stillwave.kinds.foetal.beamformer import FINE
from stillwave.kinds.foetal.mother import RATE, Mother, find_mother
from stillwave.kinds.foetal.search import Foetus, find_foetus
from stillwave.separation.filtering import band_passed

_MOST_LEADS = 8  # of more, the principal components are searched
_BEYOND_DOUBT = 2  # in significance
_LARGE = 0.1  # of the mother's power
_FASTEST_MOTHER = 60 / 130  # seconds. Of two hearts, one this fast is hers only if the other is faster.
_SAME_BEAT, _MOST_SHARED = RATE // 40, 0.18  # two hearts beat that close together about half as often
_REACH = RATE // 8


@dataclass(frozen=True, eq=False)
class Hearts:
    """Everything is at the mother's `RATE`."""

    mother: Mother | None
    foetus: Foetus | None


def hearts_in(leads: Array, known: Array) -> Hearts:
    """`leads` are free of drift and hum, and measured where `known` is true."""
    mother = find_mother(leads)
    foetus = _beside(mother, leads, known)
    # A foetus as large as its mother is taken for her, or for some of her beats, unless it is removed first.
    if mother and foetus and foetus.significance > _BEYOND_DOUBT:
        shared = np.abs(foetus.places[:, None] - mother.beats).min(axis=1) < _SAME_BEAT
        if np.var(foetus.heard) < _LARGE * np.var(mother.fitted) and shared.mean() < _MOST_SHARED:
            return Hearts(mother, foetus)
        largest = foetus
    elif (largest := _search(leads, known, np.zeros(0, int))).significance < 1:
        return Hearts(mother, foetus)
    second = find_mother(leads - _mean_beats(leads, largest.places), deaf_to=_direction(leads, largest.places))
    other = _beside(second, leads, known)
    if other and (not foetus or other.significance > 0.95 * foetus.significance):
        return Hearts(second, other)
    return Hearts(mother, foetus)


def _beside(mother: Mother | None, leads: Array, known: Array) -> Foetus | None:
    """The heart that beats in what `mother` leaves, if it can be her foetus's."""
    if mother is None:
        return None
    foetus = _search(leads - mother.fitted, known, mother.beats)
    if foetus.significance < 1 or np.count_nonzero(foetus.sure) < 2:
        return None
    its, hers = (np.median(np.diff(beats)) / RATE for beats in (foetus.places, mother.beats))
    narrower = _sharpness(leads, foetus.places) > _sharpness(leads, mother.beats)
    return foetus if its < hers or (narrower and hers > _FASTEST_MOTHER) else None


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
    around = np.pad(leads, ((0, 0), (_REACH, _REACH + FINE)))[:, beats[:, None] + np.arange(2 * _REACH)]
    return around.mean(axis=1) * signal.windows.tukey(2 * _REACH)


def _mean_beats(leads: Array, beats: Array) -> Array:
    train = np.bincount(beats, minlength=leads.shape[1])[None]
    return signal.oaconvolve(train, _mean_beat(leads, beats), axes=1)[:, _REACH : _REACH + leads.shape[1]]


def _direction(leads: Array, beats: Array) -> Array:
    """The mixture of leads in which these beats are largest."""
    beat = _mean_beat(band_passed(leads, RATE, 5, 30), beats)
    return np.linalg.eigh(beat @ beat.T)[1][:, -1]


def _sharpness(leads: Array, beats: Array) -> float:
    """The slope of the mean QRS complex over its size."""
    beat = _mean_beat(band_passed(leads, RATE, 5, 60), beats)
    return float(np.linalg.norm(np.diff(beat)) / np.linalg.norm(beat))
