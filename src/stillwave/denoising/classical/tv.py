"""Total-variation denoising, solved exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import check_positive
from stillwave.denoising.whitened import WhiteNoiseMethod


@dataclass(frozen=True)
class TotalVariation(WhiteNoiseMethod):
    """The exact total-variation fit: for levels with sharp steps between them.

    Parameters
    ----------
    weight : float, optional
        In ½‖y − x‖² + weight · Σ|xᵢ₊₁ − xᵢ|, in noise deviations. By default Stein's risk chooses it.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.TotalVariation(weight=2))
    """

    weight: float | None = None

    def __post_init__(self) -> None:
        if self.weight is not None:
            check_positive("weight", self.weight)

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        precise = y.astype(float)

        def risk(weight: float) -> float:
            fit = total_variation(precise, weight)
            return float(np.sum((precise - fit) ** 2) + 2 * np.count_nonzero(np.diff(fit)))  # each level is one freedom

        weight = self.weight or min(3.0 ** np.arange(-3, 5), key=risk)
        weight = float(self.weight or min(weight * 1.32 ** np.arange(-2, 3), key=risk))
        return total_variation(precise, weight).astype(np.float32), {"weight": weight}


@kernel
def total_variation(y: Array, weight: float) -> Array:
    """Johnson's dynamic programme (2013), in linear time.

    The derivative of the least cost so far is piecewise linear in the newest value. Its knots sit in a double-ended
    queue, each with the slope and offset that it adds. Each step clips that derivative at ±weight.
    """
    n = len(y)
    knots, slopes, offsets = np.empty(2 * n + 2), np.empty(2 * n + 2), np.empty(2 * n + 2)
    lowest, highest, x = np.empty(n), np.empty(n), np.empty(n)
    first, last = n + 1, n
    for i in range(n):
        outer, limit = (weight if i else 0.0), (weight if i < n - 1 else 0.0)
        slope, offset = 1.0, -outer - y[i]
        while first <= last and slope * knots[first] + offset < -limit:
            slope, offset, first = slope + slopes[first], offset + offsets[first], first + 1
        lowest[i] = (-limit - offset) / slope
        first -= 1
        knots[first], slopes[first], offsets[first] = lowest[i], slope, offset + limit
        slope, offset = 1.0, outer - y[i]
        while last > first and slope * knots[last] + offset > limit:
            slope, offset, last = slope - slopes[last], offset - offsets[last], last - 1
        highest[i] = (limit - offset) / slope
        last += 1
        knots[last], slopes[last], offsets[last] = highest[i], -slope, limit - offset
    x[n - 1] = lowest[n - 1]
    for i in range(n - 2, -1, -1):
        x[i] = min(max(x[i + 1], lowest[i]), highest[i])
    return x
