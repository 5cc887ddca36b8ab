"""Codes for "no reading", such as -9999 or 9.9e37: values that the user names, or that lie far outside the rest
and are either spelled like a code or repeated.
"""

import re
from collections.abc import Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.declared import NOTHING, Declared
from stillwave.data.defects import has_memory
from stillwave.dsp.scaling import runs

# How far outside the rest a value must lie to be a code, in ranges of the rest.
NINES_DISTANCE = 0.5  # -9999, 999.9, -7999
LIMIT_DISTANCE = 2  # 32767, 6553.5: any nearer, it is clipping
_REPEATED_DISTANCE = 5
_REMOTE_DISTANCE = 100
LARGEST_READING = 1e30

_LEVEL_SHARE = 0.2  # a value that fills more of a record is one of its levels
_WIDE_GAP = 0.2  # of the span: codes on both sides leave a gap of a quarter at least
_ROUNDING = 1e-6  # of a value: a smaller range beside it is that of a signal with no noise
_FEWEST_PULSES = 6
_MOST_GAPS = 8
_SAMPLED = 512
_LEAST_NINES = 99
_NINES = re.compile(r"[1-8]?9{3,}|99|99925")  # well logs have -999.25
TYPE_LIMITS = [2**bits - less for bits in (15, 16, 23, 24, 31, 32) for less in (0, 1)]


def holds_code(row: Array, declared: Declared) -> Array:
    """True where `row` holds a code that the user named, even as single precision has rounded it."""
    with np.errstate(over="ignore"):
        return np.isin(row, [*declared.numbers, *np.array(declared.numbers, "f4").tolist()])


def find_codes(row: Array, declared: Declared, heard_in: Sequence[Array] = (), lone: bool = False) -> Array | None:
    """True where `row` holds a code for "no reading", or None if it holds none.

    A reference has better evidence than its own values: what lies far outside is a reading if it is `heard_in` a row.
    With `lone`, an absurd value is a code even if it comes only once, and not a spike.
    """
    named = holds_code(row, declared) if declared.na_values else None
    row, found = row if named is None else np.where(named, np.nan, row), [named]
    hearers = [each for each in heard_in if len(each) == len(row)]
    for part in () if declared.na_values == () else (row.real, row.imag) if row.dtype.kind == "c" else (row,):
        far = _far_outside(part, lone or bool(hearers))
        found.append(None if far is None or any(_answers(each, far) for each in hearers) else far)
    masks = [mask for mask in found if mask is not None and mask.any()]
    return np.logical_or.reduce(masks) if masks else None


def without_codes(row: Array, declared: Declared = NOTHING) -> Array:
    """With NaN for its codes."""
    row = row.astype(np.result_type(row, np.float32), copy=False)
    mask = find_codes(row, declared)
    return row if mask is None else np.where(mask, np.nan, row)


def _answers(row: Array, far: Array) -> bool:
    """Whether `row` is far out too, at most of those samples."""
    inside, outside = (each[~np.isnan(each)] for each in (row[far], row[~far]))
    if not (inside.size and outside.size):
        return False
    return bool(
        np.median(np.abs(inside - outside.mean())) > (1 + _REPEATED_DISTANCE / len(inside) ** 0.5) * outside.std()
    )


def _far_outside(row: Array, lone: bool) -> Array | None:
    if not row.size or _has_no_outliers(row):
        return None
    rest, outside = np.unique(row[~np.isnan(row)]), []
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
        if all(_is_code(value, row, float(rest[0]), float(rest[-1]), lone) for value in outside):
            bounds = rest[0], rest[-1]
    return None if bounds is None else (row < bounds[0]) | (row > bounds[1])


def _has_no_outliers(row: Array) -> bool:
    """A quick look: no extreme is spelled like a code, and a sample leaves no room for another. NaN makes it false."""
    ends = row.min(), row.max()
    some = np.sort(np.concatenate([ends, row[:: len(row) // _SAMPLED + 1]])) / 2
    return bool(np.diff(some).max() < 2 * _WIDE_GAP * (some[-1] - some[0])) and not any(map(_is_spelled, ends))


def _digits(value: float) -> str:
    return f"{abs(value):.6e}".partition("e")[0].replace(".", "").rstrip("0")


def _is_spelled(value: float) -> bool:
    return abs(value) >= _LEAST_NINES and (abs(value) > LARGEST_READING or bool(_NINES.fullmatch(_digits(value))))


def _is_code(value: float, row: Array, low: float, high: float, lone: bool) -> bool:
    """Whether `value` is a code, if the readings run from `low` to `high`."""
    spelled = _is_spelled(value)
    if low == high:  # two values alone are an alarm or a switch
        return spelled and not 0 < value <= LARGEST_READING
    distance = max(low - value, value - high) / (high - low)
    if spelled:
        return distance > (NINES_DISTANCE if abs(value) <= LARGEST_READING else _REMOTE_DISTANCE)
    limit = _digits(value) in map(_digits, TYPE_LIMITS) and abs(value) > _LEAST_NINES
    if distance <= (LIMIT_DISTANCE if limit else _REPEATED_DISTANCE):
        return False
    outside = (row < low) | (row > high)
    rare, remote = outside.mean() < _LEVEL_SHARE, distance > _REMOTE_DISTANCE
    if rare and (limit or (lone and distance > _REMOTE_DISTANCE**2)):
        return True
    if high - low < _ROUNDING * abs(value) or np.count_nonzero(row == value) == 1 or _keeps_time(outside):
        return False
    return (rare or remote) and has_memory(row[~outside & ~np.isnan(row)])  # over mere noise, pulses are the signal


def _keeps_time(outside: Array) -> bool:
    """Whether the far values come at a steady pace, as clipped pulses do."""
    intervals = np.diff(runs(outside)[:, 0])
    return len(intervals) >= _FEWEST_PULSES and bool(intervals.std() < 0.25 * intervals.mean())
