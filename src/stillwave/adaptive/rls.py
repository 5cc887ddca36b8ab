"""Recursive least squares."""

from typing import Any

import numpy as np

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LIMIT, POWER, USUAL
from stillwave.adaptive.rules import Chunk, aligned_zeros
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import check_number, check_positive


class RLS(Filter):
    """Recursive least squares: the quickest to converge, at a cost that grows with the square of the taps.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    forgetting : float, optional
        By which past samples fade each step. The default remembers 1000 samples, or 30 per tap if that is more.
    floor : float
        The inverse correlation matrix starts at 1/`floor`. It is also held below that, so that silence and tones,
        which leave some directions unexcited, cannot blow it up.
    textbook : bool
        Run the plain rule, with no scaling and no guard against divergence.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.RLS(8).process(0.5 * reference, reference)
    """

    most_weights, growth = 4096, 2
    remedy = "move `forgetting` nearer to 1"

    def __init__(
        self, taps: int = 32, forgetting: float | None = None, *, floor: float = 0.1, textbook: bool = False
    ) -> None:
        super().__init__(taps, textbook)
        usual = 1 - 1 / max(1000, 30 * self.taps)
        self.forgetting = usual if forgetting is None else check_number("forgetting", forgetting, 0.5, 1)
        self.floor = check_positive("floor", floor)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        inverse = aligned_zeros((size, size), dtype)
        np.fill_diagonal(inverse, 1 / self.floor)
        self._gain = aligned_zeros((size,), dtype)
        return {"weights": aligned_zeros((size,), dtype), "inverse": inverse, "turn": np.zeros(1, int)}

    def _rescale(self, factors: Array) -> None:
        super()._rescale(factors)
        self._memory["inverse"] /= np.outer(factors, factors)

    def _adapt(self, chunk: Chunk) -> int:
        ceiling = np.inf if self.textbook else 1 / self.floor
        return _rls(*self._arguments(chunk, self._gain, self.forgetting, ceiling))


@kernel
def _rls(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, inverse: Array, turn: Array, gain: Array, forgetting: float, ceiling: float,
) -> int:  # fmt: skip
    size = len(w)
    for n in range(start, len(out)):
        u = line[first + n * width :]
        e = wanted[n]
        for j in range(size):
            e -= w[j] * u[j]
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        if not cues[n, LEARN]:
            continue
        # A glitch in the reference counts for no more than a loud passage, or it would be remembered for ages.
        spread = forgetting * (max(cues[n, POWER] / (30 * cues[n, USUAL]), 1.0) if cues[n, USUAL] else 1.0)
        _multiply(inverse, u, gain)
        for j in range(size):
            spread += (u[j] * gain[j]).real
        distance = e / spread
        for j in range(size):
            w[j] += distance * gain[j]
        _downdate(inverse, gain, 1 / spread, 1 / forgetting)
        # Rounding breaks the symmetry, and forgetting makes the break grow. One row is mended each sample.
        row = turn[0] = turn[0] + 1 if 0 <= turn[0] < size - 1 else 0
        inverse[row, row] = inverse[row, row].real
        for j in range(size):
            gain[j] = inverse[j, row]
        for j in range(size):
            inverse[row, j] = np.conj(gain[j])
        if gain[row].real > ceiling:  # as if this weight had been measured at its present value
            _downdate(inverse, gain, 1 / (gain[row].real + ceiling), 1.0)
    return len(out)


@kernel
def _multiply(inverse: Array, u: Array, gain: Array) -> None:
    """`inverse` times the conjugate of `u`. The matrix is Hermitian, so its rows serve as columns, four to a pass."""
    size = np.uint64(len(gain))
    gain.fill(0)
    for i in range(np.uint64(0), size - size % np.uint64(4), np.uint64(4)):
        k, m, p = i + np.uint64(1), i + np.uint64(2), i + np.uint64(3)
        a, b, c, d = u[i], u[k], u[m], u[p]
        for j in range(size):
            gain[j] += np.conj(a * inverse[i, j] + b * inverse[k, j] + c * inverse[m, j] + d * inverse[p, j])
    for i in range(size - size % np.uint64(4), size):
        for j in range(size):
            gain[j] += np.conj(u[i] * inverse[i, j])


@kernel
def _downdate(inverse: Array, gain: Array, share: float, growth: float) -> None:
    for i in range(len(gain)):
        along = growth * share * gain[i]
        for j in range(len(gain)):
            inverse[i, j] = growth * inverse[i, j] - along * np.conj(gain[j])
