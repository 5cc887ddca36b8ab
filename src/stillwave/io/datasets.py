"""Finds the recording among arrays that have attributes and dimensions, as those of HDF5, NetCDF and TDMS have."""

import math
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.io import arrays, variables
from stillwave.io.description import decoded
from stillwave.io.limits import check_memory

_FILLS, _LIMITS = ("_FillValue", "missing_value"), ("valid_range", "valid_min", "valid_max")
_NEVER_WRITTEN = 9.969209968386869e36  # NetCDF's own fill value for floats


@dataclass(frozen=True, eq=False)
class Dataset:
    """An array, which need not be read yet, or a group, whose `values` are empty."""

    values: Any = field(default_factory=lambda: np.empty(0))
    attributes: Mapping[str, Any] = field(default_factory=dict)
    dimensions: tuple[str, ...] = ()
    """The path of each axis's coordinate, where the file names them."""

    def text(self, key: str) -> str:
        return " ".join(map(str, _plain(self.attributes.get(key, "")).ravel()))


def _plain(value: Any) -> Array:
    """An array of numbers or of strings."""
    if (array := np.asarray(value)).dtype.kind not in "SO":
        return array
    return np.array([decoded(text) if isinstance(text, bytes) else str(text) for text in array.ravel()], str)


def to_recording(datasets: Mapping[str, Dataset], hints: Hints) -> Recording:
    """The channels are the arrays along a dimension of time, or else the longest and those with a rate of their own."""
    times = {
        dimension
        for dataset in datasets.values()
        for dimension, size in zip(dataset.dimensions, dataset.values.shape, strict=False)
        if size > 1 and (re.search(r"(?i)(^|/)time[^/]*$", dimension) or _tells_time(dataset))
    }
    bounds = {dataset.text("bounds") for dataset in datasets.values()}
    along = {
        path: next((i for i, name in enumerate(each.dimensions) if name in times), np.argmax(each.values.shape))
        for path, each in datasets.items()
        if each.values.dtype.kind in "iufc" and each.values.size > 1
        if PurePosixPath(path).name not in bounds and "flag_meanings" not in each.attributes
        if not times or times.intersection(each.dimensions)
    }
    lengths = {path: datasets[path].values.shape[axis] for path, axis in along.items()}
    most = max(lengths.values(), default=0)
    paths = sorted(
        (p for p in along if times or variables.could_be_signal(lengths[p], most)), key=lambda p: -lengths[p]
    )
    check_memory(2 * sum(datasets[path].values.nbytes for path in paths), "reading it")
    facts, leaves = _facts(datasets, paths), Counter(PurePosixPath(path).name for path in paths)
    common = {scope for path in paths if lengths[path] == most for scope in _scopes(path)}
    coordinates = {name for each in datasets.values() for name in each.text("coordinates").split()}
    streams: dict[tuple[float | None, int, Any], dict[str, arrays.Variable]] = defaultdict(dict)
    for path in paths:
        dataset, leaf, time = datasets[path], PurePosixPath(path).name, int(along[path])
        scopes = [facts[scope] for scope in _scopes(path) if times or lengths[path] == most or scope not in common]
        variable = _variable(leaf if leaves[leaf] == 1 else path, dataset, time)
        for scope in scopes[: 2 if len(variable) > 1 or len(paths) == 1 else 1]:  # a list beside it may label it
            variable = variable if variable.labels else variables.labelled(variable, scope)
        rate = next(filter(None, map(variables.stated_rate, scopes)), None)
        stream = streams[rate, lengths[path], dataset.dimensions[time : time + 1] if times else None]
        stream[path] = replace(variable, is_coordinate=path in dataset.dimensions or leaf in coordinates)
    recording = arrays.to_recording([(stream, key[0]) for key, stream in streams.items()], hints, bool(times))
    read = {lengths[home.path] for home in recording.details["homes"]}
    notes = variables.note_on_shorter([path for path in paths if lengths[path] < most and lengths[path] not in read])
    chief = recording.details["homes"][0]
    if not times and len(chief.variable) > 1 and any(named := datasets[chief.path].dimensions):
        notes.append(
            f"No dimension is one of time, so the samples run along the longest, {named[chief.variable.time]!r}."
        )
    return replace(recording, notes=[*recording.notes, *notes])


