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
from stillwave.core.axes import Series, Timeline, roles, timeline
from stillwave.core.errors import InputError
from stillwave.core.recording import Annotation, Channel, Recording
from stillwave.io.description import annotation_at
from stillwave.io.tables.arrow import each, scalar, to_numpy
from stillwave.io.tables.cells import NUMBER, TIME, from_text
from stillwave.io.tables.columns import EMPTY, Column
from stillwave.io.tables.dates import read_stamps

ANNOTATION, BETWEEN_LABELS = "annotation", " | "


@dataclass(frozen=True, eq=False)
class Table:
    """A table as it was read. `homes` gives each channel's column and timeline, by name."""

    columns: Sequence[Column]
    rows: Array
    """The rows that are data, and not empty lines or comments."""
    homes: dict[str, tuple[int, Timeline, int]]
    axes: dict[int, str]
    """The role of each column of numbers or times that is no signal."""
    outline: tuple[Any, ...]
    tells_rate: bool
    """Whether the columns alone give the rate and the start."""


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
    """A row with no number is skipped where the table has an axis or `is_aside` says so. Otherwise it is a gap."""
    series, odd = _series(columns)
    kinds = dict(zip(series, roles(list(series.values())), strict=True))
    if "signal" not in kinds.values():
        raise InputError("it has no column of numbers besides its axis; give a table with one column for each signal")
    skipped = np.ones(len(columns[0]), bool)
    for column in series.values():
        skipped &= skipped.any() and np.isnan(column.values)
    if set(kinds.values()) == {"signal"}:
        skipped[skipped] = [is_aside(int(row)) for row in np.flatnonzero(skipped)]
    rows, notes = np.flatnonzero(~skipped), _odd_cells(columns, odd, skipped, first_line)
    if skipped.any():
        series = {i: replace(column, values=column.values[rows]) for i, column in series.items()}
        notes.append(f"Lines with no data ({skipped.sum():,}, from line {first_line + skipped.argmax()}) are skipped.")
    names = _unique_names({i: columns[i].name for i, kind in kinds.items() if kind == "signal"})
    channels, homes, lines = [], {}, []
    groups = _groups(series, kinds)
    for group in groups:
        length = len(rows) if len(groups) == 1 else int(np.flatnonzero(~np.isnan(series[group[0]].values))[-1]) + 1
        members = [replace(series[i], values=series[i].values[:length]) for i in group]
        lines.append(line := timeline(members, [kinds[i] for i in group], stated if len(groups) == 1 else None, given))
        notes += line.notes
        for i, member in zip(group, members, strict=True):
            if i in names:
                channels.append(Channel(names[i], line.spread(member.values), line.fs, member.unit))
                homes[names[i]] = (i, line, length)
    line = lines[0]
    axis = line.axis if len(lines) == 1 else None
    recording = Recording(
        channels, line.start or start, _annotations(columns, rows, line), notes, {}, axis, line.assumed
    )
    rated = replace(recording, channels=[replace(channel, fs=given or channel.fs) for channel in channels])
    axes = {i: kind for i, kind in kinds.items() if kind != "signal"}
    table = Table(columns, rows, homes, axes, outline(rated), not (given or stated) and recording.start == line.start)
    others = [c.name for i, c in enumerate(columns) if i not in series and c.kind != EMPTY and c.name != ANNOTATION]
    return replace(recording, details={"table": table, "other columns": others, "even": line.even})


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
        rows = all_rows[~skipped[all_rows]]
        if not rows.size:
            continue
        column, cells = columns[i], columns[i].part(rows).cells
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


def _unique_names(titles: dict[int, str]) -> dict[int, str]:
    names, seen = {}, Counter[str]()
    for number, (i, title) in enumerate(titles.items()):
        name = title = title or f"ch{number}"
        while seen[name]:
            seen[title] += 1
            name = f"{title} {seen[title]}"
        seen[name] += 1
        names[i] = name
    return names


def _groups(series: dict[int, Series], kinds: dict[int, str]) -> list[list[int]]:
    """Channels of different rates each follow their own time column, which differs from the first in length or pace."""
    order = list(series)
    groups = [[order[0]]]
    for before, i, after in zip(order, order[1:], [*order[2:], None], strict=False):
        own, lead = series[i], series[groups[-1][0]]
        between = kinds[before] == kinds.get(after or -1) == "signal" != kinds[i] and kinds[groups[-1][0]] != "signal"
        if between and not own.clock and _differs(own, lead):
            groups.append([])
        groups[-1].append(i)
    return groups


def _differs(own: Series, lead: Series) -> bool:
    alike = re.sub(r"\W|\d", "", own.name) == re.sub(r"\W|\d", "", lead.name) or {own.name, lead.name} == {
        "time",
        "sample",
    }
    return alike and (own.name != lead.name or not np.array_equal(own.values, lead.values, equal_nan=True))


def _annotations(columns: Sequence[Column], rows: Array, line: Timeline) -> list[Annotation]:
    column = next((column for column in columns if column.name == ANNOTATION and column.textual), None)
    if column is None:
        return []
    cells = column.part(rows[line.rows]).cells
    found = []
    for row in np.flatnonzero(to_numpy(pc.not_equal(cells, scalar("")))):
        onset = float((row if line.places is None else line.places[row]) / (line.fs or 1))
        labels = from_text(cells[int(row)].as_py()).split(BETWEEN_LABELS)
        found += [annotation_at(label.replace("||", "|"), onset) for label in labels]
    return found
