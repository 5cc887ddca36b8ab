"""What time stamps say: the rate, the gaps, and the true time of each sample where they are uneven."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.recording import Axis

PAUSE = 10  # usual steps: a longer one is a pause, and no part of the unevenness
FINEST = 4  # the most ticks of a clock for each row
EVEN = 0.01  # of a step
SAME_RATE = 0.05  # how far a rate that is given may be from that of the stamps, and still mean it
_SHUFFLED = 0.1  # of the steps go back
_FEWEST = 12
_COHERENT = 0.25  # stamps that jitter by a fifth of a step fall to this
_SAMPLED = 500
_BLOCK = 2**14
_CATCH_UP = 64  # rows in which a logger that stalled may make up the time


@dataclass(frozen=True, eq=False)
class Clock:
    fs: float
    places: Array | None
    """The sample that each row is, where time jumps."""
    jitter: float
    """The usual unevenness of a step, as a share of it."""
    notes: list[str]


def read_clock(stamps: Array) -> Clock:
    """`stamps` are in seconds, finite, and not all equal. They may be rounded, jittered or delivered in bursts."""
    blocks = (np.diff(stamps[at : at + _BLOCK + 1]) for at in range(0, len(stamps) - 1, _BLOCK))
    extremes = np.array([(steps.min(), steps.max()) for steps in blocks])
    if (spread := np.ptp(extremes)) < EVEN * extremes.min():  # the usual case, with no copy of a long column
        return Clock(_rate(stamps, len(stamps) - 1, stamps[-1] - stamps[0], spread), None, spread / extremes.min(), [])
    steps, notes = np.diff(stamps), []
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        steps = -steps
        notes.append("Time runs backwards; the rows are kept in the order of the file.")
    forward = np.count_nonzero(steps > 0)
    low, usual, high = np.quantile(steps[steps > 0], [0.1, 0.5, 0.9], method="lower")
    spread = max(high - usual, usual - low)
    repeating = forward < 0.9 * len(steps)  # the clock ticks more slowly than the samples come, and may skip a tick
    margin = max((4 if repeating else 0.5) * usual, 4 * spread)
    long, back = steps > usual + margin, steps < -(usual + margin)
    if back.any():
        notes.append(f"Time jumps back at {np.count_nonzero(back):,} rows; they are kept in the order of the file.")
    missing = _missing(steps, long, back)
    used = ~back & (missing == 0)
    if repeating and forward > 2:  # count from one tick to another
        ticks = np.flatnonzero(steps > 0)
        used[: ticks[0] + 1] = used[ticks[-1] + 1 :] = False
    steps = steps[used] if steps[used].sum() > 0 else np.array([usual])
    fs, places = _rate(stamps, len(steps), steps.sum(), np.ptp(steps)), _places(missing, notes)
    return Clock(fs, places, float(spread / usual), notes)


def _rate(stamps: Array, count: int, duration: float, unevenness: float) -> float:
    doubt = (unevenness + 4e-16 * np.abs(stamps[[0, -1]]).max()) / duration
    return _simplest(count / duration, min(doubt, 5e-4) + 1e-11)


def _missing(steps: Array, long: Array, back: Array) -> Array:
    """How many samples each step skips for good. Only the `long` ones may."""
    missing, where = np.zeros(len(steps), int), np.flatnonzero(long)
    if not where.size:
        return missing
    step = max(steps.mean(where=~(long | back)), 1e-6 * steps[long].min())
    lateness = np.concatenate([[0], np.cumsum(np.where(back, 0, steps / step - 1))])
    if len(where) >= 3 and np.ptp(lateness - np.linspace(0, lateness[-1], len(lateness))) <= 1.05:
        return missing  # a steady clock whose stamps are rounded to about one step
    lasting = reduce(np.minimum, (lateness.take(where + 1 + ahead, mode="clip") for ahead in range(_CATCH_UP)))
    missing[where] = np.rint(np.clip(lasting - lateness[where], 0, 1e12))
    return missing


def _places(missing: Array, notes: list[str]) -> Array | None:
    """From the samples that are `missing` after each row."""
    if not (gaps := int(np.count_nonzero(missing))):
        return None
    notes.append(f"Jumps in time ({gaps:,}, of {missing.sum():,} samples in all) are gaps.")
    if missing.sum() > (room := max(4 * len(missing), 100_000)):
        missing = np.minimum(missing, room // gaps)
        notes.append(f"To save memory no gap holds more than {room // gaps:,} samples; the time stamps are kept.")
    return np.cumsum(np.r_[0, missing + 1])


def _simplest(value: float, tolerance: float) -> float:
    """The number of fewest digits that the stamps cannot tell from `value`: 256, not 255.998."""
    for digits in range(1, 16):
        if abs((rounded := float(f"{value:.{digits}g}")) / value - 1) <= tolerance:
            return rounded
    return float(value)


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
    if not step or clock.fs * step >= 0.999:
        return clock
    missing, notes = np.rint(steps / step).clip(1, 1e12).astype(int) - 1, list[str]()
    return Clock(_simplest(1 / step, 5e-4), _places(missing, notes), 0.0, notes)


def seconds_per_unit(axis: Axis, fs: float) -> float:
    """1, unless the rate `fs` was given in place of the stamps' own."""
    if axis.unit != "s" or not np.ptp(axis.values):
        return 0.0
    own = clock_of(axis.values).fs
    agrees = any(math.isclose(rate, fs, rel_tol=SAME_RATE) for rate in (own, read_clock(axis.values).fs))
    return 1.0 if agrees else own / fs
