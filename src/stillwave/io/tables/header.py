"""What the lines above a table say: names, units, the rate and the start."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise, zip_longest

from stillwave.core.units import is_unit, seconds_in, split_title
from stillwave.io.tables.cells import COMMENT, DATE, TEXT, TIME, from_text, kind_of, number
from stillwave.io.tables.dates import moment
from stillwave.io.tables.finder import SPACES, Frame, split_row, start_and_rate

_RATE = (
    r"sampl(?:e|ing)[ _-]*(?:rate|freq(?:uency)?)|(?:scan|data|acquisition)[ _]?rate|samples per second"
    r"|abtastrate|fs|^\W*rate"
)
_INTERVAL = (
    r"(?:sampl(?:e|ing)|time|x)[ _-]*(?:interval|period|step|increment)|delta[ _]?[xt]|^\W*(?:increment|interval|dt|ts)"
)
_STATED = re.compile(
    rf"(?i)(?<![a-z])(?:(?P<rate>{_RATE})|{_INTERVAL})[ _]*(?:in )?[(\[]?(?P<before>[a-zµμ/]*)[)\]]?[\s\"':=,;|]+"
    r"(?P<value>\d+(?:[.,]\d+)*(?:e[+-]?\d+)?)(?![:\d])[\s\"',;]*(?P<after>[a-zµμ/]*)"
)
_PER_SECOND = re.compile(r"([kKMG]?)(?i:hz|hertz|sps|s/s|sa/s|samples/s(?:ec(?:ond)?)?)")
_START = re.compile(r"(?i)\W*(?:(?:start|begin|acquisition|recording)[ _]?)?(?:date|time|date\W?time|start|started)\b")


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    fs: float | None = None
    start: datetime | None = None


def read_header(frame: Frame) -> Header:
    if len(frame.above) == 2 and (bare := start_and_rate([*frame.above, *frame.opening])):
        return Header([], [], bare[1], datetime.fromtimestamp(bare[0], UTC))
    rows = [row for line in frame.above[-8:] if (row := _titles(line, frame))]
    top = len(rows)
    while top and len(rows[top - 1]) >= frame.width and len(rows) - top < 3:
        top -= 1
    rows = rows[top:]
    names, units = rows[-1] if rows else [], []
    for upper, lower in zip(rows[-2::-1], rows[::-1], strict=False):
        if _are_units(lower) and sum(map(bool, upper)) >= sum(map(bool, lower[: frame.width])):
            names, units = upper, [re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in lower]
            break
    else:
        units = _keyed_units(frame)
    pairs = [_paired(name, unit) for name, unit in zip_longest(names, units, fillvalue="")]
    lines = [*frame.above, *_stacked(frame)]
    return Header([name for name, _ in pairs], [unit for _, unit in pairs], _stated_rate(lines), _start(frame.above))


def _paired(title: str, unit: str) -> tuple[str, str]:
    name, own = split_title(title)
    unit = unit if kind_of(unit) == TEXT or unit == "%" else ""
    return (name, own) if not unit or own == unit else (title, unit)


def _titles(line: str, frame: Frame) -> list[str]:
    """The cells of a line that may name columns. A rule or an empty line has none."""
    if not re.search(r"[\w%°]", line):
        return []
    if (comment := COMMENT.match(line)) and not line.startswith(frame.separator):
        bare = line[comment.end() :]
        line = bare if re.match(r"\w|[(\[\"']", bare) else line
    line = re.sub(r"(?i)^(labels?|columns?|names?|fields)\s*[:=]+\s*", "", line)
    if frame.width == 1 and re.search(r"[:=]\s*\S", line[1:]) and comment:
        return [""]
    cells = split_row(line, frame.separator)
    if frame.separator == SPACES:
        first = split_row(frame.opening[0], SPACES)
        bracketed, spaced = re.findall(r"\S+(?: ?[(\[][^)\]]*[)\]])?", line), re.split(r"\s{2,}|\t", line.strip())
        stamped = bracketed[:1] * all(kind_of(cell) == TIME for cell in first[:2]) + bracketed  # a date, then a time
        cells = next(
            (row for row in (cells, bracketed, spaced, line.split(","), stamped) if len(row) == len(first)), [""]
        )
    return [from_text(cell) for cell in cells]


def _are_units(row: Sequence[str]) -> bool:
    filled = [cell for cell in row if kind_of(cell) == TEXT or cell == "%"]
    known = sum(is_unit(cell) or bool(re.fullmatch(r"[(\[].*[)\]]", cell)) for cell in filled)
    return known >= max(len(filled) / 2, 1) and not {"x", "y"} <= {cell.casefold() for cell in row}


def _keyed_units(frame: Frame) -> list[str]:
    """A line such as "Y_Unit_Label, V, A", whose values stand above their columns."""
    for line in reversed(frame.above):
        key, *units = (from_text(cell) for cell in split_row(line, frame.separator) or [""])
        if re.search(r"(?i)^(y|vertical|signal)?[ _]?units?(\b|_)", key) and any(units):
            return ["", *units]
    return []


def _stacked(frame: Frame) -> Iterator[str]:
    """Values that stand below their key, in a column of their own beside the table, as "key: value"."""
    lines = [*frame.above[-2:], *frame.opening]
    rows = [split_row(line, frame.separator) for line in lines]
    for upper, lower in pairwise(rows[:-1]):
        for key, value, last in zip_longest(upper, lower, rows[-1], fillvalue=""):
            if not last.strip():
                yield f"{key}: {value}"


def _stated_rate(lines: Sequence[str]) -> float | None:
    for line in lines:
        found = _STATED.search(re.sub(r"^\s*(\S+) (\w+)/sample\s*$", r"interval: \1 \2", line[:2000]))
        if not found:
            continue
        written = found["value"]
        value = number(written, ".") or number(written, ",") or number(written.partition(",")[0], ".")
        if line[found.start("value") - 1] == ",":
            value = number(written.partition(",")[0], ".")  # one value for each channel
        if not value or not 1e-30 < value < 1e30:
            continue
        for unit in (found["before"], found["after"]):
            if prefix := _PER_SECOND.fullmatch(unit):
                return value * {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}[prefix[1]]
            if tick := seconds_in(re.sub(r"(?i)/(sample|point)$", "", unit)):
                return float(f"{1 / (value * tick):.15g}")
        if not found["before"]:
            return value if found["rate"] else float(f"{1 / value:.15g}")
    return None


def _start(lines: Sequence[str]) -> datetime | None:
    keyed = " ".join(line[:200] for line in reversed(lines) if _START.match(line))
    date, clock = re.search(rf"(?<![\d:.])({DATE})", keyed), re.search(r"\d\d?:\d\d:\d\d([.,]\d+)?( [AP]M)?", keyed)
    return moment(f"{date[0]} {clock[0]}") if date and clock else None
