"""The time-frequency plane in which the residual is weighed."""

from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter1d

from stillwave.cancelling.frames import framing, local_variance
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_SIZES = (8, 32, 128, 512, 2048, 8192)  # the shortest finds the quiet between sudden events
_PIECE = 16384
_FRAME, _FEWEST_FRAMES, _LOOKED_AT = 128, 8, 2**15
_UNEVEN = 0.2  # the log of the arithmetic over the geometric mean of the cells' variances; white noise has 0.12


class Samples:
    """The plane of plain least squares: each known sample is a cell, and all weigh alike."""

    size = 1

    def __init__(self, residual: Array, known: Array, functions: int = 1) -> None:
        self._known, self._count = known, float(np.count_nonzero(known))

    def cells(self, values: Array) -> Array:
        return centred(values, self._known)

    def adjoint(self, cells: Array) -> Array:
        return cells

    def inner(self, a: Array, b: Array) -> float:
        return float(np.vdot(a, b).real)

    def weights(self, cells: Array, caution: float) -> Array:
        return np.array(self._count / (self.inner(cells, cells) + 1e-11 * len(cells)), np.float32)

    def whitened(self, values: Array, weights: Array) -> Array:
        """`values` with each cell scaled by the root of its weight."""
        return self.cells(values) * np.sqrt(weights)


class Tempered(Samples):
    """Counts only as many samples as are independent. A narrow `residual` has few, and would be overfitted."""

    def __init__(self, residual: Array, known: Array, functions: int = 1) -> None:
        super().__init__(residual, known)
        self._count *= independent_share(residual)


class Plane(Samples):
    """Pre-emphasis, then frames of the size in which `residual` is likeliest. Gaps and ends are left out.

    Without the pre-emphasis a wandering baseline would leak into every cell of a short frame.
    """

    def __init__(self, residual: Array, known: Array, functions: int = 1) -> None:
        samples = len(residual)
        self._mask = (known & np.r_[False, known[:-1]]).astype(np.float32)
        earlier = residual[:-1] * self._mask[1:]
        pole = np.vdot(earlier, residual[1:]) / (np.vdot(earlier, earlier).real + 1e-30)
        self._pole = residual.dtype.type(pole / max(abs(pole), 1))
        sample = self._emphasised(residual)
        if samples > 4 * _PIECE:
            starts = np.linspace(0, samples - _PIECE, 4).astype(int)
            sample = np.concatenate([sample[start : start + _PIECE] for start in starts])
        # The modelled curvature takes the path as steady over a frame.
        sizes = [size for size in _SIZES if max(8, 4 * functions) * size <= samples]
        self.size = min(sizes, key=partial(_deviance, sample), default=16)
        self.frames = framing(self.size, residual)
        # An abrupt end would spread over all frequencies, and count once in each.
        ramp = np.sin(np.linspace(0, np.pi / 2, min(self.size, 64, samples // 16) + 2)[1:-1]) ** 2
        self._mask[: len(ramp)] *= ramp
        self._mask[samples - len(ramp) :] *= ramp[::-1]

    def cells(self, values: Array) -> Array:
        return self.frames.forward(self._emphasised(values))

    def adjoint(self, cells: Array) -> Array:
        values = self.frames.inverse(cells, len(self._mask)) * self._mask
        values[:-1] -= np.conj(self._pole) * values[1:]
        return values

    def inner(self, a: Array, b: Array) -> float:
        """The inner product of two sets of cells, scaled as that of their signals."""
        total = float(np.vdot(a, b).real)
        if self.frames.fourier.real:
            total = 2 * total - float(sum(a[:, edge].real @ b[:, edge].real for edge in (0, -1)))
        return total / self.size

    def weights(self, cells: Array, caution: float) -> Array:
        """Each variance leans on its frequency's mean. It does so at first, since sharp weights from a poor fit would
        hold on to that fit, and for good where the variances differ no more than those of steady noise.
        """
        variance = local_variance(cells, self.frames.hop)
        usual = variance.mean(0)
        some = variance[1 : -1 : 1 + len(variance) // 256]
        unsteady = uniform_filter1d(np.log(some.mean(0)) - np.log(some).mean(0), 9)
        leaning = np.float32(caution) + (0.15 / np.maximum(unsteady, 0.1)) ** 4
        return (1 + leaning) / (variance + leaning * usual)

    def whitened(self, values: Array, weights: Array) -> Array:
        return self.frames.inverse(self.cells(values) * np.sqrt(weights), len(self._mask))

    def deviance(self, residual: Array) -> float:
        return _deviance(self._emphasised(residual), self.size)

    def _emphasised(self, values: Array) -> Array:
        emphasised = values.copy()
        emphasised[..., 1:] -= self._pole * values[..., :-1]
        emphasised *= self._mask
        return emphasised


def independent_share(values: Array) -> float:
    """The share of the samples that are as good as independent: 1 for white noise, and less for a narrow band."""
    spectrum = power(framing(2 * _FRAME, values).forward(values)).mean(0, dtype=float) + 1e-30
    return float(spectrum.mean() ** 2 / power(spectrum).mean())


def flattened(values: Array) -> Array:
    """`values` made white and steady, so that chance correlation is alike at all lags."""
    frames = framing(2 ** int(np.log2(np.clip(len(values) // 16, 4, 1024))), values)
    cells = frames.forward(values)
    return frames.inverse(cells / np.sqrt(local_variance(cells, frames.hop)), len(values))


def has_empty_cells(residual: Array) -> bool:
    """Whether `residual` is quieter at some times or frequencies than at others, so that weights would help."""
    frames = framing(_FRAME, residual)
    inner = frames.frames(residual)[:: 1 + len(residual) // _LOOKED_AT]
    inner = inner[inner.all(axis=1)]  # gaps and ends are zeros
    if len(inner) < _FEWEST_FRAMES:
        return True
    variance = local_variance(frames.spectra(inner), frames.hop)
    return bool(np.log(variance.mean()) - np.log(variance).mean() > _UNEVEN)


def deviance(residual: Array, known: Array) -> float:
    """How unlikely a residual is in its own best plane. A better fit leaves less."""
    residual = centred(residual, known)
    return Plane(residual, known).deviance(residual)


def likeliest(rivals: Array, known: Array) -> int:
    """The row of residuals that is likeliest. They are mirrored first, since a plane leaves out its ends."""
    margin = len(known) // 4
    rivals, known = np.pad(rivals * known, ((0, 0), (margin, margin)), "reflect"), np.pad(known, margin, "reflect")
    plane = Plane(rivals[np.linalg.norm(rivals, axis=1).argmin()], known)
    return int(np.argmin([plane.deviance(rival) for rival in rivals]))


def centred(values: Array, known: Array) -> Array:
    """`values` less their mean, and zero in the gaps."""
    masked = values * known
    return (masked - masked.sum(-1, keepdims=True) / np.maximum(known.sum(-1, np.float32, keepdims=True), 1)) * known


def _deviance(values: Array, size: int) -> float:
    """Twice the negative log likelihood of `values` as Gaussian cells of differing variance, but for a constant.

    Each frame has a price, since the variances of short ones follow chance more closely.
    """
    variances = local_variance(framing(size, values).forward(values), size // 2)[1:-1]
    return len(values) * (float(np.log(variances).mean(dtype=float)) + 0.5 / size)
