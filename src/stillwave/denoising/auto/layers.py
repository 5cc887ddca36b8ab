"""The RBF network that is learned from the noisy record itself: one layer of units for each window length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.parallel import in_threads
from stillwave.denoising.auto.units import Units, filtered
from stillwave.denoising.auto.windows import WindowSpace, overlap_add, taper, window_starts
from stillwave.dsp.products import gathered_product, row_starts

_ROUNDS = 3  # of training. A record that is too short for all its units gains nothing from the last.
_WINDOWS_PER_UNIT = 60
_WORTH_THREADS = 2**13  # samples: on fewer, threads mostly wait for the interpreter
_BLOCK = 96  # windows that are filtered at once: few enough for the cache, and no power of two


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

    def window_in(self, n: int) -> int:
        """The window shrinks where `n` samples hold fewer than four."""
        return min(self.window, max(n // 4, 2))


SHAPES = (
    Shape(32, 12, 14, 32, 3, 3, 7_000),
    Shape(96, 32, 14, 64, 11, 3, 12_000),
    Shape(288, 48, 12, 64, 19, 3, 16_000),
    Shape(864, 32, 8, 64, 53, 7, 8_000),
)
# For short records: half the time to learn, at a cost of 0.05 dB.
BRIEF_SHAPES = (
    SHAPES[0],
    replace(SHAPES[1], dimensions=32),
    replace(SHAPES[2], rank=8, training_stride=5),
    replace(SHAPES[3], training_stride=17),
)
# For long records: a third fewer windows to learn from and to filter, at a cost of 0.05 dB.
SPARSE_SHAPES = tuple(
    replace(shape, stride=stride, training_windows=2 * shape.training_windows // 3)
    for shape, stride in zip(SHAPES, (5, 17, 29, 79), strict=True)
)


@dataclass(frozen=True, eq=False)
class Layer:
    """Filters a record, whose noise is white and of unit variance, through windows of one length."""

    space: WindowSpace
    units: Units
    stride: int

    @classmethod
    def fit(cls, y: Array, shape: Shape) -> "Layer":
        """Learn from `y`, in float32."""
        return cls.for_each(np.ascontiguousarray(y, np.float32)[None], shape)[0]

    @classmethod
    def for_each(cls, rows: Array, shape: Shape) -> list["Layer"]:
        """A layer for each of the `rows`, learned from that row alone."""
        n = rows.shape[1]
        length = shape.window_in(n)
        starts = window_starts(n, length, max(shape.training_stride * length // shape.window, 1))
        if len(starts) > shape.training_windows:
            edges = np.linspace(0, n - length + 1, shape.training_windows + 1).astype(int)
            starts = np.random.default_rng(0).integers(edges[:-1], edges[1:])
        count = min(max(len(starts) // _WINDOWS_PER_UNIT, 1), shape.units)
        rounds = _ROUNDS - (count < shape.units)
        stride = max(shape.stride * length // shape.window, 1)
        return [
            cls(space, Units.fit(space.coordinates(y, starts), count, shape.rank, rounds), stride)
            for y, space in zip(rows, WindowSpace.for_each(rows, length, shape.dimensions), strict=True)
        ]

    @property
    def window(self) -> int:
        return self.space.length

    def apply(self, y: Array) -> Array:
        """The signal in `y`, which is no shorter than a window."""
        starts, sums = window_starts(len(y), self.window, self.stride), np.zeros((2, len(y)), np.float32)
        y, space = np.ascontiguousarray(y, np.float32), self.space
        _add_filtered(y, starts, space.columns, space.rows, taper(self.window), *self.units, sums)
        return sums[0] / sums[1]


@kernel
def _add_filtered(
    y: Array,
    starts: Array,
    columns: Array,
    rows: Array,
    weight: Array,
    vectors: Array,
    offsets: Array,
    owners: Array,
    sums: Array,
) -> None:
    one = np.intp(1)
    for at in range(0, len(starts), _BLOCK):
        block = starts[at : at + _BLOCK]
        signals = filtered(gathered_product(y, block, one, columns), vectors, offsets, owners)
        windows = gathered_product(signals.ravel(), row_starts(len(block), len(rows)), one, rows)
        overlap_add(windows, y, block, weight, sums)


def learn_layers(rows: Array, shapes: Sequence[Shape]) -> list[list[Layer]]:
    """For each whitened row, a layer of each shape. Shapes whose windows shrink to one length share a layer."""
    rows, n = np.ascontiguousarray(rows, np.float32), rows.shape[1]
    distinct = {shape.window_in(n): shape for shape in reversed(shapes)}  # the slowest start first
    each = in_threads if n > _WORTH_THREADS else map
    fitted = dict(zip(distinct, each(lambda shape: Layer.for_each(rows, shape), distinct.values()), strict=True))
    return [[fitted[shape.window_in(n)][i] for shape in shapes] for i in range(len(rows))]
