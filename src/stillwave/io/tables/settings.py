"""The rate and the start that the lines above a table state."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise, zip_longest

from stillwave.data.schema.dates import moment
from stillwave.data.units import DATE, seconds_in
from stillwave.io.tables.cells import PLAIN, number
from stillwave.io.tables.cutting import split_row
from stillwave.io.tables.finder import Frame, start_and_rate

_RATE = (
    r"sampl(?:e|ing)[ _-]*(?:rate|freq(?:uency)?)|(?:scan|data|acquisition)[ _]?rate|samples per second"
    r"|abtastrate|messrate|[ée]chantillonnage|muestreo|fs|^\W*rate"
)
_INTERVAL = (
    r"(?:sampl(?:e|ing)|time|x)[ _-]*(?:interval|period|step|increment)|delta[ _]?[xt]|^\W*(?:increment|interval|dt|ts)"
)
_STATED = re.compile(
    rf"(?i)(?<![a-z])(?:(?P<rate>{_RATE})|{_INTERVAL})[ _]*(?:in )?[(\[]?(?P<before>[a-zµμ/]*)[)\]]?[\s\"':=,;|]+"
    r"(?P<value>\d+(?:[.,]\d+)*(?:e[+-]?\d+)?)(?![:\d])[\s\"',;]*(?P<after>[a-zµμ/]*)"
)
_PER_SECOND = re.compile(r"([kKMG]?)(?i:hz|hertz|sps|s/s|sa/s|samples/s(?:ec(?:ond)?)?)")
_FIRST = re.compile(rf"(?i)(?:start|x ?origin): ({PLAIN})")
_START = re.compile(r"(?i)\W*(?:(?:start|begin|acquisition|recording)[ _]?)?(?:date|time|date\W?time|start|started)\b")


def stated_times(frame: Frame, decimal: str) -> tuple[float | None, datetime | None, float]:
    """The rate, the start, and the second at which an oscilloscope says that its capture begins."""
    rows = [*(split_row(line, frame.separator) for line in frame.above[-2:]), *frame.opening[:2]]
    if len(frame.above) == 2 and (bare := start_and_rate(rows)):
        return bare[1], datetime.fromtimestamp(bare[0], UTC), 0
    stacked = list(_stacked(rows))
    first = next((float(found[1]) for found in map(_FIRST.fullmatch, stacked) if found), 0)
    return _stated_rate([*frame.above, *stacked], decimal), _start(frame.above), first


def _stacked(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Values that stand below their key, in a column of their own beside the table, as "key: value"."""
    for upper, lower in pairwise(rows[:-1]):
        for key, value, last in zip_longest(upper, lower, rows[-1], fillvalue=""):
            if not last.strip():
                yield f"{key}: {value}"


def _stated_rate(lines: Sequence[str], decimal: str) -> float | None:
    for line in lines:
        found = _STATED.search(re.sub(r"^\s*(\S+) (\w+)/sample\s*$", r"interval: \1 \2", line[:2000]))
        if not found:
            continue
        written = found["value"]
        if line[found.start("value") - 1] == ",":
            written = written.partition(",")[0]  # one value for each channel
        value = number(written, decimal) or number(written, ".") or number(written, ",")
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
