"""The running mean of a float32 row."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel


@kernel
def running_mean(x: Array, reach: int) -> Array:
    """Over the values within `reach` that there are."""
    n, means, total = len(x), np.empty(len(x), np.float32), 0.0
    for i in range(min(reach, n)):
        total += x[i]
    for i in range(n):
        if i + reach < n:
            total += x[i + reach]
        means[i] = total / (min(i + reach + 1, n) - max(i - reach, 0))
        if i >= reach:
            total -= x[i - reach]
    return means
