"""Delimited text, as instruments and spreadsheets save it. Arrow parses and prints the cells."""

import codecs
import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import zip_longest
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.arrow import each, from_numpy, from_strings, scalar
from stillwave.data.declared import Hints
from stillwave.data.recording import Axis, Recording
from stillwave.io.description import with_details
from stillwave.io.tables import writing
from stillwave.io.tables.cells import COMMENT, NUMBER, TEXT, as_text, join_title, kind_of
from stillwave.io.tables.columns import QUOTED, Column, survey
from stillwave.io.tables.cutting import SPACES, Text, as_written, split_row, unjointed
from stillwave.io.tables.finder import Frame, find_frame
from stillwave.io.tables.header import read_titles
from stillwave.io.tables.reading import to_recording
from stillwave.io.tables.separators import find_separator
from stillwave.io.tables.settings import stated_times
from stillwave.io.tables.splitting import as_bytes, joined, split_body

# A few letters among numbers cannot tell code pages apart. Shown one letter, the library does not try: it takes the
# first of these that reads the whole text. The bytes of other code pages are written back unchanged.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_MAPPED_BYTES = 2**24  # copying a larger file into memory would take a fifth of the time to read it
_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Layout:
    """How a text is written around its cells."""

    separator: str = ","
    above: Sequence[str] = ()
    below: Sequence[str] = ("",)
    transposed: bool = False
    asides: Mapping[int, str] = field(default_factory=dict)
    """The empty lines and comments among the data, by row."""
    counts: Array | None = None
    """The cells in each row, where some have fewer."""
    encoding: str = "utf_8"
    newline: str = "\n"


def read(path: Path, hints: Hints) -> Recording:
    content, encoding = load(path, hints.encoding)
    recording, layout = parse(content, hints)
    end = re.search(rb"\r\n?|\n", content)
    layout = replace(layout, encoding=encoding, newline=end[0].decode() if end else "\n")
    return with_details(recording, text=layout)


def load(path: Path, encoding: str | None) -> tuple[Text, str]:
    """A file's text as UTF-8, and the encoding that it had."""
    with path.open("rb") as file:
        large = path.stat().st_size > _MAPPED_BYTES
        stored: Text = mmap(file.fileno(), 0, access=ACCESS_READ) if large else file.read()
    quarters = np.array_split(np.frombuffer(stored, np.int8), 4 if large else 1)
    if not encoding and min(each(np.min, quarters, large)) > 0 and stored[-1:] != b"\x1a":
        return stored, "utf_8"  # plain ASCII needs no decoding
    content, encoding = as_utf_8(stored[:], encoding)
    content = content.rstrip(b"\0\x1a")  # loggers pad their files
    if (nul := content.find(b"\0")) >= 0:
        line = content.count(b"\n", 0, nul) + 1
        raise InputError(
            f"line {line:,} holds a NUL byte, so it is damaged, not text, or UTF-16 with no mark; "
            "export it as CSV, or give ",
            Option("encoding", "utf-16-le"),
        )
    return content, encoding


def as_utf_8(content: bytes, encoding: str | None = None) -> tuple[bytes, str]:
    import charset_normalizer

    allowed = [encoding] if encoding else _ENCODINGS
    found = charset_normalizer.from_bytes(content, steps=1, chunk_size=1, threshold=10, cp_isolation=allowed).best()
    if found is None:
        raise InputError(f"it is not {encoding} text; give its true ", Option("encoding"))
    if found.encoding == "utf_8":
        return content.removeprefix(codecs.BOM_UTF8), "utf_8_sig" if found.bom else "utf_8"
    return str(found).removeprefix("\ufeff").encode(), found.encoding


def parse(content: Text, hints: Hints, separator: str | None = None) -> tuple[Recording, Layout]:
    turned = _turned(content, hints.decimal, separator)
    frame = find_frame(turned[0] if turned else content, hints.decimal, "\t" if turned else separator)
    columns, counts = columns_of(frame)
    lines = cache(lambda: bytes(frame.body).splitlines())

    def is_aside(row: int) -> bool:
        text = as_written(lines()[row], frame.separator)
        return not text.strip(" ") or text in frame.above or bool(COMMENT.match(text) and kind_of(text) == TEXT)

    fs, start, first = stated_times(frame, decimal_of(columns))
    recording = to_recording(columns, hints, fs, start, len(frame.above) + 1, is_aside)
    if fs and not recording.axis and first:
        recording = replace(recording, axis=Axis("time", first + np.arange(len(recording[0].samples)) / fs, "s"))
    rows, count = recording.details["table"].rows, len(columns[0])
    others = np.setdiff1d(np.arange(count), rows, True).tolist() if len(rows) < count else []
    asides = {row: as_written(lines()[row], frame.separator) for row in others}
    layout = Layout(turned[1] if turned else frame.separator, frame.above, frame.below, bool(turned), asides, counts)
    return replace(recording, notes=[*frame.notes, *_overfull(columns, counts, frame), *recording.notes]), layout


def columns_of(frame: Frame) -> tuple[list[Column], Array | None]:
    """The columns of a table with their titles and kinds, and the cells in each row if that varies."""
    cells, counts = split_body(frame)
    titles = read_titles(frame) + [("", "")] * len(cells)
    columns = [Column(*title, column) for title, column in zip(titles, cells, strict=False)]
    return survey(columns, frame.decimal, frame.separator), counts


