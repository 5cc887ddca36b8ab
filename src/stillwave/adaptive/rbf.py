"""A kernel adaptive filter, for paths that are not linear."""

from typing import Any

import numpy as np

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LIMIT, POWER, USUAL
from stillwave.adaptive.rules import Chunk, check_step
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import check_count, check_number, check_positive


class KernelLMS(Filter):
    """A linear filter plus Gaussian (RBF) units, for nonlinear paths of a few taps.

    The units follow Richard, Bermudez and Honeine's kernel NLMS. `weights` holds the linear part.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    step : float
        The share of the error that an update corrects. More is quicker, and leaves more noise.
    width : float
        Of a unit, as a share of the usual size of the input.
    coherence : float
        An input becomes a centre if no unit answers it with more.
    centres : int
        Past this many, a new centre replaces the one that matters least.
    textbook : bool
        Run the plain rule, with no scaling and no guard against divergence. `width` is then in the reference's
        units, and there is no linear part.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.KernelLMS(4).process(0.5 * reference, reference)
    """

    most_weights = 1024
    linear = False

    def __init__(
        self,
        taps: int = 4,
        step: float = 0.1,
        *,
        width: float = 0.7,
        coherence: float = 0.6,
        centres: int = 256,
        textbook: bool = False,
    ) -> None:
        super().__init__(taps, textbook)
        self.step, self.width = check_step(step), check_positive("width", width)
        self.coherence = check_number("coherence", coherence, 0, 1)
        self.centres = check_count("centres", centres, 1, 16384)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        return {
            "weights": np.zeros(size, dtype),
            "places": np.zeros((size, self.centres), dtype),
            "heights": np.zeros(self.centres, dtype),
            "used": np.zeros(1, int),
            "usual": np.zeros(1),
            "age": np.zeros(1),
        }

    def _rescale(self, factors: Array) -> None:
        super()._rescale(factors)
        self._memory["places"] *= factors[:, None]
        self._memory["usual"] *= np.mean(factors**2)

    def _adapt(self, chunk: Chunk) -> int:
        return _kernel_lms(*self._arguments(chunk, self.step, self.width, self.coherence, self.textbook))


@kernel
def _kernel_lms(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, places: Array, heights: Array, used: Array, usual: Array, age: Array,
    step: float, reach: float, coherence: float, textbook: bool,
) -> int:  # fmt: skip
    answers = np.empty(len(heights))
    for n in range(start, len(out)):
        u, count = line[first + n * width :], used[0] % (len(heights) + 1)
        if cues[n, LEARN] and not 0.7 * usual[0] < cues[n, USUAL] < 1.4 * usual[0]:
            usual[0] = cues[n, USUAL]  # a width that followed every wobble would keep changing the function
        e, strongest, power = wanted[n], 0.0, 0.0
        answers[:count] = 0
        for j in range(len(w)):
            e -= w[j] * u[j]
            for k in range(count):
                gap = u[j] - places[j, k]
                answers[k] += (gap * np.conj(gap)).real
        sharpness = 0.5 / (reach**2 * (1.0 if textbook else usual[0] or 1.0))
        for k in range(count):
            answers[k] = np.exp(-min(sharpness * answers[k], 200.0))
            e -= heights[k] * answers[k]
            strongest, power = max(strongest, answers[k]), power + answers[k] ** 2
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        if not cues[n, LEARN]:
            continue
        age[0] += step / len(w)
        # The linear part settles first: what the units took from it, they would give back only slowly.
        if strongest <= coherence and (textbook or age[0] > 8):
            if count < len(heights):
                new, count = count, count + 1
            else:
                new = int(np.argmin(np.abs(heights)))
                power -= answers[new] ** 2
            for j in range(len(w)):
                places[j, new] = u[j]
            heights[new], answers[new], used[0], power = 0, 1, count, power + 1
        linear = 0.0 if textbook else 1 / cues[n, USUAL]
        distance = step * e / (power + linear * cues[n, POWER] + 0.01)
        for k in range(count):
            heights[k] += distance * answers[k]
        for j in range(len(w)):
            w[j] += linear * distance * np.conj(u[j])
    return len(out)
