"""Translation-invariant wavelet shrinkage, with a rule for each level that is fitted to the record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pywt

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_count
from stillwave.core.parallel import in_threads
from stillwave.core.pieces import cut, join
from stillwave.denoising.whitened import WhiteNoiseMethod

_CHOICES = ("haar", "sym4", "sym8")
_PIECE = 2**15
_OVERLAP = 512


@dataclass(frozen=True)
class Wavelet(WhiteNoiseMethod):
    """Translation-invariant wavelet shrinkage: the quickest method that keeps sharp features.

    Parameters
    ----------
    wavelet : str, optional
        Any orthogonal one of PyWavelets. By default the estimated risk chooses among Haar, sym4 and sym8.
    levels : int, optional
        The number of scales. By default it follows from the length.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.Wavelet("db4"))
    """

    wavelet: str | None = None
    levels: int | None = None

    def __post_init__(self) -> None:
        if self.wavelet is not None:
            _filters(str(self.wavelet))
        if self.levels is not None:
            check_count("levels", self.levels, 1, 12)

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        levels = min(self.levels or 9, max(len(y).bit_length() - 4, 1))
        pieces = cut(len(y), _PIECE, _OVERLAP)
        trial = np.concatenate([y[piece] for piece in cut(len(y), 4096, 0)[:: len(y) // 20_000 + 1]])
        name = self.wavelet or min(_CHOICES, key=lambda name: _shrunk(trial, name, levels)[1])
        parts = in_threads(lambda piece: _shrunk(y[piece], name, levels)[0], pieces)
        return join(pieces, parts), {"wavelet": name, "levels": levels}


@cache
def _filters(name: str) -> Array:
    if name not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(name).orthogonal:
        raise InputError(f"wavelet is {name!r}; give an orthogonal wavelet of PyWavelets, such as haar, db4 or sym8")
    return np.array(pywt.Wavelet(name).filter_bank[:2], np.float32)


def _shrunk(y: Array, name: str, levels: int) -> tuple[Array, float]:
    """The estimate, and its estimated squared error up to a constant."""
    risks = []

    def shrink(detail: Array, gap: int) -> Array:
        gram, targets, small, quiet = _evidence(detail, gap)
        # Coarse levels have few independent coefficients, so their rule leans on plain shrinkage.
        usual, ridge = np.array([1, -0.3, -0.7]), 4 * gap * np.eye(3)
        rule = np.linalg.solve(gram + ridge, targets + ridge @ usual)
        risks.append((rule @ gram @ rule - 2 * rule @ targets + gram[0, 0]) / (2 * gap))
        return _applied(detail, small, quiet, rule.astype(np.float32))

    return _through_wavelets(y, name, levels, shrink), sum(risks)


def clear_features(y: Array) -> Array:
    """Only what stands far above unit white noise."""
    return _through_wavelets(y, "sym4", 9, lambda detail, _: detail * (np.abs(detail) > 4))


def _through_wavelets(y: Array, name: str, levels: int, shrink: Callable[[Array, int], Array]) -> Array:
    """`y`, rebuilt after `shrink(details, gap)` has changed each level of its undecimated transform."""
    low, high = _filters(name)
    margin = min(3 << levels, len(y))
    smooth, kept = np.pad(y, margin, "symmetric"), {}
    for gap in (1 << level for level in range(levels)):
        kept[gap] = shrink(_convolved(smooth, high, gap), gap)
        smooth = _convolved(smooth, low, gap)
    for gap in reversed(kept):
        smooth = _convolved(smooth, low / 2, -gap) + _convolved(kept[gap], high / 2, -gap)
    return smooth[margin:-margin]


@kernel
def _convolved(x: Array, taps: Array, gap: int) -> Array:
    """Circular convolution with `taps` spread `gap` apart around their middle. A negative gap gives the adjoint."""
    n, out = len(x), np.zeros(len(x), np.float32)
    for k in range(len(taps)):
        shift, tap = ((k - len(taps) // 2) * gap) % n, taps[k]
        tail, head, wrapped = out[shift:], out[:shift], x[n - shift :]
        for i in range(len(tail)):
            tail[i] += tap * x[i]
        for i in range(len(head)):
            head[i] += tap * wrapped[i]
    return out


@kernel
def _evidence(c: Array, gap: int) -> tuple[Array, Array, Array, Array]:
    """What Stein's risk needs to fit the gain a₀ + a₁ u + a₂ v, and u and v themselves.

    u is near 1 where a coefficient is small, and v where its neighbours are too. Neighbours in the decimated
    transform have independent noise, so only a coefficient's own share counts in the divergence.
    """
    one, own_share = np.float32(1), np.float32(0.34)
    power = c * c
    nearby = _convolved(power, np.array([0.11, 0.22, 0.34, 0.22, 0.11], np.float32), 2 * gap)
    u, v = np.empty_like(c), np.empty_like(c)
    for i in range(len(c)):
        own, near = power[i] * np.float32(1 / 8), nearby[i] * np.float32(1 / 3)
        u[i], v[i] = one / (one + own * own), one / (one + near * near * near)
    total = cu = cv = uu = uv = vv = slope_u = slope_v = 0.0
    step = max(gap // 2, 1)  # closer coefficients say the same again
    for i in range(0, len(c), step):
        p, a, b = power[i] * step, u[i], v[i]
        total, cu, cv, uu, uv, vv = total + p, cu + p * a, cv + p * b, uu + p * a * a, uv + p * a * b, vv + p * b * b
        slope_u += step * (a - 4 * a * (1 - a))
        slope_v += step * (b - 6 * b * (1 - b) * own_share * power[i] / (nearby[i] + 1e-20))
    gram = np.array([[total, cu, cv], [cu, uu, uv], [cv, uv, vv]])
    return gram, np.array([total - len(c), cu - slope_u, cv - slope_v]), u, v


@kernel
def _applied(c: Array, u: Array, v: Array, rule: Array) -> Array:
    out = np.empty_like(c)
    for i in range(len(c)):
        out[i] = c[i] * min(max(rule[0] + rule[1] * u[i] + rule[2] * v[i], np.float32(0)), np.float32(1))
    return out
