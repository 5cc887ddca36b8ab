"""A table's columns, whatever library holds them: which gives the time, and which series a long table stacks."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option, listing
from stillwave.data.axes import Series, in_seconds, roles
from stillwave.data.containers.arrays import checked
from stillwave.data.containers.signals import AXIS, Signals
from stillwave.data.recording import Axis
from stillwave.data.stacks import find_series
from stillwave.data.stamps import rate_of
from stillwave.data.units import split_title
from stillwave.dsp.scaling import bridge

_PLAIN_TIME = re.compile(r"(?i)(date.?)?time.?(stamps?)?([ _](s|ms|us|ns))?")
_RISING = 0.5 * np.arange(8)
_Rebuild = Callable[[dict[int, Array]], Any]


class Column(NamedTuple):
    title: str
    values: Array
    unit: str = ""

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "iufc"

    def as_series(self) -> Series:
        name, unit = (self.title, self.unit) if self.unit else split_title(self.title)
        return Series(name, self.values, unit)


def from_columns(
    columns: Sequence[Column],
    index: Sequence[Column],
    rebuild: _Rebuild,
    fs: float | None,
    name: str,
    series: Mapping[str, Array] | None,
) -> Signals:
    """A row for each numeric column, or in a long table for each series of each. `rebuild` takes whole columns."""
    numeric = {i: column for i, column in enumerate(columns) if column.numeric}
    if not numeric:
        raise InputError(f"{name} has no numeric column; convert its values to numbers")
    rows = [checked(column.values, f"column {column.title!r} of {name}") for column in numeric.values()]
    places = [_place(column) for column in numeric.values()] if len(numeric) > 1 else [None]
    aside = {i: AXIS for i, place in enumerate(places) if place}
    if len(aside) == len(numeric):
        del aside[len(numeric) - 1]
    measured = [row for i, row in enumerate(rows) if i not in aside]
    placing = [column for i, column in enumerate(numeric.values()) if i in aside]
    axis, notes = _best_axis(index, [column for column in columns if column.values.dtype.kind in "mM"], placing)
    if series is None:
        labels = {c.title: c.values for c in (*index, *columns) if c.values.dtype.kind not in "mMc"}
        series = find_series(axis.values if axis else None, labels, measured)
    count, originals = len(rows), [column.values for column in numeric.values()]
    titles = [column.title for column in numeric.values()]
    units = [column.as_series().unit for column in numeric.values()]
    rebuild = partial(_with_columns, rebuild, list(numeric))
    rates = [fs or (None if series else rate_of(axis))] * count
    wide = Signals(rows, rates, titles, units, [axis] * count, rebuild, () if fs else notes)
    return _stacked(wide, series, originals, aside) if series else replace(wide, _originals=originals, _aside=aside)


def _with_columns(rebuild: _Rebuild, numeric: Sequence[int], new: dict[int, Array]) -> Any:
    return rebuild({numeric[i]: row for i, row in new.items()})


def _place(column: Column) -> str | None:
    """The role of a column that places the others: time or axis. It may start again, stand still, or be in no order."""
    given = column.as_series()
    by_name = _role(replace(given, values=_RISING))
    if by_name not in ("time", "axis") or column.values.dtype.kind == "c":
        return None
    if _role(given) == by_name:
        return by_name
    known = given.values[np.isfinite(given.values)].astype(float)
    if _PLAIN_TIME.fullmatch(given.name) and len(known) > 1:
        ordered = np.sort(known)
        line = np.linspace(ordered[0], ordered[-1], len(known))
        spread_evenly = np.abs(ordered - line).max() <= 0.1 * (ordered[-1] - ordered[0])
        return by_name if spread_evenly or abs(np.corrcoef(known, line)[0, 1]) > 0.9 else None
    steps = np.diff(known)
    back, forth = sorted((np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))
    sweeps = 0 < back < forth / 15 and len(np.unique(known)) <= len(known) / 2 and forth > 0.9 * len(steps)
    return by_name if sweeps else None


def _role(column: Series) -> str:
    return roles([column, Series("", _RISING[:0])], ordered=False)[0]


def _best_axis(
    index: Sequence[Column], dated: Sequence[Column], placing: Sequence[Column]
) -> tuple[Axis | None, list[str]]:
    """The axis that moves at most rows. Among equals, time comes before any other, and the index before a column."""
    levels = [level for level in index if level.values.dtype.kind in "mM" or (level.numeric and _place(level))]
    # A date that belongs to each row's subject, or to the whole table, is no stamp.
    stamping = [c for c in dated if _PLAIN_TIME.fullmatch(c.title) or _runs_one_way(c.values[~np.isnat(c.values)])]
    found = [(axis, notes) for axis, notes in map(axis_of, (*levels, *stamping, *placing)) if axis]
    if found:
        return max(found, key=lambda each: _merit(each[0]))
    return axis_of(index[0]) if len(index) == 1 else (None, [])


def _merit(axis: Axis) -> tuple[float, bool]:
    return round(float(np.count_nonzero(np.diff(axis.values)) / len(axis.values)), 1), axis.unit == "s"


def _runs_one_way(stamps: Array) -> bool:
    back, forth = sorted((np.count_nonzero(stamps[1:] > stamps[:-1]), np.count_nonzero(stamps[1:] < stamps[:-1])))
    return bool(back <= forth / 4 and forth)


def axis_of(column: Column) -> tuple[Axis | None, list[str]]:
    """The axis that an index, a coordinate or a placing column is, with time in seconds, and what was assumed."""
    values = column.values
    if values.dtype.kind not in "mMiuf" or np.isnan(values).all():
        return None, []
    if values.dtype.kind in "mM":
        seconds = (values - np.nanmin(values)) / np.timedelta64(1, "s")
        return Axis(column.title or "time", bridge(seconds), "s"), []
    given, place = column.as_series(), _place(column)
    if place == "time":
        stamps = in_seconds(given)
        notes: list[str] = [Note(f"{stamps.doubt}; ", Option("fs"), " overrides that.")] if stamps.doubt else []
        return Axis(given.name, bridge(stamps.values), "s"), notes
    steps = np.diff(values.astype(float))
    row_numbers = not column.title and (steps == 1).all()
    if place or (not row_numbers and ((steps > 0).all() or (values.dtype.kind == "f" and (steps < 0).all()))):
        return Axis(given.name or "index", bridge(values.astype(float)), given.unit), []
    return None, []


def _stacked(wide: Signals, series: Mapping[str, Array], originals: Sequence[Array], aside: dict[int, str]) -> Signals:
    """The channels of a long table: each series of each of its columns."""
    for i, row in enumerate(wide.rows):
        if all((row[rows] == row[rows[0]]).all() for rows in series.values()):
            aside[i] = "labels"
    shared: dict[bytes, tuple[Axis | None, float | None]] = {}  # series with the same stamps may help one another
    timing = []
    for rows in series.values():
        axis = wide.axis and replace(wide.axis, values=wide.axis.values[rows])
        key = axis.values.tobytes() if axis else b""
        if key not in shared:
            shared[key] = axis, wide.rates[0] or rate_of(axis)
        timing.append(shared[key])
    alone = [len(aside) == len(wide.rows) - 1 and i not in aside for i in range(len(wide.rows))]
    cells = [(i, label) for i in range(len(wide.rows)) for label in series]
    return Signals(
        [wide.rows[i][series[label]] for i, label in cells],
        [rate for _, rate in timing] * len(wide.rows),
        [label if alone[i] else f"{wide.names[i]} {label}" for i, label in cells],
        [wide.units[i] for i, _ in cells],
        [axis for axis, _ in timing] * len(wide.rows),
        partial(_restacked, wide, list(series.values())),
        (*wide.notes, f"The table stacks {len(series):,} series, each a channel: {listing(list(series))}."),
        series=series,
        _originals=[originals[i][series[label]] for i, label in cells],
        _aside={cell: aside[i] for cell, (i, _) in enumerate(cells) if i in aside},
        _columns=[wide.names[i] for i, _ in cells],
    )


def _restacked(wide: Signals, series: Sequence[Array], new: dict[int, Array]) -> Any:
    columns = {i: wide.rows[i].copy() for i in {cell // len(series) for cell in new}}
    for cell, row in new.items():
        columns[cell // len(series)][series[cell % len(series)]] = row
    return wide._rebuild(columns)
