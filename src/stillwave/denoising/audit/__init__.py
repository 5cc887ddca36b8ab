"""What a method removed must be noise. Whatever stands out of it by more than chance goes back, with its whole size."""

import math

import numpy as np

from stillwave.core.arrays import Array
from stillwave.denoising.audit.repeats import find_trains, take_locked
from stillwave.denoising.audit.transients import find_transients, take_strongest_first

FALSE_ALARMS = 0.1
"""How often something is found in a record of noise alone. Transients and trains have half of that each."""
_TALL, _LIMIT = 4.0, 2.5  # deviations: where tails are judged, and where heavy ones are clipped
_APART = 64  # samples: tall ones that lie closer count as one, for they may be one feature


def lost_signal(removed: Array, beats: Array | None = None, windows: float = 1, trains: bool = True) -> Array:
    """The part of `removed` that is not noise. It is exactly zero where nothing was found.

    Parameters
    ----------
    removed : array
        What a method took from one real channel, whitened so that noise has a variance of 1 or less. Gaps are 0.
        Several rows are searched each by itself.
    beats : array of int, optional
        The samples at which something recurs. What is locked to them, or alternates with them, is sought too.
    windows : float
        How many such stretches are searched in all, as by a stream. Each then has to show more.
    trains : bool
        Whether to seek what is periodic, which gains little in a short window.
    """
    searched, rate = _limited(np.atleast_2d(removed).astype(np.float32, order="C")), FALSE_ALARMS / 2 / windows
    rest = searched.copy()
    if beats is not None:
        for row in rest:
            take_locked(row, beats, rate)
    take_strongest_first([*find_transients(rest, rate), *(find_trains(rest, rate) if trains else ())])
    return (searched - rest).reshape(removed.shape)


def _limited(rows: Array) -> Array:
    """Noise with heavy tails, such as that of few counts, is clipped, as a detector for it must do."""
    expected = rows.shape[1] * math.erfc(_TALL / math.sqrt(2))
    sizes = np.abs(rows)
    for i, deviation in enumerate(np.sqrt(np.minimum(np.vecdot(rows, rows) / rows.shape[1], 1))):
        tall = np.flatnonzero(sizes[i] > _TALL * deviation)
        many = len(tall) and len(np.unique(tall // _APART)) > expected + _TALL * (math.sqrt(expected) + 1)
        # A tail has far more moderate values than tall ones, which events have not.
        if many and np.count_nonzero(sizes[i] > _LIMIT * deviation) > _LIMIT * len(tall):
            np.clip(rows[i], -_LIMIT, _LIMIT, out=rows[i])
    return rows
