"""The running median, for everything that repairs outliers."""

import numpy as np

from stillwave.core.arrays import Array


def running_median(samples: Array, width: int) -> Array:
    """The median of the `width` samples around each sample, with the ends mirrored. `width` is odd."""
    padded = np.pad(samples, width // 2, "reflect")
    if width == 5:  # the usual one. The least and the greatest of four are out, and the fifth settles it.
        low, high = np.minimum(padded[:-1], padded[1:]), np.maximum(padded[:-1], padded[1:])
        one, other = np.maximum(low[:-3], low[2:-1]), np.minimum(high[:-3], high[2:-1])
        return np.clip(padded[4:], np.minimum(one, other), np.maximum(one, other))
    from scipy.ndimage import median_filter

    return median_filter(padded, width)[width // 2 : width // 2 + len(samples)]
