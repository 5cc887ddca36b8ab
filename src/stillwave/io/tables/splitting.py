"""Between the lines of a table and its columns of text. Arrow does the work, on text that `cutting` has marked."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.arrow import from_numpy, scalar, to_numpy, translated
from stillwave.io.tables.cutting import NO_SEPARATOR, SHIELDS, SPACES, shielded_bytes
from stillwave.io.tables.finder import Frame

_BLOCK = 2**22


def split_body(frame: Frame) -> tuple[list[Any], Array | None]:
    """A column of text for each column, with a row for every line; and how many cells each has, if that varies."""
    columns, counts = None, None
    if frame.separator != SPACES or not _is_aligned(frame):
        with suppress(pa.ArrowInvalid):
            columns = _read(frame.body, frame.separator, len(frame.opening[0]))
    if columns is None:
        [lines] = _read(frame.body, NO_SEPARATOR, 1)
        columns, counts = _split_lines(lines, frame.separator, len(frame.above) + 1)
        if frame.separator == SPACES:
            _check_alignment(lines, counts, frame)
    if frame.shielded:
        columns = [translated(cells, SHIELDS, shielded_bytes(frame.separator)) for cells in columns]
    return columns, counts


def _is_aligned(frame: Frame) -> bool:
    first = bytes(frame.body[:100_000]).splitlines()[0]
    return first.count(b" ") != len(frame.opening[0]) - 1


def _check_alignment(lines: Any, counts: Array, frame: Frame) -> None:
    """Among aligned columns, a blank cell would move those to its right into the wrong columns."""
    if (counts >= frame.width).all():
        return
    lengths = to_numpy(pc.utf8_length(pc.ascii_rtrim_whitespace(lines)))
    full = lengths[counts == frame.width]
    digits = to_numpy(pc.match_substring_regex(lines, r"^[-+.,:/\d\seE]+$"))
    if full.size and not np.ptp(full) and (holed := digits & (counts < frame.width) & (lengths == full[0])).any():
        line = len(frame.above) + int(holed.argmax()) + 1
        raise InputError(f"line {line:,} leaves a cell blank between spaces; write NaN there, or export it as CSV")


def _split_lines(lines: Any, separator: str, first_line: int) -> tuple[list[Any], Array]:
    """Columns, filled with empty cells, and how many cells each line has."""
    spaced = separator == SPACES
    rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)) if spaced else pc.split_pattern(lines, separator)
    counts = to_numpy(pc.list_value_length(rows))
    width = int(counts.max())
    if width * len(lines) > 20 * lines.nbytes + 10_000:
        raise InputError(f"line {first_line + counts.argmax():,} has {width:,} cells; correct it")
    return [pc.binary_join(pc.list_slice(rows, i, i + 1), scalar("")) for i in range(width)], counts


def joined(columns: Sequence[Any], separator: str, counts: Array | None = None) -> Any:
    """The lines of these columns. Empty cells beyond a row's count are left off."""
    columns = list(columns)
    if counts is not None:
        needed = np.zeros(len(counts), bool)
        for i in range(len(columns) - 1, max(counts.min(), 1) - 1, -1):
            needed |= (counts > i) | (to_numpy(pc.binary_length(columns[i])) > 0)
            columns[i] = pc.if_else(from_numpy(needed), columns[i], pa.nulls(len(counts), pa.string()))
    return pc.binary_join_element_wise(*columns, scalar(separator), null_handling="skip")


def as_bytes(lines: Any, newline: str) -> bytes:
    whole = pa.ListArray.from_arrays(from_numpy(np.array([0, len(lines)], np.int32)), lines)
    return pc.binary_join(whole, scalar(newline))[0].as_buffer().to_pybytes() + newline.encode()


def _read(body: Any, separator: str, width: int) -> list[Any]:
    names = [str(i) for i in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(body)),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=len(body) > _BLOCK, block_size=_BLOCK),
        pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    ).columns
