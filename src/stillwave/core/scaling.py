"""Offset, units and gaps: what is taken off a channel before a method sees it."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array


@dataclass(frozen=True)
class Scale:
    """Maps a channel to zero mean and unit deviation, and back. A constant or empty channel has `spread` 0."""

    offset: float | complex
    spread: float

    @classmethod
    def of(cls, row: Array) -> "Scale":
        known = row[~np.isnan(row)].astype(np.promote_types(row.dtype, float), copy=False)
        if not known.size or (known == known[0]).all():
            return cls(known[0].item() if known.size else 0.0, 0.0)
        peak = float(np.abs(known).max())
        known /= peak  # squares of very large or very small values would leave the float range
        return cls(known.mean().item() * peak, float(known.std()) * peak)

    def apply(self, row: Array) -> Array:
        """A new array in double precision."""
        scaled = np.subtract(row, self.offset, dtype=np.promote_types(row.dtype, float))
        scaled /= self.spread or 1.0
        return scaled

    def undo(self, row: Array) -> Array:
        return np.multiply(row, self.spread, dtype=np.promote_types(row.dtype, float)) + self.offset


def bridge(row: Array) -> Array:
    """`row` with straight lines across its gaps. It is returned itself where it has none."""
    missing = np.isnan(row)
    if not missing.any():
        return row
    known, filled = np.flatnonzero(~missing), row.copy()
    filled[missing] = np.interp(np.flatnonzero(missing), known, row[known]) if known.size else 0
    return filled


def runs(mask: Array) -> Array:
    """The (start, stop) of each stretch where `mask` is true, as an array of two columns."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def long_runs(mask: Array, least: int) -> Array:
    """`mask` without its stretches of fewer than `least` true values."""
    if np.count_nonzero(mask) < least:
        return np.zeros_like(mask)
    found, kept = runs(mask), np.zeros_like(mask)
    for start, stop in found[found[:, 1] - found[:, 0] >= least]:
        kept[start:stop] = True
    return kept
