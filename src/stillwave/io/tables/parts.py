"""Which rows of a table are the samples of which channel. Most tables are one part; a long one has one a series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.schema import SHORTEST, Field, Schema
from stillwave.data.schema.flags import if_no_signal

_ONE_STEP = 1.5
_SHARED = 1.5  # sensors share a clock if all their stamps together are at most so many times those of a usual one


@dataclass(frozen=True, eq=False)
class Member:
    """A channel: some rows of one column. `slots` places them among the rows of its part, where those are others."""

    label: str
    column: int
    rows: Array
    slots: Array | None = None


@dataclass(frozen=True, eq=False)
class Part:
    """Channels on one timeline, which is read from these rows of the column `axis`."""

    rows: Array
    axis: int | None
    members: list[Member]


def at(values: Array, rows: Array) -> Array:
    """`values[rows]`, with no copy where the rows are all of them."""
    return values if len(rows) == len(values) else values[rows]


def find_parts(fields: Sequence[Field], schema: Schema, rows: Array) -> list[Part]:
    """Of the `rows` that are data."""
    parts: list[Part] = []
    series = {label: own for label, own in schema.series.items() if len(own) >= SHORTEST} or {"": rows}
    for axis, run in groupby(schema.axes, schema.axes.get):
        columns = list(run)
        for label, own in series.items():
            own = own if axis is None else _stamped(own, at(fields[axis].values, own))
            members = [Member(label, i, own) for i in columns if not (label and np.isnan(fields[i].values[own]).all())]
            parts += _by_filled_rows(fields, Part(own, axis, members)) if members else []
    return (_on_one_clock(fields, parts) if schema.series and parts else None) or parts


def _stamped(rows: Array, stamps: Array) -> Array:
    """A row with no stamp is a sample, unless it is before time 0 or a total below the rest."""
    if not np.isnan(stamps.min()):
        return rows
    known = np.flatnonzero(~np.isnan(stamps))
    if len(known) < 2 or np.median(np.diff(known)) > 1:  # one stamp for each packet
        return rows
    return rows[0 if stamps[known[0]] else known[0] : known[-1] + 1]


def _by_filled_rows(fields: Sequence[Field], part: Part) -> Iterator[Part]:
    """Without the rows that hold only an event. Columns that are filled in other rows than the rest are parts too."""
    values = {member: at(fields[member.column].values, part.rows) for member in part.members}
    if not any(np.isnan(column.min()) for column in values.values()):
        yield part
        return
    filled = {member: ~np.isnan(column) for member, column in values.items()}
    lead = max(filled.values(), key=np.count_nonzero)
    apart = [member for member in part.members if filled[member].any() and not (filled[member] & lead).any()]
    others = [member for member in part.members if member not in apart]
    sampled = np.any([filled[member] for member in others], axis=0)
    rows = part.rows[sampled | ~np.any([*_events(fields, part, sampled), *(filled[m] for m in apart)], axis=0)]
    yield Part(rows, part.axis, [replace(member, rows=rows) for member in others])
    if rest := [member for member in apart if filled[member].sum() >= SHORTEST and not if_no_signal(values[member])]:
        rows = part.rows[np.any([filled[member] for member in rest], axis=0)]
        yield from _by_filled_rows(fields, Part(rows, part.axis, [replace(m, rows=rows) for m in rest]))


def _events(fields: Sequence[Field], part: Part, sampled: Array) -> Iterator[Array]:
    """The rows with text in a column that most leave empty, and those between two samples a single step apart."""
    for field in fields:
        if field.texts and "" in field.texts:
            written = field.values[part.rows] != field.texts.index("")
            yield written & (written.mean() < 0.5)
    if part.axis is not None and (steps := np.abs(np.diff(fields[part.axis].values[part.rows[sampled]]))).size:
        usual = np.median(steps)
        yield np.r_[np.inf, steps, np.inf][np.cumsum(sampled)] < _ONE_STEP * usual


def _on_one_clock(fields: Sequence[Field], parts: Sequence[Part]) -> list[Part] | None:
    """Series that share their stamps become one part, so that their samples line up even where rows are missing."""
    if (axis := parts[0].axis) is None or any(part.axis != axis for part in parts):
        return None
    values = fields[axis].values
    way = -1 if values[parts[0].rows[0]] > values[parts[0].rows[-1]] else 1
    rows = np.concatenate([part.rows for part in parts])
    stamps, first = np.unique(way * values[rows], return_index=True)
    slots = {part: np.searchsorted(stamps, way * values[part.rows]) for part in parts}
    repeated = any(len(np.unique(own)) < len(own) for own in slots.values())
    if repeated or np.isnan(stamps[-1]) or len(stamps) > _SHARED * min(map(len, slots.values())):
        return None
    return [Part(rows[first], axis, [replace(member, slots=slots[part]) for part in parts for member in part.members])]
