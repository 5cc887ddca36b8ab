"""Excel workbooks. A sheet is searched for its table as text is, and cleaned values go back into their cells."""

import io
import math
import re
import warnings
from collections import defaultdict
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
from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.io import text
from stillwave.io.limits import check_archive
from stillwave.io.tables import writing
from stillwave.io.tables.cells import join_title
from stillwave.io.workbook import write_edited

_MOST_ROWS = 1_048_575
_CONTROL = re.compile(r"[\0-\x1f]")


def read(path: Path, hints: Hints) -> Recording:
    check_archive(path)
    content, found, errors = path.read_bytes(), [], []
    with warnings.catch_warnings(action="ignore"):  # about what openpyxl would lose if it saved the workbook
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in book.worksheets:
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
    if len(book.sheetnames) > 1:
        details["extras"] = (".xlsx", "the workbook's other sheets")
    return replace(recording, notes=(*notes, *recording.notes), details=details)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    cell = "" if value is None else _CONTROL.sub(" ", str(value))
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell


def write(path: Path, recording: Recording) -> list[str]:
    source = recording.details.get("workbook")
    if source and (columns := writing.in_place(recording)):
        content, title, layout = source
        numbers: dict[int, dict[int, float]] = defaultdict(dict)
        for i, column in enumerate(columns, 1):
            for row in np.flatnonzero(column.changed()).tolist() if column.values is not None else ():
                down, across = (len(layout.above) + row + 1, i)[:: -1 if layout.transposed else 1]
                numbers[down][across] = float(np.asarray(column.values)[row])
        return write_edited(path, content, title, numbers)
    columns = writing.from_recording(recording)
    if (length := max(map(len, columns))) > _MOST_ROWS:
        raise InputError(f"a sheet holds {_MOST_ROWS:,} rows, not {length:,}; write .csv or .parquet")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("recording")
    sheet.append([_cell(sheet, join_title(c.name, c.unit) if c.name else None) for c in columns])
    for values in zip_longest(
        *(c.values.tolist() if c.cells is None and c.values is not None else c.typed().to_pylist() for c in columns)
    ):
        sheet.append([_cell(sheet, value) for value in values])
    buffer = io.BytesIO()
    book.save(buffer)
    path.write_bytes(buffer.getbuffer())
    lost = (
        "The table no longer fits its sheet, so it is written alone: other sheets, formulas and formats are left out."
    )
    return [lost] if source else []


def _cell(sheet: Any, value: Any) -> Any:
    """Text is marked as text, so that =1+1 is never a formula. So is a whole number too long for a spreadsheet."""
    if isinstance(value, float):
        return value if math.isfinite(value) else "NaN"
    if value is None or value == "" or (isinstance(value, int) and abs(value) < 10**15):
        return None if value == "" else value
    cell = WriteOnlyCell(sheet, _CONTROL.sub(" ", str(value)))
    cell.data_type = "s"
    return cell
