"""The one schema of a table, for files, frames and streams alike: what each column is, and which series it holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Note, Option, listing
from stillwave.data.declared import Declared
from stillwave.data.schema.calendars import with_joined_dates
from stillwave.data.schema.field import Field
from stillwave.data.schema.labels import SHORTEST, find_labels, numbered, sweeps
from stillwave.data.schema.roles import AXIS, COUNTER, LABEL, SIGNAL, TEXT, TIME, best_axis, find_roles
from stillwave.data.schema.timeline import Timeline, timeline
from stillwave.data.units import split_title
from stillwave.dsp.scaling import bridge

__all__ = ["SHORTEST", "SIGNAL", "TIME", "Field", "Schema", "Timeline", "infer", "with_joined_dates"]

_UNITS = re.compile("units?|uom")


@dataclass(frozen=True, eq=False)
class Schema:
    """How a table is laid out. It holds none of its values, so it also fits a cleaned copy."""

    roles: Mapping[int, str]
    """Of each column, by position."""
    axes: Mapping[int, int | None]
    """The column that places each column of signals."""
    series: Mapping[str, Array]
    """The rows of each series of a long table."""
    notes: Sequence[str]

    def described(self, fields: Sequence[Field]) -> dict[str, str]:
        """Each column's role by its title. An index that only numbers the rows is left out."""
        columns = [i for i, field in enumerate(fields) if field.name or not field.indexes]
        return {fields[i].title or fields[i].name or str(k): self.roles[i] for k, i in enumerate(columns)}

    def title(self, fields: Sequence[Field], column: int, label: str) -> tuple[str, str]:
        """The name and unit of the channel that one series makes of one column."""
        if not label:
            return fields[column].name, fields[column].unit
        first = self.series[label][0]
        units = (field.text(first) for field in fields if field.texts and _UNITS.fullmatch(field.words))
        name = label if list(self.axes) == [column] else f"{fields[column].name} {label}".strip()
        return name, fields[column].unit or next(units, "")

    def timeline(
        self,
        fields: Sequence[Field],
        axis: int | None,
        rows: Array | None,
        stated: float | None,
        given: float | None,
        gaps: bool = True,
    ) -> Timeline:
        """The timeline of these rows of an `axis` column, as in `timeline`."""
        role = None if axis is None else self.roles[axis]
        column = fields[axis].at(rows) if axis is not None and role != COUNTER else None
        line = timeline(column, role == TIME, stated, given, gaps)
        dates = (fields[i].at(rows).start for i, role in self.roles.items() if role == TIME)
        return replace(line, start=line.start or next(filter(None, dates), None))


def infer(fields: Sequence[Field], declared: Declared, rows: Array | None = None, ordered: bool = True) -> Schema:
    """The schema of a table whose dates are joined, judged by these `rows`. Arrays by name are not `ordered`."""
    time = _position(fields, declared.time, "time") if declared.time else None
    if time is not None and (fields[time].texts is not None or fields[time].values.dtype.kind == "c"):
        raise InputError(Option("time", declared.time), " holds neither numbers nor dates; name another column")
    labels = None if declared.by is None else [_position(fields, name, "by") for name in declared.by]

    def roles_in(rows: Array | None, besides: Sequence[int]) -> dict[int, str]:
        free = {i: field.at(rows) for i, field in enumerate(fields) if i not in (time, *besides)}
        roles = find_roles(free, ordered and declared.time is None)
        for i, role in roles.items() if declared.time is not None else ():
            if role != TEXT and not (free[i].clock or free[i].indexes) and (role == AXIS or time is None):
                roles[i] = SIGNAL
        return {i: TIME if i == time else roles.get(i, LABEL) for i in range(len(fields))}

    def axis_in(rows: Array | None, roles: Mapping[int, str], time_first: bool) -> int | None:
        return best_axis(fields, roles, rows, time_first) if declared.time is None else time

    roles, key = roles_in(rows, labels or ()), None
    if labels is None and ordered and (signals := _with_role(roles, SIGNAL)):
        axis = axis_in(rows, roles, time_first=False)
        stamps = None if axis is None else bridge(fields[axis].at(rows).values.astype(float, copy=False))
        labels = find_labels(
            {i: field.at(rows) for i, field in enumerate(fields) if i != axis}, signals, stamps, declared
        )
        key = None if labels or stamps is None else sweeps(stamps)
    by = [fields[i] for i in labels or ()]
    series = _series(by, key, rows) if by or key is not None else {}
    if series:
        rows = max(series.values(), key=len)
        if len(rows) < SHORTEST:
            stacked = f"the table stacks {len(series):,} series of at most {len(rows)} rows, too few to clean; "
            raise InputError(stacked, "if other columns tell its series apart, or none, say so in ", Option("by"))
        roles = roles_in(rows, [*(labels or ()), *_constant_within(fields, series, roles)])
    axis = axis_in(rows, roles, time_first=True)
    axes, notes = _own_axes(fields, roles, axis), [_note_on_series(by, series)] if series else []
    if axis is not None and roles[axis] == AXIS and not (fields[axis].unit or fields[axis].indexes):
        taken = f"{fields[axis].name or 'The first column'!r} runs one way, and is taken as an axis that is no time; "
        notes.append(Note(taken, Option("time"), " overrides that."))
    return Schema(roles, axes, series, notes)


