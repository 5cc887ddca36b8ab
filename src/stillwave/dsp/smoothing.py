"""Running means along the last axis, in single precision, with the ends mirrored."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel


def running_mean(x: Array, size: int) -> Array:
    """Over `size` values, which is odd."""
    return _running_mean(np.ascontiguousarray(x, np.float32).reshape(-1, x.shape[-1]), size).reshape(x.shape)


def triangular(x: Array, size: int) -> Array:
    """Two running means."""
    return running_mean(running_mean(x, size), size)


@kernel
def _running_mean(rows: Array, size: int) -> Array:
    """From differences of a cumulative sum, which unlike a running total cannot make a power negative."""
    means, n, half = np.empty_like(rows), rows.shape[1], size // 2
    sums = np.empty(n + size)
    for row in range(len(rows)):
        values, total = rows[row], 0.0
        for i in range(n + size):
            at = i - half
            if not 0 <= at < n:
                at %= 2 * n
                at = min(at, 2 * n - 1 - at)
            sums[i] = total
            total += values[np.uintp(at)]
        later, out = sums[size:], means[row]
        for i in range(n):
            out[i] = (later[i] - sums[i]) * (1 / size)
    return means
