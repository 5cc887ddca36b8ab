"""Overlapping windows of a record, in a few cosine coordinates, and the way back."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel


@lru_cache(maxsize=16)
def cosines(length: int) -> Array:
    """The orthonormal DCT-II basis as columns, without the constant one."""
    angles = np.pi * np.outer(np.arange(length) + 0.5, np.arange(1, length)) / length
    return (np.sqrt(2 / length) * np.cos(angles)).astype(np.float32)


def taper(length: int) -> Array:
    return (np.sin(np.pi * (np.arange(length) + 0.5) / length)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class WindowSpace:
    """The cosines that carry the signal in windows of one length, strongest first. A window's mean is left out."""

    basis: Array

    @classmethod
    def fit(cls, y: Array, length: int, most: int) -> "WindowSpace":
        """Keep at most `most` cosines: those with more power than unit noise has, and a margin of weaker ones."""
        windows = sliding_window_view(y, length)
        spread = windows[:: max(length // 4 + 1, len(windows) // 400) | 1]
        power = np.mean(np.square(spread @ cosines(length)), axis=0)
        power = np.convolve(np.pad(power, 2, "edge"), [1 / 9, 2 / 9, 3 / 9, 2 / 9, 1 / 9], "valid")
        strong = np.count_nonzero(power > 1.05 + 2.5 / np.sqrt(len(spread)))
        slow_first = power + 0.3 / (1 + np.arange(length - 1) / (strong + 4))  # settles ties among noise
        count = min(most, 8 * (strong // 6 + 2))
        return cls(np.ascontiguousarray(cosines(length)[:, np.argsort(-slow_first)[:count]]))

    def coordinates(self, y: Array, starts: Array) -> Array:
        return sliding_window_view(y, len(self.basis))[starts] @ self.basis


@kernel
def overlap_add(windows: Array, means: Array, starts: Array, weight: Array, total: Array, cover: Array) -> None:
    """Add each window and its mean under `weight` into `total`, and the weight itself into `cover`."""
    length = len(weight)
    for i in range(len(starts)):
        into, covered = total[starts[i] : starts[i] + length], cover[starts[i] : starts[i] + length]
        for j in range(length):
            into[j] += weight[j] * (windows[i, j] + means[i])
            covered[j] += weight[j]


def window_starts(n: int, length: int, stride: int) -> Array:
    """Every `stride`-th start, and the last one, so that all `n` samples are covered."""
    return np.append(np.arange(0, n - length, stride), n - length)
