"""The map between a user's channels and their sources."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation.method import Matrix, Unmixer, by_spans
from stillwave.separation.whitening import Whitening


class Separator(Protocol):
    def sources(self, x: Array) -> Array: ...

    def share(self, x: Array, chosen: Array, fitted: bool) -> Array:
        """What the `chosen` sources add to the channels. `fitted` says that `x` is what was separated."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """The separator that a method has fitted."""

    whitening: Whitening
    unmixer: Unmixer
    prefilter: Callable[[Array], Array] = np.asarray
    """What it sets aside is in no source, and stays in the channels."""

    def sources(self, x: Array) -> Array:
        x = self.prefilter(x)
        if isinstance(self.unmixer, Matrix):
            return self.whitening.apply(x, self.unmixer.rows, x.dtype)
        found = self._piecewise(self.across_gaps, x, len(self.whitening.forward))
        found[:, np.isnan(x)[self.whitening.varying].any(axis=0)] = np.nan
        return found

    def across_gaps(self, x: Array) -> Array:
        """The sources of filtered channels, with each missing value predicted from the other channels."""
        return self.unmixer.unmix(self.whitening.apply_across_gaps(x))

    def share(self, x: Array, chosen: Array, fitted: bool) -> Array:
        def heard(piece: Array) -> Array:
            return self.whitening.in_units(self.unmixer.share(self.whitening.apply_across_gaps(piece), chosen))

        return self._piecewise(heard, self.prefilter(x), len(x))

    def _piecewise(self, work: Callable[[Array], Array], x: Array, count: int) -> Array:
        return by_spans(work, x, count, x.dtype) if self.unmixer.instantaneous else work(x).astype(x.dtype)
