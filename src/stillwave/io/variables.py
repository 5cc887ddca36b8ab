"""Finds the recording among the named arrays of a MAT, NPZ or NPY file, and puts cleaned samples back among them."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.axes import Series, Timeline, roles, timeline
from stillwave.data.recording import Axis, Channel, Recording
from stillwave.data.units import seconds_in
from stillwave.io.description import describe, is_description, left_out, quoted, restore

_RATE = re.compile(r"fs|sr|srate|sfreq|fsamp(le)?|samp(le|ling)?(rate|freq|frequency)(hz)?|fshz")
_INTERVAL = re.compile(r"dt|ts|isi|tinterval|samp(le|ling)(interval|period|time)")
_LABELS = re.compile(r"labels?|(ch|chan|channel|signal)(names|labels)")
_UNITS = re.compile(r"(ch|chan|channel|signal)?units?")
DESCRIPTION, _AXIS = "stillwave", "axis"
_MOST_CHANNELS = 10_000


@dataclass(frozen=True, eq=False)
class Variables:
    """All that a file held, and for each channel its variable and its row there."""

    tree: dict[str, Any]
    homes: list[tuple[str, int]]
    line: Timeline
    outline: list[tuple[str, str, int]]


def mapped(node: Any, change: Callable[[str, Array], Array], kinds: str = "iufc", path: str = "") -> Any:
    """A copy of nested dicts, structs and cells, with `change` applied to each array of these `kinds` of value."""

    def inner(part: Any, key: object) -> Any:
        return mapped(part, change, kinds, f"{path}.{key}".strip("."))

    if isinstance(node, dict):
        return {key: inner(value, key) for key, value in node.items()}
    if not isinstance(node, np.ndarray):
        return node
    if node.dtype.names:
        fields = {name: inner(node[name], name) for name in node.dtype.names}
        layout = [(name, part.dtype, part.shape[node.ndim :]) for name, part in fields.items()]
        copy = np.empty_like(node, layout)
        for name, part in fields.items():
            copy[name] = part
        return copy
    if node.dtype.kind == "O":
        copy = node.copy()
        for i, index in enumerate(np.ndindex(node.shape)):
            copy[index] = inner(node[index], i if node.size > 1 else "")
        return copy
    return change(path, node) if node.dtype.kind in kinds else node


def _key(path: str) -> str:
    """The last name in a path, as the patterns above spell it."""
    return re.sub(r"(\.\d+)+$", "", path).rpartition(".")[2].replace("_", "").casefold()


def _texts(tree: dict[str, Any]) -> dict[str, list[str]]:
    """The strings under each key: the rows of a matrix of characters, or the cells of a list."""
    arrays: dict[str, Array] = {}
    mapped(tree, arrays.setdefault, "U")
    texts: dict[str, list[str]] = defaultdict(list)
    for path, array in arrays.items():
        texts[_key(path)] += [text.strip() for text in array.ravel().tolist()] or [""]
    return dict(texts)


def _one_each(texts: dict[str, list[str]], pattern: re.Pattern[str], count: int) -> list[str]:
    return next((found for key, found in texts.items() if pattern.fullmatch(key) and len(found) == count), [""] * count)


def _rows(array: Array) -> Array:
    """One row a channel. Time runs along the longest axis."""
    return np.moveaxis(array, int(np.argmax(array.shape)), -1).reshape(-1, max(array.shape))


def _floats(row: Array) -> Array:
    kind = row.dtype.char if row.dtype.char in "fFD" else "d"
    return np.array(row, kind)


def to_recording(tree: dict[str, Any], given: float | None) -> Recording:
    """The longest arrays are the channels. A number called `fs`, `dt` or the like gives the rate."""
    arrays: dict[str, Array] = {}
    mapped(tree, arrays.setdefault)
    description = "".join(map(str, np.ravel(tree.get(DESCRIPTION, ""))))
    if is_description(description):
        return _restored(arrays, description)
    series = {path: array for path, array in arrays.items() if array.size > 1}
    if not series:
        raise InputError("it holds no array of numbers; save the signal as a vector or a matrix")
    length = max(max(array.shape) for array in series.values())
    longest = {path: array for path, array in series.items() if max(array.shape) == length}
    for path, array in longest.items():
        if array.size // length > _MOST_CHANNELS:
            raise InputError(f"{path or 'its array'} has shape {array.shape}; give up to {_MOST_CHANNELS:,} channels")
    texts = _texts(tree)
    homes, names, columns = _columns(longest, texts)
    kinds = roles(columns, ordered=not columns[0].name and length > 20)
    line = timeline(columns, kinds, _stated_rate(arrays, texts), given)
    chosen = [i for i, kind in enumerate(kinds) if kind == "signal"]
    channels = [Channel(names[i], line.spread(columns[i].values), line.fs, columns[i].unit) for i in chosen]
    shorter = [path for path, array in series.items() if max(60, length // 100) <= max(array.shape) < length]
    notes = line.notes + [f"Only the longest arrays are read, not {quoted(shorter[:10])}."] * bool(shorter)
    source = Variables(tree, [homes[i] for i in chosen], line, _outline(channels))
    details = {"variables": source, "even": line.even}
    return Recording(channels, line.start, (), notes, details, line.axis, line.assumed)


def _columns(
    arrays: dict[str, Array], texts: dict[str, list[str]]
) -> tuple[list[tuple[str, int]], list[str], list[Series]]:
    """Each row's home, its name as a channel, and its values. A list with a text for each row of an array labels it."""
    homes, names, columns = [], [], []
    for path, array in arrays.items():
        rows = _rows(array)
        alone = len(rows) == 1
        described = len(arrays) == 1 or not alone  # one label beside several vectors could be that of any
        labels, units = (_one_each(texts if described else {}, pattern, len(rows)) for pattern in (_LABELS, _UNITS))
        for i, (row, label, unit) in enumerate(zip(rows, labels, units, strict=True)):
            homes.append((path, i))
            names.append(label or (f"ch{i}" if not path else path if alone else f"{path}.{i}"))
            columns.append(Series(label or path.rpartition(".")[2] * alone, _floats(row), unit))
    return homes, names, columns


