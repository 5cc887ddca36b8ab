"""Tells axes from signals among the columns of a table or the variables of a file, and puts the signals on one."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.clock import read_clock
from stillwave.core.notes import Note, Option
from stillwave.core.recording import Axis
from stillwave.core.units import seconds_in

_TIME = re.compile(r"\b(time|timer|timestamps?|stamp|date|datetime|elapsed|epoch|utc|zeit|temps|tiempo|tempo|tijd)\b")
_SHORT_TIME = re.compile(r"t|ts|times|x|x axis|x value|x values|millis|micros|seconds?|secs?|ms|minutes|hours")
_INDEX = re.compile(
    r"\b(index|idx|samples?|counter|seq|sequence|frame|packet|record|row|nr|unnamed)\b|^(n|i|k|no|id|year|month|day|hour|minute)$"
)
_OTHER_AXIS = re.compile(
    r"\b(wave ?numbers?|wavelengths?|lambda|shift|freq|frequency|depth|theta|ppm|energy|mass|m z|nm|cm 1|hz|ev)\b"
)
_SINCE = re.compile(r"(\w+) since (\d{4}-\d\d-\d\d.*)")
_UNIX_EPOCH, _SPREADSHEET_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1899, 12, 30)


@dataclass(frozen=True, eq=False)
class Series:
    """A column of numbers. Clock times and dates arrive as seconds from `origin`, with `clock` set."""

    name: str
    values: Array
    unit: str = ""
    clock: bool = False
    origin: datetime | None = None
    doubt: str = ""
    """What was assumed about the unit of these time stamps."""
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Timeline:
    """Which rows are samples, which sample each is, and when."""

    rows: slice
    places: Array | None = None
    fs: float | None = None
    axis: Axis | None = None
    start: datetime | None = None
    assumed: bool = False
    even: bool = False
    notes: list[str] = field(default_factory=list)

    def spread(self, values: Array) -> Array:
        """A column as samples, with NaN where time jumps."""
        if self.places is None:
            return values[self.rows]
        samples = np.full(self.places[-1] + 1, np.nan, np.result_type(values, np.float32))
        samples[self.places] = values[self.rows]
        return samples

    def gather(self, samples: Array, values: Array) -> Array:
        """The column `values` with `samples` put back in their rows."""
        column = values.astype(np.result_type(values, samples))
        column[self.rows] = samples if self.places is None else samples[self.places]
        return column


def roles(columns: Sequence[Series], ordered: bool = True) -> list[str]:
    """Each column as "time", "index", "axis" or "signal". If `ordered`, the first may be an axis by shape alone."""
    found = [_role(column, first=ordered and i == 0) for i, column in enumerate(columns)]
    if len(found) > 2 and found[0] == "index" and not columns[1].name:
        found[1] = _role(columns[1], first=ordered)
    if len(found) == 1 and not columns[0].clock and not _TIME.search(_words(columns[0].name)):
        return ["signal"]
    return found


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _role(column: Series, first: bool) -> str:
    if column.clock:
        return "time"
    words, unit = _words(column.name), _SINCE.sub(r"\1", column.unit)
    timed = bool(seconds_in(unit) or (_TIME.search(words) and not _OTHER_AXIS.search(_words(unit))))
    short = bool(_SHORT_TIME.fullmatch(words) or re.fullmatch(r"t (s|ms|us|ns|sec|min|h)", words))
    other = bool(_OTHER_AXIS.search(f"{words} {_words(unit)}"))
    counted = bool(_INDEX.search(words)) or unit.casefold() == "sequence"
    if not (first or timed or short or other or counted) or np.iscomplexobj(column.values):
        return "signal"
    head = column.values[:200_000].astype(float, copy=False)
    steps = np.diff(head[np.isfinite(head)])
    fewer, more = sorted((np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))
    if not more:
        return "signal"
    if timed:
        return "time" if fewer <= 0.1 * more else "signal"
    counts = np.mean(steps == 1) >= 0.85 and head[0] % 1 == 0
    if (counted and (counts or not fewer)) or (words in ("ms", "millis") and 0 < fewer <= 0.5 * more):
        return "index"
    steady = not fewer and more >= 0.5 * len(steps)
    if steady and short and not unit and not (counts and words == "x"):
        return "time"
    if counts and (first or short):
        return "index"
    usual = np.median(np.abs(steps))
    even = np.mean(np.abs(np.abs(steps) - usual) <= 0.3 * usual) >= 0.95
    if steady and (other or short or (first and (even or (not words and len(steps) >= 20)))):
        return "axis" if words and (unit or other or not even) else "time"
    return "signal"


def timeline(columns: Sequence[Series], kinds: Sequence[str], stated: float | None, given: float | None) -> Timeline:
    """The timeline of columns in the roles `kinds`. The file may have `stated` a rate, and the user `given` one."""
    clocks = [in_seconds(column) for column, kind in zip(columns, kinds, strict=True) if kind == "time"]
    moving = [clock for clock in clocks if np.fmax.reduce(clock.values) > np.fmin.reduce(clock.values)]
    others = [column for column, kind in zip(columns, kinds, strict=True) if kind == "axis"]
    if others and not moving:
        return Timeline(slice(None), fs=stated, axis=Axis(others[0].name, others[0].values, others[0].unit))
    if not moving:
        return Timeline(slice(None), fs=stated, start=next(filter(None, map(_start, clocks)), None))
    best = max(moving, key=lambda c: (round(np.mean(np.diff(c.values[:10_000]) != 0), 1), not c.doubt, not c.clock))
    stamps, rows, notes = _whole(best)
    clock = read_clock(stamps)
    fs, assumed, tick = clock.fs, bool(best.doubt), 1.0
    known = given or stated
    if known and assumed:  # the rate shows the unit of the stamps
        tick = next((t for t in (1, 1e-3, 1e-6, 1e-9, 60, 3600) if math.isclose(fs / t, known, rel_tol=0.05)), 0)
        assumed, tick = not tick, tick or 1.0
        fs /= tick
    if stated and (math.isclose(fs, stated, rel_tol=0.01) or clock.jitter > 0.5 or (assumed and fs == 1)):
        fs, assumed = stated, False
    elif stated:
        notes.append(f"The header says {stated:g} Hz but the time stamps say {fs:g} Hz; the time stamps are used.")
    if assumed and not given:
        notes.append(Note(f"{best.doubt}, which gives {fs:g} Hz; ", Option("fs"), " overrides that."))
    if clock.places is not None:
        stamps = np.interp(np.arange(clock.places[-1] + 1), clock.places, stamps)
    axis = Axis(best.name or "first column", stamps * tick if tick != 1 else stamps, "s")
    start = next(filter(None, map(_start, [best, *clocks])), None)
    notes += [best.remark] * bool(best.remark)
    even = clock.jitter < 0.01 and (bool(start) or stamps[0] == 0)
    return Timeline(rows, clock.places, fs, axis, start, assumed and not given, even, notes + clock.notes)


def in_seconds(column: Series) -> Series:
    if column.clock:
        return column
    values, unit, origin, doubt = column.values.astype(float, copy=False), column.unit, None, ""
    words = _words(column.name).split()
    if since := _SINCE.fullmatch(unit):
        unit = since[1]
        with suppress(ValueError):
            origin = datetime.fromisoformat(since[2])
    tick = seconds_in(unit) or next(filter(None, map(seconds_in, reversed(words))), None)
    first = abs(values[np.isfinite(values)][0])
    unix = next((t for t in (1, 1e-3, 1e-6, 1e-9) if 9e8 < first * t < 2.2e9), None)
    if unix and tick in (None, unix) and not origin:
        tick, origin = unix, _UNIX_EPOCH
    elif not tick and 20_000 < first < 80_000 and _counts_days(values, words):
        values, tick, origin = np.round(86_400 * values, 3), 1, _SPREADSHEET_EPOCH
    elif not tick:
        what = f"The time column {column.name!r}" if column.name else "The first column rises like time. It"
        tick, doubt = 1, f"{what} has no unit and is taken as seconds"
    return replace(column, values=values * tick if tick != 1 else values, unit="s", origin=origin, doubt=doubt)


def _counts_days(values: Array, words: list[str]) -> bool:
    """Whether these are a spreadsheet's dates: by name, or by a step that is round only in days."""
    step = 86_400 * abs(np.nanmedian(np.diff(values[:1000])))
    return bool({"date", "datetime"} & set(words) or np.isclose(step, [0.1, 0.5, 1, 2, 5, 10, 30, 60], 1e-3).any())


def _start(clock: Series) -> datetime | None:
    known = clock.values[:1000][np.isfinite(clock.values[:1000])]
    return clock.origin + timedelta(seconds=float(known[0])) if clock.origin and known.size else None


def _whole(clock: Series) -> tuple[Array, slice, list[str]]:
    """Stamps with no holes. A row without one is a sample, unless it is above or below all the others (a total)."""
    finite = np.isfinite(clock.values)
    if finite.all():
        return clock.values, slice(None), []
    known = np.flatnonzero(finite)
    rows = slice(int(known[0]), int(known[-1]) + 1)
    outside = len(finite) - (rows.stop - rows.start)
    notes = [f"Rows at the ends with no time stamp ({outside:,}) are not taken as samples."] if outside else []
    return np.interp(np.arange(rows.start, rows.stop), known, clock.values[known]), rows, notes
