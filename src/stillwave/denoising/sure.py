"""Blends estimates without the clean signal, by Stein's unbiased estimate of the risk (SURE)."""

from collections.abc import Callable, Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads

_NUDGE = 0.3  # large enough to step over the small jumps of a method that learns


def sure_blend(y: Array, methods: Sequence[Callable[[Array], Array]]) -> tuple[Array, Array]:
    """The best weighted mean of the methods' outputs on `y`, which has unit white noise, and its weights.

    The weights a ≥ 0, Σa = 1 minimise ‖y − Σ aᵢfᵢ‖² + 2 Σ aᵢ div fᵢ. One random probe gives each divergence.
    """
    if len(methods) == 1:
        return methods[0](y), np.ones(1)
    probe = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(y))
    runs = in_threads(lambda job: job[0](job[1]), [(m, x) for m in methods for x in (y, y + _NUDGE * probe)])
    outputs, nudged = np.array(runs[::2]), np.array(runs[1::2])
    divergences = np.maximum((nudged - outputs) @ probe / _NUDGE, 0).astype(float)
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
