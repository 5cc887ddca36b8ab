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
from stillwave.core.state import State
from stillwave.dsp.products import TILE_COLUMNS, gathered_product, row_starts

Tensor = Any
_NOTHING = np.empty((0, 0), np.float32)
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
        """Two layers of FIR connections, each of three taps that lie a gap apart. Their output is added to `x`."""
        given, batch = _interleaved(x), len(x)
        hidden = _connect(given, *self._layer(f"{name}.a"), first_gap * batch, 0.0, _NOTHING)
        return _apart(_connect(hidden, *self._layer(f"{name}.b"), second_gap * batch, -np.inf, given), batch)

    def dense(self, name: str, x: Tensor) -> Tensor:
        return _apart(_connect(_interleaved(x), *self._layer(name), 0, -np.inf, _NOTHING), len(x))

    def _layer(self, name: str) -> tuple[Array, Array]:
        return self.weights[name].ravel(), self.weights[f"{name}.bias"]


def _interleaved(x: Array) -> Array:
    """A row for each channel, in which the batch's items take turns. Short items then fill a tile together."""
    return np.ascontiguousarray(x.transpose(1, 2, 0), np.float32).reshape(x.shape[1], -1)


def _apart(rows: Array, batch: int) -> Array:
    """A view, so that the next layer need not copy it."""
    return rows.reshape(len(rows), -1, batch).transpose(2, 0, 1)


@kernel
def _connect(x: Array, weights: Array, bias: Array, gap: int, least: float, added: Array) -> Array:
    """`weights` has a row for each output: its first tap on every channel, then its second, and so on.

    Outputs are held above `least`, unless there is something `added` to them.
    """
    channels, n = x.shape
    depth = len(weights) // len(bias)
    rows, lowest = row_starts(len(bias), depth), np.float32(least)
    out = np.empty((len(bias), n), np.float32)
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
                    taps[row, into + np.uintp(i)] = x[channel, given + np.uintp(i)]
        sums, at = gathered_product(weights, rows, np.intp(1), taps), np.uintp(start)
        for output in range(len(bias)):
            offset = bias[output, 0]
            if len(added):
                for i in range(np.uintp(length)):
                    out[output, at + i] = sums[output, i] + offset + added[output, at + i]
            else:
                for i in range(np.uintp(length)):
                    out[output, at + i] = max(sums[output, i] + offset, lowest)
    return out


@cache
def _shipped_weights(name: str) -> dict[str, Tensor]:
    stored = State.load(Path(__file__).parent / "weights" / f"{name}.npz", name).arrays
    return {key: weight.astype(np.float32) for key, weight in stored.items()}
