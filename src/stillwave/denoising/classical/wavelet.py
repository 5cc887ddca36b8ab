"""Translation-invariant wavelet shrinkage, with a rule for each level that is fitted to the record."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pywt

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.errors import InputError, check_count
from stillwave.core.parallel import in_threads
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.pieces import cut, join

_CHOICES = ("haar", "sym4", "sym8")
_PIECE = 2**15
_OVERLAP = 512
_OWN_SHARE = 0.34
_NEIGHBOURS = np.array([0.11, 0.22, _OWN_SHARE, 0.22, 0.11], np.float32)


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
    rows = _transform(y, name, levels)
    risk = _shrink_levels(rows, _NEIGHBOURS)
    return _inverse(rows, name, len(y)), risk


def _transform(y: Array, name: str, levels: int) -> Array:
    """The undecimated transform of `y` with mirrored ends: a row of details for each level, and then the rest."""
    margin = min(3 << levels, len(y))
    rows = np.empty((levels + 1, len(y) + 2 * margin), np.float32)
    np.concatenate([y[margin - 1 :: -1], y, y[: -margin - 1 : -1]], out=rows[0])
    _split(rows, _filters(name), np.empty_like(rows[0]))
    return rows


def _inverse(rows: Array, name: str, n: int) -> Array:
    """The middle `n` samples of what has this transform, which is used up."""
    _merge(rows, _filters(name) / 2, np.empty_like(rows[0]))
    margin = (rows.shape[1] - n) // 2
    return rows[0, margin:-margin].copy()


@kernel
def _split(rows: Array, filters: Array, spare: Array) -> None:
    for level in range(len(rows) - 1):
        _move(rows[level], spare)
        rows[level + 1] = 0
        _add_convolved(spare, filters[0], 1 << level, rows[level + 1])
        _add_convolved(spare, filters[1], 1 << level, rows[level])


@kernel
def _merge(rows: Array, filters: Array, spare: Array) -> None:
    for level in range(len(rows) - 2, -1, -1):
        _move(rows[level], spare)
        _add_convolved(rows[level + 1], filters[0], -1 << level, rows[level])
        _add_convolved(spare, filters[1], -1 << level, rows[level])


@kernel
def _shrink_levels(rows: Array, neighbours: Array) -> float:
    n, risk = rows.shape[1], 0.0
    power, nearby = np.empty(n, np.float32), np.empty(n, np.float32)
    for level in range(len(rows) - 1):
        for i in range(n):
            power[i], nearby[i] = rows[level, i] * rows[level, i], 0
        _add_convolved(power, neighbours, 2 << level, nearby)
        risk += _shrink(rows[level], power, nearby, 1 << level)
    return risk


@kernel
def _move(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i], source[i] = source[i], 0


@kernel
def _add_convolved(x: Array, taps: Array, gap: int, out: Array) -> None:
    """Circular convolution with `taps` spread `gap` apart around their middle. A negative gap gives the adjoint."""
    n, count = len(x), len(taps)
    for k in range(0, count, 4):  # four taps in each pass over the samples
        a, b, c, d = taps[k], _tap(taps, k + 1), _tap(taps, k + 2), _tap(taps, k + 3)
        done = 0
        while done < n:  # in stretches within which no tap passes the end
            at = done - (k - count // 2) * gap
            xa, xb, xc, xd = x[at % n :], x[(at - gap) % n :], x[(at - 2 * gap) % n :], x[(at - 3 * gap) % n :]
            into, length = out[done:], min(n - done, len(xa), len(xb), len(xc), len(xd))
            for i in range(length):
                into[i] += a * xa[i] + b * xb[i] + c * xc[i] + d * xd[i]
            done += length


@kernel
def _tap(taps: Array, k: int) -> np.float32:
    return taps[k] if k < len(taps) else np.float32(0)


@kernel
def _shrink(c: Array, power: Array, nearby: Array, gap: int) -> float:
    """Multiplies `c` by the gain a₀ + a₁ u + a₂ v that has the least of Stein's risk, and returns that risk.

    Neighbours in the decimated transform have independent noise, so only a coefficient's own share counts in the
    divergence.
    """
    total = cu = cv = uu = uv = vv = slope_u = slope_v = 0.0
    step = max(gap // 2, 1)  # closer coefficients say the same again
    for k in range(len(c) // step):
        i = k * step
        p, (u, v) = power[i] * step, _smallness(power[i], nearby[i])
        total, cu, cv, uu, uv, vv = total + p, cu + p * u, cv + p * v, uu + p * u * u, uv + p * u * v, vv + p * v * v
        slope_u += step * (u - 4 * u * (1 - u))
        slope_v += step * (v - 6 * v * (1 - v) * _OWN_SHARE * power[i] / (nearby[i] + 1e-20))
    t0, t1, t2 = total - len(c), cu - slope_u, cv - slope_v
    # Coarse levels have few independent coefficients, so a ridge leans their rule to plain shrinkage.
    ridge = 4.0 * gap
    a0, a1, a2 = _solved(
        (total + ridge, cu, cv, uu + ridge, uv, vv + ridge), (t0 + ridge, t1 - 0.3 * ridge, t2 - 0.7 * ridge)
    )
    for i in range(len(c)):
        u, v = _smallness(power[i], nearby[i])
        gain = np.float32(a0) + np.float32(a1) * u + np.float32(a2) * v
        c[i] *= min(max(gain, np.float32(0)), np.float32(1))
    squares = a0 * a0 * total + a1 * a1 * uu + a2 * a2 * vv + 2 * (a0 * a1 * cu + a0 * a2 * cv + a1 * a2 * uv)
    return (squares - 2 * (a0 * t0 + a1 * t1 + a2 * t2) + total) / (2 * gap)


@kernel
def _smallness(power: float, nearby: float) -> tuple[Any, Any]:
    """u is near 1 where a coefficient is small, and v where its neighbours are too."""
    one, own, near = np.float32(1), power * np.float32(1 / 8), nearby * np.float32(1 / 3)
    return one / (one + own * own), one / (one + near * near * near)


@kernel
def _solved(upper: tuple[float, ...], right: tuple[float, ...]) -> tuple[float, float, float]:
    """Three symmetric equations, given their upper triangle by rows. LAPACK would take longer than the whole level."""
    a, b, c, d, e, f = upper
    d, e, f = d - b * b / a, e - b * c / a, f - c * c / a
    second, third = right[1] - right[0] * b / a, right[2] - right[0] * c / a
    z = (third - second * e / d) / (f - e * e / d)
    y = (second - e * z) / d
    return (right[0] - b * y - c * z) / a, y, z
