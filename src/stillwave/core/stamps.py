"""What time stamps say: the rate, and the true time of each sample where they are uneven."""

import math

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.clock import read_clock
from stillwave.core.recording import Axis

_EVEN = 0.01  # of a step


def is_even(stamps: Array) -> bool:
    steps = np.diff(stamps)
    return len(steps) < 2 or bool(np.ptp(steps) < _EVEN * abs(steps[0]))


def whole_step(ordered: Array) -> float | None:
    """The step of a steady clock from which rows were lost, if rising stamps are such."""
    steps = np.diff(ordered)
    moves = steps[steps > 0]
    if len(moves) < max(len(steps) / 2, 2):
        return None
    shortest = np.quantile(moves, 0.05)
    step = moves[(moves > shortest / 2) & (moves < 1.5 * shortest)].mean()
    counts = np.rint(moves / step)
    if np.mean((np.abs(moves / step - counts) < 0.2) & (counts > 0)) < 0.9:
        return None
    usual = counts <= 4 * np.median(counts)
    lateness = np.cumsum(np.where(usual, counts - counts[usual].mean(), 0))
    rounded = np.ptp(lateness) <= 2 and np.mean(counts[usual] != 1) > 0.02  # as 256 Hz is, in whole milliseconds
    return None if rounded else float(moves[usual].sum() / counts[usual].sum())


def rate_of(axis: Axis | None) -> float | None:
    """The rate in hertz at which the samples were taken, the lost ones included."""
    if axis is None or axis.unit != "s" or not np.ptp(axis.values):
        return None
    steps = np.diff(axis.values)
    shuffled = min(np.mean(steps > 0), np.mean(steps < 0)) > 0.01
    fs = read_clock(np.sort(axis.values) if shuffled else axis.values).fs
    step = None if is_even(axis.values) else whole_step(np.sort(axis.values))
    return float(f"{1 / step:.6g}") if step and fs * step < 0.999 else fs


def seconds_per_unit(axis: Axis, fs: float) -> float:
    """1, unless the rate `fs` was given in place of the stamps' own."""
    own = rate_of(axis)
    if not own:
        return 0.0
    agrees = any(math.isclose(rate, fs, rel_tol=0.05) for rate in (own, read_clock(axis.values).fs))
    return 1.0 if agrees else own / fs
