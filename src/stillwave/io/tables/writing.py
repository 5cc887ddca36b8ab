"""Turns a recording into the columns of a table, keeping those that it was read with."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.recording import Channel, Recording
from stillwave.io.description import label_at
from stillwave.io.tables.arrow import from_numpy, from_strings
from stillwave.io.tables.cells import TEXT, as_text
from stillwave.io.tables.columns import EMPTY, Column
from stillwave.io.tables.reading import ANNOTATION, BETWEEN_LABELS, Table, outline


def in_place(recording: Recording) -> list[Column] | None:
    """Every row and column that `recording` was read from, with its present samples. None where it no longer fits."""
    table: Table | None = recording.details.get("table")
    if not table or table.outline != outline(recording):
        return None
    columns = list(table.columns)
    for channel in recording.channels:
        i, line, length = table.homes[channel.name]
        values, rows = columns[i].numbers()[0], table.rows[:length]
        values = values.astype(np.result_type(values, channel.samples), copy=False)
        values[rows] = line.gather(channel.samples, values[rows])
        columns[i] = replace(columns[i], values=values)
    return columns


def from_recording(recording: Recording) -> list[Column]:
    """Columns that hold the whole recording with no lines above them. Some may be shorter than others."""
    columns, places = _with_source_columns(recording) or (_with_own_axes(recording), None)
    if recording.annotations:
        columns.append(_annotation_column(recording, len(columns[0]), places))
    return columns


def _with_source_columns(recording: Recording) -> tuple[list[Column], Array] | None:
    """The channels among the other columns of their table, and the sample in each row."""
    table: Table | None = recording.details.get("table")
    if not table or len({line for _, line, _ in table.homes.values()}) > 1:
        return None
    (_, _, fs, length), first = table.outline[0][0], recording.channels[0]
    if any((len(channel.samples), channel.fs) != (length, first.fs) for channel in recording.channels):
        return None
    line = next(iter(table.homes.values()))[1]
    places = np.arange(length) if line.places is None else line.places
    present = {channel.name: _column(channel).part(places) for channel in recording.channels}
    homes = {i: name for name, (i, _, _) in table.homes.items()}
    columns = []
    for i, column in enumerate(table.columns):
        if homes.get(i) in present:
            columns.append(present.pop(homes[i]))
        elif i not in homes and column.kind != EMPTY and column.name != ANNOTATION:
            columns.append(replace(column.part(table.rows[line.rows]), name=column.name or table.axes.get(i, "note")))
    columns += present.values()
    if first.fs and not (table.tells_rate and (first.fs, recording.start) == (fs, table.outline[1])):
        leading = next(i for i, column in enumerate(columns) if column.values is not None)
        columns.insert(leading, _time_column(recording, places / first.fs))
    return columns, places


def _with_own_axes(recording: Recording) -> list[Column]:
    """Each run of channels of one rate and length follows its own axis."""
    columns, axis = [], recording.axis
    for (fs, length), channels in groupby(recording.channels, lambda channel: (channel.fs, len(channel.samples))):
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


def _annotation_column(recording: Recording, length: int, places: Array | None) -> Column:
    fs = recording.channels[0].fs or 1
    labels = defaultdict(list)
    for annotation in recording.annotations:
        sample = max(round(annotation.onset * fs), 0)
        row = min(sample if places is None else int(np.searchsorted(places, sample)), length - 1)
        labels[row].append(label_at(annotation, (row if places is None else places[row]) / fs).replace("|", "||"))
    which = np.zeros(length, np.int32)
    which[list(labels)] = 1 + np.arange(len(labels))
    texts = from_strings(["", *(as_text(BETWEEN_LABELS.join(row)) for row in labels.values())])
    return Column(ANNOTATION, cells=texts.take(from_numpy(which)), kind=TEXT)