def _tells_time(dataset: Dataset) -> bool:
    return len(dataset.dimensions) == 1 and " since " in dataset.text("units")


def _scopes(path: str) -> list[str]:
    """A path and the groups round it, the nearest first."""
    return [path, *map(str, PurePosixPath(path).parents)]


def _facts(datasets: Mapping[str, Dataset], paths: list[str]) -> dict[str, dict[str, Array]]:
    """Attributes, single numbers and texts. Each speaks of the nearest array or group that holds one of `paths`."""
    facts: dict[str, dict[str, Array]] = {scope: {} for path in paths for scope in _scopes(path)}
    for path, dataset in datasets.items():
        values, own = dataset.values, {}
        if values.size == 1 or (values.dtype.kind in "SUO" and 0 < values.size <= arrays.MOST_CHANNELS):
            own[PurePosixPath(path).name] = values
        if path in facts or values.size <= 1:
            own |= dataset.attributes
        if scope := next((scope for scope in _scopes(path) if scope in facts), None):
            facts[scope] |= {key: _plain(value) for key, value in own.items()}
    return facts


def _variable(name: str, dataset: Dataset, time: int) -> arrays.Variable:
    """As the CF conventions say, and NWB's `conversion`."""
    stored, attributes = _unsigned(np.asarray(dataset.values), dataset.attributes), dataset.attributes
    fills = (in_type(attributes, np.result_type(stored, np.float32)).get(key, ()) for key in _FILLS)
    missing = [code for fill in fills for code in np.ravel(fill).tolist()] or [math.nan]
    scale = float(dataset.text("scale_factor") or dataset.text("conversion") or 1)
    unit, since, origin = dataset.text("units").partition(" since ")
    if re.match(r"\d{4}-", origin) and re.fullmatch(
        "|standard|(proleptic_)?gregorian", dataset.text("calendar").lower()
    ):
        unit += since + re.sub(r"\b(\d)\b", r"0\1", origin.removesuffix(" UTC"))  # as ISO 8601 spells it
    units = [unit] * (stored.size // stored.shape[time]) if np.size(attributes.get("units", "")) == 1 else []
    offset = float(dataset.text("add_offset") or 0)
    return arrays.Variable(name, stored, time, (), units, scale, offset, [*missing, _NEVER_WRITTEN])


def _unsigned(array: Array, attributes: Mapping[str, Any]) -> Array:
    """Classic NetCDF has only signed types, and marks those that are not meant so."""
    marked = array.dtype.kind == "i" and Dataset(attributes=attributes).text("_Unsigned") == "true"
    return array.view(array.dtype.str.replace("i", "u")) if marked else array


def in_type(attributes: Mapping[str, Any], kind: np.dtype) -> dict[str, Array]:
    """The attributes that must have the type of their array, as floats of this `kind`."""
    found = {key: np.asarray(attributes[key]) for key in (*_FILLS, *_LIMITS) if key in attributes}
    return {key: _unsigned(each, attributes).astype(kind) for key, each in found.items() if each.dtype.kind in "iuf"}


def remembering(path: Path, recording: Recording) -> Recording:
    """With what `copied` needs."""
    return replace(recording, details={**recording.details, "copy of": (path.resolve(), path.stat().st_mtime_ns)})


def copied(path: Path, recording: Recording) -> dict[str, Array] | None:
    """Copy the file that `recording` was read from, and give the arrays to change in it. None if that will not do."""
    source, modified = recording.details.get("copy of", (None, None))
    if not source or not source.exists() or source.stat().st_mtime_ns != modified:
        return None
    if (changed := arrays.changed_arrays(recording, compact=True)) is not None:
        shutil.copyfile(source, path)
    return changed
