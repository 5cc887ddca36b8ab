"""The self-learned RBF network on its own, with nothing pretrained in it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import check_count
from stillwave.denoising.auto.layers import SHAPES, Layer, Shape
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.sure import sure_blend


@dataclass(frozen=True)
class RBF(WhiteNoiseMethod):
    """Gaussian units with Wiener outputs, learned from the record's own windows: for signals that repeat themselves.

    Parameters
    ----------
    window : int, optional
        The samples that a unit sees. By default four lengths are blended.
    units : int, optional
        The most units for each length.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.RBF(window=96))
    """

    window: int | None = None
    units: int | None = None

    audited = True  # what happens only once fits no unit

    def __post_init__(self) -> None:
        if self.window is not None:
            check_count("window", self.window, 4, 4096)
        if self.units is not None:
            check_count("units", self.units, 1, 256)

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        shapes = [replace(shape, units=self.units or shape.units) for shape in self._shapes()]
        signal, weights = sure_blend(y, [partial(_through_layer, shape) for shape in shapes])
        return signal, {"windows": [shape.window for shape in shapes], "weights": weights.round(3).tolist()}

    def _shapes(self) -> list[Shape]:
        if (window := self.window) is None:
            return list(SHAPES)
        nearest = min(SHAPES, key=lambda shape: abs(np.log(shape.window / window)))
        return [replace(nearest, window=window, stride=max(nearest.stride * window // nearest.window, 1))]


def _through_layer(shape: Shape, y: Array) -> Array:
    return Layer.fit(y, shape).apply(y)
