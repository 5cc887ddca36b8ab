"""Tells axes from signals among the columns of a table or the variables of a file, and puts the signals on one."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.data import epochs
from stillwave.data.clock import read_clock, with_lost_rows
from stillwave.data.recording import Axis
from stillwave.data.stamps import whole_step
from stillwave.data.units import seconds_in, split_title

_TIME = re.compile(r"\b(time|timer|timestamps?|stamp|date|datetime|elapsed|epoch|utc|zeit|temps|tiempo|tempo|tijd)\b")
_PLAIN_TIME = re.compile(r"(date ?)?time ?(stamps?)?( (s|ms|us|ns))?")
_CALENDAR = re.compile(r"year|yy|yyyy|month|mo|day|dd|doy|hour|hh|minute|mm|mn")
_SHORT_TIME = re.compile(r"t|ts|times|x|x axis|x value|x values|millis|micros|seconds?|secs?|ms|minutes|hours")
_INDEX = re.compile(
    r"\b(index|idx|samples?|counter|seq|sequence|frame|packet|record|row|nr|unnamed)\b|^(n|i|k|no|id|year|month|day|hour|minute)$"
)
_OTHER_AXIS = re.compile(
    r"\b(wave|wave ?numbers?|wavelengths?|wl|wn|pixels?|lambda|shift|freq|frequency|depth|theta|ppm|energy|mass"
    r"|m z|nm|cm 1|hz|ev)\b"
)
_SINCE = re.compile(r"(\w+) since (\d{4}-\d\d-\d\d.*)")
_FEWEST_PACKETS = 8  # with fewer, a column that rises in steps is a measurement
_TICKS = {1e-9: "nanoseconds", 1e-6: "microseconds", 1e-3: "milliseconds", 1.0: "seconds", 86_400.0: "days"}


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
    tick: float = 1.0
    tick_unit: str = ""
    """The unit that these stamps had before they were turned into seconds, and its length."""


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


def names_axis(title: str) -> bool:
    """Whether a title, by itself, speaks of time, a counter or another axis."""
    words = _words(split_title(title)[0])
    return bool(_SHORT_TIME.fullmatch(words) or any(names.search(words) for names in (_TIME, _INDEX, _OTHER_AXIS)))


def stacking_axes(columns: Mapping[int, Series], kinds: Mapping[int, str], labelled: bool) -> list[int]:
    """The columns along which the series of a long table could run, best first. `labelled` tells of a text column."""
    if sum(bool(_CALENDAR.fullmatch(_words(column.name))) for column in columns.values()) > 1:
        return []  # the hour starts again each day
    times = [i for i, column in columns.items() if kinds[i] == "time" or _PLAIN_TIME.fullmatch(_words(column.name))]
    moving = {i: np.mean(np.diff(columns[i].values[:10_000]) != 0) for i in times}
    times = sorted(times, key=lambda i: -moving[i])[:1]
    if times and moving[times[0]] > 0.5:
        return times
    for i, column in columns.items():
        if not column.clock and _starts_again(column.values[:200_000]):
            named = _OTHER_AXIS.search(_words(f"{column.name} {column.unit}"))
            counts = np.nanmin(column.values) in (0, 1) and np.nanmedian(np.diff(column.values[:1000])) == 1
            if named or (not times and (labelled or not counts)):
                return [i, *times]
    return times or [i for i, kind in kinds.items() if kind == "axis" or (kind == "index" and labelled)][:1]


def _starts_again(values: Array) -> bool:
    """Whether a column runs one way, but for a few jumps back across most of its range."""
    steps = np.diff(values)
    steps = steps if np.count_nonzero(steps > 0) > np.count_nonzero(steps < 0) else -steps
    back = -steps[steps < 0]
    if not 0 < 15 * len(back) < np.count_nonzero(steps > 0) > 0.9 * len(steps):
        return False
    return bool(back.min() > (np.nanmax(values) - np.nanmin(values)) / 2)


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
    repeats_stamps = not fewer and more >= _FEWEST_PACKETS and not steady
    if repeats_stamps and not unit and ((short and words != "x") or (first and not words and head[0] > 1e8)):
        return "time"
    if counts and (first or short) and not (other and steady):
        return "index"
    usual = np.median(np.abs(steps))
    even = np.mean(np.abs(np.abs(steps) - usual) <= 0.3 * usual) >= 0.95
    if steady and (other or short or (first and (even or (not words and len(steps) >= 20)))):
        falls = np.median(steps) < 0 and abs(head[0]) < 1e8  # time does so only in a log that has its newest row first
        return "axis" if falls or (words and (unit or other or not even)) else "time"
    return "signal"


def timeline(columns: Sequence[Series], kinds: Sequence[str], stated: float | None, given: float | None) -> Timeline:
    """The timeline of columns in the roles `kinds`. The file may have `stated` a rate, and the user `given` one."""
    clocks = [in_seconds(column) for column, kind in zip(columns, kinds, strict=True) if kind == "time"]
    moving = [clock for clock in clocks if _moves(clock.values)]
    others = [column for column, kind in zip(columns, kinds, strict=True) if kind == "axis"]
    if not (others or stated or given):
        others = [column for column, kind in zip(columns, kinds, strict=True) if kind == "index" and _places(column)]
    if others and not moving:
        return Timeline(slice(None), fs=stated, axis=Axis(others[0].name, others[0].values, others[0].unit))
    if not moving:
        return Timeline(slice(None), fs=stated, start=next(filter(None, map(_start, clocks)), None))
    best = max(moving, key=lambda c: (round(np.mean(np.diff(c.values[:10_000]) != 0), 1), not c.doubt, not c.clock))
    stamps, rows, notes = _whole(best)
    clock = read_clock(stamps)
    may_lack_rows = clock.jitter > 0.5 and (np.diff(stamps) > 0).all()
    if may_lack_rows and (step := whole_step(stamps)) and clock.fs * step < 0.999:
        clock = with_lost_rows(stamps, step)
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
    axis = Axis(best.name or "first column", stamps * tick if tick != 1 else stamps, "s", best.tick, best.tick_unit)
    start = next(filter(None, map(_start, [best, *clocks])), None)
    notes += [best.remark] * bool(best.remark)
    even = clock.jitter < 0.01 and (bool(start) or stamps[0] == 0)
    return Timeline(rows, clock.places, fs, axis, start, assumed and not given, even, notes + clock.notes)


def _places(counter: Series) -> bool:
    """400, 401, ... may be wavelengths. A mere counter says so in its name, starts at 0 or 1, or wraps."""
    return bool(counter.values[0] > 1 and not _INDEX.search(_words(counter.name)) and all(np.diff(counter.values) > 0))


def _moves(values: Array) -> bool:
    return bool(values[-1] > values[0] or np.fmax.reduce(values) > np.fmin.reduce(values))


def in_seconds(column: Series) -> Series:
    if column.clock:
        return column
    values, unit, origin, doubt = column.values.astype(float, copy=False), column.unit, None, ""
    words = _words(column.name).split()
    if since := _SINCE.fullmatch(unit):
        unit = since[1]
        with suppress(ValueError):
            origin = datetime.fromisoformat(since[2])
    spelled = next(filter(seconds_in, [unit, *reversed(words)]), "")
    tick, remark = seconds_in(spelled), ""
    first = abs(next((value for value in values if math.isfinite(value)), math.nan))
    what = f"The time column {column.name!r}" if column.name else "The first column rises like time. It"
    unix = epochs.unix_tick(first)
    if unix and tick in (None, unix) and not origin:
        tick, origin = unix, epochs.UNIX
    elif not tick and epochs.counts_days(first, values, bool({"date", "datetime"} & set(words))):
        values, tick, origin = np.round(86_400 * values, 3), 1, epochs.SPREADSHEET
    elif not tick and (epoch := epochs.other_epoch(first, values)):
        tick, origin = epoch
        remark = "" if origin else f"{what} has no unit, and by its size is taken as {_TICKS[tick]} since some epoch."
    elif not tick:
        tick = 1e-9 if first > 1e10 and epochs.mean_step(values) > 1e5 else 1.0  # none in seconds is so old and slow
        doubt = f"{what} has no unit and is taken as {_TICKS[tick]}"
    stamps = replace(
        column, values=values * tick if tick != 1 else values, unit="s", origin=origin, doubt=doubt, remark=remark
    )
    return replace(stamps, tick=tick, tick_unit=spelled) if spelled and not origin else stamps


def _start(clock: Series) -> datetime | None:
    known = clock.values[:1000][np.isfinite(clock.values[:1000])]
    return clock.origin + timedelta(seconds=float(known[0])) if clock.origin and known.size else None


def _whole(clock: Series) -> tuple[Array, slice, list[str]]:
    """Stamps with no holes. A row without one is a sample, unless it is before time 0 or a total below the rest."""
    finite = np.isfinite(clock.values)
    if finite.all():
        return clock.values, slice(None), []
    known = np.flatnonzero(finite)
    stamps, by_packet = clock.values[known], np.median(np.diff(known)) > 1
    rows = np.arange(0 if by_packet or stamps[0] else known[0], len(finite) if by_packet else known[-1] + 1)
    beyond = (rows - rows.clip(known[0], known[-1])) * np.median(np.diff(stamps) / np.diff(known))
    left = len(finite) - len(rows)
    notes = [f"Rows at the ends with no time stamp ({left:,}) are not taken as samples."] if left else []
    return np.interp(rows, known, stamps) + beyond, slice(rows[0], rows[-1] + 1), notes
