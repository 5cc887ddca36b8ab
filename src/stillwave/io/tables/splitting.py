"""Between the lines of a table and its columns of text. Arrow does the work, on text that `cutting` has marked."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.arrow import each, from_bytes, from_numpy, scalar, to_numpy, translated
from stillwave.io.tables.cutting import SHIELDS, SPACES, shielded_bytes
from stillwave.io.tables.finder import Frame

_PIECE = 2**20
_EMPTY_CELL = from_bytes([b""])
_LINE_END = re.compile(rb"\r\n?|\n|\Z")


def split_body(frame: Frame) -> tuple[list[Any], Array | None]:
    """A column of text for each column, with a row for every line; and how many cells each has, if that varies."""
    columns, counts = None, None
    if frame.separator != SPACES or not _is_aligned(frame):
        with suppress(pa.ArrowInvalid):
            columns = _read(frame.body, frame.separator, len(frame.opening[0]))
    if columns is None:
        lines = _lines_of(frame.body)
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


def _lines_of(body: bytes | memoryview) -> Any:
    cuts = [0]
    while cuts[-1] < len(body):
        cuts.append(next(_LINE_END.finditer(body, min(cuts[-1] + _PIECE, len(body)))).end())

    def split(span: tuple[int, int]) -> Any:
        piece = bytes(body[span[0] : span[1]]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return pc.split_pattern(from_bytes([piece.removesuffix(b"\n")]), "\n").values

    return pa.chunked_array(each(split, list(pairwise(cuts)), large=len(cuts) > 3), pa.string())


def _split_lines(lines: Any, separator: str, first_line: int) -> tuple[list[Any], Array]:
    """Columns, filled with empty cells, and how many cells each line has."""

    def split(chunk: Any) -> Any:
        if separator == SPACES:
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(chunk))
        return pc.split_pattern(chunk, separator)

    rows = each(split, lines.chunks, large=lines.num_chunks > 2)
    counts = np.concatenate([np.diff(to_numpy(chunk.offsets)) for chunk in rows])
    width = int(counts.max())
    if width * len(lines) > 20 * lines.nbytes + 10_000:
        raise InputError(f"line {first_line + counts.argmax():,} has {width:,} cells; correct it")

    def columns(chunk: Any) -> list[Any]:
        offsets, cells = to_numpy(chunk.offsets), pa.concat_arrays([chunk.values, _EMPTY_CELL])
        places = (offsets[:-1] + i for i in range(width))
        return [cells.take(from_numpy(np.where(place < offsets[1:], place, len(cells) - 1))) for place in places]

    pieces = each(columns, rows, large=len(rows) > 2)
    return [pa.chunked_array(chunks) for chunks in zip(*pieces, strict=True)], counts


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
    ended = pc.binary_join_element_wise(lines, scalar(""), scalar(newline))
    pieces = []
    for chunk in getattr(ended, "chunks", [ended]):
        _, offsets, text = chunk.buffers()
        ends = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
        pieces.append(text[ends[0] : ends[-1]])
    return b"".join(pieces)


def _read(body: Any, separator: str, width: int) -> list[Any]:
    names = [str(i) for i in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(body)),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=len(body) > 4 * _PIECE, block_size=4 * _PIECE),
        pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    ).columns
