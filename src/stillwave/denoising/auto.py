"""The default denoiser."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.core.pieces import cut, join
from stillwave.denoising.guesses import blender_input
from stillwave.denoising.layers import SHAPES, Layer
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.nets.blender import MULTIPLE, Blender

_PIECE = 2**15
_OVERLAP = 1024
_MOST_CONTEXT = 130_000  # the longest records that the blender was trained on


@dataclass(frozen=True)
class Auto(WhiteNoiseMethod):
    """RBF networks learned from the record at four scales, and spectral filters, blended by a pretrained network."""

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        layers, pieces = learn_layers(y), cut(len(y), _PIECE, _OVERLAP)
        noises, distances = zip(*in_threads(lambda piece: blended_noise(y[piece], layers, len(y)), pieces), strict=True)
        names = [*(f"rbf {layer.window}" for layer in layers), "spectral"]
        return y - join(pieces, noises), {
            "windows": [layer.window for layer in layers],
            "units": [len(layer.units.centres) for layer in layers],
            "closest_to": names[np.sum(distances, axis=0).argmin()],
        }


def learn_layers(y: Array) -> list[Layer]:
    """An RBF network for each window length, learned from the whitened record `y`."""
    return in_threads(lambda shape: Layer.fit(y, shape), SHAPES[::-1])[::-1]  # the slowest start first


def blended_noise(y: Array, layers: Sequence[Layer], learned_from: int) -> tuple[Array, Array]:
    """The noise in a whitened piece, and each guess's mean squared distance from it."""
    shown = blender_input(y, layers, min(learned_from, _MOST_CONTEXT))
    rows = np.pad(shown, ((0, 0), (0, -len(y) % MULTIPLE)))[None]
    noise = Blender.shipped().noise(rows[:, :1], rows[:, 1:-1], rows[:, -1:])[0, 0, : len(y)]
    return noise, np.square(shown[1:-1, ::4] - noise[::4]).mean(axis=1)
