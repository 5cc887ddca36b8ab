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
from stillwave.dsp.products import TILE_COLUMNS, fill_columns, row_starts

Tensor = Any
Stage = str | tuple[str, int, int]
_LINEAR, _RECTIFIED, _ADDED = range(3)  # what becomes of a layer's output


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
        rows = np.empty((x.size // n + 1, n + -n % TILE_COLUMNS + TILE_COLUMNS), np.float32)
        rows[1:, :n].reshape(given.shape)[...] = given
        out = _connected(rows, n, batch, *self._packed(stages))
        return out[1:, :n].reshape(len(out) - 1, -1, batch).transpose(2, 0, 1)

    def _pack(self, stages: tuple[Stage, ...]) -> tuple[Array, Array]:
        """All weights in one row, each output's bias first. And each layer's outputs, gap and role."""
        layers: list[tuple[str, int, int]] = []
        for stage in stages:
            if isinstance(stage, str):
                layers.append((stage, 0, _LINEAR))
            else:
                layers += [(f"{stage[0]}.a", stage[1], _RECTIFIED), (f"{stage[0]}.b", stage[2], _ADDED)]
        weights = [np.hstack([self.weights[f"{name}.bias"], self.weights[name]]).ravel() for name, _, _ in layers]
        return np.concatenate(weights), np.array([(len(self.weights[name]), *rest) for name, *rest in layers], np.intp)


@kernel
def _connected(x: Array, n: int, batch: int, weights: Array, layers: Array) -> Array:
    """`x` has a spare row and then `n` values in each. The rest is made zero, for taps that reach past an end.

    An output's weights are its first tap on every channel, then its second, and so on.
    """
    before, width = x, x.shape[1]
    for layer in range(len(layers)):
        outputs, gap, role, channels = layers[layer, 0], layers[layer, 1] * batch, layers[layer, 2], len(x) - 1
        depth = channels * (3 if gap else 1)
        out, sources = np.empty((outputs + 1, width), np.float32), np.empty(depth, np.intp)
        for row in range(len(x)):
            for i in range(np.uintp(n if row else width - TILE_COLUMNS), np.uintp(width)):
                x[row, i] = 0
        for tap in range(depth // channels):
            for channel in range(channels):
                sources[tap * channels + channel] = (channel + 1) * width + (tap - 1) * gap
        starts, sums = row_starts(outputs, depth + 1), out[1:]
        for at in range(0, n, TILE_COLUMNS):
            # Taps that lie wholly outside are left out.
            first, stop = channels * (at + TILE_COLUMNS <= gap), depth - channels * (at + gap >= n)
            fill_columns(weights[1 + first :], starts, 1, x, sources[first:stop], at, sums, at)
            for output in range(outputs):
                bias, place = weights[starts[output]], np.uintp(at)  # unsigned, so that Numba wraps no index
                if role == _ADDED:
                    for i in range(np.uintp(TILE_COLUMNS)):
                        sums[output, place + i] += bias + before[output + 1, place + i]
                else:
                    least = np.float32(0 if role == _RECTIFIED else -np.inf)
                    for i in range(np.uintp(TILE_COLUMNS)):
                        sums[output, place + i] = max(sums[output, place + i] + bias, least)
        before, x, weights = x, out, weights[outputs * (depth + 1) :]
    return x
