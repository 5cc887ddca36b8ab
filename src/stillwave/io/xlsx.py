"""Excel workbooks. A sheet is searched for its table as text is, and cleaned values go back into their cells."""

import io
import math
import re
import warnings
import zipfile
from dataclasses import replace
from datetime import datetime, time, timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from openpyxl.cell import WriteOnlyCell

from stillwave.core.errors import InputError
from stillwave.core.notes import Note
from stillwave.core.recording import Recording
from stillwave.io import text
from stillwave.io.formats import Hints
from stillwave.io.limits import check_archive
from stillwave.io.tables import writing
from stillwave.io.tables.titles import join_title

_MOST_ROWS = 1_048_575
_CONTROL = re.compile(r"[\0-\x1f]")


def read(path: Path, hints: Hints) -> Recording:
    check_archive(path)
    content, found, errors = path.read_bytes(), [], []
    for sheet in _open(content, values=True).worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size
        rows = ["\t".join(map(_as_text, row)) for row in sheet.iter_rows(values_only=True)]
        rows = [row if row.strip() else "" for row in rows]
        try:
            found.append((sheet.title, *text.parse("\n".join([*rows, ""]).encode(), hints, "\t")))
        except InputError as error:
            errors.append((len(rows), Note(f"sheet {sheet.title!r}: ", error.message)))
    sizes = [sum(len(channel.samples) for channel in recording.channels) for _, recording, _ in found]
    if not found or (errors and max(errors)[0] > max(sizes) and "no table" not in max(errors)[1]):
        raise InputError(max(errors)[1])
    title, recording, layout = found[int(np.argmax(sizes))]
    notes = [f"The largest table, on sheet {title!r}, is read."] * (len(found) > 1)
    details = {**recording.details, "workbook": (content, title, layout)}
    return replace(recording, notes=(*notes, *recording.notes), details=details)


def _open(content: bytes, values: bool) -> Any:
    """To read the `values` of the cells, or else to edit the cells with their formulas."""
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(io.BytesIO(content), read_only=values, data_only=values)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    cell = "" if value is None else _CONTROL.sub(" ", str(value))
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell


def write(path: Path, recording: Recording) -> list[str]:
    source, notes = recording.details.get("workbook"), []
    if source and (columns := writing.in_place(recording)):
        content, title, layout = source
        book = _open(content, values=False)
        sheet = book[title]
        notes = _freeze_formulas(sheet, content, len(layout.above) + len(columns[0]))
        for i, column in enumerate(columns):
            if column.values is not None:
                for row in np.flatnonzero(column.changed()):
                    place = (len(layout.above) + int(row) + 1, i + 1)
                    sheet.cell(*place[:: -1 if layout.transposed else 1]).value = _cell(
                        sheet, float(column.values[row])
                    )
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if any(name.startswith("xl/drawings/") for name in archive.namelist()):
                notes.append("Charts and drawings may not survive.")
    else:
        columns = writing.from_recording(recording)
        if (length := max(map(len, columns))) > _MOST_ROWS:
            raise InputError(f"a sheet holds {_MOST_ROWS:,} rows, not {length:,}; write .csv or .parquet")
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet("recording")
        sheet.append([_cell(sheet, join_title(c.name, c.unit) if c.name else None) for c in columns])
        lists = [column.typed().to_pylist() if column.values is None else column.values.tolist() for column in columns]
        for values in zip_longest(*lists):
            sheet.append([_cell(sheet, value) for value in values])
    buffer = io.BytesIO()
    book.save(buffer)
    path.write_bytes(buffer.getbuffer())
    return notes


def _cell(sheet: Any, value: Any) -> Any:
    """Text is marked as text, so that =1+1 is never a formula."""
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value
    if value is None or value == "" or isinstance(value, int):
        return None if value == "" else value
    cell = WriteOnlyCell(sheet, _CONTROL.sub(" ", str(value)))
    cell.data_type = "s"
    return cell


def _freeze_formulas(sheet: Any, content: bytes, rows: int) -> list[str]:
    """A saved formula has no value until a spreadsheet opens it, so the table's own give way to their values."""
    formulas = [cell for row in sheet.iter_rows(max_row=rows) for cell in row if cell.data_type == "f"]
    if not formulas:
        return []
    stored = _open(content, values=True)[sheet.title]
    values = list(stored.iter_rows(max_row=rows, max_col=sheet.max_column, values_only=True))
    for cell in formulas:
        if (value := values[cell.row - 1][cell.column - 1]) is not None:
            cell.value = value
            cell.data_type = "s" if isinstance(value, str) else cell.data_type
    return ["Formulas in and above the table are replaced by their values."]
