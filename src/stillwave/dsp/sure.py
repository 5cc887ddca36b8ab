"""Blends estimates without the clean signal, by Stein's unbiased estimate of the risk (SURE)."""

from collections.abc import Callable, Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads

_NUDGE = 0.3  # large enough to step over the small jumps of a method that learns


def divergence(method: Callable[[Array], Array], y: Array, output: Array) -> Array:
    """The degrees of freedom of `method`, which gave `output` for each row of `y`: how far it follows a nudge."""
    nudge = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), y.shape[-1])
    return np.maximum(np.vecdot(method(y + _NUDGE * nudge) - output, nudge) / _NUDGE, 0)


def sure_blend(y: Array, methods: Sequence[Callable[[Array], Array]]) -> tuple[Array, Array]:
    """The best weighted mean of the methods' outputs on `y`, which has unit white noise, and its weights.

    The weights a ≥ 0, Σa = 1 minimise ‖y − Σ aᵢfᵢ‖² + 2 Σ aᵢ div fᵢ.
    """
    if len(methods) == 1:
        return methods[0](y), np.ones(1)
    outputs = np.array(in_threads(lambda method: method(y), methods))
    divergences = np.array(in_threads(lambda i: divergence(methods[i], y, outputs[i]), range(len(methods))))
    residuals = (y - outputs).astype(float)
    gram, weights = residuals @ residuals.T, np.full(len(methods), 1 / len(methods))
    for _ in range(200):  # move weight from the worst method in use to the best one, as far as that helps
        slope = gram @ weights + divergences
        best, worst = slope.argmin(), np.where(weights > 0, slope, -np.inf).argmax()
        curvature = gram[best, best] + gram[worst, worst] - 2 * gram[best, worst]
        moved = min((slope[worst] - slope[best]) / (curvature + 1e-9), weights[worst])
        weights[best] += moved
        weights[worst] -= moved
    return (weights @ outputs).astype(np.float32), weights
