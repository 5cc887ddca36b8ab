"""Least mean squares and its close kin: w ← w + μ e u*, with different rules for μ."""

from typing import Any

import numpy as np

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.line import LEARN, LEVEL, LIMIT, POWER, USUAL
from stillwave.adaptive.rules import Chunk, check_step
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_number, check_positive

_SIGNS = (None, "error", "data", "both")


class LMS(Filter):
    """Least mean squares, with leaky and sign forms.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    step : float
        A share of the usual power in the taps.
    leak : float
        Each update first shrinks the weights by `step * leak`.
    sign : {"error", "data", "both"}, optional
        Of which only the sign is kept.
    textbook : bool
        Run the plain rule, with no scaling and no guard against divergence. `step` is then μ itself.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.LMS(8).process(0.5 * reference, reference)
    """

    keeps_single = True

    def __init__(
        self, taps: int = 32, step: float = 0.05, *, leak: float = 0.0, sign: str | None = None, textbook: bool = False
    ) -> None:
        super().__init__(taps, textbook)
        self.step = check_step(step, textbook)
        self.leak = check_number("leak", leak, 0, 1 / self.step)
        if sign not in _SIGNS:
            raise InputError(f"sign is {sign!r}; give one of {', '.join(map(repr, _SIGNS))}")
        self.sign = sign

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        return {"weights": np.zeros(size, dtype), "error size": np.zeros(2)}

    def _adapt(self, chunk: Chunk) -> int:
        signs = self.sign in ("error", "both"), self.sign in ("data", "both")
        return _lms(*self._arguments(chunk, self.step, self.leak, *signs, self.textbook))


class VSSLMS(Filter):
    """Kwong and Johnston's variable step: μ ← alpha μ + gamma e², kept from `least` to `most`, starting at `step`.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    step : float
        Where μ starts. It is a normalised step.
    alpha, gamma : float
        The memory of μ, and the weight of e², which is a share of the power of x.
    least, most : float
        The bounds on μ.
    textbook : bool
        Run the plain rule, with no scaling and no guard against divergence. μ and e² are then taken as they stand.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.VSSLMS(8).process(0.5 * reference, reference)
    """

    keeps_single = True
    remedy = "lower `most`"

    def __init__(
        self,
        taps: int = 32,
        step: float = 0.5,
        *,
        alpha: float = 0.99,
        gamma: float = 0.005,
        least: float = 0.02,
        most: float = 1.0,
        textbook: bool = False,
    ) -> None:
        super().__init__(taps, textbook)
        self.alpha, self.gamma = check_number("alpha", alpha, 0, 1), check_number("gamma", gamma, 0)
        self.most = check_number("most", most, 0, np.inf if textbook else 1.99)
        self.least = check_number("least", least, 0, self.most)
        self.step = check_number("step", step, self.least, self.most)

    def _fresh(self, size: int, dtype: np.dtype[Any]) -> dict[str, Array]:
        return {"weights": np.zeros(size, dtype), "step": np.array([self.step])}

    def _adapt(self, chunk: Chunk) -> int:
        return _vss(*self._arguments(chunk, self.alpha, self.gamma, self.least, self.most, self.textbook))


class PNLMS(Filter):
    """Proportionate NLMS, which is quick on sparse paths: large taps get large steps.

    This is Benesty and Gay's improved form.

    Parameters
    ----------
    taps : int
        The length of the path, in samples.
    step, floor, textbook
        As in `NLMS`.
    sparsity : float
        The share of the step that goes by size. The rest goes evenly.

    Examples
    --------
    >>> reference = sw.signals.noise(1000)
    >>> cleaned = sw.adaptive.PNLMS(8).process(0.5 * reference, reference)
    """

    keeps_single = True

    def __init__(
        self, taps: int = 32, step: float = 0.1, *, sparsity: float = 0.5, floor: float = 0.01, textbook: bool = False
    ) -> None:
        super().__init__(taps, textbook)
        self.step, self.floor = check_step(step), check_positive("floor", floor)
        self.sparsity = check_number("sparsity", sparsity, 0, 0.99)

    def _adapt(self, chunk: Chunk) -> int:
        return _pnlms(*chunk, self._memory["weights"], self.step, self.sparsity, self.floor, self.textbook)


