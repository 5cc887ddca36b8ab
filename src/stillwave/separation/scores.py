"""The score function, −(ln p)′, of each source, learned from its histogram.

The score is a broken line fitted by score matching (Pham and Garat, 1997): it minimises E[ψ² − 2ψ′], and with that
the variance of the unmixing. Knots lie at quantiles, densest at the ends, and a penalty on bends keeps chance out.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

_BINS = 2048
_PER_UNIT = 100.0  # bins to a standard deviation
_TAIL = np.array([0.0005, 0.002, 0.006, 0.02, 0.06, 0.15, 0.25, 0.35, 0.42, 0.47])
_QUANTILES = np.r_[_TAIL, 1 - _TAIL[::-1]]
_FEWEST = 16  # samples beyond the outermost knots
_STIFFNESS = 80.0  # samples: the weight of the penalty on a bend
_EDGE = 3.0  # a bend in the score beyond this is a sharp edge of the density, and its penalty falls away
_SECOND_DIFFERENCE = np.array([1.0, -2.0, 1.0])


@kernel
def _bin(value: float) -> int:
    place = np.float32(value) * np.float32(_PER_UNIT) + np.float32(_BINS // 2)
    return np.uint32(min(max(place, np.float32(0)), np.float32(_BINS - 1)))  # type: ignore[return-value]


@kernel
def histograms(sources: Array) -> Array:
    """The counts of each row, which has unit variance. The end bins hold all that lies beyond them."""
    counts = np.zeros((len(sources), _BINS), np.int32)
    for i in range(len(sources)):
        row, tally = sources[i], counts[i]
        for t in range(len(row)):
            tally[_bin(row[t])] += 1
    return counts


@kernel
def evaluate(lines: Array, sources: Array) -> Array:
    """The score of each sample, from the intercept and slope that `lines` holds for each bin."""
    scores = np.empty_like(sources)
    for i in range(len(sources)):
        row, line, out = sources[i], lines[i], scores[i]
        for t in range(len(row)):
            k = _bin(row[t])
            out[t] = line[k, 0] + line[k, 1] * row[t]
    return scores


@kernel
def learn(counts: Array) -> Array:
    """The lines that `evaluate` takes, for each histogram."""
    lines = np.zeros((len(counts), _BINS, 2), np.float32)
    for i in range(len(counts)):
        knots = _place_knots(counts[i])
        gram, target = _normal_equations(counts[i], knots)
        rough = _heights(gram, target, np.full(len(knots) - 2, _STIFFNESS / 10))
        bends = rough[2:] - 2 * rough[1:-1] + rough[:-2]
        _tabulate(knots, _heights(gram, target, _STIFFNESS / (1 + (bends / _EDGE) ** 2)), lines[i])
    return lines


@kernel
def _place_knots(counts: Array) -> Array:
    """Knots on the edges of bins, at least two bins apart."""
    below = np.cumsum(counts)
    total = below[-1]
    knots, end = [max(int(np.searchsorted(below, 1)) - 1, 1)], min(int(np.searchsorted(below, total)) + 2, _BINS - 1)
    for quantile in _QUANTILES:
        edge = np.searchsorted(below, quantile * total) + (quantile > 0.5)
        if min(quantile, 1 - quantile) * total >= _FEWEST and knots[-1] + 2 <= edge <= end - 2:
            knots.append(edge)
    knots.append(end)
    return np.array(knots)


@kernel
def _normal_equations(counts: Array, knots: Array) -> tuple[Array, Array]:
    """For the hat functions B on the knots: ΣBBᵀ and ΣB′."""
    size = len(knots)
    gram, target = np.zeros((size, size)), np.zeros(size)
    gram[0, 0], gram[-1, -1] = counts[0], counts[-1]
    for k in range(size - 1):
        width, between = knots[k + 1] - knots[k], counts[knots[k] : knots[k + 1]]
        count = first = second = 0.0
        for b in range(width):
            count += between[b]
            first += between[b] * (b + 0.5)
            second += between[b] * ((b + 0.5) * (b + 0.5) + 0.25)
        first, second = first / width, second / (width * width)
        # The trace of a sample keeps an empty interval from making the system singular.
        gram[k, k] += count - 2 * first + second + 0.01
        gram[k + 1, k + 1] += second + 0.01
        gram[k, k + 1] = gram[k + 1, k] = first - second
        target[k] -= count * _PER_UNIT / width
        target[k + 1] += count * _PER_UNIT / width
    return gram, target


@kernel
def _heights(gram: Array, target: Array, penalties: Array) -> Array:
    """The score at each knot. Gauss-Jordan elimination is far quicker here than a call of LAPACK."""
    matrix, target, size = gram.copy(), target.copy(), len(gram)
    for k, i, j in np.ndindex(size - 2, 3, 3):
        matrix[k + i, k + j] += penalties[k] * _SECOND_DIFFERENCE[i] * _SECOND_DIFFERENCE[j]
    for k, row in np.ndindex(size, size):
        factor = matrix[row, k] / matrix[k, k] if row != k else 0.0
        target[row] -= factor * target[k]
        for column in range(k + 1, min(k + 3, size)):  # the matrix has five diagonals
            matrix[row, column] -= factor * matrix[k, column]
    return target / matrix.ravel()[:: size + 1]


@kernel
def _tabulate(knots: Array, heights: Array, line: Array) -> None:
    """Beyond the outer knots the score is level."""
    line[: knots[0], 0], line[knots[-1] :, 0] = heights[0], heights[-1]
    for k in range(len(knots) - 1):
        slope = (heights[k + 1] - heights[k]) * _PER_UNIT / (knots[k + 1] - knots[k])
        intercept = heights[k] - slope * (knots[k] - _BINS // 2) / _PER_UNIT
        for b in range(knots[k], knots[k + 1]):
            line[b, 0], line[b, 1] = intercept, slope
