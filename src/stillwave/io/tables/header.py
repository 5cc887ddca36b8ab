"""The names and units of a table's columns, from the lines above it or from labels in its rows."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from stillwave.data.schema.roles import names_axis
from stillwave.data.units import is_unit, split_title
from stillwave.io.tables.cells import COMMENT, NUMBER, TEXT, TIME, from_text, kind_of, label_in, number
from stillwave.io.tables.cutting import SPACES, split_row
from stillwave.io.tables.finder import Frame

_MOST_ROWS = 8  # of titles, units, and remarks on each column
_PLAINER = str.maketrans("（）［］\xa0\n", "()[]  ", "\r")
_LIST = re.compile(r"""(?i)\b(?:labels?|col(?:umn)?s?|names?|fields|channels|format)["']?\s*[:=]+\s*(\[[^][]*\]|.*)""")
_NUMBERED = re.compile(r"(?i)\W*col(?:umn)?\.? ?#?(\d+)\s*[:=)-]?\s+(.+)")


def read_titles(frame: Frame) -> list[tuple[str, str]]:
    """The name and unit of each column. There may be more or fewer than columns."""
    labels = [label_in(cell) if frame.labelled else None for cell in frame.opening[-1]]
    if any(labels):
        return [split_title(label or "") for label in (None, *labels)]
    rows = _title_rows(frame) or [_listed(frame) or [""]]
    running = _runs_one_way([row[0] for row in frame.opening])
    best = max(range(len(rows)), key=lambda i: (_merit(rows[i][: frame.width], running), i))
    units = next((row for row in rows[best + 1 :] if any(map(_is_unit, row))), None)
    first = "" if _is_setting(rows[best]) else rows[best][0]
    names = [first or next((row[0] for row in rows if row is not units and names_axis(row[0])), ""), *rows[best][1:]]
    units = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in units] if units else _keyed_units(frame)
    return [_paired(*pair) for pair in zip_longest(names, units, fillvalue="")]


def _title_rows(frame: Frame) -> list[list[str]]:
    """The last lines above the table that have a cell for each column. Rules and empty lines do not count."""
    rows: list[list[str]] = []
    for line in reversed(frame.above[-2 * _MOST_ROWS :]):
        if not re.search(r"[\w%°]", line):
            if rows and not _are_units(rows[0]):
                break
        elif cells := _titles(line, frame):
            rows.insert(0, cells)
        else:
            break
    return rows[-(_MOST_ROWS if frame.width > 1 else 1 + bool(rows and _are_units(rows[-1]))) :]


def _titles(line: str, frame: Frame) -> list[str] | None:
    """The cells of a line, each above its column, if the line can be read so."""
    comment = COMMENT.match(line) if not line.startswith(frame.separator) else None
    if comment and re.match(r"\w|[(\[\"']", line[comment.end() :]):
        line = line[comment.end() :]
    if (listed := _LIST.match(line)) and not listed[1].startswith(frame.separator):
        line = listed[1]
    elif len(frame.opening[0]) == 1 and re.search(r"[:=]\s*\S" if comment else r"\w[,;]\S", line):
        return None  # a setting
    first = frame.opening[0]
    cells = [from_text(cell.lstrip("#") if comment else cell) for cell in split_row(line, frame.separator)]
    if all(kind_of(cell) == NUMBER and "." in cell for cell in cells):
        return None
    if frame.separator != SPACES and len(aligned := _aligned(cells, first)) >= min(len(first), frame.width):
        return aligned
    if comment and re.search(r"[:=] ", line):
        return None
    splittings = list(_splittings(line, first)) if comment or frame.separator == SPACES else []
    if fitting := next((row for row in (cells, *splittings) if len(row) in (len(first), frame.width)), None):
        return fitting
    if len(cells) == len(first) - 1 and first[0].startswith('"') and line.startswith('"') and not names_axis(cells[0]):
        return ["", *cells]  # R gives its row names no title
    return cells if len(cells) > 1 and names_axis(cells[0]) and set(map(kind_of, cells)) == {TEXT} else None


