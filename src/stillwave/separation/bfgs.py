"""Dense BFGS with bounded steps, from a given estimate of the inverse Hessian."""

from collections.abc import Callable

import numpy as np

from stillwave.core.arrays import Array

_PATIENCE = 10


def maximise(
    objective: Callable[[Array], tuple[float, Array]], point: Array, inverse: Array, steps: int, tolerance: float = 1e-4
) -> tuple[Array, float]:
    """The best point and its value. It stops early once ten steps together gain less than `tolerance`."""
    value, gradient = objective(point)
    values, inverse = [value], inverse.copy()
    direction = inverse @ gradient
    for _ in range(steps):
        step = direction / max(1, np.abs(direction).max())
        for _ in range(12):
            with np.errstate(all="ignore"):
                new_value, new_gradient = objective(point + step)
            if np.inf > new_value >= value + 1e-4 * (step @ gradient):
                break
            step *= 0.3
        else:
            break
        change = gradient - new_gradient
        point, value, gradient = point + step, new_value, new_gradient
        if (curvature := step @ change) > 1e-14:
            pulled = inverse @ change
            other = step * (curvature + change @ pulled) / (2 * curvature**2) - pulled / curvature
            inverse += np.array([step, other]).T @ np.array([other, step])
        direction = inverse @ gradient
        values.append(value)
        if len(values) > _PATIENCE and value - values[-_PATIENCE - 1] < tolerance:
            break
    return point, value
