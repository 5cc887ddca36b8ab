"""Turns a recording into the columns of a table, keeping those that it was read with."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.data.arrow import from_numpy, from_strings
from stillwave.data.recording import Channel, Recording
from stillwave.io.description import label_at
from stillwave.io.tables.cells import JOINT, TEXT, as_text
from stillwave.io.tables.columns import ANNOTATION, EMPTY, Column
from stillwave.io.tables.reading import BETWEEN_LABELS, Home, Table, outline


def in_place(recording: Recording) -> list[Column] | None:
    """Every row and column that `recording` was read from, with its present samples. None where it no longer fits."""
    table: Table | None = recording.details.get("table")
    if not table or table.outline != outline(recording):
        return None
    columns = list(table.columns)
    for channel in recording.channels:
        home = table.homes[channel.name]
        columns[home.column] = _filled(columns[home.column], home, channel.samples)
    return columns


def _filled(column: Column, home: Home, samples: Array) -> Column:
    values = column.numbers()[0] if column.values is None else column.values
    values = values.astype(np.result_type(values, samples), copy=False)
    values[home.rows] = samples[home.places]
    return replace(column, values=values)


def from_recording(recording: Recording) -> list[Column]:
    """Columns that hold the whole recording with no lines above them. Some may be shorter than others."""
    columns, home = _with_source_columns(recording) or (_with_own_axes(recording), None)
    if recording.annotations:
        columns.append(_annotation_column(recording, len(columns[0]), home))
    return columns


def _with_source_columns(recording: Recording) -> tuple[list[Column], Home] | None:
    """The channels among the other columns of their table, and where the first one's samples lie."""
    table: Table | None = recording.details.get("table")
    if not table:
        return None
    first, home = recording.channels[0], next(iter(table.homes.values()))
    (_, _, fs, length), start = table.outline[0][0], table.outline[1]
    places = np.arange(length)[home.places]
    timed = not first.fs or (table.tells_rate and (first.fs, recording.start) == (fs, start))
    if table.wide and all((len(channel.samples), channel.fs) == (length, first.fs) for channel in recording.channels):
        placed = _among_others(recording, table, home)
    elif timed and not any(column.labels for column in table.columns) and (found := in_place(recording)):
        placed = dict(enumerate(found))
    else:
        return None
    columns = [
        _on_its_own(
            column.part(table.rows), table.axes.get(i) or ("note" if column.kind == TEXT else f"column {i + 1}")
        )
        for i, column in placed.items()
        if column.kind != EMPTY and column.name != ANNOTATION and not column.labels
    ]
    home = Home(home.column, np.searchsorted(table.rows, home.rows), places)
    if first.fs and not timed:
        seconds = np.full(len(table.rows), np.nan)
        seconds[home.rows] = places / first.fs
        leading = next(i for i, column in enumerate(columns) if column.values is not None)
        columns.insert(leading, _time_column(recording, seconds))
    return columns, home


def _on_its_own(column: Column, name: str) -> Column:
    """With a title, and no tie to the cell that followed it."""
    tied = column.textual and column.cells[0].as_py().endswith(JOINT)
    cells = pc.utf8_rtrim(column.cells, JOINT) if tied else column.cells
    return replace(column, cells=cells, name=column.name or name)


def _among_others(recording: Recording, table: Table, usual: Home) -> dict[int, Column]:
    """By position, the columns of a wide table without the channels that have gone, and then the new ones."""
    taken = {home.column for home in table.homes.values()}
    placed = {i: column for i, column in enumerate(table.columns) if i not in taken}
    for i, channel in enumerate(recording.channels, len(table.columns)):
        home = table.homes.get(channel.name)
        if home and home.column not in placed:
            i, column = home.column, table.columns[home.column]
        else:
            column = Column("", values=np.full(len(table.columns[0]), np.nan, np.float32))
        placed[i] = replace(_filled(column, usual, channel.samples), name=channel.name, unit=channel.unit)
    return dict(sorted(placed.items()))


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
        columns += map(_column, channels)
    return columns


def _column(channel: Channel) -> Column:
    return Column(channel.name, channel.unit, values=channel.samples)


def _time_column(recording: Recording, seconds: Array) -> Column:
    return Column("time", f"s since {recording.start.isoformat()}" if recording.start else "s", values=seconds)


def _annotation_column(recording: Recording, length: int, home: Home | None) -> Column:
    fs = recording.channels[0].fs or 1
    rows, places = (home.rows, np.asarray(home.places)) if home else (np.arange(length), np.arange(length))
    labels = defaultdict(list)
    for annotation in recording.annotations:
        nearest = min(int(np.searchsorted(places, round(annotation.onset * fs))), len(places) - 1)
        labels[rows[nearest]].append(label_at(annotation, places[nearest] / fs).replace("|", "||"))
    which = np.zeros(length, np.int32)
    which[list(labels)] = 1 + np.arange(len(labels))
    texts = from_strings(["", *(as_text(BETWEEN_LABELS.join(row)) for row in labels.values())])
    return Column(ANNOTATION, cells=texts.take(from_numpy(which)), kind=TEXT)
