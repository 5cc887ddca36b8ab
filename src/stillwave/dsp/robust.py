"""The one scale that outliers do not move."""

from statistics import NormalDist
from typing import Any

import numpy as np

from stillwave.core.arrays import Array

_MEDIAN_SIZE = NormalDist().inv_cdf(0.75)  # of a standard normal value


def robust_deviation(residuals: Array, axis: int | None = None, keepdims: bool = False) -> Any:
    """The deviation of normal noise about zero, from the median size of the `residuals`."""
    return np.median(np.abs(residuals), axis=axis, keepdims=keepdims) / _MEDIAN_SIZE
