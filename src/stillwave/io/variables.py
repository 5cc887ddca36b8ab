"""The variables of MAT and NumPy files, and those that Stillwave makes of a recording which had none."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.declared import Hints
from stillwave.data.recording import Axis, Channel, Recording, deferred
from stillwave.io import arrays, datasets
from stillwave.io.description import describe, is_description, left_out, quoted, restore, with_details

DESCRIPTION, AXIS = "stillwave", "axis"


def mapped(node: Any, change: Callable[[str, Array], Array], path: str = "") -> Any:
    """A copy of nested dicts, structs and cells, with `change` applied to each array of numbers or text."""

    def inner(part: Any, key: object) -> Any:
        return mapped(part, change, f"{path}.{key}".strip("."))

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
    return change(path, node)


def to_recording(tree: dict[str, Any], hints: Hints) -> Recording:
    found: dict[str, Array] = {}
    mapped(tree, found.setdefault)
    if is_description(description := "".join(map(str, np.ravel(found.get(DESCRIPTION, ""))))):
        return restored(found, description)
    listed = {path: datasets.Dataset(array) for path, array in found.items()}
    return with_details(datasets.to_recording(listed, hints, single=True), variables=tree)


def restored(found: Mapping[str, Array], description: str) -> Recording:
    """The inverse of `afresh`."""
    axes = {path: Axis(AXIS, array.ravel()) for path, array in found.items() if path.startswith(AXIS)}
    channels = []
    for path, array in found.items():
        if path != "fs" and path not in axes and array.dtype.kind in "iufc":
            samples = deferred(array.size, arrays.Variable(path, path, array.ravel(), 0).values, 0)
            own = {"axis": axis} if (axis := axes.get(f"{AXIS}_{path}")) else {}
            channels.append(Channel(path, samples, details=own))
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
    written = {home.variable.path for home in recording.details.get("homes", ())}
    written |= {path.partition(".")[0] for path in written}
    if others := sorted(recording.details.get("variables", {}).keys() - written):
        notes.append(f"Only the channels are written, not the variables {quoted(others[:10])}.")
    return tree | {DESCRIPTION: describe(recording)}, notes


def changes(recording: Recording) -> dict[str, Array] | None:
    """By path, the arrays that have changed, and a rate that the file lacked. None where the variables do not fit."""
    if "variables" not in recording.details or not (refills := arrays.refills(recording)):
        return None
    changed = {path: array for path, refill in refills.items() if (array := refill.array()) is not None}
    fs, *others = {channel.fs for channel in recording.channels}
    lacked = not recording.details["homes"][0].line.fs and "fs" not in recording.details["variables"]
    return changed | ({"fs": np.array(fs, float)} if fs and lacked and not others else {})


def from_recording(recording: Recording, suffix: str) -> tuple[dict[str, Any], list[str]]:
    """The variables to write, and notes on what they leave out."""
    tree, changed = recording.details.get("variables", {}), changes(recording)
    plain = all(isinstance(value, np.ndarray) and not value.dtype.hasobject for value in tree.values())
    if changed is None or "" in tree or not (plain or suffix.lower() == ".mat"):  # NumPy would pickle structs and cells
        return afresh(recording, suffix)
    return mapped(tree, changed.pop) | changed, []  # what is left of the changes is new
