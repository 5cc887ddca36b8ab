"""Finds the table in a text by its shape: the separator, the first row of data and the last."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, takewhile

from stillwave.core.errors import InputError
from stillwave.io.tables.cells import COMMENT, MEASURE, MISSING, NUMBER, TEXT, TIME, kind_of, number
from stillwave.io.tables.cutting import (
    SPACES,
    Text,
    as_written,
    jointed,
    shielded,
    split_row,
    unshielded,
    without_labels,
)
from stillwave.io.tables.separators import find_separator, is_decimal_comma

_END_LINES, _SAMPLE, _RUN = 2000, 60, 20
_NEAR = 4  # lines: after more with no row, the footer has begun
_MOST_COLUMNS = 5000
_NO_TABLE = "it holds no table of numbers; give a table with one row a sample"
_SUMMARY = re.compile(
    r"(?i)\W*(grand )?(totals?|sum|summe|mean|average|avg|median|min(imum)?|max(imum)?|std\w*|count)\W*"
)


@dataclass(frozen=True)
class Frame:
    """A text in three parts. The body stays as marked UTF-8 with its own line ends, since it may be huge."""

    above: list[str]
    body: memoryview
    below: list[str]
    separator: str
    decimal: str | None
    width: int
    """The columns up to the last that holds numbers."""
    opening: list[list[str]]
    """The cells of the first rows."""
    shielded: bool
    labelled: bool
    notes: list[str]


def find_frame(content: Text, decimal: str | None, separator: str | None = None, one_column: bool = True) -> Frame:
    """`content` is UTF-8, and only its ends are looked at. `one_column` says that it may have a single column."""
    stored, seam = _ends(content)
    sample, given = _sample(stored), separator
    bare = None if given else without_labels(sample)
    separator = given or find_separator(bare or sample, decimal)
    if max((line.count(separator) for line in sample), default=0) > _MOST_COLUMNS * (20 if separator == SPACES else 1):
        raise InputError(f"it has more than {_MOST_COLUMNS:,} columns; give one row a sample and one column a channel")
    parted = jointed(content, separator) if bare else content
    marked = shielded(parted, separator)
    if marked is not content:
        stored, seam = _ends(marked)
    shape = _RowPattern(stored, separator)
    stop = shape.stop()
    start = shape.start(stop)

    above, ended = [as_written(line, separator) for line in stored[:start]], content[-1:] in (b"\r", b"\n")
    may_be_decimal = separator == "," and shape.width <= 2 and one_column and not (decimal or given)
    if may_be_decimal and is_decimal_comma(above, shape.lines[start:stop]):
        return find_frame(content, ",", "\t")
    if stop == len(stored) and not ended and stop - start > 2:
        *others, last = (len(shape.cells(i)) for i in range(max(start, stop - _RUN), stop))
        if last < min(min(others), shape.width):
            line = len(content[:].splitlines())
            raise InputError(f"it is cut short in the middle of line {line:,}; copy it again, or delete that line")
    if seam and not start < seam < stop:
        raise InputError(f"it has more than {_END_LINES:,} lines above or below its table; cut them off")
    first, last = sum(map(len, stored[:start])), len(marked) - sum(map(len, stored[stop:]))
    return Frame(
        above,
        memoryview(marked)[first:last],
        [as_written(line, separator) for line in stored[stop:]] + [""] * ended,
        separator,
        decimal,
        shape.width,
        [shape.cells(i) for i in range(start, stop)[:_RUN] if shape.fits(i)] or [shape.cells(start)],
        marked is not parted,
        bool(bare),
        shape.note_on_left_out(start, stop),
    )


def _ends(content: Text) -> tuple[list[bytes], int]:
    """All lines of a short text. Of a long one, enough at each end to pass a header and a footer, and the seam."""
    size = 2**16
    while 2 * size < len(content):
        head, tail = content[:size].splitlines(keepends=True)[:-1], content[-size:].splitlines(keepends=True)[1:]
        if min(len(head), len(tail)) >= _END_LINES or (size > 2**22 and head and tail):
            return head + tail, len(head)
        size *= 2
    return content[:].splitlines(keepends=True), 0


def start_and_rate(rows: Sequence[Sequence[str]]) -> tuple[float, float] | None:
    """Some wearables head each column with two bare numbers: the Unix time of the start, and the rate."""
    firsts = [number(row[0], ".") if row else None for row in rows[:3]]
    if len(firsts) < 3 or firsts[0] is None or firsts[1] is None or firsts[2] is None:
        return None
    return (firsts[0], firsts[1]) if 1e9 < firsts[0] < 2.2e9 and 0 < firsts[1] < 1e5 and abs(firsts[2]) < 1e7 else None


def _sample(stored: Sequence[bytes]) -> list[str]:
    some = (line.rstrip(b"\r\n").decode() for line in stored[:: len(stored) // (4 * _SAMPLE) + 1])
    numbered = [line for line in some if re.search(r"\d", line) and not re.match(r"\s*(#[^N]|%|//)", line)]
    return numbered[:: len(numbered) // _SAMPLE + 1]


class _RowPattern:
    """The commonest pattern of numbers and times in a row, and which lines follow it."""

    def __init__(self, stored: Sequence[bytes], separator: str) -> None:
        def cells(line: str) -> list[str]:
            return split_row(unshielded(line.encode(), separator).decode(), separator)

        self.lines = b"".join(stored).decode().replace("\r\n", "\n").replace("\r", "\n").split("\n")[: len(stored)]
        self.cells = cache(lambda i: cells(self.lines[i]))
        self.kinds = cache(lambda i: [kind_of(cell) for cell in self.cells(i)])
        self.top = 2 if start_and_rate([cells(line) for line in self.lines[:3]]) else int(self._numbers_columns())
        votes: Counter[tuple[tuple[int, str], ...]] = Counter()
        for line in _sample(stored):
            kinds = [kind_of(cell) for cell in cells(line)]
            if NUMBER in kinds or MEASURE in kinds:
                pattern = tuple((i, kind) for i, kind in enumerate(kinds) if kind in (NUMBER, MEASURE, TIME))
                votes[pattern] += len(pattern) * (1 if kinds[0] == TEXT else 4)  # "key,value" lines count for little
        if not votes:
            raise InputError(_NO_TABLE)
        self.pattern = votes.most_common(1)[0][0]
        self.width = self.pattern[-1][0] + 1

    def _numbers_columns(self) -> bool:
        """pandas heads unnamed columns 0, 1, 2 and so on."""
        if len(self.lines) < 2 or len(self.cells(0)) < 2:
            return False
        labels = [cell.strip(' "') for cell in self.cells(0)]
        labels = labels[1:] if labels[0] == "" else labels
        return labels == [str(k) for k in range(len(labels))] and self.lines[1].count(".") >= len(labels)

    def _tally(self, i: int) -> tuple[int, list[str]]:
        """How many cells of a line follow the pattern, and the cells that break it."""
        kinds, cells = self.kinds(i), self.cells(i)
        present = [(place, kind) for place, kind in self.pattern if place < len(kinds) and kinds[place] != MISSING]
        wrong = [cells[p] for p, kind in present if kinds[p] != kind and (kind, kinds[p]) != (MEASURE, NUMBER)]
        return len(present) - len(wrong), wrong

    def fits(self, i: int) -> bool:
        right, wrong = self._tally(i)
        if wrong or not self.lines[i].strip() or (self.kinds(i)[0] == TEXT and COMMENT.match(self.lines[i])):
            return False
        return right > 0 or all(
            p < len(self.cells(i)) and self.cells(i)[p].strip(' "+-')[:1].isalpha() for p, _ in self.pattern
        )

    def _is_row(self, i: int) -> bool:
        """With a bad cell too, which must be reported rather than pass for a header or a footer."""
        (right, wrong), (place, kind) = self._tally(i), self.pattern[0]
        if not (right and wrong) or re.search("[:=]", wrong[0]) or COMMENT.match(self.lines[i]):
            return self.fits(i)
        whole = len(self.cells(i)) >= self.width and (
            self.kinds(i)[place] == kind or bool(re.search(r"\d\.\d", wrong[0]))
        )
        return whole and i > 0 and (self._under_titles(i) or self.fits(i - 1))

    def _under_titles(self, i: int) -> bool:
        return i > 0 and not COMMENT.match(self.lines[i - 1]) and set(self.kinds(i - 1)) - {MISSING} == {TEXT}

    def _filled(self, indices: range) -> Iterator[int]:
        return (i for i in indices if self.lines[i].strip())

    def _heads_another_table(self, i: int, first: int) -> bool:
        """Whether line `i` shows that the rows from `first` down to it are settings, and the table is yet to come."""
        right, wrong = self._tally(i)
        if len(wrong) <= right or self.lines[i] in self.lines[:first] or COMMENT.match(self.lines[i]):
            return False
        titles = len(set(wrong)) == len(self.pattern) > 1
        return titles or (i - first <= 2 and not (self.width > 1 and self._under_titles(first)))

    def stop(self) -> int:
        """The line after the last row of data. A stray row of numbers in a footer has no data above it."""
        for i in filter(self._is_row, self._filled(range(len(self.lines) - 1, -1, -1))):
            earlier = list(islice(self._filled(range(i - 1, -1, -1)), _NEAR))
            if _SUMMARY.fullmatch(self.cells(i)[0]) and not all(_SUMMARY.fullmatch(self.cells(j)[0]) for j in earlier):
                continue
            if len(earlier) < _NEAR or any(map(self.fits, earlier)):
                return i + 1
        raise InputError(_NO_TABLE)

    def start(self, stop: int) -> int:
        for i in self._filled(range(self.top, stop)):
            if len(self.cells(i)) < self.width or not self._is_row(i):
                continue
            later = list(islice(self._filled(range(i + 1, stop)), _RUN))
            mostly_rows = sum(not self.fits(j) for j in later) <= len(later) / 2 + 1
            if mostly_rows and not any(self._heads_another_table(j, i) for j in later):
                # Shorter rows above lack a column that starts late. A lone one may be a count, or half a line.
                short = list(takewhile(self.fits, self._filled(range(i - 1, self.top - 1, -1))))
                titled = short and self._under_titles(short[-1]) and len(self.cells(short[-1] - 1)) > 1
                return short[-1] if titled or sum(len(self.cells(j)) > 1 for j in short) > 2 or len(short) > _RUN else i
        raise InputError("its rows of numbers differ in shape; give a table with the same columns in each row")

    def note_on_left_out(self, start: int, stop: int) -> list[str]:
        """A note on the first line of bare numbers that is left out of the table."""
        near = [*range(self.top, start)[-_RUN:], *range(stop, len(self.lines))[:_RUN]]
        lines = [self.lines[i][:40] for i in near if self.fits(i) and self.kinds(i)[0] != TEXT]
        return [f"{line!r} holds numbers, but is taken as part of the header or the footer." for line in lines[:1]]
