"""The rate and the gaps that a column of time stamps implies."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.core.arrays import Array

_BLOCK = 2**14
_STEADY = 0.005  # of a step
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
    least, most = extremes.min(), extremes.max()
    if most - least < _STEADY * least:  # the usual case, with no copy of a long column
        return Clock(
            _rate(stamps, len(stamps) - 1, stamps[-1] - stamps[0], most - least), None, (most - least) / least, []
        )
    steps, notes = np.diff(stamps), []
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        steps = -steps
        notes.append("Time runs backwards; the rows are kept in the order of the file.")
    forward = np.count_nonzero(steps > 0)
    some = steps[:: forward // 100_003 + 1]
    some = some if (some > 0).any() else steps
    low, usual, high = np.quantile(some[some > 0], [0.1, 0.5, 0.9], method="lower")
    spread = max(high - usual, usual - low)
    repeating = forward < 0.9 * len(steps)  # the clock ticks more slowly than the samples come, and may skip a tick
    margin = max((4 if repeating else 0.5) * usual, 4 * spread)
    long, back = steps > usual + margin, steps < -(usual + margin)
    if back.any():
        notes.append(f"Time jumps back at {np.count_nonzero(back):,} rows; they are kept in the order of the file.")
    missing = _missing(steps, long, back) if long.any() else np.zeros(0, int)
    broken = back
    broken[np.flatnonzero(long)[missing > 0]] = True
    used = ~broken
    if repeating and forward > 2:  # count from one tick to another
        ticks = np.flatnonzero(steps > 0)
        used[: ticks[0] + 1] = used[ticks[-1] + 1 :] = False
    steps = steps if used.all() else steps[used]
    count, duration = len(steps), steps.sum()
    if duration <= 0:
        count, duration = 1, usual
    fs = _rate(stamps, count, duration, np.ptp(steps) if len(steps) else 0)
    places = _places(long, missing, notes) if missing.any() else None
    return Clock(fs, places, float(spread / usual), notes)


def _rate(stamps: Array, count: int, duration: float, unevenness: float) -> float:
    doubt = (unevenness + 4e-16 * np.abs(stamps[[0, -1]]).max()) / duration
    return _simplest(count / duration, min(doubt, 5e-4) + 1e-11)


def with_lost_rows(stamps: Array, step: float) -> Clock:
    """A clock that is known to tick every `step` seconds, however many of its rows are missing."""
    notes: list[str] = []
    missing = np.rint(np.diff(stamps) / step).clip(1, 1e12).astype(int) - 1
    places = _places(missing > 0, missing[missing > 0], notes) if missing.any() else None
    return Clock(_simplest(1 / step, 5e-4), places, 0.0, notes)


def _missing(steps: Array, long: Array, back: Array) -> Array:
    """How many samples each long step skips for good."""
    step = max(steps.mean(where=~(long | back)), 1e-6 * steps[long].min())
    lateness = np.concatenate([[0], np.cumsum(np.where(back, 0, steps / step - 1))])
    where = np.flatnonzero(long)
    if len(where) >= 3 and np.ptp(lateness - np.linspace(0, lateness[-1], len(lateness))) <= 1.05:
        return np.zeros(len(where), int)  # a steady clock whose stamps are rounded to about one step
    ahead = sliding_window_view(np.pad(lateness, (0, _CATCH_UP), "edge"), _CATCH_UP)
    lasting = np.concatenate([ahead[part + 1].min(axis=1) for part in np.array_split(where, len(where) // 10_000 + 1)])
    return np.rint(np.clip(lasting - lateness[where], 0, 1e12)).astype(int)


def _places(long: Array, missing: Array, notes: list[str]) -> Array:
    gaps = int(np.count_nonzero(missing))
    notes.append(f"Jumps in time ({gaps:,}, of {missing.sum():,} samples in all) are gaps.")
    room = max(4 * len(long), 100_000)
    if missing.sum() > room:
        longest = max(room // gaps, 1)
        missing = np.minimum(missing, longest)
        notes.append(f"To save memory no gap holds more than {longest:,} samples; the time stamps are kept.")
    advance = np.ones(len(long) + 1, int)
    advance[1:][long] += missing
    return np.cumsum(advance) - 1


def _simplest(value: float, tolerance: float) -> float:
    """The number of fewest digits that the stamps cannot tell from `value`: 256, not 255.998."""
    for digits in range(1, 16):
        if abs((rounded := float(f"{value:.{digits}g}")) / value - 1) <= tolerance:
            return rounded
    return float(value)
