"""Medians over a centred window with mirrored ends, for everything that repairs outliers."""

import numpy as np

from stillwave.core.arrays import Array


def running_median(samples: Array, width: int) -> Array:
    """The median of the `width` samples around each sample. `width` is odd."""
    from scipy.ndimage import median_filter

    if len(samples) <= width:
        return medians_at(samples, np.arange(len(samples)), width)
    return median_filter(samples, width, mode="mirror")


def medians_at(samples: Array, places: Array, width: int) -> Array:
    """`running_median` at the indices `places` alone."""
    last = len(samples) - 1
    around = np.abs(places[:, None] + np.arange(width) - width // 2) % max(2 * last, 1)
    return np.sort(samples[last - np.abs(last - around)], axis=1)[:, width // 2]


def replace_flagged(samples: Array, flagged: Array, width: int) -> Array:
    """A copy with the running median wherever the mask `flagged` is true, and every other sample as it was."""
    repaired = samples.copy()
    repaired[flagged] = medians_at(samples, np.flatnonzero(flagged), width)
    return repaired
