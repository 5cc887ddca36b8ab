"""Delimited text, as instruments and spreadsheets save it. Arrow parses and prints the cells."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.recording import Recording
from stillwave.io.formats import Hints
from stillwave.io.tables import writing
from stillwave.io.tables.arrow import from_strings, scalar
from stillwave.io.tables.cells import COMMENT, NUMBER, TEXT, as_text, kind_of
from stillwave.io.tables.columns import Column, survey
from stillwave.io.tables.finder import SPACES, find_frame, find_separator, split_row
from stillwave.io.tables.header import read_header
from stillwave.io.tables.reading import to_recording
from stillwave.io.tables.splitting import split_body
from stillwave.io.tables.titles import join_title

# A few letters in a header cannot tell the other code pages apart. Their bytes are written back unchanged.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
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
    encoding: str = "utf_8"
    newline: str = "\n"


def read(path: Path, hints: Hints) -> Recording:
    content, encoding = decode(path, hints.encoding)
    recording, layout = parse(content, hints)
    end = re.search(rb"\r\n?|\n", content)
    layout = replace(layout, encoding=encoding, newline=end[0].decode() if end else "\n")
    return replace(recording, details={**recording.details, "text": layout})


def decode(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8, and the encoding that it had."""
    content = path.read_bytes()
    telling = content[: 2**16] if content.isascii() else content
    matches = charset_normalizer.from_bytes(telling, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=10)
    # Letters that are valid UTF-8 are no accident, however odd they look among numbers. Otherwise the best match wins.
    found = max(matches, key=lambda match: match.encoding == "utf_8" and match.multi_byte_usage > 0, default=None)
    if found is None:
        raise InputError(f"it is not {encoding or 'Unicode or Western'} text; give its ", Option("encoding"))
    if found.encoding != "utf_8" or found.bom:
        content = content.decode(found.encoding).removeprefix("\ufeff").encode()
    content = content.rstrip(b"\0\x1a")  # loggers pad their files
    if (nul := content.find(b"\0")) >= 0:
        line = content.count(b"\n", 0, nul) + 1
        raise InputError(f"line {line:,} holds a NUL byte, so it is damaged or not text; export it as CSV")
    return content, "utf_8_sig" if found.bom and found.encoding == "utf_8" else found.encoding


def parse(content: bytes, hints: Hints, separator: str | None = None) -> tuple[Recording, Layout]:
    turned = _turned(content, hints.decimal, separator)
    frame = find_frame(turned[0] if turned else content, hints.decimal, "\t" if turned else separator)
    header, cells = read_header(frame), split_body(frame)
    titled = zip_longest(header.names[: len(cells)], header.units[: len(cells)], cells, fillvalue="")
    columns = survey([Column(*fields) for fields in titled], hints.decimal, frame.separator)

    def is_aside(row: int) -> bool:
        line = frame.rows[min(row, len(frame.rows) - 1)]
        return not line.strip(" ") or line in frame.above or bool(COMMENT.match(line) and kind_of(line) == TEXT)

    recording = to_recording(columns, hints.fs, header.fs, header.start, len(frame.above) + 1, is_aside)
    asides, data = {}, recording.details["table"].rows
    if len(data) < len(cells[0]) == len(frame.rows):
        asides = {int(row): frame.rows[row] for row in np.setdiff1d(np.arange(len(cells[0])), data, assume_unique=True)}
    return recording, Layout(turned[1] if turned else frame.separator, frame.above, frame.below, bool(turned), asides)


def _turned(content: bytes, decimal: str | None, separator: str | None) -> tuple[bytes, str] | None:
    """A few very long rows are channels. They become columns, given with the separator that they had."""
    if re.search(rb"[\r\n]", content[:200]):
        return None
    lines = [line.rstrip(b"\r").decode() for line in content.split(b"\n", 65) if line.strip()]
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
    if not layout or not columns:
        columns, layout = _fresh(recording, layout, suffix)
    chunks = (_lines(columns, layout, first) for first in range(0, max(map(len, columns)), _ROWS_AT_ONCE))
    if layout.transposed:
        rows = [line.split("\t") for line in [*layout.above, *"".join(chunks).splitlines()]]
        chunks = (layout.separator.join(row) + "\n" for row in zip_longest(*rows, fillvalue=""))
        layout = replace(layout, above=(), below=("",))
    with path.open("w", encoding=layout.encoding, newline=layout.newline) as file:
        file.writelines(f"{line}\n" for line in layout.above)
        file.writelines(chunks)
        file.write("\n".join(layout.below))
    return []


def _fresh(recording: Recording, before: Layout | None, suffix: str) -> tuple[list[Column], Layout]:
    """A plain table under one line of titles, with the decimal mark and the separator of its source."""
    source = recording.details.get("table")
    decimal = "," if source and any(c.decimal == "," and c.kind == NUMBER for c in source.columns) else "."
    separator = ("," if decimal == "." else ";") if suffix == ".csv" else "\t"
    if before and before.separator != SPACES:
        separator = before.separator
    columns = []
    for column in writing.from_recording(recording):
        if column.kind == TEXT:  # a spreadsheet must not take it for a formula
            cells = pc.replace_substring_regex(column.strings(), r"^([=@]|[+-].*[A-Za-z(])", r"'\1")
            column = replace(column, cells=cells)
        columns.append(column if column.values is None else replace(column, decimal=decimal))
    line = io.StringIO()
    titles = [as_text(join_title(column.name, column.unit)) if column.name else "" for column in columns]
    csv.writer(line, delimiter=separator, lineterminator="").writerow(titles)
    return columns, Layout(separator, [line.getvalue()])


def _lines(columns: Sequence[Column], layout: Layout, first: int) -> str:
    separator = "\t" if layout.transposed else layout.separator
    count = min(_ROWS_AT_ONCE, max(map(len, columns)) - first)
    texts = []
    for column in columns:
        cells = column.part(slice(first, first + count)).strings() if len(column) > first else from_strings([])
        if column.values is None or separator in (column.decimal, SPACES):
            risky = pc.match_substring_regex(cells, f'["\n\r{separator}]')
            escaped = pc.binary_join_element_wise(
                scalar('"'),
                pc.replace_substring(pc.replace_substring(cells, "\r", ""), '"', '""'),
                scalar('"'),
                scalar(""),
            )
            cells = pc.if_else(risky, escaped, cells)
        texts.append(pa.chunked_array([*getattr(cells, "chunks", [cells]), pa.repeat(scalar(""), count - len(cells))]))
    lines = pc.binary_join_element_wise(*texts, scalar(separator)).to_pylist()
    for row in layout.asides.keys() & range(first, first + count) if layout.asides else ():
        lines[row - first] = layout.asides[row]
    return "\n".join(lines) + "\n"
