"""The default denoiser."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.denoising.auto.candidates import blender_input
from stillwave.denoising.auto.layers import LONGER_SHAPES, SHAPES, SPARSE_SHAPES, Layer, Shape
from stillwave.denoising.auto.steps import with_steps
from stillwave.denoising.method import Estimate, Trace
from stillwave.denoising.together import clean_together
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.pieces import cut, join
from stillwave.nets.blender import MULTIPLE, STEP, Blender

_PIECE = 2**15
_BRIEF = 2**12  # such records come by the hundred, and a second view would double their time for 0.15 dB
_OVERLAP = 1024
_SHIFT = 642  # falls between the frames and patches of every stage


@dataclass(frozen=True)
class Auto(WhiteNoiseMethod):
    """RBF networks learned from the record at four scales, and spectral filters, blended by a pretrained network.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.Auto())
    """

    def run(self, group: Sequence[Trace]) -> list[Estimate]:
        return clean_together(group, self._apart)

    def _apart(self, traces: Sequence[Trace]) -> list[Estimate]:
        """Short channels go side by side on the cores. A long one fills them with its own pieces."""
        if len(traces) < 2 or len(traces[0].samples) > _PIECE:
            return super().run(traces)

        def one(index: int) -> Estimate:
            with progress.part(index, len(traces)):
                return self.estimate(traces[index])

        return in_threads(one, range(len(traces)))

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        signal, settings = _by_network(y)
        # The networks leave ripple on levels that are truly flat.
        signal, share = with_steps(y, signal, lambda x: _by_network(x)[0])
        return signal, settings | {"step_share": round(share, 2)}


def _by_network(y: Array) -> tuple[Array, dict[str, Any]]:
    if not _BRIEF < len(y) <= _PIECE:
        layers, noise, distances = _first_view(y)
    else:  # one piece leaves a core free for a second view, whose errors differ
        views: list[Any] = in_threads(lambda view: view(y), (_first_view, _second_view))
        (layers, first, distances), second = views
        noise = (first + second) / 2
    names = [*(f"rbf {layer.window}" for layer in layers), "spectral"]
    return y - noise, {
        "windows": [layer.window for layer in layers],
        "units": [len(layer.units) for layer in layers],
        "closest_to": names[distances.argmin()],
    }


def _first_view(y: Array) -> tuple[list[Layer], Array, Array]:
    """The layers, the noise, and each guess's distance from it."""
    layers = learn_layers(y, SPARSE_SHAPES if len(y) > _PIECE else SHAPES)
    pieces = cut(len(y), _PIECE, _OVERLAP)

    def blend(piece: slice) -> tuple[Array, Array]:
        shown = blender_input(y[piece], layers, len(y))
        noise = blended_noise(shown)
        return noise, np.square(shown[1:-1, ::4] - noise[::4]).mean(axis=1)

    noises, distances = zip(*in_threads(blend, pieces), strict=True)
    return layers, join(pieces, noises), np.sum(distances, axis=0)


def _second_view(y: Array) -> Array:
    """Longer windows, learned backwards in time, and a blend of the negated record in other frames."""
    backwards = y[::-1].copy()
    shown = blender_input(backwards, learn_layers(backwards, LONGER_SHAPES), len(y))[:, ::-1]
    shown[:-1] *= -1
    return -blended_noise(shown, _SHIFT)


def learn_layers(y: Array, shapes: Sequence[Shape] = SHAPES) -> list[Layer]:
    """An RBF network for each window length, learned from the whitened record `y`."""
    return in_threads(lambda shape: Layer.fit(y, shape), shapes[::-1])[::-1]  # the slowest start first


def blended_noise(shown: Array, shift: int = 0, wanted: int | None = None) -> Array:
    """The noise in a piece, given its `blender_input`. `shift` moves the blender's frames.

    Where only the last `wanted` samples are, it leaves out some of those before.
    """
    stop = shift + shown.shape[1]
    rows = np.zeros((1, len(shown), stop + -stop % MULTIPLE), np.float32)
    rows[0, :, shift:stop] = shown
    start = max(stop - (wanted or stop), 0) // STEP * STEP
    noise = Blender.shipped().noise(rows[:, :1], rows[:, 1:-1], rows[:, -1:], start)
    return noise[0, 0, max(shift - start, 0) : stop - start]
