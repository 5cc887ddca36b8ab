"""The two forms of a stream, lines of text and raw PCM. Each holds rows back until their cleaned values come."""

import logging
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, Protocol

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count
from stillwave.core.units import split_title
from stillwave.io.tables.cells import MEASURE, MISSING, NUMBER, TEXT, decimal_marks, from_text, kind_of, number
from stillwave.io.tables.finder import SPACES, find_separator, split_row

_READ_BYTES = 2**17
_LONGEST_LINE = 2**20
_COMMENT = re.compile(r"%|#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's errors are no comments
_PCM = {"s16le": ("<i2", 2), "s24le": ("<i4", 3), "s32le": ("<i4", 4), "f32le": ("<f4", 4), "f64le": ("<f8", 8)}


class Pipe(Protocol):
    titles: list[tuple[str, str]]
    """The name and unit of each column, known once the first block has come. Empty names where there are none."""
    may_hold_axis: bool
    needed: Sequence[int]
    """Once it is set, the values of other columns may be left out."""

    def blocks(self) -> Iterator[Array]:
        """(columns, rows) of whatever has arrived, with NaN where a cell holds no number."""

    def emit(self, columns: Sequence[int], cleaned: Array) -> None:
        """Write the oldest rows that are held, with the rows of `cleaned` in these columns."""

    def close(self) -> None: ...


def warn(message: str) -> None:
    logging.getLogger("stillwave").warning(message)


class PCMPipe:
    """Interleaved samples. Whole numbers are scaled to ±1, as in a sound file."""

    may_hold_axis = False
    needed: Sequence[int] = ()

    def __init__(self, source: Any, sink: Any, form: str, width: int) -> None:
        if form not in _PCM:
            raise InputError(f"--pcm is {form!r}; give one of {', '.join(_PCM)}")
        self._source, self._sink = source, sink
        self._dtype, self._bytes = np.dtype(_PCM[form][0]), _PCM[form][1]
        self._full = 2.0 ** (8 * self._bytes - 1) if self._dtype.kind == "i" else 1.0
        self.titles = [("", "")] * check_count("--width", width, 1, 1024)
        self._held = np.empty((0, width))
        self._rest, self._clipped = b"", 0

    def blocks(self) -> Iterator[Array]:
        size = self._bytes * len(self.titles)
        while chunk := self._source.read1(_READ_BYTES):
            data = self._rest + chunk
            whole = len(data) // size * size
            self._rest, raw = data[whole:], np.frombuffer(data, np.uint8, whole)
            if self._bytes == 3:
                values = np.pad(raw.reshape(-1, 3), ((0, 0), (1, 0))).view(self._dtype) >> 8
            else:
                values = raw.view(self._dtype)
            frames = np.divide(values.reshape(-1, len(self.titles)), self._full, dtype=float)
            self._held = np.concatenate([self._held, frames])
            if whole:
                yield frames.T

    def emit(self, columns: Sequence[int], cleaned: Array) -> None:
        frames, self._held = np.split(self._held, [cleaned.shape[1]])
        frames[:, columns] = cleaned.T
        if self._dtype.kind == "i":
            counts = np.rint(frames * self._full)
            frames = counts.clip(-self._full, self._full - 1)
            self._clipped += int(np.count_nonzero(frames != counts))
        stored = frames.astype(self._dtype).reshape(-1, 1).view(np.uint8)
        self._sink.write(stored[:, : self._bytes].tobytes())
        self._sink.flush()

    def close(self) -> None:
        if self._clipped:
            warn(f"{self._clipped:,} samples passed full scale and were clipped; --pcm f32le cannot clip.")
        if self._rest:
            raise InputError(f"the input ends {len(self._rest)} bytes into a frame; check --pcm and --width")


class TextPipe:
    """Delimited text. TextPipe that are no rows of the table, and cells that are not cleaned, pass as they are."""

    may_hold_axis = True
    needed: Sequence[int] = ()

    def __init__(self, source: Any, sink: Any, decimal: str | None) -> None:
        self._source, self._sink, self._decimal = source, sink, decimal
        self.titles: list[tuple[str, str]] = []
        self._separator, self._newline = "", "\n"
        self._cells: list[str] = []  # of the rows that are held, end to end
        self._asides: deque[tuple[int, str]] = deque()  # each with the number of rows before it
        self._taken = self._given = 0
        self._header, self._warned = "", False

    def blocks(self) -> Iterator[Array]:
        rest, last = b"", b""
        while (chunk := self._source.read1(_READ_BYTES)) or rest:
            if not self._taken and (end := re.search(rb"\r\n?|\n", last + chunk)):
                self._newline = end[0].decode()
            fresh = chunk.removeprefix(b"\n") if last == b"\r" else chunk  # a line end may come in two halves
            data, last = rest + (re.sub(rb"\r\n?", b"\n", fresh) if chunk else b"\n"), chunk[-1:]
            whole, _, rest = data.rpartition(b"\n")
            if len(rest) > _LONGEST_LINE:
                raise InputError("the input has no line ends; give lines of text, or --pcm for raw samples")
            if len(data) > len(rest) and (cells := self._take(whole.decode(errors="surrogateescape"))):
                width = len(self.titles)
                block = np.empty((width, len(cells) // width))
                for i in self.needed or range(width):
                    block[i] = self._numbers(cells[i::width])
                self._cells += cells
                yield block

    def _take(self, text: str) -> list[str]:
        """The cells of the rows in `text`."""
        lines, width = text.split("\n"), len(self.titles)
        if self._is_regular(text, lines):
            self._taken += len(lines)
            return self._separator.join(lines).split(self._separator)
        cells = []
        for line in lines:
            if not self.titles:
                self._look_for_start(line.lstrip("\ufeff"))
                width = len(self.titles)
            if width and line.strip() and not _COMMENT.match(line):
                if len(row := split_row(line, self._separator)) == width:
                    cells += row
                    self._taken += 1
                    continue
                self._warn_once(line)
            self._asides.append((self._taken, line))
        self._write([])
        return cells

    def _is_regular(self, text: str, lines: list[str]) -> bool:
        if not self.titles or self._separator == SPACES or re.search(r'["#%]', text) or not all(map(str.strip, lines)):
            return False
        return set(map(str.count, lines, repeat(self._separator))) == {len(self.titles) - 1}

    def _look_for_start(self, line: str) -> None:
        """The first line that is mostly numbers fixes the separator and the width. The line before may name them."""
        separator = find_separator([line], self._decimal)
        cells, names = split_row(line, separator), split_row(self._header.lstrip("#% "), separator)
        kinds = [kind_of(cell) for cell in cells]
        numbers = kinds.count(NUMBER) + kinds.count(MEASURE)
        titled = len(names) == len(cells) and bool(self._header)
        labelled = titled and (names[0] == cells[0] or NUMBER not in map(kind_of, names))  # else it is "key,value"
        if not numbers or _COMMENT.match(line) or (kinds[0] == TEXT and not labelled):
            self._header = line if line.strip() else self._header
            return
        self._separator = separator
        self.titles = [split_title(from_text(name)) for name in names] if titled else [("", "")] * len(cells)

    def _numbers(self, cells: Sequence[str]) -> Array:
        if self._decimal is None and (marks := decimal_marks(cells[:50])[0]):
            self._decimal = min(marks)
        try:
            if self._decimal != ",":
                return np.array(list(map(float, cells)))
        except ValueError:
            pass
        values = [number(cell, self._decimal or ".") for cell in cells]
        return np.array([math.nan if value is None else value for value in values])

    def _warn_once(self, line: str) -> None:
        if not self._warned:
            self._warned = True
            warn(f"{line[:60]!r} does not fit the table. It and others like it pass unchanged.")

    def emit(self, columns: Sequence[int], cleaned: Array) -> None:
        width = len(self.titles)
        cells = self._cells[: cleaned.shape[1] * width]
        del self._cells[: len(cells)]
        for column, values in zip(columns, cleaned, strict=True):
            texts = list(map(repr, values.tolist()))
            if self._decimal == ",":
                texts = [text.replace(".", ",") for text in texts]
            for row in np.flatnonzero(np.isnan(values)):
                texts[row] = cells[row * width + column]
                if kind_of(texts[row]) != MISSING:
                    self._warn_once(texts[row])
            cells[column::width] = texts
        if self._separator in "".join(cells):
            cells = list(map(self._quoted, cells))
        self._write(list(map(self._separator.join, zip(*(cells[i::width] for i in range(width)), strict=True))))

    def _write(self, lines: list[str]) -> None:
        """Rows, with the other lines that came among and straight after them."""
        self._given, first = self._given + len(lines), self._given
        due = []
        while self._asides and self._asides[0][0] <= self._given:
            due.append(self._asides.popleft())
        for place, line in reversed(due):
            lines.insert(place - first, line)
        self._sink.write(self._newline.join([*lines, ""]).encode(errors="surrogateescape"))
        self._sink.flush()

    def _quoted(self, cell: str) -> str:
        return '"' + cell.replace('"', '""') + '"' if re.search(f'["{self._separator}]', cell) else cell

    def close(self) -> None:
        self._write([])