def _outline(channels: Any) -> list[tuple[str, str, int]]:
    return [(channel.name, channel.unit, len(channel.samples)) for channel in channels]


def _stated_rate(arrays: dict[str, Array], texts: dict[str, list[str]]) -> float | None:
    numbers = {
        _key(path): array.item() for path, array in arrays.items() if array.size == 1 and array.dtype.kind != "c"
    }
    for pattern in (_RATE, _INTERVAL, re.compile("rate")):
        for key, value in numbers.items():
            if not pattern.fullmatch(key) or not 1e-30 < value < 1e30:
                continue
            if pattern is not _INTERVAL:
                return float(value)
            # With no unit, "isi" may as well be the interval between stimuli.
            if seconds := seconds_in(texts.get(f"{key}units", ["" if key == "isi" else "s"])[0]):
                return 1 / seconds / value
    return None


def _variable_names(recording: Recording) -> list[str]:
    """Names that MATLAB accepts, all different."""
    names: list[str] = []
    for i, channel in enumerate(recording.channels):
        name = re.sub(r"\W+", "_", channel.name, flags=re.ASCII).strip("_")[:24]
        while not name[:1].isalpha() or name in (*names, "fs", "file", "allow_pickle", DESCRIPTION, _AXIS):
            name = f"ch{i}_{name}".rstrip("_")
        names.append(name)
    return names


def _restored(arrays: dict[str, Array], description: str) -> Recording:
    rows = {path: array.ravel() for path, array in arrays.items() if path != "fs"}
    axis = Axis(_AXIS, rows.pop(_AXIS)) if _AXIS in rows else None
    return restore(Recording([Channel(path, _floats(row)) for path, row in rows.items()], axis=axis), description)


def in_place(recording: Recording) -> dict[str, Any] | None:
    """The variables that `recording` was read from, with its present samples. None where it no longer fits them."""
    source = recording.details.get("variables")
    if not source or source.outline != _outline(recording.channels) or recording.annotations:
        return None
    if recording.start != source.line.start:
        return None
    cleaned: dict[str, dict[int, Array]] = {}
    for (path, row), channel in zip(source.homes, recording.channels, strict=True):
        cleaned.setdefault(path, {})[row] = channel.samples

    def change(path: str, array: Array) -> Array:
        if path not in cleaned:
            return array
        before = _rows(array)
        new = cleaned[path]
        rows = np.stack([source.line.gather(new[i], row) if i in new else row for i, row in enumerate(before)])
        if np.array_equal(rows, before):
            return array
        time = int(np.argmax(array.shape))
        return np.moveaxis(rows.reshape(np.moveaxis(array, time, -1).shape), -1, time)

    return mapped(source.tree, change)


def from_recording(recording: Recording, suffix: str) -> tuple[dict[str, Any], list[str]]:
    """The variables to write, and notes on what they leave out."""
    tree = in_place(recording)
    rates = {channel.fs for channel in recording.channels}
    plain = all(isinstance(value, np.ndarray) and not value.dtype.hasobject for value in (tree or {}).values())
    if tree and "" not in tree and (plain or suffix.lower() == ".mat"):  # NumPy would have to pickle structs and cells
        if (own := recording.details["variables"].line.fs) is None and len(rates - {None}) == 1:
            tree.setdefault("fs", recording.channels[0].fs)
        if own is None or rates == {own}:
            return tree, []
    fresh: dict[str, Any] = dict(zip(_variable_names(recording), (c.samples for c in recording.channels), strict=True))
    if len(rates) == 1 and None not in rates:
        fresh["fs"] = rates.pop()
    if recording.axis:
        fresh[_AXIS] = recording.axis.values
    fresh[DESCRIPTION] = describe(recording)
    notes, source = left_out(recording, suffix, axis_kept=True), recording.details.get("variables")
    if source and (others := sorted(source.tree.keys() - {home.partition(".")[0] for home, _ in source.homes})):
        notes.append(f"Only the channels are written, not the variables {quoted(others[:10])}.")
    return fresh, notes
