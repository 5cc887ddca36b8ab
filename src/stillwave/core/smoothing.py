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
    means, n, half = np.empty_like(rows), rows.shape[1], size // 2
    sums = np.zeros(n + size)
    for row in range(len(rows)):
        for i in range(n + size - 1):
            at = i - half
            if not 0 <= at < n:
                at %= 2 * n
                at = min(at, 2 * n - 1 - at)
            sums[i + 1] = sums[i] + rows[row, at]
        for i in range(n):
            means[row, i] = (sums[i + size] - sums[i]) * (1 / size)
    return means
