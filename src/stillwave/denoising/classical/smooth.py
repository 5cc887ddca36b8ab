"""A linear low-pass smoother."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.errors import check_count, check_number
from stillwave.denoising.whitened import WhiteNoiseMethod

_ORDERS = (1, 2, 3, 5)
_FIRST_CUTOFF = 0.05  # above which the ends are first looked at


@dataclass(frozen=True)
class Smooth(WhiteNoiseMethod):
    """A zero-phase low-pass filter: for slow signals with nothing sharp in them.

    Parameters
    ----------
    cutoff : float, optional
        In cycles per sample. By default Stein's risk chooses it.
    order : int, optional
        The gain is 1 / (1 + (f / cutoff)^(2 · order)). It is chosen likewise.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.Smooth(cutoff=0.1))
    """

    cutoff: float | None = None
    order: int | None = None

    def __post_init__(self) -> None:
        if self.cutoff is not None:
            check_number("cutoff, in cycles per sample,", self.cutoff, 1e-6, 0.5)
        if self.order is not None:
            check_count("order", self.order, 1, 12)

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        # Mirrored ends would round a slope off, so a polynomial that has the shape of both ends passes unfiltered.
        n, time = len(y), np.linspace(-1, 1, len(y))
        given, polynomial = (
            fft.dct(y.astype(float), norm="ortho"),
            fft.dct(time ** np.arange(1, 5)[:, None], norm="ortho"),
        )
        edges = np.unique(np.r_[0, np.geomspace(1, n, 400).astype(int)[:-1], n])
        counts = np.diff(edges)

        def gain(index: Array, cutoff: float, order: int) -> Array:
            return 1 / (1 + (index / (2 * n * cutoff)) ** (2 * order))

        def risk(choice: tuple[float, int]) -> float:
            passed = gain(edges[:-1] + (counts - 1) / 2, *choice)
            return float((1 - passed) ** 2 @ energy + 2 * passed @ counts)

        cutoffs = [self.cutoff] if self.cutoff else np.geomspace(0.25 / n, 4, 80).tolist()
        stopped = 1 - gain(np.arange(n), self.cutoff or _FIRST_CUTOFF, max(_ORDERS))
        for _ in range(2):  # each of the filter and the polynomial is fitted to what the other leaves
            cosines = _less_fit(given, polynomial, stopped)
            energy = np.add.reduceat(cosines**2, edges[:-1])
            cutoff, order = min(product(cutoffs, [self.order] if self.order else _ORDERS), key=risk)
            stopped = 1 - gain(np.arange(n), cutoff, order)
        smoothed = y - fft.idct(_less_fit(given, polynomial, stopped) * stopped, norm="ortho")
        return smoothed.astype(np.float32), {"cutoff": cutoff, "order": order}


def _less_fit(values: Array, basis: Array, weights: Array) -> Array:
    return values - np.linalg.lstsq((basis * weights).T, values * weights)[0] @ basis
