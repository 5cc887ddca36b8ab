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
        missing = np.isnan(row)
        known = row[~missing] if missing.any() else row
        if not known.size or (known[0] == known[-1] and (known == known[0]).all()):
            return cls(known[0].item() + 0.0 if known.size else 0.0, 0.0)
        peak = float(np.abs(known).max())
        # Squares of very large or very small values would leave the float range.
        known = np.divide(known, peak, dtype=np.promote_types(row.dtype, float))
        mean = known.sum().item() / len(known)
        known -= mean
        parts = known.view(float)
        return cls(mean * peak, float(np.sqrt(np.square(parts, out=parts).sum() / len(known))) * peak)

    def apply(self, row: Array) -> Array:
        """A new array in double precision."""
        scaled = np.subtract(row, self.offset, dtype=np.promote_types(row.dtype, float))
        scaled /= self.spread or 1.0
        return scaled

    def undo(self, row: Array) -> Array:
        restored = np.multiply(row, self.spread, dtype=np.result_type(row.dtype, float, self.offset))
        restored += self.offset
        return restored


def deviation(samples: Array) -> float:
    """The standard deviation, from up to about a million samples."""
    return Scale.of(samples[:: len(samples) // 1_000_003 + 1]).spread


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
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


def long_runs(mask: Array, least: int) -> Array:
    """`mask` without its stretches of fewer than `least` true values."""
    if np.count_nonzero(mask) < least:
        return np.zeros_like(mask)
    found, kept = runs(mask), np.zeros_like(mask)
    for start, stop in found[found[:, 1] - found[:, 0] >= least]:
        kept[start:stop] = True
    return kept
