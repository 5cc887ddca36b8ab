"""What time stamps say: the rate, and the true time of each sample where they are uneven."""

import math
from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.clock import Clock, read_clock, with_lost_rows
from stillwave.data.recording import Axis

PAUSE = 10  # usual steps: a longer one is a pause, and no part of the unevenness
FINEST = 4  # the most ticks of a clock for each row
EVEN = 0.01  # of a step
SAME_RATE = 0.05  # how far a rate that is given may be from that of the stamps, and still mean it
_SHUFFLED = 0.1  # of the steps go back
_FEWEST = 12
_COHERENT = 0.25  # stamps that jitter by a fifth of a step fall to this
_SAMPLED = 500


def is_even(stamps: Array) -> bool:
    steps = np.diff(stamps)
    return len(steps) < 2 or bool(np.ptp(steps) < EVEN * abs(steps[0]))


def usual_step(ordered: Array) -> float:
    """The mean step of rising stamps, less the pauses."""
    window = min(64, len(ordered) // 8 + 1)
    return float(np.median(ordered[window:] - ordered[:-window]) / window or np.ptp(ordered) / len(ordered))


def whole_step(ordered: Array) -> float | None:
    """The step of a steady clock on whose ticks these rising stamps lie, though rows are lost and stamps jitter."""
    if len(ordered) < _FEWEST or np.mean(np.diff(ordered) > 0) < 0.5:
        return None
    trials = usual_step(ordered) * np.geomspace(2, 1 / FINEST, 96)
    fit = np.pad(_coherence(ordered, 1, trials), 1, constant_values=1)
    peaks = (fit[1:-1] > np.maximum(fit[:-2], fit[2:])) & (fit[1:-1] > max(_COHERENT, 0.6 * fit[1:-1].max()))
    for step in trials[peaks]:
        for lag in (lag for lag in (2, 8, 32) if lag <= len(ordered) / 4):  # each lag sharpens what the last one found
            near = step * (1 + np.linspace(-0.1, 0.1, 21) / lag)
            scores = _coherence(ordered, lag, near)
            step = near[scores.argmax()]
        if scores.max() > _COHERENT:
            counts = ticks_between(ordered, step)
            usual = counts <= PAUSE * max(np.median(counts), 1)
            lateness = np.cumsum(counts[usual] - counts[usual].mean())
            rounded = np.ptp(lateness) <= 2 and abs(counts[usual].mean() - 1) > 0.02  # as 750 Hz is, in milliseconds
            return None if rounded else float(np.diff(ordered)[usual].sum() / counts[usual].sum())
    return None


def _coherence(ordered: Array, lag: int, steps: Array) -> Array:
    """For each of the `steps`, how nearly stamps `lag` rows apart differ by a whole number of it: 1 if they all do."""
    starts = np.linspace(0, len(ordered) - lag - 1, min(len(ordered) - lag, _SAMPLED)).astype(int)
    return np.cos(2 * np.pi * np.outer(1 / steps, ordered[starts + lag] - ordered[starts])).mean(axis=1)


def ticks_between(ordered: Array, step: float) -> Array:
    """How many ticks lie between each stamp and the next. The clock's phase is taken from the stamps around."""
    ticks = (ordered - ordered[0]) / step
    sums = np.cumsum(np.pad(np.exp(2j * np.pi * ticks), (_FEWEST + 1, _FEWEST)))
    phase = np.unwrap(np.angle(sums[2 * _FEWEST + 1 :] - sums[: -2 * _FEWEST - 1]))
    return np.maximum(np.diff(np.rint(ticks - phase / (2 * np.pi))), 0)


def clock_of(stamps: Array) -> Clock:
    """The clock of finite stamps that are not all equal. Its rate counts the lost rows too."""
    clock = read_clock(stamps)
    if clock.jitter <= 0.5:
        return clock
    steps = np.diff(stamps)
    if min(np.mean(steps > 0), np.mean(steps < 0)) > _SHUFFLED:
        return replace(clock_of(np.sort(stamps)), places=None, notes=["The rows are not in the order of their stamps."])
    step = whole_step(stamps) if (steps > 0).all() else None
    return with_lost_rows(stamps, step) if step and clock.fs * step < 0.999 else clock


def seconds_per_unit(axis: Axis, fs: float) -> float:
    """1, unless the rate `fs` was given in place of the stamps' own."""
    if axis.unit != "s" or not np.ptp(axis.values):
        return 0.0
    own = clock_of(axis.values).fs
    agrees = any(math.isclose(rate, fs, rel_tol=SAME_RATE) for rate in (own, read_clock(axis.values).fs))
    return 1.0 if agrees else own / fs
