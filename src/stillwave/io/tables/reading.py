"""Turns the columns of a table into a recording that remembers them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import listing
from stillwave.data.axes import Series, Timeline, roles, timeline
from stillwave.data.recording import Annotation, Axis, Channel, Recording
from stillwave.io.description import annotation_at
from stillwave.io.tables.arrow import each, scalar, to_numpy
from stillwave.io.tables.cells import NUMBER, TEXT, TIME, from_text, kind_of
from stillwave.io.tables.columns import ANNOTATION, EMPTY, Column
from stillwave.io.tables.dates import read_stamps
from stillwave.io.tables.parts import Member, at, find_parts

BETWEEN_LABELS = " | "


@dataclass(frozen=True, eq=False)
class Home:
    """Where a channel lies: `rows` of the column hold its samples at `places`."""

    column: int
    rows: Array
    places: Array | slice


@dataclass(frozen=True, eq=False)
class Table:
    """A table as it was read."""

    columns: Sequence[Column]
    rows: Array
    """The rows that are data, and not empty lines or comments."""
    homes: dict[str, Home]
    axes: dict[int, str]
    """The role of each column of numbers or times that is no signal."""
    outline: tuple[Any, ...]
    tells_rate: bool
    """Whether the columns alone give the rate and the start."""
    wide: bool
    """Whether each channel has a column of its own, and all have the same rows."""


def outline(recording: Recording) -> tuple[Any, ...]:
    """All about a recording but its samples."""
    channels = [(c.name, c.unit, c.fs, len(c.samples)) for c in recording.channels]
    return channels, recording.start, tuple(recording.annotations)


def to_recording(
    columns: Sequence[Column],
    given: float | None,
    stated: float | None = None,
    start: datetime | None = None,
    first_line: int = 1,
    is_aside: Callable[[int], bool] = lambda row: False,
) -> Recording:
    """The user may have `given` a rate and the file `stated` one. `is_aside` tells a comment from a row of gaps."""
    series, odd = _series(columns)
    kinds = _roles(columns, series)
    skipped = _without_data(columns, series, kinds, odd, is_aside)
    rows = np.flatnonzero(~skipped) if skipped.any() else np.arange(len(skipped), dtype=np.int32)
    parts, stacked = find_parts(columns, series, kinds, rows) if "signal" in kinds.values() and rows.size else ([], [])
    members = [member for part in parts for member in part.members]
    if not members:
        raise InputError("it has no column of numbers besides its axis; give a table with one column for each signal")
    notes = _odd_cells(columns, odd, skipped, first_line) + stacked
    if skipped.any():
        notes.append(f"Lines with no data ({skipped.sum():,}, from line {first_line + skipped.argmax()}) are skipped.")
    names, channels, homes, lines = _unique_names(members), [], {}, []
    for part in parts:
        ordered = any(member.slots is not None for member in part.members)  # its rows are picked from all series
        axes = [series[i] for i in part.axes]
        axes = [replace(a, values=a.values[part.rows] if ordered else at(a.values, part.rows)) for a in axes]
        line = timeline(axes, list(part.axes.values()), stated if len(parts) == 1 or not axes else None, given)
        lines.append(line)
        notes += line.notes if len(lines) <= 3 else []
        for member in part.members:
            samples, homes[names[member]] = _housed(member, series[member.column].values, line, len(part.rows))
            own = {"axis": line.axis} if line.axis and len(parts) > 1 else {}
            channels.append(Channel(names[member], samples, line.fs, member.unit, own))
    line, first = lines[0], homes[channels[0].name]
    notes += _counters(columns, parts[0].axes, line) if len(parts) == 1 else []
    annotations = _annotations(columns, first, given or line.fs)
    notes = list(dict.fromkeys(notes))
    recording = Recording(channels, line.start or start, annotations, notes, {}, _shared_axis(lines), line.assumed)
    rated = replace(recording, channels=[replace(channel, fs=given or channel.fs) for channel in channels])
    tells_rate = not (given or stated) and recording.start == line.start
    roled = {i: kind for part in parts for i, kind in part.axes.items()}
    table = Table(columns, rows, homes, roled, outline(rated), tells_rate, len(parts) == 1 and not stacked)
    used = {member.column for member in members} | {i for i, kind in kinds.items() if kind != "signal"} | roled.keys()
    others = [
        c.name for i, c in enumerate(columns) if i not in used and c.kind != EMPTY and c.name not in ("", ANNOTATION)
    ]
    return replace(recording, details={"table": table, "other columns": others, "even": line.even})


def _roles(columns: Sequence[Column], series: dict[int, Series]) -> dict[int, str]:
    kinds = dict(zip(series, roles(list(series.values())), strict=True))
    return {i: "index" if kind == "signal" and columns[i].indexes else kind for i, kind in kinds.items()}


def _without_data(
    columns: Sequence[Column],
    series: dict[int, Series],
    kinds: dict[int, str],
    odd: dict[int, Array],
    is_aside: Callable[[int], bool],
) -> Array:
    """The rows with a word in place of their time, and those with no number. With no axis, the latter may be gaps."""
    skipped = np.ones(len(columns[0]), bool)
    for column in series.values():
        skipped &= np.isnan(column.values)
        if not skipped.any():
            break
    if set(kinds.values()) == {"signal"}:
        skipped[skipped] = [is_aside(int(row)) for row in np.flatnonzero(skipped)]
    first = min(kinds, default=0)
    if kinds.get(first) != "signal" and len(odd.get(first, ())):
        cells = columns[first].part(odd[first]).cells.to_pylist()
        skipped[odd[first]] |= np.array([kind_of(cell) == TEXT and not re.search(r"\d", cell) for cell in cells])
    return skipped


def is_long(columns: Sequence[Column]) -> bool:
    """Whether several series share a column."""
    series = _series(columns)[0]
    kinds = _roles(columns, series)
    if "signal" not in kinds.values():
        return False
    used = [
        member.column
        for part in find_parts(columns, series, kinds, np.arange(len(columns[0])))[0]
        for member in part.members
    ]
    return len(set(used)) < len(used)


def _counters(columns: Sequence[Column], axes: dict[int, str], line: Timeline) -> list[str]:
    """A note on the columns of numbers that are neither channels nor the axis."""
    spare = [columns[i].name for i in axes if columns[i].kind == NUMBER and columns[i].name]
    spare = [repr(name) for name in spare if not line.axis or name != line.axis.name]
    return [f"Left as they are, since they count rows or tell the time: {listing(spare)}."] if spare else []


def _housed(member: Member, values: Array, line: Timeline, length: int) -> tuple[Array, Home]:
    """A channel's samples, and where they came from."""
    if member.slots is None:
        places = slice(None) if line.places is None else line.places
        return line.spread(at(values, member.rows)), Home(member.column, member.rows[line.rows], places)
    aligned = np.full(length, np.nan, values.dtype)
    aligned[member.slots] = values[member.rows]
    places = member.slots if line.places is None else line.places[member.slots]
    return line.spread(aligned), Home(member.column, member.rows, places)


