"""The log-likelihood of a separating network and its gradient, by back-propagation through tiles of samples.

A layer is a matrix followed by one increasing perceptron per row, Σ a f(b (u − c)). The likelihood is the logarithm of
the Jacobian of the whole chain. Its determinants, which do not depend on the samples, are left to the caller.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

LOGISTIC, ARCSINH, LINEAR = range(3)
"""The shapes of f. The logistic is less ½."""

_LN2 = float(np.log(2))
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits


@kernel
def _exp(x: float) -> float:
    """Good to 1e-12. Unlike the C library's, this and `_log` compile to vector instructions."""
    x = min(max(x, -200.0), 200.0)
    shifted = np.float64(x * (1 / _LN2) + _ROUNDER).view(np.int64)
    r = x - np.int32(shifted) * _LN2
    high = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800)))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * high))))
    return series * np.int64((shifted + 1023) << 52).view(np.float64)


@kernel
def _log(x: float) -> float:
    """For positive x, as 2ᵏ m with m between √½ and √2."""
    bits = np.float64(x).view(np.int64)
    biased = (bits + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD)) & 0x7FF0000000000000
    m = np.int64(bits - biased + 0x3FF0000000000000).view(np.float64)
    s = (m - 1) / (m + 1)
    z = s * s
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * (2 / 11 + z * (2 / 13))))))
    return (np.int32(np.uint64(biased) >> np.uint64(52)) - 1023) * _LN2 + s * series


@kernel
def _activate(u: Array, shape: int, b: float, c: float, f: Array) -> None:
    """f, f′ and f″ of one unit."""
    if shape == LOGISTIC:
        for t in range(len(u)):
            e = _exp(b * (c - u[t]))
            s = 1 / (1 + e)
            f[0, t], f[1, t], f[2, t] = s - 0.5, e * s * s, e * s * s * (1 - 2 * s)
    elif shape == ARCSINH:
        for t in range(len(u)):
            v = b * (u[t] - c)
            root = np.sqrt(1 + v * v)
            slope = 1 / root
            f[0, t], f[1, t], f[2, t] = np.copysign(_log(abs(v) + root), v), slope, -v * slope * slope * slope
    else:
        for t in range(len(u)):
            f[0, t], f[1, t], f[2, t] = b * (u[t] - c), 1.0, 0.0


@kernel
def _multiply(matrix: Array, rows: Array, out: Array) -> None:
    for i in range(len(matrix)):
        for t in range(rows.shape[1]):
            out[i, t] = 0.0
        for j in range(len(matrix)):
            weight = matrix[i, j]
            for t in range(rows.shape[1]):
                out[i, t] += weight * rows[j, t]


@kernel
def _forward(u: Array, units: Array, shapes: Array, first: int, last: int, f: Array, g: Array, out: Array) -> None:
    """One perceptron, of units `first` to `last`: its value in `out`, and its two derivatives in `g`."""
    for t in range(len(u)):
        out[t], g[0, t], g[1, t] = 0.0, 1e-60, 0.0
    for k in range(first, last):
        a, b = units[0, k], units[1, k]
        _activate(u, shapes[k], b, units[2, k], f[k])
        for t in range(len(u)):
            out[t] += a * f[k, 0, t]
            g[0, t] += a * b * f[k, 1, t]
            g[1, t] += a * b * b * f[k, 2, t]


@kernel
def _backward(u: Array, units: Array, first: int, last: int, f: Array, g: Array, pull: Array, by_unit: Array) -> None:
    """Adds the gradients by ln a, ln b and c, and carries `pull` from the perceptron's output to its input."""
    for t in range(len(u)):
        g[0, t] = 1 / g[0, t]
    for k in range(first, last):
        a, b, c = units[0, k], units[1, k], units[2, k]
        for t in range(len(u)):
            part = a * b * f[k, 1, t] * g[0, t]
            along = a * b * (pull[t] * f[k, 1, t] + b * f[k, 2, t] * g[0, t])
            by_unit[k, 0, t] += a * pull[t] * f[k, 0, t] + part
            by_unit[k, 1, t] += along * (u[t] - c) + part
            by_unit[k, 2, t] -= along
    for t in range(len(u)):
        pull[t] = pull[t] / g[0, t] + g[1, t] * g[0, t]


@kernel
def perceptron(u: Array, units: Array, shapes: Array) -> Array:
    """Σ a f(b (u − c)) for one row."""
    out = np.empty(len(u))
    _forward(u, units, shapes, 0, len(shapes), np.empty((len(shapes), 3, len(u))), np.empty((2, len(u))), out)
    return out


@kernel
def accumulate(
    tiles: Array, matrices: Array, units: Array, shapes: Array, bounds: Array, by_matrix: Array, by_unit: Array
) -> Array:
    """The sum of ln g′ over all perceptrons, for each sample of `tiles` (tiles, rows, width).

    `units` (rows, 3, units) holds a, b and c, and layer `l` has units `bounds[l]` to `bounds[l + 1]`. The gradients
    are added to `by_matrix` (slots, layers, rows, rows, width) and `by_unit` (slots, rows, units, 3, width).
    One slot sums the tiles, and a slot for each tile keeps the samples apart.
    """
    layers, count, width = len(matrices), tiles.shape[1], tiles.shape[2]
    total = np.zeros((len(tiles), width))
    r, u = np.empty((layers + 1, count, width)), np.empty((layers, count, width))
    f, g = np.empty((count, len(shapes), 3, width)), np.empty((layers, count, 2, width))
    pull, pulled = np.empty((count, width)), np.empty((count, width))
    for tile in range(len(tiles)):
        slot = tile % len(by_unit)
        for i in range(count):
            for t in range(width):
                r[0, i, t], pull[i, t] = tiles[tile, i, t], 0.0
        for layer in range(layers):
            _multiply(matrices[layer], r[layer], u[layer])
            for i in range(count):
                first, last = bounds[layer], bounds[layer + 1]
                _forward(u[layer, i], units[i], shapes, first, last, f[i], g[layer, i], r[layer + 1, i])
                for t in range(width):
                    total[tile, t] += _log(g[layer, i, 0, t])
        for layer in range(layers - 1, -1, -1):
            for i in range(count):
                first, last = bounds[layer], bounds[layer + 1]
                _backward(u[layer, i], units[i], first, last, f[i], g[layer, i], pull[i], by_unit[slot, i])
                for j in range(count):
                    for t in range(width):
                        by_matrix[slot, layer, i, j, t] += pull[i, t] * r[layer, j, t]
            _multiply(matrices[layer].T, pull, pulled)
            pull, pulled = pulled, pull
    return total
