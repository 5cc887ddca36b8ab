"""What the pretrained denoising networks share: their weights and their FIR connections.

Arrays are (batch, channels, time). `xp` is NumPy here and PyTorch in training, which thus runs the very same code.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import scipy.fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.products import TILE_COLUMNS, gathered_product, row_starts
from stillwave.core.state import State

Tensor = Any
_STRETCH = 352  # places that are worked on at once: few enough for the cache, and no power of two


class Pretrained:
    name: ClassVar[str]
    xp: Any = np
    fft: Any = scipy.fft

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    @classmethod
    def shipped(cls) -> Self:
        return cls(_shipped_weights(cls.name))

    def block(self, name: str, x: Tensor, first_gap: int, second_gap: int) -> Tensor:
        """Two layers, whose output is added to their input."""
        out = self.convolve(f"{name}.b", self.convolve(f"{name}.a", x, first_gap, rectified=True), second_gap)
        out += x
        return out

    def convolve(self, name: str, x: Tensor, gap: int, rectified: bool = False) -> Tensor:
        """FIR connections of three taps, `gap` apart."""
        weights, out = self.weights[name], np.empty((len(x), len(self.weights[name]), x.shape[2]), np.float32)
        least = 0.0 if rectified else -np.inf
        _connect(weights.ravel(), self.weights[f"{name}.bias"], np.ascontiguousarray(x, np.float32), gap, least, out)
        return out

    def dense(self, name: str, x: Tensor) -> Tensor:
        return self.convolve(name, x, 0)


@kernel
def _connect(weights: Array, bias: Array, x: Array, gap: int, least: float, out: Array) -> None:
    """`weights` has a row for each output: its first tap on every channel, then its second, and so on."""
    batch, channels, n = x.shape
    depth = len(weights) // len(bias)
    rows, lowest = row_starts(len(bias), depth), np.float32(least)
    for item in range(batch):
        for start in range(0, n, _STRETCH):
            length = min(_STRETCH, n - start)
            width = max(length, TILE_COLUMNS)
            taps = np.empty((depth, width), np.float32)
            for tap in range(depth // channels):
                first = start + (tap - 1) * gap
                low, high = min(max(-first, 0), length), min(max(n - first, 0), length)
                into, given = np.uintp(low), np.uintp(max(first + low, 0))  # unsigned, so that Numba wraps no index
                for channel in range(channels):
                    row = tap * channels + channel
                    if high - low < width:
                        for i in range(width):
                            taps[row, i] = 0
                    for i in range(high - low):
                        taps[row, into + np.uintp(i)] = x[item, channel, given + np.uintp(i)]
            sums = gathered_product(weights, rows, np.intp(1), taps)
            for output in range(len(bias)):
                offset = bias[output, 0]
                for i in range(length):
                    out[item, output, np.uintp(start + i)] = max(sums[output, i] + offset, lowest)


@cache
def _shipped_weights(name: str) -> dict[str, Tensor]:
    stored = State.load(Path(__file__).parent / "weights" / f"{name}.npz", name).arrays
    return {key: weight.astype(np.float32) for key, weight in stored.items()}
