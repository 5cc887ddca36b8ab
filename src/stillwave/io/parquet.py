"""Parquet. A table that is written back keeps its types, its other columns and its metadata."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stillwave.data.arrow import scalar
from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.data.units import split_title
from stillwave.io.limits import check_memory
from stillwave.io.tables import writing
from stillwave.io.tables.cells import join_title
from stillwave.io.tables.columns import Column, survey
from stillwave.io.tables.reading import to_recording


def read(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as handle, pq.ParquetFile(handle) as file:
        check_memory(24 * file.metadata.num_rows * file.metadata.num_columns, "reading it")
        table = file.read()
        if any(column.physical_type == "INT96" for column in file.schema):
            table = _with_far_dates(table, pq.ParquetFile(handle, coerce_int96_timestamp_unit="us").read())
    if not table.num_rows:
        return Recording([])
    columns, index = [], (table.schema.pandas_metadata or {}).get("index_columns", ())
    for title, cells in zip(table.column_names, table.columns, strict=True):
        if cells.type in (pa.string(), pa.large_string(), pa.string_view()):
            cells = cells.cast(pa.string()).fill_null(scalar(""))
        columns.append(
            Column(
                *split_title("index" if title.startswith("__index_level_") else title), cells, indexes=title in index
            )
        )
    recording = to_recording(survey(columns, hints.decimal, ""), hints)
    return replace(recording, details={**recording.details, "parquet": table})


def _with_far_dates(table: Any, coarse: Any) -> Any:
    """INT96 dates are read as nanoseconds, which wrap round after the year 2262. Those are taken from `coarse`."""
    for i, cells in enumerate(coarse.columns):
        if cells.type != table[i].type and not table[i].cast(cells.type, safe=False).equals(cells):
            table = table.set_column(i, coarse.field(i), cells)
    return table


def write(path: Path, recording: Recording) -> list[str]:
    table = recording.details.get("parquet")
    if table is not None and (columns := writing.in_place(recording)):
        for i, column in enumerate(columns):
            if column.values is not None and column.changed().any():
                table = _with_column(table, i, column.typed())
    else:
        columns = writing.from_recording(recording)
        length = max(map(len, columns))
        arrays: dict[str, Any] = {}
        for column in columns:
            name = column.name
            while (title := join_title(name, column.unit)) in arrays:  # pandas refuses repeated names
                name += f" {len(arrays)}"
            cells = column.typed()
            filling = pa.nulls(length - len(cells), cells.type)
            arrays[title] = pa.chunked_array([*getattr(cells, "chunks", [cells]), filling])
        table = pa.table(arrays)
    with path.open("wb") as file:
        pq.write_table(table, file)
    return []


def _with_column(table: Any, i: int, cells: Any) -> Any:
    """pandas keeps a list of the types, and cannot open a file in which its whole numbers have become fractions."""
    old = table.field(i)
    table = table.set_column(i, old.with_type(cells.type).with_nullable(old.nullable or bool(cells.null_count)), cells)
    if not (described := table.schema.pandas_metadata):
        return table
    plain = "float32" if cells.type == pa.float32() else "float64"
    for column in described["columns"]:
        if column.get("field_name", column["name"]) == old.name and old.type != cells.type:
            nullable = column["numpy_type"].startswith(("Int", "UInt"))
            column.update(pandas_type=plain, numpy_type=plain.capitalize() if nullable else plain, metadata=None)
    return table.replace_schema_metadata({**table.schema.metadata, b"pandas": json.dumps(described)})
