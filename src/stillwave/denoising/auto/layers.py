"""The RBF network that is learned from the noisy record itself: one layer of units for each window length."""

from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.denoising.auto.units import Units
from stillwave.denoising.auto.windows import WindowSpace, window_starts

_ROUNDS = 3
_WINDOWS_PER_UNIT = 60
_BLOCK = 2**17  # about as many values are held at once in each step of filtering, so that they stay in the cache


@dataclass(frozen=True)
class Shape:
    """How large a layer may be. Strides are odd or prime, so that they seldom fall in step with a signal's period."""

    window: int
    units: int
    rank: int
    dimensions: int
    stride: int
    training_stride: int
    training_windows: int


SHAPES = (
    Shape(32, 12, 14, 32, 3, 3, 7_000),
    Shape(96, 32, 14, 64, 11, 3, 12_000),
    Shape(288, 48, 12, 80, 19, 3, 16_000),
    Shape(864, 32, 12, 96, 53, 7, 8_000),
)
# For long records and streams: a third fewer windows to filter, at a cost of 0.04 dB.
SPARSE_SHAPES = tuple(replace(shape, stride=stride) for shape, stride in zip(SHAPES, (5, 17, 29, 79), strict=True))
LONGER_SHAPES = (  # between those and above them, which suits breathing and pulse waves
    Shape(54, 12, 14, 53, 5, 3, 7_000),
    Shape(163, 32, 14, 96, 19, 3, 12_000),
    Shape(489, 48, 12, 80, 31, 3, 16_000),
    Shape(1468, 32, 12, 96, 89, 7, 8_000),
)


@dataclass(frozen=True, eq=False)
class Layer:
    """Filters a record, whose noise is white and of unit variance, through windows of one length."""

    space: WindowSpace
    units: Units
    stride: int

    @classmethod
    def fit(cls, y: Array, shape: Shape) -> "Layer":
        """Learn from `y`, in float32. The window shrinks where `y` holds fewer than four."""
        y = np.ascontiguousarray(y, np.float32)
        length = min(shape.window, max(len(y) // 4, 2))
        space = WindowSpace.fit(y, length, shape.dimensions)
        starts = window_starts(len(y), length, max(shape.training_stride * length // shape.window, 1))
        if len(starts) > shape.training_windows:
            edges = np.linspace(0, len(y) - length + 1, shape.training_windows + 1).astype(int)
            starts = np.random.default_rng(0).integers(edges[:-1], edges[1:])
        count = min(max(len(starts) // _WINDOWS_PER_UNIT, 1), shape.units)
        windows = space.coordinates(y, starts)
        return cls(space, Units.fit(windows, count, shape.rank, _ROUNDS), max(shape.stride * length // shape.window, 1))

    @property
    def window(self) -> int:
        return self.space.length

    def apply(self, y: Array) -> Array:
        """The signal in `y`, which is no shorter than a window."""
        y = np.ascontiguousarray(y, np.float32)
        sums, starts = np.zeros((2, len(y)), np.float32), window_starts(len(y), self.window, self.stride)
        count = _BLOCK // max(self.window, len(self.units.vectors)) // 64 * 64 + 32  # no power of two, for the cache
        for at in range(0, len(starts), count):
            block = starts[at : at + count]
            self.space.add_back(self.units.filter(self.space.coordinates(y, block)), y, block, sums)
        return sums[0] / sums[1]
