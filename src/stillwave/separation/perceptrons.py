"""Perceptrons of one input, g(u) = Σ a f(b (u − c)), and back-propagation through them and their log-slope."""

from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

_ONE, _HALF = np.float32(1), np.float32(0.5)  # plain numbers would turn single precision into double
_FLAT_FROM = 30  # widths from a logistic's centre; further out its slope would underflow


class Perceptrons:
    """One for each row of `u`: its `output` and `slope` at every sample. The other arguments are a `Stage`'s."""

    def __init__(self, u: Array, units: Array, floor: float, logistic: bool) -> None:
        _, b, c = plain = np.array([np.exp(units[0]), 1 / (floor + np.exp(units[1])), units[2]], u.dtype)
        v = u[:, None] - c[..., None]
        v *= b[..., None]
        # NumPy's functions use vector instructions, and those of compiled code do not.
        curved = np.exp(v.clip(-_FLAT_FROM, _FLAT_FROM, out=v), out=v) if logistic else np.arcsinh(v, out=v)
        self._state, self._floor = (u, plain, curved, logistic), floor
        self.output, self.slope, self._bend = _forward(*self._state)

    def backward(self, pull: Array, batches: int) -> Array:
        """Each batch's mean gradient of ln g′ + `pull` · g by the units. It turns `pull` into the gradient by u."""
        by_units = _backward(*self._state, self._floor, 1 / self.slope, pull, batches)
        pull *= self.slope
        pull += self._bend / self.slope
        return by_units


@kernel
def _unit(v: float, curved: float, logistic: bool) -> tuple[Any, Any, Any]:
    """f, f′ and f″ at `v`, given its exponential or its arcsinh."""
    if logistic:
        rest = _ONE / (_ONE + curved)
        return _HALF - rest, curved * rest * rest, curved * rest * rest * (rest + rest - _ONE)
    slope = _ONE / np.sqrt(_ONE + v * v)
    return curved, slope, -v * slope * slope * slope


@kernel
def _forward(u: Array, units: Array, curved: Array, logistic: bool) -> Array:
    """g, g′ and g″."""
    g = np.zeros((3, *u.shape), u.dtype)
    for i, k in np.ndindex(units.shape[1:]):
        a, b, c = units[:, i, k]
        for t in range(u.shape[1]):
            f, slope, bend = _unit(b * (u[i, t] - c), curved[i, k, t], logistic)
            g[0, i, t] += a * f
            g[1, i, t] += a * b * slope
            g[2, i, t] += a * b * b * bend
    return g


@kernel
def _backward(
    u: Array, units: Array, curved: Array, logistic: bool, floor: float, inverse: Array, pull: Array, batches: int
) -> Array:
    """(batches, 3, rows, units). `inverse` is 1 / g′."""
    by_units, size = np.empty((batches, *units.shape)), u.shape[1] // batches
    for i, k, batch in np.ndindex((*units.shape[1:], batches)):
        a, b, c = units[0, i, k], units[1, i, k], units[2, i, k]
        by_a = by_b = by_c = u.dtype.type(0)
        for t in range(np.uint64(batch * size), np.uint64((batch + 1) * size)):
            v = b * (u[i, t] - c)
            f, slope, bend = _unit(v, curved[i, k, t], logistic)
            own, along = b * slope * inverse[i, t], pull[i, t] * slope + b * bend * inverse[i, t]
            by_a += pull[i, t] * f + own
            by_b += along * v + own
            by_c -= along * b
        by_units[batch, 0, i, k], by_units[batch, 2, i, k] = a * by_a, a * by_c
        by_units[batch, 1, i, k] = a * by_b * (floor * b - 1)
    return by_units / size
