"""Turns a recording into the columns of a table, keeping those that it was read with."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.data.arrow import from_numpy, from_strings
from stillwave.data.recording import Recording
from stillwave.data.schema import TIME
from stillwave.io.description import label_at, outline
from stillwave.io.tables.cells import JOINT, TEXT, as_text
from stillwave.io.tables.columns import ANNOTATION, EMPTY, Column
from stillwave.io.tables.reading import BETWEEN_LABELS, Table


def in_place(recording: Recording) -> list[Column] | None:
    """Every row and column that `recording` was read from, with its present samples. None where it no longer fits."""
    table: Table | None = recording.details.get("table")
    if not table or table.outline != outline(recording):
        return None
    columns = list(table.columns)
    for channel, home in zip(recording.channels, table.homes.values(), strict=True):
        columns[home.column] = columns[home.column].filled(home.rows, channel.samples[home.places])
    return columns


def from_recording(recording: Recording) -> list[Column]:
    """Columns that hold the whole recording with no lines above them. Some may be shorter than others."""
    table: Table | None = recording.details.get("table")
    first = recording.channels[0]
    timed = table and (not first.fs or table.timing == (first.fs, recording.start))
    if table and (placed := _among_others(recording, table, bool(timed))):
        home = next(iter(table.homes.values()))
        rows, places = np.searchsorted(table.rows, home.rows), np.arange(len(first.samples))[home.places]
        roles = {i: "x" if role == TIME and recording.rate_assumed else role for i, role in table.placing.items()}
        columns = [
            _on_its_own(column.part(table.rows), roles.get(i, "note" if column.kind == TEXT else f"column {i + 1}"))
            for i, column in sorted(placed.items())
            if column.kind != EMPTY and column.name != ANNOTATION and not column.labels
        ]
        if first.fs and not timed:
            seconds = np.full(len(table.rows), np.nan)
            seconds[rows] = places / first.fs
            leading = next(i for i, column in enumerate(columns) if column.values is not None)
            columns.insert(leading, _time_column(recording, seconds))
    else:
        columns = _with_own_axes(recording)
        rows = places = np.arange(len(first.samples))
    if recording.annotations:
        columns.append(_annotation_column(recording, len(columns[0]), rows, places))
    return columns


def _on_its_own(column: Column, name: str) -> Column:
    """With a title, and no tie to the cell that followed it."""
    tied = column.textual and column.cells[0].as_py().endswith(JOINT)
    cells = pc.utf8_rtrim(column.cells, JOINT) if tied else column.cells
    return replace(column, cells=cells, name=column.name or name)


def _among_others(recording: Recording, table: Table, timed: bool) -> dict[int, Column]:
    """By position, the columns of the table without the channels that have gone, and then the new ones, if they fit."""
    if {(len(c.samples), c.fs) for c in recording.channels} != {(table.length, recording.channels[0].fs)}:
        usable = timed and not any(column.labels for column in table.columns)
        return dict(enumerate(in_place(recording) or ())) if usable else {}
    usual, taken = next(iter(table.homes.values())), {home.column for home in table.homes.values()}
    placed = {i: column for i, column in enumerate(table.columns) if i not in taken}
    for i, channel in enumerate(recording.channels, len(table.columns)):
        home = table.homes.get(channel.name)
        if home and home.column not in placed:
            i, column = home.column, table.columns[home.column]
        else:
            column = Column("", values=np.full(len(table.columns[0]), np.nan, np.float32))
        column = replace(column, name=channel.name, unit=channel.unit)
        placed[i] = column.filled(usual.rows, channel.samples[usual.places])
    return placed


def _with_own_axes(recording: Recording) -> list[Column]:
    """Each run of channels of one rate and length follows its own axis."""
    columns = []
    for (fs, length, axis), channels in groupby(
        recording.channels, lambda c: (c.fs, len(c.samples), recording.axis or c.details.get("axis"))
    ):
        stamped = axis is not None and len(axis.values) == length
        if axis and stamped and axis.unit != "s":
            columns.append(Column(axis.name, axis.unit, values=axis.values))
        elif axis and stamped and (not fs or np.isclose(abs(axis.values[-1] - axis.values[0]) * fs, length, 0.01, 1.5)):
            columns.append(_time_column(recording, axis.values - (axis.values[0] if recording.start else 0)))
        elif fs:
            columns.append(_time_column(recording, np.arange(length) / fs))
        else:
            columns.append(Column("sample", values=np.arange(length)))
        columns += [Column(channel.name, channel.unit, values=channel.samples) for channel in channels]
    return columns


def _time_column(recording: Recording, seconds: Array) -> Column:
    return Column("time", f"s since {recording.start.isoformat()}" if recording.start else "s", values=seconds)


def _annotation_column(recording: Recording, length: int, rows: Array, places: Array) -> Column:
    """The first channel's samples at `places` lie in `rows`."""
    fs, labels = recording.channels[0].fs or 1, defaultdict(list)
    for annotation in recording.annotations:
        nearest = min(int(np.searchsorted(places, round(annotation.onset * fs))), len(places) - 1)
        labels[rows[nearest]].append(label_at(annotation, places[nearest] / fs).replace("|", "||"))
    which = np.zeros(length, np.int32)
    which[list(labels)] = 1 + np.arange(len(labels))
    texts = from_strings(["", *(as_text(BETWEEN_LABELS.join(row)) for row in labels.values())])
    return Column(ANNOTATION, cells=texts.take(from_numpy(which)), kind=TEXT)
