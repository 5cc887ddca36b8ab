"""Finds the recording among named arrays. Those of HDF5, NetCDF and TDMS have attributes and dimensions too."""

import math
import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.data.units import seconds_in
from stillwave.io import arrays
from stillwave.io.description import decoded, quoted
from stillwave.io.limits import check_memory

_RATE = re.compile(r"fs|sr|srate|sfreq|fsamp(le)?|samp(le|ling)?(rate|freq|frequency)(hz)?|fshz")
_INTERVAL = re.compile(r"dt|ts|isi|tinterval|samp(le|ling)(interval|period|time)|deltat|x(spacing|inc)")
_LABELS = re.compile(r"labels?|(ch|chan|channel|signal)(names|labels)")
_UNITS = re.compile(r"(ch|chan|channel|signal|y)?units?")
_FILLS, _LIMITS = ("_FillValue", "missing_value"), ("valid_range", "valid_min", "valid_max")
_NEVER_WRITTEN = 9.969209968386869e36  # NetCDF's own fill value for floats

Facts = dict[str, list[Any]]
"""The numbers or texts under each name, which is spelled as in the patterns above."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """An array, which need not be read yet, or a group, whose `values` are empty."""

    values: Any = field(default_factory=lambda: np.empty(0))
    attributes: Mapping[str, Any] = field(default_factory=dict)
    dimensions: tuple[str, ...] = ()
    """The path of each axis's coordinate, where the file names them."""

    def text(self, key: str) -> str:
        return " ".join(map(str, _plain(self.attributes.get(key, ""))))


def _plain(value: Any) -> list[Any]:
    """Numbers or strings."""
    items = [decoded(item) if isinstance(item, bytes) else item for item in np.ravel(value)]
    return [item.strip() if isinstance(item, str) else item for item in items] or [""]


