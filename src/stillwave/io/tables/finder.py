"""Finds the table in a text by its shape: the separator, the first row of data and the last."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from statistics import median

from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.io.tables.cells import COMMENT, MEASURE, MISSING, NUMBER, TEXT, TIME, kind_of, number

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""

_END_LINES, _SAMPLE, _RUN = 2000, 60, 20
_MOST_COLUMNS = 5000
_SUMMARY = re.compile(
    r"(?i)\s*(grand )?(totals?|sum|summe|mean|average|avg|median|min(imum)?|max(imum)?|std\w*|count):?\s*"
)


@dataclass(frozen=True)
class Frame:
    """A text in three parts. The body stays as UTF-8 with its own line ends, since it may be huge."""

    above: list[str]
    body: memoryview
    below: list[str]
    separator: str
    width: int
    """The columns up to the last that holds numbers."""
    quoted: bool
    opening: list[str]
    """The first two lines of the body."""

    @cached_property
    def rows(self) -> list[str]:
        """The lines of the body."""
        lines = re.split(r"\r\n?|\n", str(self.body, "utf-8"))
        return rejoined(lines[:-1] if not lines[-1] else lines)


def split_row(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|[^ \t]+', line)]
    if '"' not in line or len(line) > 100_000:
        return line.split(separator)
    return next(csv.reader([line.replace("\n", " ")], delimiter=separator, skipinitialspace=True))


def find_frame(content: bytes, decimal: str | None, separator: str | None = None) -> Frame:
    """`content` is UTF-8. Only its first and last lines are looked at."""
    stored, seam = _ends(content)
    lines = [line.rstrip(b"\r\n").decode() for line in stored] + [""] * content.endswith((b"\r", b"\n"))
    lines = rejoined(lines)
    sample = _sample(lines)
    separator = separator or find_separator(sample, decimal)
    if max((line.count(separator) for line in sample), default=0) > _MOST_COLUMNS * (20 if separator == SPACES else 1):
        raise InputError(f"it has more than {_MOST_COLUMNS:,} columns; give one row a sample and one column a channel")
    shape = _RowPattern(lines, sample, separator)
    stop = shape.stop()
    start = shape.start(stop)
    if separator == "," and not decimal and _is_decimal_comma(lines, start, stop):
        return find_frame(content, ",", "\t")
    if stop == len(lines) and stop - start > 2:
        *others, last = (len(shape.cells(i)) for i in range(max(start, stop - _RUN), stop))
        if last < min(min(others), shape.width):
            line = len(content.splitlines())
            raise InputError(f"it is cut short in the middle of line {line:,}; copy it again, or delete that line")
    above, below = lines[:start], lines[stop:]
    top, bottom = (sum(line.count("\n") + 1 for line in part) for part in (above, lines[:stop]))
    if seam and not top < seam < bottom:
        raise InputError(f"it has more than {_END_LINES:,} lines above or below its table; cut them off")
    first, last = sum(map(len, stored[:top])), len(content) - sum(map(len, stored[bottom:]))
    quoted = content.find(b'"', first, last) >= 0
    return Frame(above, memoryview(content)[first:last], below, separator, shape.width, quoted, lines[start:stop][:2])


def _ends(content: bytes) -> tuple[list[bytes], int]:
    """All lines of a short text. Of a long one, enough at each end to pass a header and a footer, and the seam."""
    size = 2**16
    while 2 * size < len(content):
        head, tail = content[:size].splitlines(keepends=True)[:-1], content[-size:].splitlines(keepends=True)[1:]
        if min(len(head), len(tail)) >= _END_LINES or (size > 2**22 and head and tail):
            return head + tail, len(head)
        size *= 2
    return content.splitlines(keepends=True), 0


def rejoined(lines: list[str]) -> list[str]:
    """The lines of a quoted cell that holds line breaks, as one."""
    if not any('"' in line for line in lines):
        return lines
    rows, i = [], 0
    while i < len(lines):
        count = 1
        if lines[i].count('"') % 2 and re.search(r'(^|[,;\t|])"[^"]*$', lines[i][-1000:]):
            count = next((k for k, line in enumerate(lines[i + 1 : i + 20], 2) if line.count('"') % 2), 1)
        rows.append("\n".join(lines[i : i + count]))
        i += count
    return rows


def start_and_rate(lines: Sequence[str]) -> tuple[float, float] | None:
    """Some wearables head each column with two bare numbers: the Unix time of the start, and the rate."""
    firsts = [number(re.split(r"[,;\s]", line.strip())[0], ".") for line in lines[:3]]
    if len(firsts) < 3 or firsts[0] is None or firsts[1] is None or firsts[2] is None:
        return None
    return (firsts[0], firsts[1]) if 1e9 < firsts[0] < 2.2e9 and 0 < firsts[1] < 1e5 and abs(firsts[2]) < 1e7 else None


def _sample(lines: Sequence[str]) -> list[str]:
    some = lines[:: len(lines) // (4 * _SAMPLE) + 1]
    numbered = [line for line in some if re.search(r"\d", line) and not re.match(r"\s*(#[^N]|%|//)", line)]
    return numbered[:: len(numbered) // _SAMPLE + 1]


def find_separator(lines: Sequence[str], decimal: str | None) -> str:
    """The separator that leaves the fewest characters outside numbers and times. A lone column gets a tab."""
    shown = [line[:400] for line in lines]

    def stray(separator: str) -> tuple[float, float]:
        """In the median row, and in all."""
        counts, split = [], 0
        if separator != SPACES and not any(separator in line for line in shown):
            return math.inf, math.inf
        for row in (split_row(line, separator) for line in shown):
            kinds = [kind_of(cell) for cell in row]
            split += len(row) > 1 and (NUMBER in kinds or MEASURE in kinds)
            counts.append(sum(len(c.replace(" ", "")) for c, kind in zip(row, kinds, strict=True) if kind == TEXT))
        if split < max(0.25 * len(shown), 1):
            return math.inf, math.inf
        return (2 * median(counts), math.inf) if separator == SPACES else (median(counts), sum(counts))

    lone = sum(kind_of(line) in (NUMBER, MEASURE) for line in shown) > len(shown) / 2
    separators = [*"\t;|" * (not lone), *"," * (decimal != "," or not lone), SPACES]
    candidates = {separator: stray(separator) for separator in separators}
    best = min(candidates, key=candidates.__getitem__)
    return best if candidates[best][0] < math.inf else "\t"


def _is_decimal_comma(lines: Sequence[str], start: int, stop: int) -> bool:
    """Whether rows like 12,5 are one number each, not two."""
    rows = [line.strip() for line in lines[start : min(stop, start + 2000)] if line.strip()]
    found = [re.fullmatch(r"([+-]?[\d.]+)(?:,(\d+(?:[eE][+-]?\d+)?))?", row) for row in rows]
    pairs = [(match[1], match[2]) for match in found if match]
    if len(pairs) < 0.9 * len(rows) or any(re.search(r"\.(?!\d{3}\b)|^0\.", whole) for whole, _ in pairs):
        return False
    header = next((line for line in reversed(lines[:start]) if line.strip() and not COMMENT.match(line)), None)
    if header is not None and len([name for name in split_row(header, ",") if name.strip()]) >= 2:
        return False
    if any(part is None or re.match(r"0\d", part) or whole == "-0" for whole, part in pairs):
        return True
    wholes = [float(whole.replace(".", "")) for whole, _ in pairs]
    if wholes == sorted(set(wholes)) or (len(pairs) >= 60 and any(len(part) > 1 for _, part in pairs)):
        return False
    if header is not None:
        return True
    raise InputError(
        f"line {start + 1}, {rows[0]!r}, could be one number with a decimal comma or two numbers; "
        "add a header line, or give ",
        Option("decimal", ","),
        " or ",
        Option("decimal", "."),
    )


class _RowPattern:
    """The commonest pattern of numbers and times in a row, and which lines follow it."""

    def __init__(self, lines: Sequence[str], sample: Sequence[str], separator: str) -> None:
        self.lines = lines
        self.cells = cache(lambda i: split_row(lines[i], separator))
        self.kinds = cache(lambda i: [kind_of(cell) for cell in self.cells(i)])
        votes: Counter[tuple[tuple[int, str], ...]] = Counter()
        for line in sample:
            kinds = [kind_of(cell) for cell in split_row(line, separator)]
            if NUMBER in kinds or MEASURE in kinds:
                pattern = tuple((i, kind) for i, kind in enumerate(kinds) if kind in (NUMBER, MEASURE, TIME))
                votes[pattern] += len(pattern) * (1 if kinds[0] == TEXT else 4)  # "key,value" lines count for little
        if not votes:
            raise InputError("it holds no table of numbers; give a table with one row a sample")
        self.pattern = votes.most_common(1)[0][0]
        self.width = self.pattern[-1][0] + 1

    def _tally(self, i: int) -> tuple[int, list[str]]:
        """How many cells of a line follow the pattern, and the cells that break it."""
        kinds, cells = self.kinds(i), self.cells(i)
        present = [(place, kind) for place, kind in self.pattern if place < len(kinds) and kinds[place] != MISSING]
        wrong = [cells[p] for p, kind in present if kinds[p] != kind and (kind, kinds[p]) != (MEASURE, NUMBER)]
        return len(present) - len(wrong), wrong

    def _fits(self, i: int) -> bool:
        right, wrong = self._tally(i)
        if wrong or not self.lines[i].strip() or (self.kinds(i)[0] == TEXT and COMMENT.match(self.lines[i])):
            return False
        return right > 0 or all(
            p < len(self.cells(i)) and self.cells(i)[p].strip()[:1].isalpha() for p, _ in self.pattern
        )

    def _spoilt(self, i: int) -> bool:
        """Data with a bad cell, which must be reported rather than pass for a header or a footer."""
        right, wrong = self._tally(i)
        if not wrong or re.search("[:=]", wrong[0]) or COMMENT.match(self.lines[i]):
            return False
        if right and len(wrong) == 1 and re.search(r"\d[.,]\d|^\W*\d", wrong[0]):
            return True
        under_titles = i > 0 and not COMMENT.match(self.lines[i - 1]) and set(self.kinds(i - 1)) == {TEXT}
        place, kind = self.pattern[0]
        if right and len(self.cells(i)) >= self.width and self.kinds(i)[place] == kind:
            return under_titles or (i > 0 and self._fits(i - 1))
        return under_titles and bool(re.fullmatch(r"\s*[a-z]+ -?\d+" + ("" if right else r"[.,]\d+"), wrong[0]))

    def _heading(self, i: int) -> bool:
        right, wrong = self._tally(i)
        return len(wrong) > right and not (self.width > 1 and COMMENT.match(self.lines[i]) and len(wrong) == 1)

    def _filled(self, indices: range) -> Iterator[int]:
        return (i for i in indices if self.lines[i].strip())

    def _summary(self, i: int) -> bool:
        return bool(_SUMMARY.fullmatch(self.cells(i)[0]))

    def stop(self) -> int:
        """The line after the last row of data. A stray row of numbers in a footer has no data above it."""
        for i in self._filled(range(len(self.lines) - 1, -1, -1)):
            if not (self._fits(i) or self._spoilt(i)):
                continue
            earlier = list(islice(self._filled(range(i - 1, -1, -1)), 8))
            if self._summary(i) and not all(map(self._summary, earlier)):
                continue
            if len(earlier) < 8 or any(map(self._fits, earlier[:2])):
                return i + 1
        raise InputError("it holds no table of numbers; give a table with one row a sample")

    def start(self, stop: int) -> int:
        for i in self._filled(range(2 if start_and_rate(self.lines[:3]) else 0, stop)):
            if not (self._fits(i) or self._spoilt(i)) or len(self.cells(i)) < self.width or self._numbers_columns(i):
                continue
            later = list(islice(self._filled(range(i + 1, stop)), _RUN))
            titles = [j for j in later[: 2 if self.width == 1 else _RUN] if self._heading(j)]
            repeated = all(self.lines[j] in self.lines[:i] for j in titles)
            if repeated and sum(not self._fits(j) for j in later) <= max(len(later) / 2, 1):
                return i
        raise InputError("its rows of numbers differ in shape; give a table with the same columns in each row")

    def _numbers_columns(self, i: int) -> bool:
        """pandas heads unnamed columns 0, 1, 2 and so on."""
        labels = [cell.strip() for cell in self.cells(i)]
        labels = labels[1:] if labels[0] == "" else labels
        counted = len(self.cells(i)) > 1 and labels == [str(k) for k in range(len(labels))]
        return counted and i == 0 and len(self.lines) > 1 and self.lines[1].count(".") >= len(labels)
