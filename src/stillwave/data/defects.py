"""What is wrong with a record before any noise is: gaps, flat stretches and clipping."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.scaling import long_runs

_FLAT = 64  # equal samples in a row: a dropout, a clipped stretch or digital silence
_STRAIGHT = 1e-9  # of the deviation: the rounding in a line that bridges a gap
_FEWEST_LEVELS = 32  # with fewer, the extremes are a logic channel's states or a coarse converter's steps
_PILE_UP = 4  # how many times as common as the values beside it a rail is; sparse tails reach about 3 by chance
_LOOKED_AT = 200_000
_CHANCE = 4  # deviations that a statistic of mere noise does not reach


def flat_stretches(x: Array, least: int = _FLAT, sloping: bool = False) -> Array:
    """True where `least` or more samples in a row are equal or, with `sloping`, lie on one straight line."""
    order = 1 + sloping
    still = np.abs(np.diff(x, 2)) <= _STRAIGHT * x.std() if sloping else x[1:] == x[:-1]
    still, flat = long_runs(still, least - order), np.zeros(len(x), bool)
    for shift in range(order + 1):
        flat[shift : shift + len(still)] |= still
    return flat


def clipped_samples(row: Array) -> Array:
    """True where `row` sits on a rail: an extreme value that is far more common than those just inside it."""
    values, counts = np.unique(row[~np.isnan(row)], return_counts=True)
    ends = ((0, counts[1:4]), (-1, counts[-4:-1])) if len(values) >= _FEWEST_LEVELS else ()
    return np.isin(row, [values[end] for end, inside in ends if counts[end] >= _PILE_UP * (1 + inside.max())])


def dead_samples(x: Array, missing: Array | None = None) -> Array:
    """True in gaps and flat stretches. Those hold no noise, and would be taken for its level."""
    return flat_stretches(x) if missing is None else flat_stretches(x) | missing


def has_memory(x: Array) -> bool:
    """Whether the samples of `x` depend on their neighbours, as those of white noise and of random labels do not."""
    x = x[:_LOOKED_AT].astype(float) - float(x[0])
    x /= np.abs(x).max() or 1
    x -= x.mean()
    power = x @ x
    if any(abs(x[lag:] @ x[:-lag]) * len(x) ** 0.5 > _CHANCE * power for lag in (1, 2)):
        return True
    sums = (x[: len(x) // size * size].reshape(-1, size).sum(axis=1) for size in (8, 64) if len(x) >= 8 * size)
    return any(each @ each > power * (1 + 1.5 * _CHANCE * (2 / len(each)) ** 0.5) for each in sums)