def _shared_axis(lines: Sequence[Timeline]) -> Axis | None:
    first = lines[0].axis
    shared = first and all(line.axis and np.array_equal(line.axis.values, first.values) for line in lines[1:])
    return first if shared else None


def _series(columns: Sequence[Column]) -> tuple[dict[int, Series], dict[int, Array]]:
    """The columns of numbers and of times by position, and the rows of each that hold neither."""

    def parse(column: Column) -> tuple[Series | None, Array | None]:
        if column.kind != NUMBER or column.name == ANNOTATION:
            return read_stamps(column.name, column.cells) if column.kind == TIME else None, None
        values, rows = column.numbers()
        return Series(column.name, values, column.unit), rows

    parsed = each(parse, columns, large=len(columns[0]) > 100_000)
    series = {i: found for i, (found, _) in enumerate(parsed) if found}
    odd = {i: rows for i, (_, rows) in enumerate(parsed) if rows is not None}
    clocks = [i for i, column in series.items() if column.clock]
    days = [i for i in clocks if ":" not in str(columns[i].cells[0]) and not np.nansum(series[i].values % 86_400)]
    hours = [i for i in clocks if i not in days and not series[i].origin]
    if days and hours:  # a date and a time of day in separate columns
        day, hour = series[days[0]], series[hours[0]]
        series[hours[0]] = replace(day, name=hour.name, values=day.values + hour.values % 86_400)
    return series, odd


def _odd_cells(columns: Sequence[Column], odd: dict[int, Array], skipped: Array, first_line: int) -> list[str]:
    """A word such as OVER is a gap. Text with a digit in it may be a mistyped number, and is refused."""
    notes = []
    for i, all_rows in odd.items():
        column, remarks = columns[i], skipped[all_rows]
        if remarks.any():
            remarks[remarks] = [not _is_garbled(cell) for cell in column.part(all_rows[remarks]).cells.to_pylist()]
        rows = all_rows[~remarks]
        if not rows.size:
            continue
        cells = column.part(rows).cells
        where = f"column {column.name!r}" if column.name else f"column {i + 1}"
        if (mistyped := to_numpy(pc.match_substring_regex(cells, r"\p{Nd}"))).any():
            bad = int(mistyped.argmax())
            raise InputError(
                f"line {first_line + rows[bad]:,} has {cells[bad].as_py()[:40]!r} in {where}, where a number like "
                f"1{column.decimal}5{column.suffix} is expected; correct it, or empty the cell to mark a gap"
            )
        first = f"{cells[0].as_py()[:40]!r} on line {first_line + rows[0]:,}"
        notes.append(f"Words in {where} ({len(rows):,}, from {first}) are gaps.")
    return notes


def _is_garbled(cell: str) -> bool:
    """Numbers that have run together, as in a row with another separator."""
    return bool(re.fullmatch(r'[-+.,;|\s"eE]*\d[-+.,:;|\s"\deE]*', cell)) and kind_of(cell) == TEXT


def _unique_names(members: Sequence[Member]) -> dict[Member, str]:
    names, seen = {}, Counter[str]()
    for number, member in enumerate(members):
        name = title = member.name or f"ch{number}"
        while seen[name]:
            seen[title] += 1
            name = f"{title} {seen[title]}"
        seen[name] += 1
        names[member] = name
    return names


def _annotations(columns: Sequence[Column], home: Home, fs: float | None) -> list[Annotation]:
    column = next((column for column in columns if column.name == ANNOTATION and column.textual), None)
    if column is None:
        return []
    cells = column.part(home.rows).cells
    found = []
    for row in np.flatnonzero(to_numpy(pc.not_equal(cells, scalar("")))):
        onset = float((row if isinstance(home.places, slice) else home.places[row]) / (fs or 1))
        labels = from_text(cells[int(row)].as_py()).split(BETWEEN_LABELS)
        found += [annotation_at(label.replace("||", "|"), onset) for label in labels if label]
    return found