def decimal_of(columns: Sequence[Column]) -> str:
    return "," if any(column.decimal == "," and column.kind == NUMBER for column in columns) else "."


def _overfull(columns: Sequence[Column], counts: Array | None, frame: Frame) -> list[str]:
    """A rare number beyond the last title may have been pushed there by a separator too many."""
    if counts is None or len(columns) <= frame.width or columns[-1].name or columns[-1].kind != TEXT:
        return []
    row = int(counts.argmax())
    if kind_of(columns[-1].cells[row].as_py()) != NUMBER:
        return []
    return [f"Line {len(frame.above) + row + 1:,} has more numbers than there are columns; the last is not read."]


def _turned(content: Text, decimal: str | None, separator: str | None) -> tuple[bytes, str] | None:
    """A few very long rows are channels. They become columns, given with the separator that they had."""
    if re.search(rb"[\r\n]", content[:200]) or content[: 2**20].count(b"\n") > 200:
        return None
    lines = [line.rstrip(b"\r").decode() for line in content[:].split(b"\n", 65) if line.strip()]
    if not lines or len(lines) > 64 or min(map(len, lines)) < 200:
        return None
    separator = separator or find_separator(lines, decimal)
    rows = [split_row(line, separator) for line in lines]
    if min(map(len, rows)) < 100 or any(sum(kind_of(cell) == NUMBER for cell in row[:20]) < 10 for row in rows):
        return None
    return "".join("\t".join(cells) + "\n" for cells in zip_longest(*rows, fillvalue="")).encode(), separator


def write(path: Path, recording: Recording) -> list[str]:
    layout: Layout | None = recording.details.get("text")
    suffix = path.suffix.lower()
    if layout and {".tsv": layout.separator != "\t", ".csv": layout.separator == SPACES}.get(suffix):
        layout = None
    columns = writing.in_place(recording) if layout else None
    fresh = not columns
    if not layout or not columns:
        columns, layout = _fresh(recording, layout, suffix)
    firsts = range(0, max(map(len, columns)), _ROWS_AT_ONCE)
    chunks = (_lines(columns, layout, first, fresh) for first in firsts)
    if layout.transposed:
        rows = [line.split("\t") for line in [*layout.above, *"".join(chunks).splitlines()]]
        chunks = (layout.separator.join(row) + layout.newline for row in zip_longest(*rows, fillvalue=""))
        layout = replace(layout, above=(), below=("",))
    with path.open("w", encoding=layout.encoding, newline="") as file:
        file.writelines(line + layout.newline for line in layout.above)
        file.writelines(chunks)
        file.write(layout.newline.join(layout.below))
    return []


def _fresh(recording: Recording, before: Layout | None, suffix: str) -> tuple[list[Column], Layout]:
    """A plain table under one line of titles, with the decimal mark and the separator of its source."""
    source = recording.details.get("table")
    decimal = decimal_of(source.columns) if source else "."
    separator = ("," if decimal == "." else ";") if suffix == ".csv" else "\t"
    if before and before.separator != SPACES:
        separator = before.separator
    columns = []
    for column in writing.from_recording(recording):
        if column.kind == TEXT:  # a spreadsheet must not take it for a formula
            cells = pc.replace_substring_regex(column.strings(), r'^("?)([=@]|[+-].*[A-Za-z(])', r"\1'\2")
            column = replace(column, cells=cells)
        columns.append(column if column.textual else replace(column, decimal=decimal))
    line = io.StringIO()
    titles = [as_text(join_title(column.name, column.unit)) if column.name else "" for column in columns]
    csv.writer(line, delimiter=separator, lineterminator="").writerow(titles)
    return columns, Layout(separator, [line.getvalue()])


def _lines(columns: Sequence[Column], layout: Layout, first: int, fresh: bool) -> str:
    separator = "\t" if layout.transposed else layout.separator
    count = min(_ROWS_AT_ONCE, max(map(len, columns)) - first)
    rows, texts = slice(first, first + count), []
    for column in columns:
        cells = column.part(rows).strings() if len(column) > first else from_strings([])
        if (fresh and column.cells is not None) or (column.values is not None and column.decimal == separator):
            cells = quoted_where_needed(cells, separator)
        texts.append(pa.chunked_array([*getattr(cells, "chunks", [cells]), pa.repeat(scalar(""), count - len(cells))]))
    lines = joined(texts, separator, None if layout.counts is None else layout.counts[rows]).combine_chunks()
    if asides := sorted(layout.asides.keys() & range(first, first + count) if layout.asides else ()):
        mask = from_numpy(np.isin(np.arange(first, first + count), asides))
        lines = pc.replace_with_mask(lines, mask, from_strings([layout.asides[row] for row in asides]))
    content = as_bytes(lines, layout.newline)
    return (content if fresh else unjointed(content, separator)).decode()


def quoted_where_needed(cells: Any, separator: str) -> Any:
    risky = pc.and_not(pc.match_substring_regex(cells, f'["\n\r{separator}]'), pc.match_substring_regex(cells, QUOTED))
    quote = scalar('"')
    escaped = pc.binary_join_element_wise(quote, pc.replace_substring(cells, '"', '""'), quote, scalar(""))
    return pc.if_else(risky, escaped, cells)
