"""Decides whether whole-number storage is fine enough for a channel, and stores it."""

from collections.abc import Sequence
from typing import IO

import numpy as np

from stillwave.core.arrays import Array

FINE = 1e-3
"""A step of this share of a channel's deviation adds noise 71 dB below it."""
_AT_ONCE, _LOOKED_AT = 2**20, 200_000  # values


def extent(samples: Array) -> tuple[float, float]:
    """The least and the greatest known value, or zeros."""
    low, high = float(np.fmin.reduce(samples)), float(np.fmax.reduce(samples))
    return (0.0, 0.0) if np.isnan(low) else (low, high)


def fine_step(samples: Array) -> float:
    some = samples[:: len(samples) // _LOOKED_AT + 1].astype(float)
    some = some[~np.isnan(some)]
    return FINE * float(some.std()) if some.size else 0.0


def on_grid(samples: Array, step: float, origin: float = 0.0) -> bool:
    """Whether multiples of `step` from `origin` are the samples, but for the rounding of floats."""
    slack = min(1e-4, max(fine_step(samples), 1e-9 * max(map(abs, extent(samples)))) / abs(step))
    for start in range(0, len(samples), _AT_ONCE):
        counts = (samples[start : start + _AT_ONCE].astype(float) - origin) / step
        if (np.abs(counts - np.rint(counts)) > slack).any():
            return False
    return True


def suffices(samples: Array, step: float, origin: float = 0.0) -> bool:
    """Whether that grid holds the samples exactly, or with negligible error."""
    return abs(step) <= fine_step(samples) or on_grid(samples, step, origin)


def to_counts(samples: Array, step: float, origin: float, missing: int) -> Array:
    counts = np.subtract(samples, origin, dtype=float)
    counts /= step
    np.rint(counts, out=counts)
    counts[np.isnan(counts)] = missing
    return counts.astype("<i4")


def write_side_by_side(file: IO[bytes], blocks: Sequence[Array]) -> None:
    """The first row of each block, then the second of each, and so on."""
    rows = _AT_ONCE // sum(block.shape[1] for block in blocks) + 1
    for first in range(0, len(blocks[0]), rows):
        file.write(np.hstack([block[first : first + rows] for block in blocks]).data)


def rounding_note(name: str, step: float, unit: str) -> str:
    return f"Channel {name!r} is rounded to steps of {f'{abs(step):.3g} {unit}'.strip()}."