@kernel
def _output(w: Array, u: Array) -> Any:
    y = w.dtype.type(0)
    for j in range(len(w)):
        y += w[j] * u[j]
    return y


@kernel
def _move(w: Array, u: Array, distance: Any) -> None:
    narrowed = w.dtype.type(distance)
    for j in range(len(w)):
        w[j] += narrowed * np.conj(u[j])


@kernel
def _sign(value: Any) -> Any:
    return value / abs(value) if value != 0 else value


@kernel
def _lms(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, error_size: Array, step: float, leak: float, sign_error: bool, sign_data: bool, textbook: bool,
) -> int:  # fmt: skip
    for n in range(start, len(out)):
        u = line[first + n * width :]
        e = wanted[n] - _output(w, u)
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        if not cues[n, LEARN]:
            continue
        # The second term keeps a loud passage from making the update overshoot.
        power = 1.0 if textbook else max(cues[n, USUAL], step * cues[n, POWER])
        distance = step / power * (_sign(e) if sign_error else e)
        if sign_error and not textbook:  # a sign has no unit, so it borrows the recent size of the error
            error_size[1] = min(error_size[1] + 1, 8 * len(w))
            error_size[0] += (min(abs(e), 4 * error_size[0] or np.inf) - error_size[0]) / error_size[1]
            distance *= error_size[0]
        if leak:
            for j in range(len(w)):
                w[j] *= 1 - step * leak
        if sign_data:
            distance *= 1.0 if textbook else np.sqrt(cues[n, POWER] / len(w))
            for j in range(len(w)):
                w[j] += distance * np.conj(_sign(u[j]))
        else:
            _move(w, u, distance)
    return len(out)


@kernel
def _vss(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, step: Array, alpha: float, gamma: float, least: float, most: float, textbook: bool,
) -> int:  # fmt: skip
    for n in range(start, len(out)):
        u = line[first + n * width :]
        e = wanted[n] - _output(w, u)
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        if cues[n, LEARN]:
            power, level = (1.0, 1.0) if textbook else (cues[n, POWER] + 0.01 * cues[n, USUAL], cues[n, LEVEL])
            _move(w, u, step[0] / power * e)
            step[0] = min(max(alpha * step[0] + gamma * np.float64(abs(e)) ** 2 / (level or 1.0), least), most)
    return len(out)


@kernel
def _pnlms(
    line: Array, wanted: Array, cues: Array, first: int, width: int, out: Array, start: int,
    w: Array, step: float, sparsity: float, floor: float, textbook: bool,
) -> int:  # fmt: skip
    for n in range(start, len(out)):
        u = line[first + n * width :]
        y = w.dtype.type(0)
        total = weighted = abs(y)
        for j in range(len(w)):
            y += w[j] * u[j]
            total += abs(w[j])
            weighted += abs(w[j]) * (u[j] * np.conj(u[j])).real
        e = wanted[n] - y
        if not abs(e) ** 2 <= cues[n, LIMIT] and cues[n, LIMIT] < np.inf:
            return n
        out[n] += e
        if cues[n, LEARN]:
            even, by_size = 1 - sparsity, sparsity * len(w) / total if total > 1e-30 else 0.0
            power = even * cues[n, POWER] + by_size * weighted + floor * (1.0 if textbook else cues[n, USUAL])
            flat, sized = w.dtype.type(step / power * even * e), w.dtype.type(step / power * by_size * e)
            for j in range(len(w)):
                w[j] += (flat + sized * abs(w[j])) * np.conj(u[j])
    return len(out)
