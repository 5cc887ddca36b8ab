"""Codes for "no reading", such as -9999 or 9.9e37: values far outside the rest that are repeated or absurd."""

import re

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.defects import has_memory
from stillwave.dsp.scaling import runs

# How far outside the rest a value must lie to be a code, in ranges of the rest.
NINES_DISTANCE = 0.5  # -9999, 999.9, -7999
LIMIT_DISTANCE = 2  # 32767, 6553.5: any nearer, it is clipping
_REPEATED_DISTANCE = 5
_REMOTE_DISTANCE = 100
_ABSURD_DISTANCE = 1e4
_ABSURD_SIZE = 1e6  # a smaller value may be a pulse on a very quiet channel
LARGEST_READING = 1e30

LEVEL_SHARE = 0.2  # a value that fills more of a record is one of its levels
_PULSE_SHARE = 0.01  # the same, where the rest is mere noise
_WIDE_GAP = 0.2  # of the span: codes on both sides leave a gap of a quarter at least
_FEWEST_PULSES = 6
_MOST_GAPS = 8
_SAMPLED = 2048
_NINES = re.compile(r"[1-8]?9{3,}|99|99925")  # well logs have -999.25
_LIMITS = {
    f"{2**bits - less:.7g}".split("e")[0].replace(".", "") for bits in (15, 16, 23, 24, 31, 32) for less in (0, 1)
}


def find_codes(row: Array) -> Array | None:
    """True where `row` holds a code for "no reading", or None if it holds none."""
    if row.dtype.kind == "c":
        parts = [found for part in (row.real, row.imag) if (found := find_codes(part)) is not None]
        return np.logical_or.reduce(parts) if parts else None
    if len(row) > 4 * _SAMPLED and _has_no_outliers(row):
        return None
    rest, outside = _outer_values(row), []
    bounds = None
    for _ in range(_MOST_GAPS):  # strip what lies beyond the widest gap, and see whether all that is stripped is codes
        if len(rest) < 2:
            break
        gaps = rest[1:] / 2 - rest[:-1] / 2  # halves, since a code may be the largest float
        cut = gaps.argmax() + 1
        if gaps[cut - 1] < _WIDE_GAP * (rest[-1] / 2 - rest[0] / 2):
            break
        far, rest = sorted((rest[:cut], rest[cut:]), key=lambda side: (len(side), -abs(side[0])))
        outside += far.tolist()
        if all(_is_code(value, row, float(rest[0]), float(rest[-1]), len(outside) == 1) for value in outside):
            bounds = rest[0], rest[-1]
    return None if bounds is None else (row < bounds[0]) | (row > bounds[1])


def _has_no_outliers(row: Array) -> bool:
    """A quick look: a sample has no wide gap, and no value lies far enough outside it. NaN makes this false."""
    some = np.sort(row[:: 4 * len(row) // _SAMPLED]) / 2
    span, beyond = some[-1] - some[0], max(some[0] - row.min() / 2, row.max() / 2 - some[-1])
    return bool(beyond <= NINES_DISTANCE * span and (some[1:] - some[:-1]).max() < _WIDE_GAP * span)


def _outer_values(row: Array) -> Array:
    """Distinct values in order: all near the extremes, and in a long row only a sample of those between."""
    if len(row) > 4 * _SAMPLED:
        some = _outer_values(row[:: len(row) // _SAMPLED])
        if len(some) > 4 * _MOST_GAPS:
            row = np.r_[some, row[(row < some[_MOST_GAPS]) | (row > some[-_MOST_GAPS])]]
    values = np.sort(row)
    values = values[: values.searchsorted(np.nan)]
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _is_code(value: float, row: Array, low: float, high: float, alone: bool) -> bool:
    """Whether `value` is a code, if the readings run from `low` to `high`. It is `alone` if no other lies outside."""
    digits = f"{abs(value):.6e}".partition("e")[0].replace(".", "").rstrip("0")
    nines = bool(_NINES.fullmatch(digits)) and (value <= -99 or value >= 99.9)
    if low == high:  # two values alone are an alarm or a switch
        return (nines and value < 0) or abs(value) > LARGEST_READING
    distance = max(low - value, value - high) / (high - low)
    if (nines and distance > NINES_DISTANCE) or (abs(value) > LARGEST_READING and distance > _ABSURD_DISTANCE):
        return True
    limit = digits in _LIMITS and abs(value) > 300
    if distance <= (LIMIT_DISTANCE if limit else _REPEATED_DISTANCE):
        return False
    outside = (row < low) | (row > high)
    share = float(outside.mean())
    if distance > _ABSURD_DISTANCE and abs(value) >= _ABSURD_SIZE:
        return share < LEVEL_SHARE or (limit and alone)
    size = max(abs(low), abs(high))
    only_rounding = size < 1e-6 * abs(value) or high - low < 1e-12 * size
    if not limit and (only_rounding or np.count_nonzero(row == value) == 1):
        return False
    if _keeps_time(outside):
        return False
    if not has_memory(row[~outside & ~np.isnan(row)]):  # over mere noise, such values may be all the signal
        return distance > _REMOTE_DISTANCE and share <= max(_PULSE_SHARE, 2 / len(row))
    return share < LEVEL_SHARE or (alone and distance > _REMOTE_DISTANCE)


def _keeps_time(outside: Array) -> bool:
    """Whether the far values come at a steady pace, as clipped pulses do."""
    intervals = np.diff(runs(outside)[:, 0])
    return len(intervals) >= _FEWEST_PULSES and bool(intervals.std() < 0.25 * intervals.mean())
