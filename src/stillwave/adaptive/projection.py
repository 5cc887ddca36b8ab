"""The affine projection algorithm of Ozeki and Umeda."""

from typing import Any

import numpy as np

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LIMIT, USUAL
from stillwave.adaptive.rules import Chunk, check_step
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import check_count, check_positive


class AffineProjection(Filter):
    """Affine projection: each update fits the last `order` samples at once, which is quick on coloured references.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    step, floor, textbook
        As in `NLMS`, which is the case of order 1.
    order : int
        The samples that each update fits.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.AffineProjection(8).process(0.5 * reference, reference)
    """

    def __init__(
        self, taps: int = 32, step: float = 0.05, *, order: int = 4, floor: float = 0.01, textbook: bool = False
    ) -> None:
        super().__init__(taps, textbook)
        self.step, self.floor = check_step(step), check_positive("floor", floor)
        self.order = self._spare = check_count("order", order, 1, 64)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        gram = np.zeros((self.order, self.order), dtype)
        return {"weights": np.zeros(size, dtype), "gram": gram, "errors": gram[0].copy(), "rows": np.zeros(1, int)}

    def _rescale(self, factors: Array) -> None:
        super()._rescale(factors)
        self._memory["rows"][0] = 0

    def _adapt(self, chunk: Chunk) -> int:
        return _project(*self._arguments(chunk, self.step, self.floor, self.textbook))


@kernel
def _project(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, gram: Array, errors: Array, valid: Array, step: float, floor: float, textbook: bool,
) -> int:  # fmt: skip
    """`gram` and `errors` describe the last `valid` samples, newest first, and are carried along, not recomputed."""
    factor, distances = np.empty_like(gram), np.empty_like(errors)
    for n in range(start, len(out)):
        u = line[first + n * width :]
        e = wanted[n]
        for j in range(len(w)):
            e -= w[j] * u[j]
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        rows = valid[0] = min(valid[0] + 1, len(errors)) if cues[n, LEARN] else 0
        for i in range(rows - 1, 0, -1):
            errors[i] = errors[i - 1]
            for k in range(1, i + 1):
                gram[i, k] = gram[i - 1, k - 1]
        errors[0] = e
        for i in range(rows):
            older, product = line[first + (n - i) * width :], w.dtype.type(0)
            for j in range(len(w)):
                product += older[j] * np.conj(u[j])
            gram[i, 0] = product
        loading = floor * (1.0 if textbook else cues[n, USUAL])
        _solve(gram, loading, errors, rows, factor, distances)
        for i in range(rows):
            older, distance = line[first + (n - i) * width :], step * distances[i]
            for j in range(len(w)):
                w[j] += distance * np.conj(older[j])
            errors[i] += loading * distance - step * errors[i]
    return len(out)


@kernel
def _solve(gram: Array, loading: float, right: Array, rows: int, factor: Array, solution: Array) -> None:
    """Cholesky's method on the lower triangle. A call to LAPACK costs more than this whole solve."""
    for i in range(rows):
        rest = right[i]
        for k in range(i + 1):
            value = gram[i, k]
            for m in range(k):
                value -= factor[i, m] * np.conj(factor[k, m])
            if k < i:
                factor[i, k] = value * factor[k, k]
                rest -= factor[i, k] * solution[k]
            else:
                factor[i, i] = 1 / np.sqrt(max(value.real, 0.0) + loading)
        solution[i] = rest * factor[i, i]
    for i in range(rows - 1, -1, -1):
        for k in range(i + 1, rows):
            solution[i] -= np.conj(factor[k, i]) * solution[k]
        solution[i] *= factor[i, i]
