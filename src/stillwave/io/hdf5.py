"""HDF5, and NetCDF-4, which is HDF5. The samples are written into a copy of the file, with all else unchanged."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.io import arrays, datasets, netcdf3, variables
from stillwave.io.datasets import Dataset
from stillwave.io.description import is_description, with_details
from stillwave.io.limits import check_memory

_BARE = "This is a netCDF dimension but not a netCDF variable."
_SCALE_LINKS = ("DIMENSION_LIST", "REFERENCE_LIST")
_SECTION, _MOST_SECTIONS = 2**23, 4  # bytes; each section takes another pass over all channels


def read(path: Path, hints: Hints) -> Recording:
    original = path.resolve(), path.stat().st_mtime_ns
    if not h5py.is_hdf5(path):
        return with_details(datasets.to_recording(netcdf3.load(path), hints), original=original)
    with h5py.File(path, "r") as file:
        found = dict(_datasets(file["/"], set()))  # an older h5py lists the file itself by name, not as written
        if not is_description(description := found[""].text(variables.DESCRIPTION)):
            return with_details(datasets.to_recording(found, hints), original=original)
        check_memory(2 * sum(each.values.nbytes for each in found.values()), "reading it")
        return variables.restored({name: np.asarray(each.values) for name, each in found.items() if name}, description)


def _datasets(node: Any, seen: set[Any]) -> Iterator[tuple[str, Dataset]]:
    """What the file itself holds, each once. Other files that it points to are left alone."""
    seen.add(node)
    path, attributes = node.name[1:], {key: node.attrs[key] for key in node.attrs if key not in _SCALE_LINKS}
    if isinstance(node, h5py.Group):
        yield path, Dataset(attributes=attributes)
        for name in node:
            if isinstance(node.get(name, getlink=True), h5py.HardLink) and node[name] not in seen:
                yield from _datasets(node[name], seen)
    elif isinstance(node, h5py.Dataset) and node.size and not (node.external or node.is_virtual):
        scales = [node if node.is_scale else next(iter(axis.values()), None) for axis in node.dims]
        dimensions = tuple("" if scale is None else scale.name[1:] for scale in scales)
        if node.dtype.names:  # a table
            check_memory(2 * node.nbytes, "reading it")
            table = node[...]
            yield path, Dataset(attributes=attributes)
            yield from ((f"{path}/{name}", Dataset(table[name], {}, dimensions)) for name in table.dtype.names)
        elif not (dataset := Dataset(node, attributes, dimensions)).text("NAME").startswith(_BARE):
            yield path, dataset


def write(path: Path, recording: Recording) -> list[str]:
    source, modified = recording.details.get("original", (None, None))
    intact = source and source.exists() and source.stat().st_mtime_ns == modified
    if not intact or not (refills := arrays.refills(recording)):
        notes = _write_afresh(path, recording)
        return notes + ["Only the channels are written, as they or their file have changed."] * bool(source)
    shutil.copyfile(source, path)
    if not h5py.is_hdf5(path):
        return netcdf3.change(path, refills)
    with h5py.File(path, "r+") as file:
        for name, refill in refills.items():
            holder, _, field = name.rpartition("/")
            if not holder or isinstance(file[holder], h5py.Group):
                _store_in_sections(file, name, refill)
            elif (array := refill.array(compact=True)) is not None:
                table = variables.mapped(file[holder][...], {field: array}.get)
                _of_type(file[holder], table.dtype)[...] = table
    return []


def _store_in_sections(file: Any, name: str, refill: arrays.Refill) -> None:
    """A large matrix of floats would take twice the memory of the whole numbers that it replaces."""
    stored, time = refill.variable.stored, refill.variable.time
    step = -(-stored.shape[time] // min(len(refill.channels), _MOST_SECTIONS, 1 + stored.nbytes // _SECTION))
    for span in (slice(first, first + step) for first in range(0, stored.shape[time], step)):
        if (array := refill.array(True, span)) is not None:
            _of_type(file[name], array.dtype)[(slice(None),) * time + (span,)] = array


def _of_type(old: Any, kind: np.dtype) -> Any:
    """A dataset cannot change its type, so an empty one takes its place, its attributes and its dimensions."""
    if kind == old.dtype:
        return old
    file, name, scales = old.file, old.name, [axis.values() for axis in old.dims]
    new = file.create_dataset_like(None, old, dtype=kind, scaleoffset=None, track_order=True)
    for key in old.attrs:
        if key not in _SCALE_LINKS:
            new.attrs.create(key, old.attrs[key], dtype=old.attrs.get_id(key).dtype)
    new.attrs.update(datasets.in_type(old.attrs, kind))
    for before, after, own in zip(old.dims, new.dims, scales, strict=True):
        for scale in own:
            before.detach_scale(scale)
            after.attach_scale(scale)
    del file[name]
    file[name] = new
    return new


def _write_afresh(path: Path, recording: Recording) -> list[str]:
    """Laid out so that readers of NetCDF open it too."""
    tree, notes = variables.afresh(recording, path.suffix)
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs.update({key: tree.pop(key) for key in (variables.DESCRIPTION, "fs") if key in tree})
        for name, values in tree.items():
            if (dimension := f"{len(values)}_samples") not in file:
                file.create_dataset(dimension, (len(values),), "f").make_scale(_BARE)
            file.create_dataset(name, data=np.asarray(values), track_order=True).dims[0].attach_scale(file[dimension])
        for name, channel in zip(tree, recording.channels, strict=False):
            about = {"long_name": channel.name, "units": channel.unit, "sampling_rate": channel.fs}
            file[name].attrs.update({key: value for key, value in about.items() if value})
    return notes
