"""Finds the recording among the named arrays of a MAT, NPZ or NPY file, and puts cleaned samples back among them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.declared import Hints
from stillwave.data.recording import Axis, Channel, Recording
from stillwave.data.units import seconds_in
from stillwave.io import arrays
from stillwave.io.description import describe, is_description, left_out, quoted, restore

_RATE = re.compile(r"fs|sr|srate|sfreq|fsamp(le)?|samp(le|ling)?(rate|freq|frequency)(hz)?|fshz")
_INTERVAL = re.compile(r"dt|ts|isi|tinterval|samp(le|ling)(interval|period|time)|deltat|x(spacing|inc)")
_LABELS = re.compile(r"labels?|(ch|chan|channel|signal)(names|labels)")
_UNITS = re.compile(r"(ch|chan|channel|signal|y)?units?")
DESCRIPTION, AXIS = "stillwave", "axis"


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
    return re.sub("[_ ]", "", re.sub(r"(\.\d+)+$", "", path).rpartition(".")[2]).casefold()


def _texts(tree: Mapping[str, Any]) -> dict[str, list[str]]:
    """The strings under each key: the rows of a matrix of characters, or the cells of a list."""
    found: dict[str, Array] = {}
    mapped(tree, found.setdefault, "U")
    texts: dict[str, list[str]] = defaultdict(list)
    for path, array in found.items():
        texts[_key(path)] += [text.strip() for text in array.ravel().tolist()] or [""]
    return dict(texts)


def labelled(variable: arrays.Variable, tree: Mapping[str, Any]) -> arrays.Variable:
    """A list of names or of units in `tree` labels the variable, if it has a text for each row. One unit serves all."""
    listed = {key: t * len(variable) if len(t) == 1 and _UNITS.fullmatch(key) else t for key, t in _texts(tree).items()}
    fitting = {key: texts for key, texts in listed.items() if len(texts) == len(variable)}
    labels, units = (next((fitting[k] for k in fitting if each.fullmatch(k)), ()) for each in (_LABELS, _UNITS))
    return replace(variable, labels=labels, units=variable.units if any(variable.units) else units)


def stated_rate(tree: Mapping[str, Any]) -> float | None:
    """From a number called `fs`, `dt` or the like."""
    found: dict[str, Array] = {}
    mapped(tree, found.setdefault, "iuf")
    numbers = {_key(path): array.item() for path, array in found.items() if array.size == 1}
    for pattern in (_RATE, _INTERVAL, re.compile("rate")):
        for key, value in numbers.items():
            if not pattern.fullmatch(key) or not 1e-30 < value < 1e30:
                continue
            if pattern is not _INTERVAL:
                return float(value)
            # With no unit, "isi" may as well be the interval between stimuli.
            units = _texts(tree).get("xunits" if key[0] == "x" else f"{key}units", ["" if key == "isi" else "s"])
            if seconds := seconds_in(units[0]):
                return float(f"{1 / seconds / value:.12g}")
    return None


def could_be_signal(length: int, longest: int) -> bool:
    """Whether an array is too long to be mere settings."""
    return length >= min(max(60, longest // 100), longest)


def note_on_shorter(paths: list[str]) -> list[str]:
    return [f"Only the longest arrays are read, not {quoted(paths[:10])}."] if paths else []


def to_recording(tree: dict[str, Any], hints: Hints) -> Recording:
    """The longest arrays are the channels."""
    found: dict[str, Array] = {}
    mapped(tree, found.setdefault)
    if is_description(description := "".join(map(str, np.ravel(tree.get(DESCRIPTION, ""))))):
        return _restored(found, description)
    lengths = {path: max(array.shape) for path, array in found.items() if array.size > 1}
    most = max(lengths.values(), default=0)
    longest = {p: arrays.Variable(p, found[p], found[p].shape.index(most)) for p in lengths if lengths[p] == most}
    for path, variable in longest.items():
        if len(longest) == 1 or len(variable) > 1:  # one label beside several vectors could be that of any
            longest[path] = labelled(variable, tree)
    recording = arrays.to_recording([(longest, stated_rate(tree))] * bool(longest), hints)
    shorter = [path for path, length in lengths.items() if length < most and could_be_signal(length, most)]
    notes = [*recording.notes, *note_on_shorter(shorter)]
    return replace(recording, notes=notes, details={**recording.details, "variables": tree})


def _restored(found: dict[str, Array], description: str) -> Recording:
    axes = {path: Axis(AXIS, array.ravel()) for path, array in found.items() if path.startswith(AXIS)}
    channels = []
    for path in (path for path in found if path != "fs" and path not in axes):
        own = {"axis": axis} if (axis := axes.get(f"{AXIS}_{path}")) else {}
        channels.append(Channel(path, arrays.Variable(path, found[path].ravel(), 0).values(0), details=own))
    return restore(Recording(channels, axis=axes.get(AXIS)), description)


def afresh(recording: Recording, suffix: str) -> tuple[dict[str, Any], list[str]]:
    """A variable for each channel, under a name that MATLAB accepts, with what else is needed to restore them."""
    tree: dict[str, Any] = {}
    for i, channel in enumerate(recording.channels):
        name = re.sub(r"\W+", "_", channel.name, flags=re.ASCII).strip("_")[:24]
        while not re.match(f"(?!{AXIS})[A-Za-z]", name) or name in (*tree, "fs", "file", "allow_pickle", DESCRIPTION):
            name = f"ch{i}_{name}".rstrip("_")
        tree[name] = channel.samples
    for name, channel in zip(list(tree), recording.channels, strict=True):
        if axis := channel.details.get("axis"):
            tree[f"{AXIS}_{name}"] = axis.values
    if len(rates := {channel.fs for channel in recording.channels}) == 1 and None not in rates:
        tree["fs"] = rates.pop()
    if recording.axis:
        tree[AXIS] = recording.axis.values
    notes = left_out(recording, suffix, axis_kept=True)
    if others := sorted(recording.details.get("variables", {}).keys() - holding_channels(recording)):
        notes.append(f"Only the channels are written, not the variables {quoted(others[:10])}.")
    return tree | {DESCRIPTION: describe(recording)}, notes


def holding_channels(recording: Recording) -> set[str]:
    """The variables at the top of the file that the channels came from."""
    return {home.path.partition(".")[0] for home in recording.details.get("homes", ())}


def in_place(recording: Recording) -> dict[str, Any]:
    """The variables that `recording` was read from, with its present samples. Empty where it no longer fits them."""
    if "variables" not in recording.details or (changed := arrays.changed_arrays(recording)) is None:
        return {}
    return mapped(recording.details["variables"], changed.get)


def from_recording(recording: Recording, suffix: str) -> tuple[dict[str, Any], list[str]]:
    """The variables to write, and notes on what they leave out."""
    tree = in_place(recording)
    plain = all(isinstance(value, np.ndarray) and not value.dtype.hasobject for value in tree.values())
    if not tree or "" in tree or not (plain or suffix.lower() == ".mat"):  # NumPy would pickle structs and cells
        return afresh(recording, suffix)
    rates = {channel.fs for channel in recording.channels}
    if recording.details["homes"][0].line.fs is None and len(rates) == 1 and None not in rates:
        tree.setdefault("fs", rates.pop())
    return tree, []
