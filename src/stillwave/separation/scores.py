"""The score function, −(ln p)′, of each source, learned from its histogram.

The score is a broken line fitted by score matching (Pham and Garat, 1997): it minimises E[ψ² − 2ψ′], and with that
the variance of the unmixing. Knots start at quantiles, densest at the ends. Those that the data do not support go.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

_BINS = 2048
_PER_UNIT = 100.0  # bins to a standard deviation
_TAIL = np.array([0.0005, 0.002, 0.006, 0.02, 0.06, 0.15, 0.25, 0.35, 0.42, 0.47])
_QUANTILES = np.r_[_TAIL, 1 - _TAIL[::-1]]
_ALWAYS = (0.35, 0.65)  # these knots stay, so that a faint departure from a Gaussian still counts
_FEWEST = 16  # samples beyond the outermost knots
_SUPPORT = 8.0  # the squared z-score that a bend must reach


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
        knots, fixed = _place_knots(counts[i])
        gram, target, roughness = _moments(counts[i], knots)
        _tabulate(knots, _prune(_tridiagonal_inverse(gram), target, roughness, knots, fixed), lines[i])
    return lines


@kernel
def _tridiagonal_inverse(matrix: Array) -> Array:
    """By elimination, which needs no pivoting as the matrix is positive definite. It spoils `matrix`."""
    size = len(matrix)
    inverse = np.zeros((size, size))
    for k in range(size):
        inverse[k, k] = 1
        if k:
            factor = matrix[k, k - 1] / matrix[k - 1, k - 1]
            matrix[k, k] -= factor * matrix[k - 1, k]
            for m in range(k):
                inverse[k, m] = -factor * inverse[k - 1, m]
    for k in range(size - 1, -1, -1):
        for m in range(size):
            above = matrix[k, k + 1] * inverse[k + 1, m] if k + 1 < size else 0.0
            inverse[k, m] = (inverse[k, m] - above) / matrix[k, k]
    return inverse


@kernel
def _place_knots(counts: Array) -> tuple[Array, Array]:
    """Knots on the edges of bins, at least two bins apart, and which of them may not be removed."""
    total, first, last = 0, 0, _BINS - 1
    for b in range(_BINS):
        total += counts[b]
    while not counts[first] and first < last:
        first += 1
    while not counts[last] and first < last:
        last -= 1
    knots, fixed = np.empty(len(_QUANTILES) + 2, np.int64), np.zeros(len(_QUANTILES) + 2, np.bool_)
    knots[0], end = max(first - 1, 1), min(last + 2, _BINS - 1)
    used, b, below = 1, first, 0
    for quantile in _QUANTILES:
        while below + counts[b] < quantile * total:
            below += counts[b]
            b += 1
        edge = b + 1 if quantile > 0.5 else b
        if min(quantile, 1 - quantile) * total >= _FEWEST and knots[used - 1] + 2 <= edge <= end - 2:
            knots[used], fixed[used] = edge, quantile == _ALWAYS[0] or quantile == _ALWAYS[1]
            used += 1
    knots[used] = end
    return knots[: used + 1], fixed


@kernel
def _moments(counts: Array, knots: Array) -> tuple[Array, Array, Array]:
    """For the hat functions B on the knots: ΣBBᵀ, ΣB′, and the count over the squared width of each interval."""
    size = len(knots)
    gram, target, roughness = np.zeros((size, size)), np.zeros(size), np.zeros(size - 1)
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
        roughness[k] = count * (_PER_UNIT / width) ** 2
    return gram, target, roughness


@kernel
def _prune(inverse: Array, target: Array, roughness: Array, knots: Array, fixed: Array) -> Array:
    """The score at each knot, after straightening the least significant bend for as long as one is insignificant."""
    size = len(knots)
    heights, direction, weakest = np.zeros(size), np.empty(size), np.empty(size)
    for k in range(size):
        for m in range(size):
            heights[k] += inverse[k, m] * target[m]
    while True:
        least, chosen, bend, stiffness = _SUPPORT, 0, 0.0, 1.0
        for k in range(1, size - 1):
            if fixed[k]:
                continue
            left, right = 1 / (knots[k] - knots[k - 1]), 1 / (knots[k + 1] - knots[k])
            for m in range(size):
                direction[m] = left * inverse[k - 1, m] - (left + right) * inverse[k, m] + right * inverse[k + 1, m]
            variance = 1e-300
            for m in range(size - 1):
                variance += roughness[m] * (direction[m + 1] - direction[m]) ** 2
            kink = left * heights[k - 1] - (left + right) * heights[k] + right * heights[k + 1]
            if kink * kink < least * variance:
                least, chosen, bend = kink * kink / variance, k, kink
                stiffness = left * direction[k - 1] - (left + right) * direction[k] + right * direction[k + 1]
                direction, weakest = weakest, direction
        if not chosen:
            return heights
        fixed[chosen] = True
        for k in range(size):
            heights[k] -= weakest[k] * bend / stiffness
            share = weakest[k] / stiffness
            for m in range(size):
                inverse[k, m] -= share * weakest[m]


@kernel
def _tabulate(knots: Array, heights: Array, line: Array) -> None:
    """Beyond the outer knots the score is level."""
    for b in range(knots[0]):
        line[b, 0] = heights[0]
    for b in range(knots[-1], _BINS):
        line[b, 0] = heights[-1]
    for k in range(len(knots) - 1):
        slope = (heights[k + 1] - heights[k]) * _PER_UNIT / (knots[k + 1] - knots[k])
        intercept = heights[k] - slope * (knots[k] - _BINS // 2) / _PER_UNIT
        for b in range(knots[k], knots[k + 1]):
            line[b, 0], line[b, 1] = intercept, slope
