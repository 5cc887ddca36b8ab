"""What a separation method is given and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from stillwave.core.arrays import Array
from stillwave.core.methods import Method
from stillwave.core.parallel import Item, Output, in_threads

_WORTH_THREADS = 12
_DRAWS = np.random.default_rng(0).random(2**13)  # making a generator takes longer than thinning a short record


@dataclass(frozen=True, eq=False)
class Mixture:
    """The channels as a method sees them: in time order, less gaps, spikes and silences."""

    white: Array
    """One row per source to find, in single precision, with zero mean and unit covariance."""
    sensors: Array
    """`sensors @ white` gives the channels that vary, each with unit variance."""
    fs: float | None = None


class Unmixer(Protocol):
    """Maps whitened channels to sources of zero mean and unit variance."""

    instantaneous: ClassVar[bool]
    """Whether each sample is mapped without regard to its neighbours."""

    def unmix(self, white: Array) -> Array: ...

    def share(self, white: Array, chosen: Array) -> Array:
        """What the `chosen` sources add to `white`."""

    def arranged(self, order: Array, signs: Array) -> "Unmixer":
        """The unmixer whose source `i` is `signs[i]` times source `order[i]` of this one."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """The unmixer of an instantaneous linear mixture."""

    rows: Array
    instantaneous: ClassVar[bool] = True

    def unmix(self, white: Array) -> Array:
        return self.rows.astype(white.dtype) @ white

    def share(self, white: Array, chosen: Array) -> Array:
        return np.linalg.inv(self.rows)[:, chosen] @ (self.rows[chosen] @ white)

    def arranged(self, order: Array, signs: Array) -> "Matrix":
        return Matrix(signs[:, None] * self.rows[order])


Kind = TypeVar("Kind", bound=Unmixer, covariant=True)


@dataclass(frozen=True, eq=False)
class Unmixing(Generic[Kind]):
    """An unmixer, and how far its sources can be trusted."""

    unmixer: Kind
    leak: Array
    """The power of source `j` that chance is expected to leave in source `i`; 1 where they cannot be told apart."""
    dependence: Array
    """What is left between each pair of sources, on the scale of a squared correlation."""
    alike: str = "are Gaussian, or the record is too short"
    """Completes "the sources ...", to say why this method could not tell some of them apart."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    method: str | None = None
    """The method that did the work, where it was chosen by another."""

    @property
    def reliability(self) -> Array:
        """Mutual information understates the error that goes with it, so dependence weighs five times."""
        return np.clip(1 - self.leak.sum(axis=1), 0, 1) / (1 + 5 * self.dependence.max(axis=1))


class SeparateMethod(Method[Mixture, Unmixing]):
    """The base of the methods of `separate`."""

    verb = "separate"


def thinned(rows: Array, most: int) -> Array:
    """At most `most` columns, in order and evenly spread. Their spacing varies, so that no rhythm is aliased."""
    length = rows.shape[1]
    if length <= most:
        return rows
    edges = np.arange(most + 1) * length // most
    draws = _DRAWS[:most] if most <= len(_DRAWS) else np.random.default_rng(0).random(most)
    return rows.take(edges[:-1] + (draws * (edges[1:] - edges[:-1])).astype(int), axis=1)


def spans(rows: Array, values: int = 2**17) -> list[slice]:
    """Cuts the columns into pieces of about `values` numbers, which stay in the processor's cache."""
    step = max(values // len(rows), 1024)
    return [slice(start, start + step) for start in range(0, rows.shape[1], step)]


def over_spans(work: Callable[[Item], Output], pieces: Sequence[Item]) -> list[Output]:
    """`work` on each piece. A piece takes less than a millisecond, so threads pay only for many."""
    return in_threads(work, pieces) if len(pieces) >= _WORTH_THREADS else [work(piece) for piece in pieces]


def by_spans(work: Callable[[Array], Array], x: Array, count: int, dtype: DTypeLike) -> Array:
    """The `count` rows that `work` makes of the columns of `x`, without a second array of that size."""
    made = np.empty((count, x.shape[1]), dtype)
    over_spans(lambda span: np.copyto(made[:, span], work(x[:, span])), spans(x))
    return made


def unit_rows(matrix: Array) -> Array:
    return matrix / np.sqrt((matrix * matrix).sum(axis=-1, keepdims=True))


def standardised(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.sqrt(np.einsum("it,it->i", centred, centred) / rows.shape[1]), 1e-30)[:, None]
    return centred


def inverse_root(covariance: Array) -> Array:
    """The symmetric matrix that whitens data of this covariance."""
    powers, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(np.maximum(powers, 1e-12 * powers[-1])) @ axes.T
