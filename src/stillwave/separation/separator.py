"""The map between a user's channels and their sources."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stillwave.core.arrays import Array
from stillwave.separation.filtering import Prefilter
from stillwave.separation.method import Matrix, Unmixer, over_spans, spans
from stillwave.separation.whitening import Whitening


class Separator(Protocol):
    def sources(self, x: Array) -> Array: ...

    def remove(self, x: Array, chosen: Array, fitted: bool) -> None:
        """Subtracts the `chosen` sources in place. `fitted` says that these are the samples that were separated."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """The separator that a method has fitted."""

    whitening: Whitening
    unmixer: Unmixer
    prefilter: Prefilter | None = None
    """What it sets aside is in no source, and stays in the channels."""

    def sources(self, x: Array) -> Array:
        return self.of_filtered(self.prefilter.apply(x) if self.prefilter else x)

    def of_filtered(self, x: Array) -> Array:
        found = np.empty((len(self.whitening.forward), x.shape[1]), x.dtype)

        def fill(span: slice) -> None:
            if isinstance(self.unmixer, Matrix):
                found[:, span] = self.whitening.apply(x[:, span], then=self.unmixer.rows)
            elif self.unmixer.instantaneous:
                found[:, span] = self.unmixer.unmix(self.whitening.apply(x[:, span]))
            else:
                found[:] = self.across_gaps(x)
                found[:, np.isnan(x).compress(self.whitening.varying, axis=0).any(axis=0)] = np.nan

        over_spans(fill, self._pieces(x))
        return found

    def across_gaps(self, x: Array) -> Array:
        """The sources of filtered channels, with each missing value predicted from the other channels."""
        return self.unmixer.unmix(self.whitening.apply_across_gaps(x))

    def remove(self, x: Array, chosen: Array, fitted: bool) -> None:
        """Subtracting, rather than mixing the rest anew, keeps whatever the sources do not explain."""
        heard = self.prefilter.apply(x) if self.prefilter else x

        def subtract(span: slice) -> None:
            white = self.whitening.apply_across_gaps(heard[:, span])
            x[:, span] -= self.whitening.in_units(self.unmixer.share(white, chosen))

        over_spans(subtract, self._pieces(x))

    def _pieces(self, x: Array) -> list[slice]:
        return spans(x) if self.unmixer.instantaneous else [slice(None)]
