"""The level of white noise that comes in bursts, sample by sample."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.viterbi import viterbi

_ROUGHNESS = np.array([1, -4, 6, -4, 1]) / np.sqrt(70)  # passes the top of the band, and keeps white noise's variance
_INDEPENDENT = 0.38  # of its outputs
_STATES = 24
_LONGEST = 2**18  # samples in one trellis, which takes 200 bytes for each
_PRICE = 9.0  # of a change of level, in log likelihood
_RANGE = 1e-6  # of the highest variance: the lowest that is told apart
_LOUDER = 2.0  # times the quiet level: a burst
_QUIET_SHARE = 0.2  # of the record, at least, is taken to be free of bursts


def burst_levels(x: Array, live: Array) -> tuple[Array, float]:
    """The noise's deviation at each sample, and that between the bursts. Only `live` samples count for the latter."""
    power = np.convolve(np.pad(x, 2, "reflect"), _ROUGHNESS, "valid") ** 2
    highest = np.convolve(power, np.ones(8) / 8, "same").max() + 1e-300
    lowest = max(np.quantile(power[live], _QUIET_SHARE), _RANGE * highest)
    variances, changes = np.geomspace(lowest, max(highest, lowest), _STATES), _PRICE * (np.eye(_STATES) - 1)
    parts = np.array_split(power[:, None], len(power) // _LONGEST + 1)
    states = np.concatenate([viterbi(-_INDEPENDENT / 2 * (np.log(variances) + p / variances), changes) for p in parts])
    starts = np.flatnonzero(np.diff(states, prepend=-1))
    lengths = np.diff(starts, append=len(x))
    levels = np.repeat(np.sqrt(np.add.reduceat(power, starts) / lengths), lengths)
    calm = levels <= _LOUDER * max(np.quantile(levels[live], _QUIET_SHARE), np.sqrt(_RANGE * highest))
    quiet = max(float(np.sqrt(np.median(levels[calm & live] ** 2))), np.sqrt(_RANGE * highest))
    return np.where(calm, quiet, levels), quiet
