"""Takes offsets, units, correlation and redundant channels off a mixture, and puts them back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.separation.method import by_spans, over_spans, spans
from stillwave.separation.screening import Screen

_REDUNDANT = 1e-11  # a direction with less than this share of the power holds only rounding


@dataclass(frozen=True, eq=False)
class Whitening:
    """Principal components of the standardised channels, so that units play no part. Other channels are ignored."""

    varying: Array
    mean: Array
    deviation: Array
    correlation: Array
    forward: Array
    """From standardised channels to white rows."""
    sensors: Array
    """From white rows to standardised channels."""

    @classmethod
    def of(cls, screen: Screen, count: int | None) -> "Whitening":
        x, usable, centre, size = screen.rows, screen.usable, screen.centre, screen.size

        def moments(span: slice) -> tuple[Array, Array]:
            rows = x[:, span] - centre[:, None]
            rows[:, ~usable[span]] = 0
            rows *= 1 / size[:, None]
            return rows.sum(axis=1), rows @ rows.T

        first, second = (
            sum(parts) / np.count_nonzero(usable) for parts in zip(*over_spans(moments, spans(x)), strict=True)
        )
        covariance = second - np.outer(first, first)
        spread = np.sqrt(np.maximum(np.diag(covariance), 0))
        spread[spread == 0] = 1
        correlation = covariance / np.outer(spread, spread)
        powers, axes = (part[..., ::-1] for part in np.linalg.eigh(correlation))
        rank = int(np.count_nonzero(powers > _REDUNDANT * powers[0]))
        if rank < 2:
            raise InputError(
                "the channels of x are copies of one signal; give two or more that differ, or use denoise on one"
            )
        if count is not None and count > rank:
            raise InputError(f"sources is {count}, but only {rank} of the channels differ; ask for at most {rank}")
        roots, axes = np.sqrt(powers[: count or rank]), axes[:, : count or rank]
        axes = axes * np.where(np.cos(np.arange(len(axes))) @ axes < 0, -1, 1)  # LAPACK's signs hang on rounding
        return cls(screen.varying, centre + first * size, spread * size, correlation, (axes / roots).T, axes * roots)

    def apply(self, x: Array, then: Array, dtype: DTypeLike) -> Array:
        """The matrix `then` times the white rows. They are NaN wherever a channel has a gap."""
        matrix, varying = then @ self.forward / self.deviation, slice(None) if self.varying.all() else self.varying
        return by_spans(lambda piece: matrix @ (piece[varying] - self.mean[:, None]), x, len(matrix), dtype)

    def apply_across_gaps(self, x: Array) -> Array:
        """White rows, with each missing value predicted from the channels that are known at that moment."""
        rows = (x[self.varying] - self.mean[:, None]) / self.deviation[:, None]
        columns = np.flatnonzero(np.isnan(rows).any(axis=0))
        patterns, kinds = np.unique(np.isnan(rows[:, columns]), axis=1, return_inverse=True)
        groups = np.split(columns[np.argsort(kinds.ravel())], np.cumsum(np.bincount(kinds.ravel()))[:-1])
        for missing, group in zip(patterns.T, groups, strict=False):
            among_known = self.correlation[np.ix_(~missing, ~missing)] + 1e-9 * np.eye((~missing).sum())
            weights = np.linalg.solve(among_known, self.correlation[np.ix_(~missing, missing)]).T
            rows[np.ix_(missing, group)] = weights @ rows[np.ix_(~missing, group)]
        return self.forward @ rows

    def in_units(self, white: Array) -> Array:
        """What white rows add to each channel, in its own units."""
        gains = np.zeros((len(self.varying), len(white)))
        gains[self.varying] = self.deviation[:, None] * self.sensors
        return gains @ white
