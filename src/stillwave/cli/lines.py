"""A stream of delimited text. Its first lines are read as a file's are, and the rest in the same way.

Arrow does not cut those: it takes ten times as long as Python to start on a line that comes alone.
"""

import codecs
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import add

import numpy as np

from stillwave.cli.pipes import Ends, Pipe, warn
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
_OPENS_A_NUMBER = frozenset(b"+-0123456789")
_MANY = 1000  # numbers, which Arrow spells sooner than Python does
_FROM_COMMAS = bytes.maketrans(b".,", b"x.")


class TextPipe(Pipe):
    """Lines that are no rows of the table, and cells that are not cleaned, pass as they are."""

    def __init__(self, ends: Ends, plan: Stream) -> None:
        self._ends, self._decimal, self._declared = ends, plan.decimal, plan.hints.declared
        self._least_width, self._patience = plan.least_width, _ROWS_THAT_SHOW_A_TABLE if plan.learns else 1
        self._eager = plan.reference and not plan.model  # a new filter would not change a first line, so it goes out
        self._columns: list[Column] = []
        self._rows: list[list[bytes]] = []
        self._after: list[bytes | bytearray] = []  # each row's line end, and the lines after it that are no rows
        self._values: dict[int, list[float]] = {}  # of those rows, by column
        self._unread = self._rest = b""  # whole lines that came before the table is known; half a line
        self._sent = self._warned = False

    def blocks(self) -> Iterator[Array]:
        for chunk in self._ends:
            chunk = self._rest + chunk
            size = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            self._unread, self._rest = self._unread + chunk[:size], chunk[size:]
            if len(self._rest) > _LONGEST_LINE:
                raise InputError("the input has no line ends; give lines of text, or --pcm for raw samples")
            if size and (self._columns or self._find_table(ended=False)) and (block := self._take()).size:
                yield block
        if self._rest and self._ends.exhausted:  # a line that was interrupted may end in half a number
            self._unread, self._rest = self._unread + self._rest + b"\n", b""
        if self._unread and (self._columns or self._find_table(ended=True)) and (block := self._take()).size:
            yield block

    def _find_table(self, ended: bool) -> bool:
        if self._unread.startswith(codecs.BOM_UTF8):
            self._ends.send(codecs.BOM_UTF8)
            self._unread = self._unread.removeprefix(codecs.BOM_UTF8)
        if len(lines := self._unread.splitlines(keepends=True)) < self._patience and not ended:
            return False
        content = text.as_utf_8(self._unread)[0].replace(b"\0", b" ").replace(NO_SEPARATOR.encode(), b" ")
        try:
            frame = find_frame(content, self._decimal, one_column=self._least_width == 1)
            columns = text.columns_of(frame)[0]
            if ended or self._is_sure(frame, columns):
                self._start(frame, columns, lines)
                return True
        except InputError:
            if ended or len(self._unread) > _LONGEST_HEADER:
                raise
        if self._eager and len(lines) == 1 and self._unread.endswith(b"\n"):
            self._send(self._unread)
            self._sent = True
        return False

    def _is_sure(self, frame: Frame, columns: Sequence[Column]) -> bool:
        """One row under titles may do. With none it may be half a line, as from a port that was opened late."""
        titled = any(column.name for column in columns) and not frame.labelled
        wordy = kind_of(frame.opening[0][0]) == TEXT and not frame.labelled
        wanted = max(self._patience, _ROWS_AFTER_WORDS if wordy else 1 if titled else 2)
        return len(columns[0]) >= (wanted if len(columns) >= self._least_width else max(wanted, _ROWS_AFTER_WORDS))

    def _start(self, frame: Frame, columns: list[Column], lines: list[bytes]) -> None:
        self._frame, self._columns = frame, columns
        self._separator, self._narrowest = frame.separator.encode(), min(frame.width, *map(len, frame.opening))
        self.titles = [(column.name, column.unit) for column in columns]
        proven = decimal_marks(cell for row in frame.opening for cell in row)[0]
        self._decimal = frame.decimal or (text.decimal_of(columns) if proven or frame.separator == "," else None)
        above = sum(1 + line.count("\n") for line in frame.above)
        self._send(b"".join(lines[:above]))
        self._unread = b"".join(lines[above:])

    def signals(self) -> list[int]:
        cells = ([self._text(cell) for cell in _column(self._rows[:_ROWS_JUDGED], i)] for i in range(len(self.titles)))
        columns = [replace(column, cells=from_strings(own)) for column, own in zip(self._columns, cells, strict=True)]
        schema = find_schema(columns, self._declared)[1]
        if len(schema.series) > 1:
            raise InputError(
                "its rows belong to several series; stream each alone, give the file to `denoise`, or deny it with ",
                Option("by", ""),
            )
        return list(schema.axes)

    def _take(self) -> Array:
        """Hold the unread lines, and give the numbers in their rows."""
        separator, first = self._frame.separator, len(self._rows)
        marked = shielded(jointed(self._unread, separator) if self._frame.labelled else self._unread, separator)
        self._unread, cut = b"", None if separator == SPACES else self._separator
        for whole in marked.splitlines(keepends=True):
            cells = (line := whole.rstrip(b"\r\n")).split(cut)
            if (line and len(cells) >= self._narrowest and line[0] in _OPENS_A_NUMBER) or self._is_row(line, cells):
                self._rows.append(cells)
                self._after.append(whole[len(line) :])
            elif self._rows:
                if isinstance(self._after[-1], bytes):  # which would be copied for each further line
                    self._after[-1] = bytearray(self._after[-1])
                self._after[-1] += whole
            else:
                self._send(self._unmarked(whole))
        block = {i: self._numbers(i, _column(self._rows[first:], i)) for i in self.needed or range(len(self.titles))}
        for i, values in block.items():
            self._values.setdefault(i, []).extend(values)
        numbers = np.array([*block.values()])
        if self._declared.na_values or not all(map(math.isfinite, map(sum, block.values()))):
            numbers[np.isinf(numbers) | holds_code(numbers, self._declared)] = np.nan
        return numbers

    def _is_row(self, line: bytes, cells: list[bytes]) -> bool:
        first, whole = self._text(cells[0] if cells else b""), self._text(line)
        if not whole.strip(' \t"' + self._frame.separator) or (kind_of(first) == TEXT and COMMENT.match(first)):
            return False
        fits = len(cells) >= self._narrowest and (self._columns[0].kind == TEXT or kind_of(first) != TEXT)
        if not fits:
            self._warn_once(whole)
        return fits

    def _text(self, cell: bytes) -> str:
        return unshielded(cell, self._frame.separator).decode(errors="replace")

    def _numbers(self, i: int, cells: list[bytes]) -> list[float]:
        try:
            return list(map(float, [cell.translate(_FROM_COMMAS) for cell in cells] if self._decimal == "," else cells))
        except ValueError:
            return [self._number(i, self._text(cell)) for cell in cells]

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
        if not (count := cleaned.shape[1]):
            return
        rows, after = self._rows[:count], self._after[:count]
        for i, new in zip(columns, cleaned.tolist(), strict=True):
            for row, cell, before, now in zip(rows, self._spelled(i, new), self._values[i], new, strict=False):
                if before != now == now and i < len(row):  # a gap, and a value that stays, keeps its cell
                    row[i] = cell
        del self._rows[:count], self._after[:count]
        for values in self._values.values():
            del values[:count]
        self._send(self._unmarked(b"".join(map(add, map(self._separator.join, rows), after))))

    def _spelled(self, i: int, values: list[float]) -> list[bytes]:
        """As column `i` writes numbers."""
        column, mark = self._columns[i], (self._decimal or ".").encode()
        quote = b'"' * (column.quoted or mark == self._separator)
        if len(values) < _MANY:
            lines = b"%r\n" * len(values) % tuple(values)
        else:
            lines = as_bytes(from_numpy(np.array(values)).cast("string"), "\n")
        lines = quote + lines.replace(b".", mark).replace(b"\n", column.suffix.encode() + quote + b"\n" + quote)
        return lines.split(b"\n")

    def _unmarked(self, content: bytes) -> bytes:
        content = unjointed(content, self._frame.separator) if self._frame.labelled else content
        return unshielded(content, self._frame.separator) if b'"' in content else content

    def _send(self, content: bytes) -> None:
        if self._sent and content:
            content, self._sent = content.partition(b"\n")[2], False
        self._ends.send(content)

    def release(self) -> None:
        self.emit([], np.empty((0, len(self._rows))))
        self._send(self._unread + self._rest)


def _column(rows: Sequence[list[bytes]], i: int) -> list[bytes]:
    return [row[i] if i < len(row) else b"" for row in rows]
