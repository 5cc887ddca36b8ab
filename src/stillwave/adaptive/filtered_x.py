"""Filtered-x LMS, for active noise control."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LIMIT, USUAL
from stillwave.adaptive.rules import Chunk, check_step
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_number
from stillwave.data.containers import as_samples

_LONGEST_PATH = 65536


class FilteredXLMS(Filter):
    """Filtered-x LMS: the output passes a `secondary` path, such as a loudspeaker, before it meets x.

    `process` returns what the error sensor would hear. `weights` is the controller alone.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    step, leak, textbook
        As in `LMS`.
    secondary : array
        The taps of the secondary path.
    estimate : array, optional
        The controller's model of that path, through which the update sees the reference. By default, the path.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.FilteredXLMS(8, secondary=[0.9, 0.2]).process(0.5 * reference, reference)
    """

    remedy = "lower the step, check that the estimate's phase is within 90 degrees of the secondary path's"

    def __init__(
        self,
        taps: int = 32,
        step: float = 0.05,
        *,
        secondary: ArrayLike = (1.0,),
        estimate: ArrayLike | None = None,
        leak: float = 0.0,
        textbook: bool = False,
    ) -> None:
        super().__init__(taps, textbook)
        self.step = check_step(step, textbook)
        self.leak = check_number("leak", leak, 0, 1 / self.step)
        self.secondary = _check_path("secondary", secondary)
        self.estimate = self.secondary if estimate is None else _check_path("estimate", estimate)
        self._spare = len(self.estimate)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        drive = np.zeros(len(self.secondary), dtype)
        return {"weights": np.zeros(size, dtype), "filtered": np.zeros(size, dtype), "drive": drive}

    def _rescale(self, factors: Array) -> None:
        super()._rescale(factors)
        self._memory["filtered"] *= factors

    def _adapt(self, chunk: Chunk) -> int:
        paths = self.secondary, self.estimate
        return _filtered_x(*self._arguments(chunk, *paths, self.step, self.leak, self.textbook))


def _check_path(name: str, path: ArrayLike) -> Array:
    taps = np.atleast_1d(as_samples(path, name))
    if taps.ndim != 1 or len(taps) > _LONGEST_PATH or taps.dtype.kind == "c" or not np.abs(taps).sum() > 0:
        raise InputError(
            f"{name} ({taps.dtype}, shape {taps.shape}) is no impulse response; "
            f"give one row of up to {_LONGEST_PATH:,} real taps, without gaps and not all zero"
        )
    return taps.astype(float)


@kernel
def _filtered_x(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, filtered: Array, drive: Array, secondary: Array, estimate: Array,
    step: float, leak: float, textbook: bool,
) -> int:  # fmt: skip
    size, strength, lateness = len(w), 0.0, 0.0
    for k in range(len(estimate)):
        strength += estimate[k] ** 2
        lateness += k * estimate[k] ** 2
    # An update shows in the error only after the path's delay, which bounds the stable step.
    most = 1 / (1 + 2 * lateness / strength)
    for n in range(start, len(out)):
        u = line[first + n * width :]
        y = w.dtype.type(0)
        for j in range(size):
            y += w[j] * u[j]
        e = wanted[n] - secondary[0] * y
        for k in range(len(drive) - 1, 0, -1):
            drive[k] = drive[k - 1]
            e -= secondary[k] * drive[k]
        drive[0] = y
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        for j in range(size - width):
            filtered[j] = filtered[j + width]
        for j in range(size - width, size):
            filtered[j] = 0
            for k in range(len(estimate)):
                filtered[j] += estimate[k] * line[first + (n - k) * width + j]
        if cues[n, LEARN]:
            power = 0.01 * strength * cues[n, USUAL]
            for j in range(size):
                power += (filtered[j] * np.conj(filtered[j])).real
            distance = e * (step if textbook else min(step, most) / power)
            for j in range(size):
                w[j] = (1 - step * leak) * w[j] + distance * np.conj(filtered[j])
    return len(out)