def to_recording(datasets: Mapping[str, Dataset], hints: Hints, single: bool = False) -> Recording:
    """The channels are the arrays along a dimension of time, or else the longest and those with a rate of their own.

    Where the file holds a `single` stream, they are the longest alone, and a rate anywhere in it is theirs.
    """
    if hints.declared.by:
        raise InputError("it holds arrays, and no table of stacked series; leave out ", Option("by"))
    along, timed = _axes_of_time(datasets)
    lengths = {path: datasets[path].values.shape[axis] for path, axis in along.items()}
    most = max(lengths.values(), default=0)
    least = 0 if timed else min(max(60, most // 100), most)  # shorter arrays are settings
    long = sorted((path for path in along if lengths[path] >= least), key=lambda path: -lengths[path])
    streams = _streams(datasets, {p: along[p] for p in long if lengths[p] == most or not single}, timed, single)
    homes, roles, time = [], dict[str, str](), hints.declared.time
    naming = [key for key, stream in streams.items() if any(each.name == time for each in stream)] or [*streams][:1]
    for key, stream in streams.items():
        homes += arrays.find_homes(stream, time if not time or key in naming else None, key[0], hints.fs, roles)
    longest = max((lengths[home.variable.path] for home in homes), default=0)
    if not (homes := [home for home in homes if timed or home.line.fs or lengths[home.variable.path] == longest]):
        raise InputError("it holds no array of measurements; save the signal as a vector or a matrix")
    read, chief = {most} | {lengths[home.variable.path] for home in homes}, homes[0].variable
    shorter = [path for path in long if lengths[path] not in read]
    notes = [f"Only the longest arrays are read, not {quoted(shorter[:10])}."] * bool(shorter)
    if not timed and len(chief) > 1 and any(names := datasets[chief.path].dimensions):
        notes.append(f"No dimension is one of time, so the samples run along the longest, {names[chief.time]!r}.")
    return arrays.to_recording(homes, roles, notes)


def _streams(
    datasets: Mapping[str, Dataset], along: dict[str, int], timed: bool, single: bool
) -> dict[tuple[Any, ...], list[arrays.Variable]]:
    """The arrays that run `along` these axes, by their rate, length and dimension."""
    check_memory(2 * sum(datasets[path].values.nbytes for path in along), "reading it")
    lengths = {path: datasets[path].values.shape[axis] for path, axis in along.items()}
    facts, leaves, most = _facts(datasets, along), Counter(map(_leaf, along)), max(lengths.values(), default=0)
    of_longest = {scope for path in along if lengths[path] == most for scope in _scopes(path)}
    anywhere = {key: values for each in facts.values() for key, values in each.items()}
    coordinates = {name for each in datasets.values() for name in each.text("coordinates").split()}
    streams = defaultdict[tuple[Any, ...], list[arrays.Variable]](list)
    for path, time in along.items():
        dataset, leaf = datasets[path], _leaf(path)
        scopes = [facts[scope] for scope in _scopes(path) if timed or lengths[path] == most or scope not in of_longest]
        alone = dataset.values.size > lengths[path] or len(along) == 1  # a label beside several vectors is anyone's
        variable = _variable(path, leaf if leaves[leaf] == 1 else path, dataset, time, scopes if alone else scopes[:1])
        rate = next(filter(None, map(_stated_rate, [ChainMap(*scopes, anywhere)] if single else scopes)), None)
        stream = streams[rate, lengths[path], dataset.dimensions[time : time + 1] if timed else None]
        stream.append(replace(variable, is_coordinate=path in dataset.dimensions or leaf in coordinates))
    return streams


def _axes_of_time(datasets: Mapping[str, Dataset]) -> tuple[dict[str, int], bool]:
    """That of each array which could hold signals, and whether the file says so itself. If not, it is the longest."""
    times = {
        dimension
        for each in datasets.values()
        for dimension, size in zip(each.dimensions, each.values.shape, strict=False)
        if size > 1
        if re.match("(?i)time", _leaf(dimension)) or (len(each.dimensions) == 1 and " since " in each.text("units"))
    }
    bounds = {dataset.text("bounds") for dataset in datasets.values()} - {""}
    along = {
        path: next((i for i, name in enumerate(each.dimensions) if name in times), int(np.argmax(each.values.shape)))
        for path, each in datasets.items()
        if each.values.dtype.kind in "iufc" and each.values.size > 1
        if _leaf(path) not in bounds and "flag_meanings" not in each.attributes
        if not times or times.intersection(each.dimensions)
    }
    return along, bool(times)


def _leaf(path: str) -> str:
    return path.rpartition("/")[2]


def _scopes(path: str) -> list[str]:
    """A path and the groups or structs round it, the nearest first."""
    return [path, *(path[: mark.start()] for mark in reversed([*re.finditer("[./]", path)])), ""]


def _key(path: str) -> str:
    """The last name in a path. The cells of a list are numbered after it."""
    return re.sub(r".*[./]|[_ ]", "", re.sub(r"(\.\d+)+$", "", path)).casefold()


def _facts(datasets: Mapping[str, Dataset], paths: Iterable[str]) -> dict[str, Facts]:
    """Attributes, single numbers and texts. Each speaks of the nearest array or group that holds one of `paths`."""
    facts: dict[str, Facts] = {scope: {} for path in paths for scope in _scopes(path)}
    for path, dataset in datasets.items():
        own, values = next((facts[scope] for scope in _scopes(path) if scope in facts), {}), dataset.values
        if values.size == 1 or (values.dtype.kind in "SUO" and values.size <= arrays.MOST_CHANNELS):
            own.setdefault(_key(path), []).extend(_plain(values))
        if path in facts or values.size <= 1:  # but a single number's unit is its own
            about = {_key(name): _plain(value) for name, value in dataset.attributes.items()}
            own |= {key: each for key, each in about.items() if values.size != 1 or not _UNITS.fullmatch(key)}
    return facts


def _stated_rate(facts: Mapping[str, list[Any]]) -> float | None:
    """From a number called `fs`, `dt` or the like."""
    for pattern in (_RATE, _INTERVAL, re.compile("rate")):
        for key in filter(pattern.fullmatch, facts):
            value, *others = facts[key]
            if not isinstance(value, Real) or not 1e-30 < float(value) < 1e30 or any(each != value for each in others):
                continue
            if pattern is not _INTERVAL:
                return float(value)
            # With no unit, "isi" may as well be the interval between stimuli.
            units = facts.get("xunits" if key[0] == "x" else f"{key}units", ["" if key == "isi" else "s"])
            if seconds := seconds_in(str(units[0])):
                return float(f"{1 / seconds / float(value):.12g}")
    return None


def _listed(scopes: Sequence[Facts], pattern: re.Pattern[str], *counts: int) -> list[str]:
    """The nearest list of so many texts whose name fits."""
    lists = (facts[key] for facts in scopes for key in filter(pattern.fullmatch, facts))
    return next((each for each in lists if len(each) in counts and any(each) and {*map(type, each)} == {str}), [])


def _variable(path: str, name: str, dataset: Dataset, time: int, scopes: Sequence[Facts]) -> arrays.Variable:
    """As the CF conventions say, and NWB's `conversion`."""
    stored, attributes = _unsigned(np.asarray(dataset.values), dataset.attributes), dataset.attributes
    fills = (in_type(attributes, np.result_type(stored, np.float32)).get(key, ()) for key in _FILLS)
    missing = [code for fill in fills for code in np.ravel(fill).tolist()] or [math.nan]
    scale = float(dataset.text("scale_factor") or dataset.text("conversion") or 1)
    offset, count = float(dataset.text("add_offset") or 0), stored.size // stored.shape[time]
    labels, units = _listed(scopes, _LABELS, count), _listed(scopes, _UNITS, count, 1)
    if len(units) == 1:
        unit, since, origin = units[0].partition(" since ")
        ours = re.fullmatch("(?i)|standard|(proleptic_)?gregorian", dataset.text("calendar"))
        if ours and re.match(r"\d{4}-", origin):
            unit += since + re.sub(r"\b(\d)\b", r"0\1", origin.removesuffix(" UTC"))  # as ISO 8601 spells it
        units = [unit] * count
    return arrays.Variable(path, name, stored, time, labels, units, scale, offset, [*missing, _NEVER_WRITTEN])


def _unsigned(array: Array, attributes: Mapping[str, Any]) -> Array:
    """Classic NetCDF has only signed types, and marks those that are not meant so."""
    marked = array.dtype.kind == "i" and _plain(attributes.get("_Unsigned")) == ["true"]
    return array.view(array.dtype.str.replace("i", "u")) if marked else array


def in_type(attributes: Mapping[str, Any], kind: np.dtype) -> dict[str, Array]:
    """The attributes that must have the type of their array, as floats of this `kind`."""
    found = {key: np.asarray(attributes[key]) for key in (*_FILLS, *_LIMITS) if key in attributes}
    return {key: _unsigned(each, attributes).astype(kind) for key, each in found.items() if each.dtype.kind in "iuf"}
