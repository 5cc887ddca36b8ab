"""Parquet. A table that is written back keeps its types, its other columns and its metadata."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stillwave.core.recording import Recording
from stillwave.core.units import split_title
from stillwave.io.formats import Hints
from stillwave.io.limits import check_memory
from stillwave.io.tables import writing
from stillwave.io.tables.arrow import scalar
from stillwave.io.tables.columns import Column, survey
from stillwave.io.tables.reading import to_recording
from stillwave.io.tables.titles import join_title


def read(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as handle, pq.ParquetFile(handle) as file:
        check_memory(24 * file.metadata.num_rows * file.metadata.num_columns, "reading it")
        table = file.read()
    if not table.num_rows:
        return Recording([])
    columns = []
    for title, cells in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            cells = cells.cast(pa.string()).fill_null(scalar(""))
        columns.append(Column(*split_title("index" if title.startswith("__index_level_") else title), cells))
    recording = to_recording(survey(columns, hints.decimal, ""), hints.fs)
    return replace(recording, details={**recording.details, "parquet": table})


def write(path: Path, recording: Recording) -> list[str]:
    table = recording.details.get("parquet")
    if table is not None and (columns := writing.in_place(recording)):
        for i, column in enumerate(columns):
            if column.values is not None and column.changed().any():
                table = table.set_column(i, table.column_names[i], column.typed())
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
