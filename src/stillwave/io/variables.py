"""Finds the recording among the named arrays of a MAT, NPZ or NPY file, and puts cleaned samples back among them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.axes import Series, Timeline, roles, timeline
from stillwave.core.errors import InputError
from stillwave.core.recording import Axis, Channel, Recording
from stillwave.io.description import describe, is_description, left_out, quoted, restore

_RATE = re.compile(r"fs|sr|srate|sfreq|fsamp(le)?|samp(le|ling)?(rate|freq|frequency)(hz)?|fshz")
_INTERVAL = re.compile(r"dt|ts|tinterval|samp(le|ling)(interval|period|time)")
_DESCRIPTION, _AXIS = "stillwave", "axis"
_MOST_CHANNELS = 10_000


@dataclass(frozen=True, eq=False)
class Variables:
    """All that a file held, and for each channel its variable and its row there."""

    tree: dict[str, Any]
    homes: list[tuple[str, int]]
    line: Timeline
    outline: list[tuple[str, str, int]]


def _mapped(node: Any, change: Callable[[str, Array], Array], path: str = "") -> Any:
    """A copy of nested dicts, structs and cells, with `change` applied to each array of numbers."""
    if isinstance(node, dict):
        return {key: _mapped(value, change, f"{path}.{key}".lstrip(".")) for key, value in node.items()}
    if isinstance(node, list):
        return [_mapped(value, change, f"{path}.{i}") for i, value in enumerate(node)]
    if isinstance(node, int | float | np.number):
        return change(path, np.asarray(node))
    if not isinstance(node, np.ndarray):
        return node
    if node.dtype.names:
        fields = {name: _mapped(node[name], change, f"{path}.{name}".lstrip(".")) for name in node.dtype.names}
        copy = np.empty(node.shape, [(name, part.dtype, part.shape[node.ndim :]) for name, part in fields.items()])
        for name, part in fields.items():
            copy[name] = part
        return copy
    if node.dtype.kind == "O":
        copy = node.copy()
        for i, index in enumerate(np.ndindex(node.shape)):
            copy[index] = _mapped(node[index], change, f"{path}.{i}" if node.size > 1 else path)
        return copy
    return change(path, node) if node.dtype.kind in "iufc" else node


def _rows(array: Array) -> Array:
    """One row a channel. Time runs along the longest axis."""
    return np.moveaxis(array, int(np.argmax(array.shape)), -1).reshape(-1, max(array.shape))


def _floats(row: Array) -> Array:
    kind = row.dtype.char if row.dtype.char in "fFD" else "d"
    return np.array(row, kind)


def to_recording(tree: dict[str, Any], given: float | None) -> Recording:
    """The longest arrays are the channels. A number called `fs`, `dt` or the like gives the rate."""
    arrays: dict[str, Array] = {}
    _mapped(tree, arrays.setdefault)
    description = "".join(map(str, np.ravel(tree.get(_DESCRIPTION, ""))))
    if is_description(description):
        return _restored(arrays, description)
    series = {path: array for path, array in arrays.items() if array.size > 1}
    if not series:
        raise InputError("it holds no array of numbers; save the signal as a vector or a matrix")
    length = max(max(array.shape) for array in series.values())
    homes, columns = [], []
    for path, array in series.items():
        if max(array.shape) != length:
            continue
        if array.size // length > _MOST_CHANNELS:
            raise InputError(f"{path or 'its array'} has shape {array.shape}; give up to {_MOST_CHANNELS:,} channels")
        for i, row in enumerate(_rows(array)):
            homes.append((path, i))
            columns.append(Series(path.rpartition(".")[2] if array.size == length else "", _floats(row)))
    kinds = roles(columns, ordered=not columns[0].name and length > 20)
    line = timeline(columns, kinds, _stated_rate(arrays), given)
    chosen = [i for i, kind in enumerate(kinds) if kind == "signal"]
    channels = []
    for i in chosen:
        path, row = homes[i]
        name = path if path and series[path].size == length else f"{path}.{row}" if path else f"ch{row}"
        channels.append(Channel(name, line.spread(columns[i].values), line.fs))
    shorter = [path for path, array in series.items() if max(60, length // 100) <= max(array.shape) < length]
    notes = line.notes + [f"Only the longest arrays are read, not {quoted(shorter[:10])}."] * bool(shorter)
    source = Variables(tree, [homes[i] for i in chosen], line, _outline(channels))
    details = {"variables": source, "even": line.even}
    return Recording(channels, line.start, (), notes, details, line.axis, line.assumed)


def _outline(channels: Any) -> list[tuple[str, str, int]]:
    return [(channel.name, channel.unit, len(channel.samples)) for channel in channels]


def _stated_rate(arrays: dict[str, Array]) -> float | None:
    for pattern, power in ((_RATE, 1), (_INTERVAL, -1), (re.compile("rate"), 1)):
        for path, array in arrays.items():
            key = path.rpartition(".")[2].replace("_", "").casefold()
            if array.size == 1 and pattern.fullmatch(key) and array.dtype.kind != "c" and 1e-30 < array.item() < 1e30:
                return float(array.item()) ** power
    return None


def _variable_names(recording: Recording) -> list[str]:
    """Names that MATLAB accepts, all different."""
    names: list[str] = []
    for i, channel in enumerate(recording.channels):
        name = re.sub(r"\W+", "_", channel.name, flags=re.ASCII).strip("_")[:24]
        while not name[:1].isalpha() or name in (*names, "fs", "file", "allow_pickle", _DESCRIPTION, _AXIS):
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

    return _mapped(source.tree, change)


def from_recording(recording: Recording, suffix: str) -> tuple[dict[str, Any], list[str]]:
    """The variables to write, and notes on what they leave out."""
    tree = in_place(recording)
    rates = {channel.fs for channel in recording.channels}
    if tree and "" not in tree:
        if (own := recording.details["variables"].line.fs) is None and len(rates - {None}) == 1:
            tree.setdefault("fs", recording.channels[0].fs)
        if own is None or rates == {own}:
            return tree, []
    fresh: dict[str, Any] = dict(zip(_variable_names(recording), (c.samples for c in recording.channels), strict=True))
    if len(rates) == 1 and None not in rates:
        fresh["fs"] = rates.pop()
    if recording.axis:
        fresh[_AXIS] = recording.axis.values
    fresh[_DESCRIPTION] = describe(recording)
    return fresh, left_out(recording, suffix, axis_kept=True)
