"""A stream of delimited text. Its first lines are read as a file's are, and the rest in the same way.

Arrow does not cut those: it takes ten times as long as Python to start on a line that comes alone.
"""

import codecs
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from stillwave.cli.pipes import Pipe, Source, send, warn
from stillwave.cli.stream import Stream
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.arrow import from_numpy, from_strings
from stillwave.data.codes import holds_code
from stillwave.io import text
from stillwave.io.tables.cells import COMMENT, MISSING, NUMBER, TEXT, TIME, decimal_marks, from_text, kind_of, number
from stillwave.io.tables.columns import Column
from stillwave.io.tables.cutting import NO_SEPARATOR, SPACES, jointed, shielded, unjointed, unshielded
from stillwave.io.tables.finder import Frame, find_frame
from stillwave.io.tables.reading import find_schema
from stillwave.io.tables.splitting import as_bytes

_LONGEST_LINE = _LONGEST_HEADER = 2**20
_ROWS_THAT_SHOW_A_TABLE = 256  # a denoiser that must first learn is in no hurry
_ROWS_JUDGED = 4096  # for the schema, however many have come at once
_ROWS_AFTER_WORDS = 32  # lines that start with a word are settings, unless so many follow one another
_OPENS_UNUSUALLY = re.compile(rb"\n[^-+\d]")
_MANY = 1000  # numbers, which Arrow spells sooner than Python does
_FROM_COMMAS = bytes.maketrans(b".,", b"x.")


@dataclass
class _Rows:
    """Rows of one `width` that wait for their cleaned values. Each row's last cell is its line end."""

    cells: list[bytes]
    width: int
    values: dict[int, list[float]]


