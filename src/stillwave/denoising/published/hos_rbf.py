"""The RBF signal enhancers of Lin, Lin, Chong and Lai (2007), as Malykhina and Merkusheva (2008) restate them.

The equations and our readings of them are in docs/methods/hos-rbf.md.
"""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_count, check_number, check_positive
from stillwave.core.state import State
from stillwave.data.containers import unpack
from stillwave.denoising.method import DenoiseMethod, Estimate, Trace
from stillwave.denoising.streams.base import BlockStream

_CHUNK = 65536


@dataclass(frozen=True)
class RBFNLMS(DenoiseMethod):
    """An RBF network that predicts each sample from those before it: the published baseline of hos-rbf.

    Parameters
    ----------
    taps : int
        N0, the reference samples in one input.
    units : int
        N1, the hidden units.
    step, centre_step : float
        μ_w and μ_v, the rates of the output weights and of the nearest centre.
    width : float
        κ, over the number of elements in one input.
    delay : int
        Δ, by which the reference lags the signal.
    seed : int
        Of the first weights.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.RBFNLMS(taps=4))
    """

    taps: int = 8
    units: int = 16
    step: float = 0.1
    centre_step: float = 0.05
    width: float = 1.0
    delay: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("taps", "units", "delay"):
            check_count(name, getattr(self, name), 1, 1024)
        check_number("step", self.step, 0, 2)
        check_number("centre_step", self.centre_step, 0, 1)
        check_positive("width", self.width)
        check_count("seed", self.seed, 0)

    def estimate(self, trace: Trace) -> Estimate:
        # A line across a gap is a long excursion, whose cumulants would drag the centres away. The mean has none.
        d = trace.samples if trace.missing is None else np.where(trace.missing, 0, trace.samples)
        return Estimate(EnhancerStream(self, standardise=False).whole(d), asdict(self))

    def stream(self) -> "EnhancerStream":
        """The same network for live input, which it standardises by the mean and variance so far."""
        return EnhancerStream(self)

    def _reach(self) -> tuple[int, int]:
        """How many samples before and after d(t) one step reads."""
        return self.delay + self.taps - 1, 0

    def _start(self) -> dict[str, Array]:
        centres = np.random.default_rng(self.seed).normal(0, 0.5, (self.units, self.taps))
        return {"centres": centres, "weights": np.zeros(self.units)}

    def _run(self, d: Array, state: dict[str, Array], output: Array) -> None:
        rates = float(self.step), float(self.centre_step), float(self.width)
        _rbf_nlms(d, self.delay, rates, state["centres"], state["weights"], output)


@dataclass(frozen=True)
class HOSRBF(RBFNLMS):
    """An RBF network fitted to third-order cumulants, which Gaussian noise lacks. A reference method.

    Parameters
    ----------
    taps, units, step, centre_step, width, delay, seed
        As in `RBFNLMS`.
    forgetting : float
        λ, the memory of the running cumulants.
    m1, m2 : int
        The first lag runs from −m1 to m1, and the second from 0 to m2.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.HOSRBF(m1=3))
    """

    forgetting: float = 0.9
    m1: int = 10
    m2: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("forgetting", self.forgetting, 0, 1)
        size = _pair_count(self.m1, self.m2) * self.taps * self.units
        check_count("the product of the lag pairs, taps and units", size, 1, 10**7)

    def _reach(self) -> tuple[int, int]:
        return self.delay + max(self.taps - 1, self.m1), max(self.m1 + self.m2 - self.delay, 0)

    def _start(self) -> dict[str, Array]:
        pairs = _pair_count(self.m1, self.m2)
        return {
            "centres": np.random.default_rng(self.seed).normal(0, 0.1, (self.units, self.taps * pairs)),
            "weights": np.zeros(self.units),
            "cumulants": np.zeros((self.taps + self.units + 1, pairs)),
        }

    def _run(self, d: Array, state: dict[str, Array], output: Array) -> None:
        rates = float(self.step), float(self.centre_step), float(self.width)
        lags = self._reach()[0], self.delay, self.m1, self.m2
        _hos_rbf(d, lags, rates, float(self.forgetting), state["centres"], state["weights"], state["cumulants"], output)


class EnhancerStream(BlockStream):
    """`RBFNLMS` or `HOSRBF`, block by block."""

    kind = "RBF enhancer stream"

    def __init__(self, method: RBFNLMS, standardise: bool = True) -> None:
        self.method, self._standardise = method, standardise
        super().__init__()

    @property
    def latency(self) -> int:
        return self.method._reach()[1]

    @property
    def weights(self) -> Array:
        return self._memory["weights"].copy()

    def _fresh(self) -> dict[str, Array]:
        past = {"past": np.zeros(sum(self.method._reach())), "sums": np.zeros(3), "origin": np.zeros(1)}
        return past | self.method._start()

    def _advance(self, samples: Array) -> Array:
        output = np.empty(len(samples))
        for start in range(0, len(samples), _CHUNK):
            d, y = samples[start : start + _CHUNK], output[start : start + _CHUNK]
            mean, spread = self._moments(d) if self._standardise else (0.0, 1.0)
            self.method._run(self._after("past", (d - mean) / np.where(spread, spread, 1)), self._memory, y)
            y[:] = mean + spread * y
            progress.report("enhancing", (start + len(d)) / len(samples))
        return output

    def _moments(self, d: Array) -> tuple[Any, Any]:
        """The mean and deviation up to each sample. Sums are taken from the first value, so offsets cost no digits."""
        sums, origin = self._memory["sums"], self._memory["origin"]
        if not sums[0]:
            origin[:] = d[0]
        running = np.column_stack([sums, (d - origin) ** np.arange(3)[:, None]]).cumsum(axis=1)[:, 1:]
        sums[:] = running[:, -1]
        mean, square = running[1:] / running[0]
        return origin + mean, np.sqrt(np.maximum(square - mean**2, 0))

    def _definition(self) -> tuple[dict[str, Any], dict[str, Array]]:
        plain = {name: np.asarray(value).item() for name, value in asdict(self.method).items()}
        return {"method": plain, "standardise": self._standardise}, {}

    @classmethod
    def _defined_by(cls, state: State) -> Self:
        settings = state.settings["method"]
        return cls((HOSRBF if "m1" in settings else RBFNLMS)(**settings), bool(state.settings["standardise"]))


