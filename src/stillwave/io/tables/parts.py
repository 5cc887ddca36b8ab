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
class Home:
    """Where a channel lies: `rows` of one column hold its samples, at `places` among the rows of its part."""

    label: str
    column: int
    rows: Array
    places: Array | slice


@dataclass(frozen=True, eq=False)
class Part:
    """Channels on one timeline, which is read from these rows of the column `axis`."""

    rows: Array
    axis: int | None
    homes: list[Home]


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
            filled = [i for i in columns if not (label and np.isnan(fields[i].values[own]).all())]
            for some, signals in _by_filled_rows(fields, own, axis, filled) if filled else ():
                parts.append(Part(some, axis, [Home(label, i, some, slice(None)) for i in signals]))
    return (_on_one_clock(fields, parts) if schema.series and parts else None) or parts


def _stamped(rows: Array, stamps: Array) -> Array:
    """A row with no stamp is a sample, unless it is before time 0 or a total below the rest."""
    if not np.isnan(stamps.min()):
        return rows
    known = np.flatnonzero(~np.isnan(stamps))
    if len(known) < 2 or np.median(np.diff(known)) > 1:  # one stamp for each packet
        return rows
    return rows[0 if stamps[known[0]] else known[0] : known[-1] + 1]


def _by_filled_rows(
    fields: Sequence[Field], rows: Array, axis: int | None, columns: list[int]
) -> Iterator[tuple[Array, list[int]]]:
    """The rows and the columns of each part. A row that holds only an event, or only another part, is left out."""
    values = {i: at(fields[i].values, rows) for i in columns}
    if not any(np.isnan(column.min()) for column in values.values()):
        yield rows, columns
        return
    filled = {i: ~np.isnan(column) for i, column in values.items()}
    lead = max(filled.values(), key=np.count_nonzero)
    apart = [i for i in columns if filled[i].any() and not (filled[i] & lead).any()]
    others = [i for i in columns if i not in apart]
    sampled = np.any([filled[i] for i in others], axis=0)
    yield rows[sampled | ~np.any([*_events(fields, rows, axis, sampled), *(filled[i] for i in apart)], axis=0)], others
    if rest := [i for i in apart if filled[i].sum() >= SHORTEST and not if_no_signal(values[i])]:
        yield from _by_filled_rows(fields, rows[np.any([filled[i] for i in rest], axis=0)], axis, rest)


def _events(fields: Sequence[Field], rows: Array, axis: int | None, sampled: Array) -> Iterator[Array]:
    """The rows with text in a column that most leave empty, and those between two samples a single step apart."""
    for field in fields:
        if field.texts and "" in field.texts:
            written = field.values[rows] != field.texts.index("")
            yield written & (written.mean() < 0.5)
    if axis is not None and (steps := np.abs(np.diff(fields[axis].values[rows[sampled]]))).size:
        yield np.r_[np.inf, steps, np.inf][np.cumsum(sampled)] < _ONE_STEP * np.median(steps)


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
    return [Part(rows[first], axis, [replace(home, places=slots[part]) for part in parts for home in part.homes])]
