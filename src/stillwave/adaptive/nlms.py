"""Normalised least mean squares, exactly, at four samples to each pass over the taps."""

from typing import Any

import numpy as np

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LIMIT, POWER, USUAL
from stillwave.adaptive.rules import Chunk, aligned_zeros, check_step
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import check_positive

_GROUP = 4


class NLMS(Filter):
    """Normalised least mean squares: the step is divided by the power in the taps.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    step : float
        The share of the error that an update corrects. More is quicker, and leaves more noise.
    floor : float
        Added to the power in the taps, as a share of its usual value.
    textbook : bool
        Run the plain rule, with no scaling and no guard against divergence. `floor` is then added as it stands.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.NLMS(8).process(0.5 * reference, reference)
    """

    keeps_single = True
    _spare = _GROUP - 2

    def __init__(self, taps: int = 32, step: float = 0.1, *, floor: float = 0.01, textbook: bool = False) -> None:
        super().__init__(taps, textbook)
        self.step, self.floor = check_step(step), check_positive("floor", floor)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        self._distances, self._held = np.zeros(_GROUP, dtype), np.zeros(1, np.int64)
        return {"weights": aligned_zeros((size,), dtype)}

    def _settle(self) -> None:
        history, weights, held = self._line.arrays()["history"], self._memory["weights"], self._held[0]
        for age, distance in enumerate(self._distances[:held][::-1]):
            weights += distance * history[(self._spare - age) * self._line.references :][: len(weights)].conj()
        self._held[0] = 0

    def _arrays(self) -> dict[str, Array]:
        """A settled filter needs no spare samples."""
        arrays = super()._arrays()
        return arrays | {"history": arrays["history"][self._spare * self._line.references :]}

    def _adapt(self, chunk: Chunk) -> int:
        return _nlms(*chunk, self._memory["weights"], self._distances, self._held, self.step, self.floor, self.textbook)


@kernel
def _nlms(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, distances: Array, held: Array, step: float, floor: float, textbook: bool,
) -> int:  # fmt: skip
    """A pass makes the last group's updates, and this group's outputs and the products of their taps.

    The products give what each update within the group adds to the later outputs. A group that the chunk's end cuts is
    `held`, and its pass is repeated in the next chunk, so that rounding does not depend on the cuts.
    """
    zero, size, begin = w.dtype.type(0), np.uint64(len(w)), start - held[0]
    one, two, three = np.uint64(width), np.uint64(2 * width), np.uint64(3 * width)
    p = q = r = s = zero
    for n in range(begin, len(out) + 1, _GROUP):
        now, old = np.uint64(first + n * width), np.uint64(first + max(n - _GROUP, begin) * width)
        ya = yb = yc = yd = ab = ac = bc = ad = bd = cd = zero
        for j in range(size):
            moved = w[j] + p * np.conj(line[old + j]) + q * np.conj(line[old + one + j])
            moved += r * np.conj(line[old + two + j]) + s * np.conj(line[old + three + j])
            a, b, c, d = line[now + j], line[now + one + j], line[now + two + j], line[now + three + j]
            ya, yb, yc, yd = ya + moved * a, yb + moved * b, yc + moved * c, yd + moved * d
            ab, ac, bc = ab + np.conj(a) * b, ac + np.conj(a) * c, bc + np.conj(b) * c
            ad, bd, cd = ad + np.conj(a) * d, bd + np.conj(b) * d, cd + np.conj(c) * d
            w[j] = moved
        for k in range(_GROUP):
            if n + k == len(out):
                held[0] = k
                return len(out)
            if n + k >= start:
                at = np.uint64(n + k)
                e = wanted[at] - (ya, yb + p * ab, yc + p * ac + q * bc, yd + p * ad + q * bd + r * cd)[k]
                if not abs(e) ** 2 <= cues[at, LIMIT] and cues[at, LIMIT] < np.inf:
                    return n + k
                out[at] += e
                power = cues[at, POWER] + floor * (1.0 if textbook else cues[at, USUAL])
                distances[k] = w.dtype.type(step / power if cues[at, LEARN] else 0.0) * e
            p, q, r, s = distances[0], distances[1], distances[2], distances[3]
    return len(out)
