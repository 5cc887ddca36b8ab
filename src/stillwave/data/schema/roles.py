"""Tells the columns that place a table's rows from those that measure something.

Shape decides: a column places the rows only if it runs one way. Its name or unit then says whether it is time.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.schema.epochs import SINCE, unix_tick
from stillwave.data.schema.field import LOOKED_AT, Field, direction
from stillwave.data.units import is_unit, seconds_in, split_title

TIME, AXIS, COUNTER, LABEL, TEXT, SIGNAL = "time", "axis", "counter", "label", "text", "signal"
PLACING = TIME, AXIS, COUNTER

_TIME = re.compile(r"\b(time[rs]?|(time)?stamps?|date(time)?|elapsed|epoch|utc|zeit|temps|tiempo|tempo|tijd)\b")
_SYMBOL = re.compile(r"ts?([ _]\w+)?\d*|X_Value")  # a capital T is a temperature
_ONLY_TIME = re.compile(r"(date ?)?time ?(stamps?)?( (s|ms|us|ns))?")
_UNNAMED = re.compile(r"|x( axis| values?)?|unnamed|col(umn)?")
_SLIPS = 0.02  # the share of an axis's steps that may be damaged, or start another sweep
_LATE = 0.25  # the same for time, which loggers deliver out of order
_COUNTED = 0.85  # the share of a counter's steps that lose no row
_FEWEST_STEPS = 4  # fewer run one way by chance
_EVENLY = 0.1  # of the range: how far sorted stamps may stray from a line


def find_roles(fields: Mapping[int, Field], ordered: bool = True) -> dict[int, str]:
    """The role of each field. If they are `ordered`, the first that moves is an axis whenever it runs one way."""
    roles, leading = {}, ordered
    for i, field in fields.items():
        roles[i] = role = _role(field, leading)
        passed_over = role in (TEXT, COUNTER) or (field.indexes and not field.name)
        leading = leading and (passed_over or movement(field.values) < 0.5)
    moving = {role for i, role in roles.items() if role in (TIME, AXIS) and movement(fields[i].values) >= 0.5}
    for i, field in fields.items():
        if TIME in moving and roles[i] == AXIS:
            roles[i] = _role(field, leading=False)
        elif not moving and roles[i] == SIGNAL and runs_without_noise(field.values):
            roles[i], moving = AXIS, {AXIS}
    numbers = [i for i, field in fields.items() if roles[i] != TEXT and not (field.clock or field.indexes)]
    if numbers and SIGNAL not in roles.values() and not _ONLY_TIME.fullmatch(fields[numbers[-1]].words):
        roles[numbers[-1]] = SIGNAL
    return roles


def names_axis(title: str) -> bool:
    """Whether a title, by itself, speaks of time or of no quantity at all."""
    field = Field(split_title(title)[0], np.zeros(0))
    return bool(field.words) and bool(_names_time(field) or seconds_in(field.words) or _UNNAMED.fullmatch(field.words))


def movement(values: Array) -> float:
    """The share of the rows at which a column changes, to a tenth."""
    head = values[:LOOKED_AT]
    return round(np.count_nonzero(head[1:] != head[:-1]) / max(len(head) - 1, 1), 1)


def runs_without_noise(values: Array) -> bool:
    """Whether a column runs one way in steps that change smoothly, as those of a measurement never do."""
    first = np.diff(values[: 2 * _FEWEST_STEPS].real.astype(float))
    if len(first) < _FEWEST_STEPS or abs(np.sign(first).sum()) != len(first):  # a quick look, since tables may be wide
        return False
    steps = _steps(values.real)
    _, forth, _ = direction(steps)
    return bool(forth > (1 - _SLIPS) * len(steps) and np.median(np.abs(np.diff(steps) / steps[0])) < _SLIPS)


def _steps(values: Array) -> Array:
    head = values[:LOOKED_AT].astype(float, copy=False)
    return np.diff(head[np.isfinite(head)])


def _names_time(field: Field) -> bool:
    unit = SINCE.sub(r"\1", field.unit)
    named = _TIME.search(field.words) or _SYMBOL.fullmatch(field.name)
    return bool(seconds_in(unit) or (named and (seconds_in(unit.lower()) or ":" in unit or not is_unit(unit))))


def _role(field: Field, leading: bool) -> str:
    if field.texts is not None:
        return TEXT
    if field.values.dtype.kind == "c":
        return SIGNAL
    steps = _steps(field.values)
    sign, forth, back = direction(steps)
    if field.clock:  # a date that belongs to each row's subject is no stamp
        return TIME if back <= _LATE * forth or field.indexes or _are_shuffled_stamps(field) else TEXT
    other = COUNTER if field.indexes else SIGNAL
    if not forth:
        return other
    first = abs(float(field.values[np.isfinite(field.values[:LOOKED_AT]).argmax()]))
    runs = back <= _SLIPS * forth and forth >= _FEWEST_STEPS
    if _names_time(field) and (back <= _LATE * forth or _are_shuffled_stamps(field)):
        return TIME
    if runs and not field.unit and (unix_tick(first) or (len(field.words) > 1 and seconds_in(field.words))):
        return TIME
    places = runs and (leading or field.indexes) and forth >= 0.5 * len(steps)
    if first % 1 == 0 and _counts(steps):
        return AXIS if places and float(np.nanmin(field.values)) > 1 else COUNTER  # 400, 401, ... may be wavelengths
    if not places:
        return other
    return TIME if sign > 0 and _UNNAMED.fullmatch(field.words) and not (field.unit or field.indexes) else AXIS


def _counts(steps: Array) -> bool:
    """Whether a column goes up by one at each row, or by any one whole step if it wraps."""
    rises, wraps = steps[steps > 0], np.count_nonzero(steps < 0)
    if len(rises) < max(_FEWEST_STEPS, 2 * int(wraps)) or rises[0] % 1:
        return False
    step = rises.min() if wraps > 1 else 1
    return bool(np.count_nonzero(rises == step) >= _COUNTED * (len(steps) - wraps))


def _are_shuffled_stamps(field: Field) -> bool:
    """Stamps in no order still cover their span evenly, as a measured duration does not."""
    if not (field.clock or _ONLY_TIME.fullmatch(field.words)):
        return False
    ordered = np.sort(field.values[np.isfinite(field.values)]).astype(float)
    residuals = np.abs(ordered - np.linspace(ordered[0], ordered[-1], len(ordered)))
    return bool(residuals.max() <= _EVENLY * np.ptp(ordered))


def best_axis(fields: Sequence[Field], roles: Mapping[int, str], rows: Array | None, time_first: bool) -> int | None:
    """The column that places these rows best: the one that moves most, or with `time_first` any time that moves."""
    merits = {}
    for i, role in roles.items():
        if role in (TIME, AXIS) and _steps((field := fields[i].at(rows)).values).any():
            known = bool(field.unit), bool(field.words), not field.clock
            merits[i] = role == TIME and time_first, movement(field.values), role == TIME, known
    return max(merits, key=merits.__getitem__, default=None)