def _splittings(line: str, first: Sequence[str]) -> Iterator[list[str]]:
    """The ways in which people part titles, whatever parts the numbers."""
    words = re.findall(r"[^\s,;]+(?: ?[(\[][^()\[\]]*[)\]])?", line)
    stamped = words[:1] * all(kind_of(cell) == TIME for cell in first[:2]) + words  # a date, then a time
    for row in (words, re.split(r"\s{2,}|\t", line.strip()), re.split("[,;|]", line), stamped):
        yield [from_text(cell) for cell in row]


def _aligned(cells: list[str], first: Sequence[str]) -> list[str]:
    """Separators that are doubled to line titles up with numbers, in either, part nothing."""
    titles, places = list(filter(None, cells)), [i for i, cell in enumerate(first) if cell.strip()]
    last_title = max((i for i, cell in enumerate(cells) if cell), default=0)
    if len(titles) != len(places) or len(cells) == len(first) or not (cells[0] and places[0] == 0):
        return cells
    if last_title < len(titles) and len(first) < 2 * len(titles) - 1:  # no doubling: the first row has a gap
        return cells
    placed = dict(zip(places, titles, strict=True))
    return [placed.get(i, "") for i in range(len(first))]


def _runs_one_way(cells: Sequence[str]) -> bool:
    values = [number(cell, ".") or number(cell, ",") or 0 for cell in cells]
    return sorted(values) in (values, values[::-1])


def _is_setting(row: Sequence[str]) -> bool:
    return row[0].endswith(("=", ":"))


def _merit(row: Sequence[str], running: bool) -> float:
    """How well a row names its columns. Names differ, are seldom units or numbers, and call a `running` one an axis."""
    words = [cell for cell in set(row) if cell]
    plain = sum(kind_of(cell) == TEXT and not _is_unit(cell) for cell in words)
    heads_axis = not row[0] or (names_axis(row[0]) and not _is_unit(row[0]) and not _is_setting(row))
    return (len(words) + plain) / 2 + (running and heads_axis and TIME not in map(kind_of, words))


def _is_unit(cell: str) -> bool:
    return is_unit(cell) or bool(re.fullmatch(r"[(\[].*[)\]]", cell))


def _are_units(row: Sequence[str]) -> bool:
    return sum(map(_is_unit, row)) >= max(sum(map(bool, row)) / 2, 1)


def _paired(title: str, unit: str) -> tuple[str, str]:
    title = unicodedata.normalize("NFC", title).translate(_PLAINER)
    name, own = split_title(title)
    unit = unit if kind_of(unit) == TEXT or unit == "%" else ""
    return (name, own) if not unit or own == unit else (title, unit)


def _listed(frame: Frame) -> list[str]:
    """Names anywhere among the remarks: a line for each column, or a list as long as a row."""
    numbered = {int(found[1]): found[2].strip() for found in map(_NUMBERED.fullmatch, frame.above) if found}
    if len(numbered) >= frame.width:
        return [numbered[i] for i in sorted(numbered)]
    for line in reversed(frame.above[-200:]):
        lists = [found[1].strip("[]") for found in _LIST.finditer(line[:10_000])]
        bare = COMMENT.sub("", line, count=1) if COMMENT.match(line) else line
        for listed in (*lists, bare):
            for row in _splittings(listed, frame.opening[0]):
                fitting = len(row) == frame.width and set(map(kind_of, row)) == {TEXT}
                titled = fitting and len(row) > 1 and names_axis(row[0]) and not re.search("[:=]", listed)
                if titled or (fitting and listed in lists):
                    return row
    return []


def _keyed_units(frame: Frame) -> list[str]:
    """A line such as "Y_Unit_Label, V, A", whose values stand above their columns."""
    for line in reversed(frame.above):
        if "unit" in line[:40].casefold():
            cells = split_row(line, frame.separator) if frame.width > 1 else re.split(r"[,;:=\t]+", line)
            key, *units = map(from_text, cells)
            if re.search(r"(?i)^\W*(y|vertical|signal)?[ _]?units?(\b|_)", key) and any(units):
                return ["", *units] if frame.width > 1 else units[:1]
    return []
