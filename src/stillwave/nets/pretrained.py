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
from stillwave.dsp.products import ADDED, RECTIFIED, STORED, TILE_COLUMNS, fill_columns, row_starts

Tensor = Any
Stage = str | tuple[str, int, int]


class Pretrained:
    name: ClassVar[str]
    xp: Any = np
    fft: Any = scipy.fft

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights, self._packed = weights, cache(self._pack)

    @classmethod
    @cache
    def shipped(cls) -> Self:
        stored = State.load(Path(__file__).parent / "weights" / f"{cls.name}.npz", cls.name).arrays
        return cls({key: weight.astype(np.float32) for key, weight in stored.items()})

    def through(self, x: Tensor, *stages: Stage) -> Tensor:
        """The output of the `stages` in turn. All axes of `x` between its first and its last are channels.

        A name is a dense layer. A name and two gaps is a block, whose output is added to its input: two layers of FIR
        connections, each of three taps that lie a gap apart.
        """
        # The batch's items take turns in each row, so that short ones fill a tile together.
        batch, given = len(x), x.transpose(*range(1, x.ndim), 0)
        n = batch * x.shape[-1]
        tiles = (-(-n // TILE_COLUMNS) + 1) | 1  # an odd number, or the rows would share few places in the cache
        rows = np.empty((x.size // n + 1, tiles * TILE_COLUMNS), np.float32)
        rows[1:, :n].reshape(given.shape)[...] = given
        out = _connected(rows, n, batch, *self._packed(stages))
        return out[1:, :n].reshape(len(out) - 1, -1, batch).transpose(2, 0, 1)

    def _pack(self, stages: tuple[Stage, ...]) -> tuple[Array, Array]:
        """All weights in one row, each output's bias before its middle tap. And each layer's outputs, gap and role."""
        layers: list[tuple[str, int, int]] = []
        for stage in stages:
            if isinstance(stage, str):
                layers.append((stage, 0, STORED))
            else:
                layers += [(f"{stage[0]}.a", stage[1], RECTIFIED), (f"{stage[0]}.b", stage[2], ADDED)]
        weights = []
        for name, gap, _ in layers:
            taps, bias = self.weights[name], self.weights[f"{name}.bias"]
            weights.append(np.insert(taps, taps.shape[1] // 3 if gap else 0, bias[:, 0], axis=1).ravel())
        return np.concatenate(weights), np.array([(len(self.weights[name]), *rest) for name, *rest in layers], np.intp)


@kernel
def _connected(x: Array, n: int, batch: int, weights: Array, layers: Array) -> Array:
    """`x` has a spare row, which takes ones for the bias, and then `n` values in each. Zeros are put between the rows.

    An output's weights are its first tap on every channel, then its second, and so on.
    """
    before, width = x, x.shape[1]
    for layer in range(len(layers)):
        outputs, gap, role, channels = layers[layer, 0], layers[layer, 1] * batch, layers[layer, 2], len(x) - 1
        side = channels if gap else 0
        depth = 1 + channels + 2 * side
        out = before if role == ADDED else np.empty((outputs + 1, width), np.float32)
        for i in range(n):
            x[0, i] = 1
        for row in range(len(x)):
            for i in range(np.uintp(n), np.uintp(width)):  # unsigned, so that Numba wraps no index
                x[row, i] = 0
        sources, starts = np.empty(depth, np.intp), row_starts(outputs, depth)
        for row in range(len(x)):
            sources[side + row] = row * width
        for row in range(side):
            sources[row], sources[depth - side + row] = (row + 1) * width - gap, (row + 1) * width + gap
        for at in range(0, n, TILE_COLUMNS):
            # Taps that lie wholly outside are left out.
            first, stop = side * (at + TILE_COLUMNS <= gap), depth - side * (at + gap >= n)
            fill_columns(weights[first:], starts, 1, x, sources[first:stop], at, out[1:], at, role)
        before, x, weights = x, out, weights[outputs * depth :]
    return x
