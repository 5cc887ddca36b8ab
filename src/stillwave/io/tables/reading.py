"""Turns the columns of a table into a recording that remembers them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import listing
from stillwave.data.arrow import distinct, each, scalar, to_numpy
from stillwave.data.declared import Declared, Hints
from stillwave.data.recording import Annotation, Channel, Recording
from stillwave.data.schema import SHORTEST, Field, Schema, Timeline, infer, with_joined_dates
from stillwave.data.schema.dates import read_stamps
from stillwave.data.schema.field import LOOKED_AT
from stillwave.data.schema.roles import PLACING
from stillwave.data.units import split_title
from stillwave.io.description import annotation_at, outline, unlike, with_axes
from stillwave.io.tables.cells import NUMBER, TEXT, TIME, WRAPPING, from_text, kind_of, label_in
from stillwave.io.tables.columns import ANNOTATION, EMPTY, Column
from stillwave.io.tables.parts import Home, at, find_parts

_MOST_NOTED = 3  # timelines whose notes are passed on
BETWEEN_LABELS = " | "


@dataclass(frozen=True, eq=False)
class Table:
    """A table as it was read."""

    columns: Sequence[Column]
    rows: Array
    """The rows that are data, and not empty lines or comments."""
    homes: dict[str, Home]
    """Of each channel, with `places` among its samples."""
    placing: dict[int, str]
    """The role of each column that places or counts the rows."""
    outline: tuple[Any, ...]
    timing: tuple[float | None, datetime | None]
    """The rate and the start that the columns alone give."""
    length: int | None
    """That of all channels, if each has a column of its own and all have the same rows."""


def to_recording(
    columns: Sequence[Column],
    hints: Hints,
    stated: float | None = None,
    start: datetime | None = None,
    first_line: int = 1,
    is_aside: Callable[[int], bool] = lambda row: False,
) -> Recording:
    """The file may have `stated` a rate. `is_aside` tells a comment from a row of gaps."""
    fields, schema, odd, skipped = find_schema(columns, hints.declared)
    placing = {i: role for i, role in schema.roles.items() if role in PLACING}
    if not schema.series and not placing:
        skipped[skipped] = [is_aside(int(row)) for row in np.flatnonzero(skipped)]
    rows = np.flatnonzero(~skipped) if skipped.any() else np.arange(len(skipped), dtype=np.int32)
    if not rows.size or not (parts := find_parts(fields, schema, rows)):
        raise InputError("it has no column of numbers besides its axis; give a table with one column for each signal")
    notes = _odd_cells(columns, odd, skipped, first_line) + list(schema.notes)
    if skipped.any():
        notes.append(f"Lines with no data ({skipped.sum():,}, from line {first_line + skipped.argmax()}) are skipped.")
    if short := [label for label, own in schema.series.items() if len(own) < SHORTEST]:
        notes.append(f"Too short to be read, and left as they are: {listing(short)}.")
    spare = [i for i in placing if columns[i].name and not fields[i].clock and all(part.axis != i for part in parts)]
    if spare_names := [repr(columns[i].name) for i in spare]:
        notes.append(f"Left as they are, since they count rows or tell the time: {listing(spare_names)}.")
    channels, homes, lines = [], dict[str, Home](), []
    for part in parts:
        whole = len(part.rows) == len(skipped) and not schema.series
        own_rate = stated if len(parts) == 1 or part.axis is None else None
        line = schema.timeline(fields, part.axis, None if whole else part.rows, own_rate, hints.fs)
        for home in part.homes:
            title, unit = schema.title(fields, home.column, home.label)
            if home.column and columns[home.column - 1].labels and home.label:
                title, unit = split_title(fields[home.column - 1].text(home.rows[0]))
            name = unlike(title or f"ch{len(homes)}", homes)
            samples, homes[name] = _housed(home, fields[home.column].values, line, len(part.rows))
            channels.append(Channel(name, samples, line.fs, unit or fields[home.column].unit))
            lines.append(line)
    line, first = lines[0], channels[0]
    notes += dict.fromkeys(note for each in [*dict.fromkeys(lines)][:_MOST_NOTED] for note in each.notes)
    annotations = _annotations(columns, homes[first.name], hints.fs or line.fs)
    recording = Recording(channels, line.start or start, annotations, notes, rate_assumed=line.assumed)
    rated = replace(recording, channels=[replace(channel, fs=hints.fs or channel.fs) for channel in channels])
    timing = None if stated or hints.fs else line.fs, line.start
    length = len(first.samples) if len(parts) == 1 and not schema.series else None
    table = Table(columns, rows, homes, placing, outline(rated), timing, length)
    unused = [column for i, column in enumerate(columns) if i not in placing and i not in schema.axes]
    others = [column.name for column in unused if column.kind != EMPTY and column.name not in ("", ANNOTATION)]
    details = {"table": table, "schema": schema.described(fields), "other columns": others, "even": line.even}
    return with_axes(replace(recording, details=details), [each.axis for each in lines])


def find_schema(columns: Sequence[Column], declared: Declared) -> tuple[list[Field], Schema, dict[int, Array], Array]:
    """The fields of a table and its schema, the rows of each column that hold odd text, and the rows with no data."""
    parsed = each(partial(_field, declared), columns, large=len(columns[0]) > LOOKED_AT)
    fields, odd = with_joined_dates([field for field, _ in parsed]), {i: rows for i, (_, rows) in enumerate(parsed)}
    numeric = [i for i, field in enumerate(fields) if field.texts is None]
    skipped = np.ones(len(columns[0]), bool)
    for i in numeric:
        if skipped.any():
            skipped &= np.isnan(fields[i].values)
    labelling = [i for i, column in enumerate(columns) if column.labels and len(fields[i].texts or ()) > 1]
    if labelling and declared.by is None:  # lines such as a:1 and b:2 say themselves whose they are
        declared = replace(declared, by=tuple(map(str, labelling)))
    schema = infer(fields, declared, np.flatnonzero(~skipped) if skipped.any() and not skipped.all() else None)
    if numeric and schema.roles[first := numeric[0]] in PLACING and odd[first].size:  # a message in place of the time
        cells = columns[first].part(odd[first]).cells.to_pylist()
        skipped[odd[first]] |= np.array([kind_of(cell) == TEXT and not re.search(r"\d", cell) for cell in cells])
    return fields, schema, odd, skipped


def _field(declared: Declared, column: Column) -> tuple[Field, Array]:
    """A column's field, and the rows that hold neither a number nor a mark for a missing one."""
    name, odd = column.name, np.zeros(0, int)
    if column.kind == NUMBER and name != ANNOTATION:
        values, odd = column.numbers()
        if odd.size and declared.na_values:
            texts, which = distinct(column.part(odd).cells)
            odd = odd[np.array([from_text(text) not in declared.na_values for text in texts])[which]]
        return Field(name, values, column.unit, indexes=column.indexes), odd
    if column.kind == TIME and (stamps := read_stamps(name, column.cells, WRAPPING)):
        return stamps, odd
    head = column.part(slice(LOOKED_AT)).strings()
    if name == ANNOTATION or (len(pc.unique(head)) == len(head) and not declared.by):
        return Field.opaque(name, len(column)), odd
    cells, which = distinct(column.strings())
    bare = (label_in(cell) or "" if column.labels else from_text(cell) for cell in cells)
    names, same = np.unique([" ".join(text.split()) for text in bare], return_inverse=True)
    return Field(name, same[which], texts=names.tolist()), odd


def _housed(home: Home, values: Array, line: Timeline, length: int) -> tuple[Array, Home]:
    """A channel's samples, of a part with `length` rows, and its home with the places among them."""
    if line.places is not None:
        home, length = replace(home, places=line.places[home.places]), line.places[-1] + 1
    if isinstance(home.places, slice):
        return at(values, home.rows), home
    samples = np.full(length, np.nan, values.dtype)
    samples[home.places] = values[home.rows]
    return samples, home


def _odd_cells(columns: Sequence[Column], odd: dict[int, Array], skipped: Array, first_line: int) -> list[str]:
    """A word such as OVER is a gap. Text with a digit in it may be a mistyped number, and is refused."""
    notes = []
    for i, all_rows in odd.items():
        column, remarks = columns[i], skipped[all_rows]
        if remarks.any():
            remarks[remarks] = [not _is_garbled(cell) for cell in column.part(all_rows[remarks]).cells.to_pylist()]
        if not (rows := all_rows[~remarks]).size:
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
