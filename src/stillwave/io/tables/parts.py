"""Which rows of a table follow one another in time. Most tables are one part; a long table has one for each sensor."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.core.notes import listing
from stillwave.data.axes import Series, roles, stacking_axes
from stillwave.data.stacks import find_series
from stillwave.data.units import split_title
from stillwave.dsp.scaling import bridge
from stillwave.io.tables.arrow import distinct, to_numpy
from stillwave.io.tables.cells import TEXT, from_text, label_in
from stillwave.io.tables.columns import ANNOTATION, Column

_FEWEST = 16  # rows that make a series, and different values that make a measurement
_HEAD = 4096
_SHARED = 1.5  # sensors share a clock if all their stamps together are at most so many times those of a usual one


@dataclass(frozen=True, eq=False)
class Member:
    """A channel: some rows of one column. `slots` places them among the rows of its part, where those are others."""

    name: str
    unit: str
    column: int
    rows: Array
    slots: Array | None = None


@dataclass(frozen=True, eq=False)
class Part:
    """Channels on one timeline, which is read from these rows of the columns in `axes`, each in its role."""

    rows: Array
    axes: dict[int, str]
    members: list[Member]


def at(values: Array, rows: Array) -> Array:
    """`values[rows]`, with no copy where the rows are all of them."""
    return values if len(rows) == len(values) else values[rows]


def find_parts(
    columns: Sequence[Column], series: Mapping[int, Series], kinds: Mapping[int, str], rows: Array
) -> tuple[list[Part], list[str]]:
    """`series` are the columns of numbers and times by position, and `kinds` their roles."""

    def part(rows: Array, places: Sequence[int]) -> Part:
        members = [Member(series[i].name, series[i].unit, i, rows) for i in places if kinds[i] == "signal"]
        return Part(rows, {i: kinds[i] for i in places if kinds[i] != "signal"}, members)

    groups = _by_time_column(series, kinds)
    if len(groups) > 1:
        ends = [np.flatnonzero(~np.isnan(series[group[0]].values[rows]))[-1] + 1 for group in groups]
        return [part(rows[:end], group) for end, group in zip(ends, groups, strict=True)], []
    whole = part(rows, groups[0])
    if labelled := _by_labels(columns, whole):
        return labelled, []
    if stack := _stack(columns, series, kinds, rows):
        return _by_series(columns, series, stack)
    return list(_by_filled_rows(columns, series, whole)), []


def _by_time_column(series: Mapping[int, Series], kinds: Mapping[int, str]) -> list[list[int]]:
    """Channels of different rates each follow their own time column, which differs from the first in length or pace."""
    order = list(series)
    groups = [[order[0]]]
    for before, i, after in zip(order, order[1:], [*order[2:], None], strict=False):
        own, lead = series[i], series[groups[-1][0]]
        between = kinds[before] == kinds.get(after or -1) == "signal" != kinds[i] and kinds[groups[-1][0]] != "signal"
        if between and not own.clock and _differs(own, lead):
            groups.append([])
        groups[-1].append(i)
    return groups


def _differs(own: Series, lead: Series) -> bool:
    stems = {re.sub(r"\W|\d", "", name) for name in (own.name, lead.name)}
    alike = len(stems) == 1 or stems == {"time", "sample"}
    return alike and (own.name != lead.name or not np.array_equal(own.values, lead.values, equal_nan=True))


def _by_labels(columns: Sequence[Column], whole: Part) -> list[Part]:
    """Where each number has a label before it, and the labels of a column vary, each label is a channel."""
    labels = {}
    for member in whole.members:
        if member.column and columns[member.column - 1].labels:
            labels[member] = _texts(columns[member.column - 1], whole.rows)
    if all(len(set(texts[texts != ""])) <= 1 for texts in labels.values()):
        return []
    intact = np.ones(len(whole.rows), bool)
    for texts in labels.values():  # a rare label is half a line, or a setting
        _, which, counts = np.unique(texts, return_inverse=True, return_counts=True)
        intact &= (counts[which] >= _FEWEST) | (texts == "")
    parts = []
    for member in whole.members:
        texts = labels.get(member, np.full(len(intact), f"{member.name}:"))
        for text in filter(None, dict.fromkeys(texts[intact].tolist())):
            rows = whole.rows[intact & (texts == text)]
            name, unit = split_title(label_in(text) or "")
            parts.append(Part(rows, whole.axes, [Member(name, unit or member.unit, member.column, rows)]))
    return parts


def _texts(column: Column, rows: Array) -> Array:
    """The label in each row. A rare spelling, as "North." among "north", counts as the usual one."""
    cells, which = distinct(column.strings())
    texts, counts = [unicodedata.normalize("NFC", from_text(cell)[:80]) for cell in cells], np.bincount(which)
    folded = [unicodedata.normalize("NFKC", text).casefold().strip(" .") for text in texts]
    usual = {folded[i]: texts[i] for i in np.argsort(counts)}
    spelled = [text if count >= _FEWEST else usual[key] for text, count, key in zip(texts, counts, folded, strict=True)]
    return np.array(spelled)[at(which, rows)]


def _is_unit_column(column: Column) -> bool:
    return column.kind == TEXT and column.name.casefold() in ("unit", "units", "uom")


def _stack(
    columns: Sequence[Column], series: Mapping[int, Series], kinds: Mapping[int, str], rows: Array
) -> dict[str, Array]:
    """The rows of each series in a long table, by its name."""
    if len(rows) < 2 * _FEWEST:
        return {}
    numbers = {i: replace(column, values=at(column.values, rows)) for i, column in series.items()}
    texts = {}
    for i, column in enumerate(columns):
        if column.kind == TEXT and column.name != ANNOTATION and not _is_unit_column(column):
            head = column.part(slice(_HEAD)).strings()
            if len(pc.unique(head)) <= len(head) / 2:
                texts[i] = _texts(column, rows)
    repeating = any(len(np.unique(head := column.values[:_HEAD])) <= len(head) / 2 for column in numbers.values())
    if not (texts or repeating) and "time" in kinds.values():  # the usual table, spared some passes over its rows
        return {}
    names = Counter(column.name for column in columns)
    titles = [column.name if names[column.name] == 1 else f"column {i + 1}" for i, column in enumerate(columns)]
    axes: Sequence[int | None] = stacking_axes(numbers, kinds, bool(texts))
    for axis in axes or [None]:
        others = {i: column.values for i, column in numbers.items() if i != axis}
        labels = {titles[i]: values for i, values in (texts | others).items()}
        stamps = None if axis is None else bridge(numbers[axis].values)
        if found := find_series(stamps, labels, [values for i, values in others.items() if kinds[i] == "signal"]):
            return {name: rows[own] for name, own in found.items()}
    return {}


def _by_series(
    columns: Sequence[Column], series: Mapping[int, Series], stack: Mapping[str, Array]
) -> tuple[list[Part], list[str]]:
    short = [name for name, rows in stack.items() if len(rows) < _FEWEST]
    stack = {name: rows for name, rows in stack.items() if len(rows) >= _FEWEST}
    longest = max(stack.values(), key=len)

    def varies(values: Array) -> bool:
        return any(np.fmax.reduce(values[rows]) > np.fmin.reduce(values[rows]) for rows in stack.values())

    varying = {
        i: replace(column, values=column.values[longest]) for i, column in series.items() if varies(column.values)
    }
    kinds = dict(zip(varying, roles(list(varying.values())), strict=True))
    axes, signals = (
        {i: kind for i, kind in kinds.items() if kind != "signal"},
        [i for i in kinds if kinds[i] == "signal"],
    )
    units = next((column.strings() for column in columns if _is_unit_column(column)), None)
    parts = []
    for label, rows in stack.items():
        unit = "" if units is None else from_text(units[int(rows[0])].as_py())
        members = [
            Member(label if len(signals) == 1 else f"{series[i].name} {label}".strip(), series[i].unit or unit, i, rows)
            for i in signals
            if not np.isnan(series[i].values[rows]).all()
        ]
        parts += [Part(rows, axes, members)] if members else []
    notes = [f"The table stacks {len(parts):,} series, each read on its own: {listing(list(stack))}."]
    notes += [f"Too short to be read, and left as they are: {listing(short)}."] * bool(short)
    return _on_one_clock(parts, series) or parts, notes


def _on_one_clock(parts: Sequence[Part], series: Mapping[int, Series]) -> list[Part]:
    """Series that share their stamps become one part, so that their samples line up even where rows are missing."""
    if not parts or not parts[0].axes:
        return []
    axes = parts[0].axes
    values = series[min(axes, key=lambda i: axes[i] == "index")].values
    way = -1 if values[parts[0].rows[0]] > values[parts[0].rows[-1]] else 1
    rows = np.concatenate([part.rows for part in parts])
    stamps, first = np.unique(way * values[rows], return_index=True)
    if np.isnan(stamps[-1]) or len(stamps) > _SHARED * min(len(part.rows) for part in parts):
        return []
    members = []
    for part in parts:
        slots = np.searchsorted(stamps, way * values[part.rows])
        if len(np.unique(slots)) < len(slots):
            return []
        members += [replace(member, slots=slots) for member in part.members]
    return [Part(rows[first], axes, members)]


def _by_filled_rows(columns: Sequence[Column], series: Mapping[int, Series], part: Part) -> Iterator[Part]:
    """Without the rows that hold only an event. Columns that are filled in other rows than the rest are parts too."""
    values = {member: at(series[member.column].values, part.rows) for member in part.members}
    if not any(np.isnan(column.min()) for column in values.values()):
        yield part
        return
    filled = {member: ~np.isnan(column) for member, column in values.items()}
    measured = [m for m in part.members if len(np.unique(values[m][filled[m]][:_HEAD])) >= _FEWEST] or part.members
    lead = filled[max(measured, key=lambda member: np.count_nonzero(filled[member]))]
    inside = np.logical_or.accumulate(lead) & np.logical_or.accumulate(lead[::-1])[::-1]
    apart = [m for m in part.members if (filled[m] & inside).any() and not (filled[m] & lead).any()]
    sampled = np.any([filled[member] for member in measured if member not in apart], axis=0)
    events = _remarked(columns, part.rows, sampled)
    if part.axes:
        timeless = _take_no_time(
            series[min(part.axes, key=lambda i: part.axes[i] == "index")].values[part.rows], sampled
        )
        events = events if timeless is None else np.where(inside, timeless, events)
    rows = part.rows[sampled | ~np.any([events, *(filled[member] for member in apart)], axis=0)]
    yield Part(rows, part.axes, [replace(member, rows=rows) for member in part.members if member not in apart])
    if rest := [member for member in apart if member in measured]:
        rows = part.rows[np.any([filled[member] for member in rest], axis=0)]
        yield from _by_filled_rows(columns, series, Part(rows, part.axes, [replace(m, rows=rows) for m in rest]))


def _take_no_time(stamps: Array, sampled: Array) -> Array | None:
    """The rows that lie between two samples a single step apart. None where the stamps are too uneven to tell."""
    steps = np.abs(np.diff(stamps[sampled]))
    low, usual, high = np.quantile(steps, [0.1, 0.5, 0.9]) if steps.size else (0, 0, 0)
    return steps[(np.cumsum(sampled) - 1).clip(0, len(steps) - 1)] < 1.5 * usual if low > high / 2 else None


def _remarked(columns: Sequence[Column], rows: Array, sampled: Array) -> Array:
    """The rows with text in a column that most rows of samples leave empty."""
    remarked = np.zeros(len(rows), bool)
    for column in columns:
        if column.kind == TEXT and column.cells.type == pa.string() and column.name != ANNOTATION:
            written = to_numpy(pc.match_substring_regex(column.cells, r'[^\s"]'))[rows]
            remarked |= written & (2 * np.count_nonzero(written & sampled) < np.count_nonzero(sampled))
    return remarked
