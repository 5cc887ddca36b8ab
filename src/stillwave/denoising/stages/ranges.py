"""Keeps the result where the quantity lives: an angle on its circle, and what rests on zero at or above it."""

import numpy as np

from stillwave.core.arrays import Array

_BELL = np.array([1, 6, 15, 20, 15, 6, 1])  # binomial, so that it turns no steady rotation round


def is_wrapped(row: Array, period: float | None) -> bool:
    """Whether `row` is an angle within one turn. One that spans more has been unwrapped already."""
    known = row[~np.isnan(row)] if period else row
    return bool(period and not np.iscomplexobj(row) and len(known) and period / 2 < np.ptp(known) <= period)


def unwrapped(row: Array, period: float) -> Array:
    """`row` plus whole turns. It follows a smoothed angle, since a single noisy sample may seem to go round."""
    known, turned = ~np.isnan(row), row.copy()
    pointers = np.pad(np.exp(2j * np.pi / period * row[known]), len(_BELL) // 2)
    course = np.unwrap(np.angle(np.convolve(pointers, _BELL, "valid"))) * period / (2 * np.pi)
    turned[known] += period * np.rint((course - row[known]) / period)
    return turned


def rewrapped(signal: Array, row: Array, period: float) -> Array:
    """`signal` within the turn that `row` uses: from zero, or about it. What is there already is left to the bit."""
    lowest = 0 if np.nanmin(row) >= 0 else -period / 2
    lowest = min(max(lowest, np.nanmax(row) - period), np.nanmin(row))
    return np.where((signal < lowest) | (signal > lowest + period), (signal - lowest) % period + lowest, signal)


def rests_on_zero(row: Array) -> bool:
    """Whether its least value is exactly zero, as that of sunlight, rain or a flow is."""
    return not np.iscomplexobj(row) and np.fmin.reduce(row) == 0
