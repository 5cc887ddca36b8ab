"""The baseline under the peaks of a spectrum or a chromatogram."""

import warnings

import numpy as np

from stillwave.core.arrays import Array

_KNOTS = 100
_BENDS = 14  # cycles along the spectrum that the baseline can follow. Stiffer fits slide off a curved one.


def baseline(x: Array) -> Array:
    """A smooth curve through the parts of `x` that hold no peak: the arPLS of Baek and others, on a spline."""
    from pybaselines import Baseline
    from pybaselines.utils import ParameterWarning

    stiffness = (_KNOTS / (2 * np.pi * _BENDS)) ** 4 * len(x) / _KNOTS
    with warnings.catch_warnings(action="ignore", category=ParameterWarning):  # it warns where the fit is exact
        return Baseline().pspline_arpls(x, lam=stiffness, num_knots=_KNOTS)[0]