def _with_role(roles: Mapping[int, str], wanted: str) -> list[int]:
    return [i for i, role in roles.items() if role == wanted]


def _position(fields: Sequence[Field], name: str, keyword: str) -> int:
    """A column by its name, in any case and with or without its unit, or by its number from 0."""
    for same in (str, str.casefold):
        for i, field in enumerate(fields):
            if same(field.name) in (same(name), same(split_title(name)[0])):
                return i
    columns = [i for i, field in enumerate(fields) if not field.indexes]
    if name.isdecimal() and int(name) < len(columns):
        return columns[int(name)]
    titles = listing([repr(field.name) for field in fields if field.name]) or "their titles"
    raise InputError(Option(keyword, name), f" is no column; give a number from 0, or one of {titles}")


def _series(labels: Sequence[Field], key: Array | None, rows: Array | None) -> dict[str, Array]:
    if unlabelling := [field.name for field in labels if field.texts == ()]:
        raise InputError(Option("by", unlabelling[0]), " holds no labels that repeat; name another column")
    key = numbered(*(field.at(rows).values for field in labels)) if key is None else key
    order = np.argsort(key, kind="stable")
    series = np.split(order if rows is None else rows[order], np.flatnonzero(np.diff(key[order])) + 1)
    names = [" ".join(field.text(own[0]) for field in labels).strip() or str(i) for i, own in enumerate(series)]
    distinct = len(set(names)) == len(names)
    return {name if distinct else f"{name} ({i})": series[i] for i, name in enumerate(names)}


def _constant_within(fields: Sequence[Field], series: Mapping[str, Array], roles: Mapping[int, str]) -> list[int]:
    """The columns of numbers that describe each series, as its position does."""
    return [
        i
        for i, role in roles.items()
        if role != TEXT and all(len(np.unique(fields[i].values[rows])) == 1 for rows in series.values())
    ]


def _own_axes(fields: Sequence[Field], roles: dict[int, str], axis: int | None) -> Mapping[int, int | None]:
    """Where the axis comes again under its name, as in t, a, t, b, each signal follows the one before it."""
    if axis is None or roles.get(axis + 1) != SIGNAL:
        return dict.fromkeys(_with_role(roles, SIGNAL), axis)
    axes, lead, own = {}, fields[axis], axis
    for i, field in enumerate(fields):
        if lead.words and field.name == lead.name and field.texts is None:
            roles[i] = roles[axis]
        if roles[i] == SIGNAL:
            axes[i] = own
        elif lead.words and not field.clock and field.words in (lead.words, "sample") and roles.get(i + 1) == SIGNAL:
            own = axis if np.array_equal(field.values, lead.values, equal_nan=True) else i
    return axes


def _note_on_series(labels: Sequence[Field], series: Mapping[str, Array]) -> str:
    by = listing([repr(field.name) for field in labels if field.name])
    stacks = f"The table stacks {len(series):,} series{' by ' * bool(by)}{by}, each a channel: {listing([*series])}. "
    return Note(stacks, Option("by"), " overrides that.")
