"""What a method removed must be noise. Whatever stands out of it by more than chance goes back, with its whole size."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.denoising.audit.repeats import take_locked, take_periodic
from stillwave.denoising.audit.transients import take_transients

FALSE_ALARMS = 0.05
"""How often each search finds something in a record of noise alone."""


def lost_signal(removed: Array, beats: Array | None = None, windows: float = 1) -> Array:
    """The part of `removed` that is not noise. It is exactly zero where nothing was found.

    Parameters
    ----------
    removed : array
        What a method took from one real channel, whitened so that noise has a variance of 1 or less. Gaps are 0.
    beats : array of int, optional
        The samples at which something recurs. What is locked to them, or alternates with them, is sought too.
    windows : float
        How many such stretches are searched in all, as by a stream. Each then has to show more.
    """
    rest, rate = removed.astype(np.float32), FALSE_ALARMS / windows
    if beats is not None:
        take_locked(rest, beats, rate)
    take_transients(rest, rate)
    take_periodic(rest, rate)
    return removed.astype(np.float32, copy=False) - rest