def running_cumulants(x: ArrayLike, m1: int = 10, m2: int = 3, forgetting: float = 0.9) -> Array:
    """Running third-order cumulants of one channel less its mean, indexed [τ1 + m1, τ2, t].

    c(t) = λ c(t − 1) + (1 − λ) x(t) x(t + τ1) x(t + τ1 + τ2). Gaps and samples beyond the ends count as the mean.
    """
    check_number("forgetting", forgetting, 0, 1)
    row, *others = unpack(x).rows
    if others or row.dtype.kind == "c" or np.isnan(row).all():
        raise InputError(f"x is {row.dtype} of shape {np.shape(x)}; give one channel that holds real values")
    check_count("the product of the lag pairs and the samples", _pair_count(m1, m2) * len(row), 1, 5 * 10**8)
    centred = np.nan_to_num(row - np.nanmean(row, dtype=float))
    shifted = sliding_window_view(np.pad(centred, (m1, m1 + m2)), len(row))
    products = (centred * shifted[first] * shifted[first : first + m2 + 1] for first in range(2 * m1 + 1))
    return np.array([scipy.signal.lfilter([1 - forgetting], [1, -forgetting], each) for each in products])


def _pair_count(m1: int, m2: int) -> int:
    return (2 * check_count("m1", m1, 0, 1024) + 1) * (check_count("m2", m2, 0, 1024) + 1)


@kernel
def _rbf_nlms(d: Array, delay: int, rates: tuple[float, ...], centres: Array, w: Array, output: Array) -> None:
    step, centre_step, width = rates
    units, taps = centres.shape
    x, g = np.empty(taps), np.empty(units)
    for n in range(len(output)):
        t = n + delay + taps - 1
        for i in range(taps):
            x[i] = d[t - delay - i]
        _hidden_layer(x, centres, width, centre_step, g)
        output[n] = _dot(g, w)
        _mix(w, 1.0, step * (d[t] - output[n]) / (1 + _dot(g, g)), g)


@kernel
def _hos_rbf(
    d: Array,
    lags: tuple[int, ...],
    rates: tuple[float, ...],
    forgetting: float,
    centres: Array,
    w: Array,
    cumulants: Array,
    output: Array,
) -> None:
    """The rows of `cumulants` are the columns of C, then those of A, and then c."""
    first, delay, m1, m2 = lags
    step, centre_step, width = rates
    units, pairs = len(w), cumulants.shape[1]
    taps = len(cumulants) - units - 1
    C, A, c = cumulants[:taps], cumulants[taps:-1], cumulants[-1]
    x = cumulants.reshape(-1)[: taps * pairs]
    z, g, error = np.empty(pairs), np.empty(units), np.zeros(pairs)
    for n in range(len(output)):
        t = first + n
        r = d[t - delay - m1 :]
        for one in range(2 * m1 + 1):
            for two in range(m2 + 1):
                z[one * (m2 + 1) + two] = r[one] * r[one + two]  # z_τ(t) = r(t + τ1) r(t + τ1 + τ2)
        for i in range(taps):
            _mix(C[i], forgetting, (1 - forgetting) * d[t - delay - i], z)
        _hidden_layer(x, centres, width, centre_step, g)
        output[n] = _dot(g, w)
        _mix(c, forgetting, (1 - forgetting) * d[t], z)
        _mix(error, 0.0, 1.0, c)
        trace = 0.0
        for k in range(units):
            _mix(A[k], forgetting, (1 - forgetting) * g[k], z)
            _mix(error, 1.0, -w[k], A[k])
            trace += _dot(A[k], A[k])
        for k in range(units):
            w[k] += step * _dot(A[k], error) / (1 + trace)


@kernel
def _hidden_layer(x: Array, centres: Array, width: float, centre_step: float, g: Array) -> None:
    """Put the Gaussian units' outputs in `g`, and move the nearest centre towards `x`."""
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    rho_squared = width * max(_dot(x, x) - total * total / len(x), 0.0) + 1e-12
    nearest, least = 0, np.inf
    for k in range(len(centres)):
        distance = 0.0
        for i in range(len(x)):
            distance += (x[i] - centres[k, i]) ** 2
        g[k] = np.exp(-distance / (2 * rho_squared))
        if distance < least:
            nearest, least = k, distance
    _mix(centres[nearest], 1 - centre_step, centre_step, x)


@kernel
def _mix(a: Array, keep: float, add: float, b: Array) -> None:
    """a ← keep · a + add · b."""
    for i in range(len(a)):
        a[i] = keep * a[i] + add * b[i]


@kernel
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