class TextPipe(Pipe):
    """Lines that are no rows of the table, and cells that are not cleaned, pass as they are."""

    def __init__(self, source: Source, sink: Any, plan: Stream) -> None:
        self._source, self._sink, self._decimal, self._declared = source, sink, plan.decimal, plan.hints.declared
        self._least_width, self._patience = plan.least_width, _ROWS_THAT_SHOW_A_TABLE if plan.learns else 1
        self._eager = plan.reference and not plan.model  # a new filter would not change a first line, so it goes out
        self.titles: list[tuple[str, str]] = []
        self._frame: Frame
        self._columns: list[Column] = []
        self._held: deque[_Rows | bytes] = deque()  # with the lines that are no rows
        self._unread = self._rest = b""  # whole lines that came before the table is known; half a line
        self._newline, self._sent, self._warned = "", 0, False

    def blocks(self) -> Iterator[Array]:
        for lines in self._whole_lines():
            self._unread += lines
            if (self._columns or self._find_table(ended=False)) and (block := self._take()).size:
                yield block
        if self._unread and self._find_table(ended=True) and (block := self._take()).size:
            yield block

    def _whole_lines(self) -> Iterator[bytes]:
        last = b""
        for chunk in self._source:
            if not self._columns and (end := re.search(rb"\r\n?|\n", last + chunk[:_LONGEST_LINE])):
                self._newline = max(self._newline, end[0].decode(), key=len)
            fresh = chunk.removeprefix(b"\n") if last == b"\r" else chunk  # a line end may come in two halves
            fresh = fresh.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            whole, end_of_line, self._rest = (self._rest + fresh).rpartition(b"\n")
            last = chunk[-1:]
            if end_of_line:
                yield whole + end_of_line
            if len(self._rest) > _LONGEST_LINE:
                raise InputError("the input has no line ends; give lines of text, or --pcm for raw samples")
        if self._rest and not self._source.stopped:  # a line that was interrupted may end in half a number
            whole, self._rest = self._rest, b""
            yield whole + b"\n"

    def _find_table(self, ended: bool) -> bool:
        if not ended and self._unread.count(b"\n") < self._patience:
            return False
        content = text.as_utf_8(self._unread)[0].replace(b"\0", b" ").replace(NO_SEPARATOR.encode(), b" ")
        if self._unread.startswith(codecs.BOM_UTF8):
            self._sink.write(codecs.BOM_UTF8)
            self._unread = self._unread.removeprefix(codecs.BOM_UTF8)
        try:
            frame = find_frame(content, self._decimal, one_column=self._least_width == 1)
            columns = text.columns_of(frame)[0]
            if ended or self._is_sure(frame, columns):
                self._start(frame, columns)
                return True
        except InputError:
            if ended or len(self._unread) > _LONGEST_HEADER:
                raise
        if self._eager and not self._sent and self._unread.count(b"\n") == 1:
            self._send(self._unread)
            self._sent = 1
        return False

    def _is_sure(self, frame: Frame, columns: Sequence[Column]) -> bool:
        """One row under titles may do. With none it may be half a line, as from a port that was opened late."""
        titled = any(column.name for column in columns) and not frame.labelled
        wordy = kind_of(frame.opening[0][0]) == TEXT and not frame.labelled
        wanted = max(self._patience, _ROWS_AFTER_WORDS if wordy else 1 if titled else 2)
        return len(columns[0]) >= (wanted if len(columns) >= self._least_width else max(wanted, _ROWS_AFTER_WORDS))

    def _start(self, frame: Frame, columns: list[Column]) -> None:
        self._frame, self._columns = frame, columns
        self._separator, self._narrowest = frame.separator.encode(), min(frame.width, *map(len, frame.opening))
        self.titles = [(column.name, column.unit) for column in columns]
        proven = decimal_marks(cell for row in frame.opening for cell in row)[0]
        self._decimal = frame.decimal or (text.decimal_of(columns) if proven or frame.separator == "," else None)
        *above, self._unread = self._unread.split(b"\n", sum(1 + line.count("\n") for line in frame.above))
        self._send(b"".join(line + b"\n" for line in above))

    def signals(self) -> list[int]:
        held = [rows for rows in self._held if isinstance(rows, _Rows)]
        columns = []
        for i, column in enumerate(self._columns):
            cells = [cell for rows in held for cell in _column(rows, i)][:_ROWS_JUDGED]
            columns.append(replace(column, cells=from_strings(list(map(self._text, cells)))))
        schema = find_schema(columns, self._declared)[1]
        if len(schema.series) > 1:
            raise InputError(
                "its rows belong to several series; stream each alone, give the file to `denoise`, or deny it with ",
                Option("by", ""),
            )
        return list(schema.axes)

    def _take(self) -> Array:
        """Hold the unread lines, and give the numbers in their rows."""
        separator = self._frame.separator
        marked = shielded(jointed(self._unread, separator) if self._frame.labelled else self._unread, separator)
        self._unread, block = b"", {i: list[float]() for i in self.needed or range(len(self._columns))}
        for rows in self._cut(marked):
            self._held.append(rows)
            if isinstance(rows, _Rows):
                for i, values in block.items():
                    rows.values[i] = self._numbers(i, _column(rows, i))
                    values += rows.values[i]
        numbers = np.array([*block.values()])
        if self._declared.na_values or not all(map(math.isfinite, map(sum, block.values()))):
            numbers[np.isinf(numbers) | holds_code(numbers, self._declared)] = np.nan
        if not numbers.size:
            self.emit([], numbers[:0])
        return numbers

    def _cut(self, lines: bytes) -> Iterator[_Rows | bytes]:
        """All lines in one go if they are plain rows of one width, and else one by one."""
        separator, spaced = self._separator, self._frame.separator == SPACES
        cells = lines.replace(b"\n", separator + b"\n" + separator).split(separator)[:-1]
        count, width = lines.count(b"\n"), cells.index(b"\n") + 1 if cells else 0
        even = width > self._narrowest and len(cells) == width * count and cells[width - 1 :: width] == [b"\n"] * count
        aligned = spaced and (b"  " in lines or b"\t" in lines)
        if even and not (aligned or _OPENS_UNUSUALLY.search(b"\n" + lines)):
            yield _Rows(cells, width, {})
            return
        for line in lines.split(b"\n")[:-1]:
            cells = line.split(None if spaced else separator)
            yield _Rows([*cells, b"\n"], len(cells) + 1, {}) if self._is_row(line, cells) else line + b"\n"

    def _numbers(self, i: int, cells: list[bytes]) -> list[float]:
        try:
            return list(map(float, [cell.translate(_FROM_COMMAS) for cell in cells] if self._decimal == "," else cells))
        except ValueError:
            return [self._number(i, self._text(cell)) for cell in cells]

    def _text(self, cell: bytes) -> str:
        return unshielded(cell, self._frame.separator).decode(errors="replace")

    def _is_row(self, line: bytes, cells: list[bytes]) -> bool:
        first, whole = self._text(cells[0] if cells else b""), self._text(line)
        if not whole.strip(' \t"' + self._frame.separator) or (kind_of(first) == TEXT and COMMENT.match(first)):
            return False
        fits = len(cells) >= self._narrowest and (self._columns[0].kind == TEXT or kind_of(first) != TEXT)
        if not fits:
            self._warn_once(whole)
        return fits

    def _number(self, i: int, cell: str) -> float:
        column = self._columns[i]
        if column.kind == TIME:
            return math.nan
        if not self._decimal and (marks := decimal_marks([cell])[0]):  # the first rows held whole numbers
            self._decimal = min(marks)
        value = number(cell, self._decimal or ".", column.suffix)
        named = from_text(cell) in (self._declared.na_values or ())
        if value is None and column.kind == NUMBER and not (named or kind_of(cell) == MISSING):
            self._warn_once(cell)
        return math.nan if value is None else value

    def _warn_once(self, line: str) -> None:
        if not self._warned:
            self._warned = True
            warn(f"{line[:60]!r} does not fit the table. It and others like it pass unchanged.")

    def emit(self, columns: Sequence[int], cleaned: Array) -> None:
        held, pieces, done, separator = self._held, [], 0, self._separator
        while held and (done < cleaned.shape[1] or isinstance(held[0], bytes)):
            if isinstance(rows := held[0], bytes):
                pieces.append(rows)
            else:
                count = min(len(rows.cells) // rows.width, cleaned.shape[1] - done)
                cells, rows.cells = rows.cells[: count * rows.width], rows.cells[count * rows.width :]
                for i, new in zip(columns, cleaned[:, done : done + count].tolist(), strict=True):
                    if i < rows.width - 1:
                        cells[i :: rows.width] = self._spelled(i, cells[i :: rows.width], rows.values[i], new)
                        del rows.values[i][:count]
                pieces.append(separator.join([*cells, b""]).replace(separator + b"\n" + separator, b"\n"))
                done += count
                if rows.cells:
                    break
            held.popleft()
        content = unjointed(b"".join(pieces), self._frame.separator) if self._frame.labelled else b"".join(pieces)
        self._send(unshielded(content, self._frame.separator) if b'"' in content else content)

    def _spelled(self, i: int, cells: list[bytes], old: list[float], new: list[float]) -> list[bytes]:
        """The `new` values as their column writes numbers. A gap, and a value that is `old`, keeps its cell."""
        column, mark = self._columns[i], (self._decimal or ".").encode()
        quote = b'"' * (column.quoted or mark == self._separator)
        if len(new) < _MANY:
            lines = b"%r\n" * len(new) % tuple(new)
        else:
            lines = as_bytes(from_numpy(np.array(new)).cast(pa.string()), "\n")
        lines = quote + lines.replace(b".", mark).replace(b"\n", column.suffix.encode() + quote + b"\n" + quote)
        changes = zip(cells, lines.split(b"\n"), old, new, strict=False)
        return [spelled if before != now == now else cell for cell, spelled, before, now in changes]

    def _send(self, content: bytes) -> None:
        if self._sent and content:
            content, self._sent = content.partition(b"\n")[2], 0
        send(self._sink, content.replace(b"\n", self._newline.encode() or b"\n"))

    def release(self) -> None:
        if self._held:
            count = sum(len(rows.cells) // rows.width for rows in self._held if isinstance(rows, _Rows))
            self.emit([], np.empty((0, count)))
        rest, self._unread, self._rest = self._unread + self._rest, b"", b""
        self._send(rest)


def _column(rows: _Rows, i: int) -> list[bytes]:
    return rows.cells[i :: rows.width] if i < rows.width - 1 else [b""] * (len(rows.cells) // rows.width)
