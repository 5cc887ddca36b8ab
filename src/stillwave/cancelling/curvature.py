"""A small model of the fit's normal matrix, Toeplitz in the taps, on which all heavy algebra is done."""

import numpy as np

from stillwave.cancelling.convolution import Convolution
from stillwave.cancelling.frames import framing, single
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_LEVELS = 4
_EFFORT = 400_000  # iterations times coefficients in one solve


class Curvature:
    """Built from the cross-spectra of the weighted references, summed over each block of the convolution."""

    def __init__(self, weighted: Array, convolution: Convolution) -> None:
        self.taps = convolution.span.taps
        size = 2 ** int(np.ceil(np.log2(max(2 * self.taps, min(256, convolution.hop), 16))))
        frames = framing(size, weighted)
        self.fourier = frames.fourier
        cells = frames.forward(weighted)
        # A frame is shared out among the blocks that its middle half covers.
        edges = np.arange(convolution.blocks + 1) * convolution.hop / frames.hop + 0.5
        edges[0], edges[-1] = 0, cells.shape[-2]
        self.own = _pool(power(cells), edges)
        """(references, blocks, frequencies): the precision that each block gives."""
        middles, count = convolution.middles, len(cells)
        pairs = (middles[:, :, None] * middles[:, None, :]).reshape(len(middles), -1)
        functions, bins = middles.shape[1], cells.shape[-1]
        matrix = np.empty((bins, functions, count, functions, count), np.float32 if count == 1 else np.complex64)
        for r in range(count):
            for s in range(r + 1):
                pooled = self.own[r] if r == s else _pool(cells[r].conj() * cells[s], edges)
                matrix[:, :, r, :, s] = (pooled.T @ pairs).reshape(bins, functions, functions)
                if r != s:
                    matrix[:, :, s, :, r] = matrix[:, :, r, :, s].conj()
        self.diagonal = np.einsum("fbrbr->brf", matrix).real.astype(float)
        self._matrix = matrix.reshape(bins, functions * count, -1)

    def rescale(self, factor: float) -> None:
        """All weights have grown by `factor`."""
        self.own, self.diagonal, self._matrix = factor * self.own, factor * self.diagonal, factor * self._matrix

    def times(self, coefficients: Array) -> Array:
        spectra = self.fourier.forward(single(coefficients))
        columns = np.ascontiguousarray(spectra.reshape(-1, len(self._matrix)).T)[..., None]
        if columns.shape[1] == 1:
            product = self._matrix * columns
        else:  # a real matrix takes the real and imaginary parts as two columns
            product = (self._matrix @ columns.view(self._matrix.dtype)).view(columns.dtype)
        return self.fourier.inverse(product[..., 0].T.reshape(spectra.shape))[..., : self.taps]

    def determined(self, prior: Array) -> tuple[Array, Array]:
        """For each coefficient: the share of it that the data fix, and its part of the log determinant."""
        levels, shares = _levels(prior)
        seen = levels[..., None] * self.diagonal
        fixed, cost = (seen / (1 + seen)).mean(-1, keepdims=True), np.log1p(seen).mean(-1, keepdims=True)
        # Interpolating logarithms is exact for coefficients that the data barely touch.
        fixed, cost = (np.exp((shares * np.log(part + 1e-300)).sum(0)) for part in (fixed, cost))
        return fixed, cost

    def solve(self, right: Array, prior: Array, tolerance: float = 1e-3, negligible: float = 0.01) -> Array:
        """The h in (matrix + 1/prior) h = right, by conjugate gradients on h/√prior.

        The preconditioner groups the taps by their prior, and takes each group as stationary. It stops once the
        deviance still to be gained is `negligible`, or has fallen to the share `tolerance`.
        """
        root = np.sqrt(prior)
        levels, shares = _levels(prior)
        groups, inverses = single(np.sqrt(shares)), single(1 / (1 + levels[..., None] * self.diagonal))

        def precondition(values: Array) -> Array:
            spectra = inverses * self.fourier.forward(groups * single(values))
            return (groups * self.fourier.inverse(spectra)[..., : self.taps]).sum(0)

        def operator(values: Array) -> Array:
            return values + root * self.times(root * values)

        rest = root * right
        solution = np.zeros_like(rest)
        direction = precondition(rest)
        size = np.vdot(rest, direction).real
        enough = tolerance * size
        for _ in range(int(np.clip(_EFFORT // prior.size, 10, 50))):
            if size <= max(enough, negligible):
                break
            image = operator(direction)
            step = size / np.vdot(direction, image).real
            solution = solution + step * direction
            rest = rest - step * image
            bent = precondition(rest)
            size, before = np.vdot(rest, bent).real, size
            direction = bent + size / before * direction
        return root * solution


def _pool(values: Array, edges: Array) -> Array:
    """Sums along the second last axis between fractional `edges`."""
    frames = values.shape[-2]
    cuts = np.union1d(edges, np.arange(frames))
    parts = values[..., cuts[:-1].astype(int), :] * np.diff(cuts).astype(np.float32)[:, None]
    return np.add.reduceat(parts, np.searchsorted(cuts, edges[:-1]), axis=-2)


def _levels(prior: Array) -> tuple[Array, Array]:
    """A few levels that span each row of `prior`, and each value's shares of them, which add up to 1."""
    logs = np.log(prior)
    low = logs.min(-1, keepdims=True)
    spacing = np.maximum((logs.max(-1, keepdims=True) - low) / (_LEVELS - 1), 1e-6)
    rungs = np.arange(_LEVELS)[:, None, None, None]
    return np.exp(low + rungs * spacing)[..., 0], np.maximum(1 - np.abs((logs - low) / spacing - rungs), 0)
