"""A stream of delimited text. Its first lines are read as a file's are, and Arrow parses and prints the rest."""

import codecs
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from stillwave.cli.pipes import Source, warn
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.io import text
from stillwave.io.tables.arrow import distinct, from_numpy, to_numpy
from stillwave.io.tables.cells import COMMENT, NUMBER, TEXT, TIME, decimal_marks, kind_of
from stillwave.io.tables.columns import Column
from stillwave.io.tables.cutting import jointed, shielded, unjointed, unshielded
from stillwave.io.tables.finder import Frame, find_frame
from stillwave.io.tables.reading import is_long
from stillwave.io.tables.splitting import as_bytes, joined, lines_of, revealed, split_lines

_LONGEST_LINE = _LONGEST_HEADER = 2**20
_ROWS_AFTER_WORDS = 32  # lines that start with a word are settings, unless so many follow one another


@dataclass(frozen=True, eq=False)
class _Block:
    """Lines that wait for their cleaned values. Those that are no `rows` of the table pass as they are."""

    lines: Any
    cells: list[Any]
    counts: Array
    rows: Array

    def part(self, lines: slice) -> "_Block":
        return _Block(self.lines[lines], [cells[lines] for cells in self.cells], self.counts[lines], self.rows[lines])


class TextPipe:
    """Lines that are no rows of the table, and cells that are not cleaned, pass as they are.

    The table is known once `patience` rows have come that have `least_width` cells. With `eager`, a first line that
    comes alone goes out at once, for a filter that would not change it.
    """

    may_hold_axis = True
    needed: Sequence[int] = ()

    def __init__(
        self, source: Source, sink: Any, decimal: str | None, least_width: int, patience: int, eager: bool
    ) -> None:
        self._source, self._sink, self._decimal = source, sink, decimal
        self._least_width, self._patience, self._eager = least_width, patience, eager
        self.titles: list[tuple[str, str]] = []
        self._frame: Frame
        self._columns: list[Column] = []
        self._held: deque[_Block] = deque()
        self._unread = self._rest = b""  # whole lines that came before the table is known; half a line
        self._newline, self._sent, self._warned = "", 0, False

    def blocks(self) -> Iterator[Array]:
        for lines in self._whole_lines():
            self._unread += lines
            if self._columns or self._find_table(ended=False):
                yield from self._take()
        if self._unread and self._find_table(ended=True):
            yield from self._take()

    def _whole_lines(self) -> Iterator[bytes]:
        last = b""
        for chunk in self._source:
            if not self._columns and (end := re.search(rb"\r\n?|\n", last + chunk[:_LONGEST_LINE])):
                self._newline = max(self._newline, end[0].decode(), key=len)
            fresh = chunk.removeprefix(b"\n") if last == b"\r" else chunk  # a line end may come in two halves
            whole, end_of_line, self._rest = (
                self._rest + fresh.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            ).rpartition(b"\n")
            last = chunk[-1:]
            if end_of_line:
                yield whole + end_of_line
            if len(self._rest) > _LONGEST_LINE:
                raise InputError("the input has no line ends; give lines of text, or --pcm for raw samples")
        if self._rest and not self._source.stopped:  # a line that was interrupted may end in half a number
            whole, self._rest = self._rest, b""
            yield whole + b"\n"

    def _find_table(self, ended: bool) -> bool:
        content = text.as_utf_8(self._unread)[0].replace(b"\0", b" ")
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
        if is_long(columns):
            raise InputError("its rows belong to several series; stream each alone, or give the file to `denoise`")
        self._frame, self._columns = frame, columns
        self.titles = [(column.name, column.unit) for column in columns]
        proven = decimal_marks(cell for row in frame.opening for cell in row)[0]
        self._decimal = frame.decimal or (text.decimal_of(columns) if proven or frame.separator == "," else None)
        *above, self._unread = self._unread.split(b"\n", sum(1 + line.count("\n") for line in frame.above))
        self._send(b"".join(line + b"\n" for line in above))

    def _take(self) -> Iterator[Array]:
        """Hold the unread lines, and give the numbers in their rows."""
        frame, separator = self._frame, self._frame.separator
        parted = jointed(self._unread, separator) if frame.labelled else self._unread
        marked = shielded(parted, separator)
        lines = lines_of(marked)
        cells, counts = split_lines(lines, separator, most=len(self._columns) + 1)
        if marked is not parted:
            cells = [revealed(column, separator) for column in cells]
        rows = self._are_rows(lines, cells[0], counts)
        self._held.append(_Block(lines, cells, counts, rows))
        self._unread = b""
        if not rows.any():
            self.emit([], np.empty((0, 0)))
            return
        block = np.full((len(self._columns), np.count_nonzero(rows)), np.nan)
        for i in self.needed or range(len(self._columns)):
            if self._columns[i].kind != TIME:  # the first rows may have shown no number yet
                block[i] = self._numbers(i, cells[i] if rows.all() else cells[i].filter(from_numpy(rows)))
        yield block

    def _are_rows(self, lines: Any, firsts: Any, counts: Array) -> Array:
        rows = counts >= min(self._frame.width, *map(len, self._frame.opening))
        wordy = self._columns[0].kind == TEXT
        doubtful = np.flatnonzero(
            ~rows
            | to_numpy(pc.match_substring_regex(firsts, r"^\s*([#%;!/]|$)" if wordy else r'^[\s"]*([^-+.\d\s"]|$)'))
        )
        if doubtful.size:
            for i, first in zip(doubtful, _texts(firsts, doubtful), strict=True):
                line = lines[int(i)].as_buffer().to_pybytes().decode(errors="replace")
                blank = not line.strip(' \t"' + self._frame.separator)
                remark = kind_of(first) == TEXT and bool(COMMENT.match(first))
                fits = rows[i] and (wordy or kind_of(first) != TEXT)
                if not (blank or remark or fits):
                    self._warn_once(line)
                rows[i] = fits and not (blank or remark)
        return rows

    def _numbers(self, i: int, cells: Any) -> Array:
        if not self._decimal and (marks := decimal_marks(distinct(cells[:50])[0])[0]):  # the first rows were whole
            self._decimal = min(marks)
            self._columns = [replace(column, decimal=self._decimal) for column in self._columns]
        values, odd = replace(self._columns[i], cells=cells).numbers()
        if odd.size and self._columns[i].kind == NUMBER:
            self._warn_once(_texts(cells, odd[:1])[0])
        return values

    def _warn_once(self, line: str) -> None:
        if not self._warned:
            self._warned = True
            warn(f"{line[:60]!r} does not fit the table. It and others like it pass unchanged.")

    def emit(self, columns: Sequence[int], cleaned: Array) -> None:
        while self._held:
            block = self._held.popleft()
            due = int(np.searchsorted(np.cumsum(block.rows), cleaned.shape[1], "right"))  # with the lines after them
            if due < len(block.rows):
                self._held.appendleft(block.part(slice(due, None)))
            if not due:
                return
            block = block.part(slice(due))
            now, cleaned = np.split(cleaned, [np.count_nonzero(block.rows)], axis=1)
            self._send_lines(self._cleaned(block, columns, now) if now.size else block.lines)

    def _cleaned(self, block: _Block, columns: Sequence[int], cleaned: Array) -> Any:
        cells, separator = list(block.cells), self._frame.separator
        for i, row in zip(columns, cleaned, strict=True):
            values = np.full(len(block.rows), np.nan)
            values[block.rows] = row
            cells[i] = replace(self._columns[i], cells=cells[i], values=values).strings()
            if self._columns[i].decimal == separator:
                cells[i] = text.quoted_where_needed(cells[i], separator)
        used = max(block.counts.max(), max(columns) + 1)
        lines = joined(cells[:used], separator, block.counts if block.counts.min() < used else None)
        return lines if block.rows.all() else pc.if_else(from_numpy(block.rows), lines, block.lines)

    def _send_lines(self, lines: Any) -> None:
        content, separator = as_bytes(lines, "\n"), self._frame.separator
        self._send(unjointed(content, separator) if self._frame.labelled else content, separator * (b'"' in content))

    def _send(self, content: bytes, shielding: str = "") -> None:
        if self._sent and content:
            content, self._sent = content.partition(b"\n")[2], 0
        content = unshielded(content, shielding) if shielding else content
        self._sink.write(content.replace(b"\n", self._newline.encode() or b"\n"))
        self._sink.flush()

    def release(self) -> None:
        while self._held:
            self._send_lines(self._held.popleft().lines)
        rest, self._unread, self._rest = self._unread + self._rest, b"", b""
        self._send(rest)

    def close(self) -> None:
        """A last line with no end is a row like any other."""


def _texts(cells: Any, rows: Array) -> list[str]:
    texts, which = distinct(cells.take(from_numpy(rows)))
    return [texts[i] for i in which]
