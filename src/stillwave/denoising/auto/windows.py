"""Overlapping windows of a record, in a few cosine coordinates, and the way back."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import subroutine
from stillwave.dsp.products import gathered_product
from stillwave.dsp.smoothing import triangular
from stillwave.dsp.stft import framed


@lru_cache(maxsize=10)
def _cosines(length: int) -> Array:
    """The orthonormal DCT-II basis, without the constant one."""
    return fft.idct(np.eye(length, dtype=np.float32)[1:], norm="ortho")


@lru_cache(maxsize=16)
def taper(length: int) -> Array:
    return (np.sin(np.pi * (np.arange(length) + 0.5) / length)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class WindowSpace:
    """The cosines that carry the signal in windows of one length, strongest first. A window's mean is left out."""

    rows: Array
    columns: Array

    @classmethod
    def for_each(cls, records: Array, length: int, most: int) -> list["WindowSpace"]:
        """Keep at most `most` cosines: those with more power than unit noise has, and a margin of weaker ones."""
        windows = framed(records, length, max(length // 4 + 1, (records.shape[1] - length) // 300) | 1)
        cosines, seen = fft.dct(windows, norm="ortho")[..., 1:], windows.shape[1]
        power = triangular(np.square(cosines).sum(axis=1) / seen, 3)
        strong = (power > 1.05 + 2.5 / seen**0.5).sum(axis=1)
        slow_first = power + 0.3 / (1 + np.arange(length - 1) / (strong[:, None] + 4))  # settles ties among noise
        orders, counts = (-slow_first).argsort(), np.minimum(most, 8 * (strong // 6 + 2))
        chosen = (_cosines(length)[order[:count]] for order, count in zip(orders, counts, strict=True))
        return [cls(rows, rows.T.copy()) for rows in chosen]

    @property
    def length(self) -> int:
        return len(self.columns)

    def coordinates(self, y: Array, starts: Array) -> Array:
        return gathered_product(y, starts, 1, self.columns)


@subroutine
def overlap_add(windows: Array, y: Array, starts: Array, weight: Array, sums: Array) -> None:
    """Add these windows, with the means that they have in `y`, to sums[0] under a `weight`, and that to sums[1]."""
    length = len(weight)
    for i in range(len(starts)):
        given, window, mean = y[starts[i] :], windows[i], np.float32(0)
        total, cover = sums[0, starts[i] :], sums[1, starts[i] :]
        for j in range(length):
            mean += given[j]
        mean /= np.float32(length)
        for j in range(length):
            total[j] += weight[j] * (window[j] + mean)
        for j in range(length):
            cover[j] += weight[j]


def window_starts(n: int, length: int, stride: int) -> Array:
    """Every `stride`-th start, and the last one, so that all `n` samples are covered."""
    if n < length:  # the kernels would read past the end
        raise ValueError(f"{n} samples do not fill a window of {length}")
    starts = np.arange(0, n - length + stride, stride)
    starts[-1] = n - length
    return starts
