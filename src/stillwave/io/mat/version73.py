"""MAT 7.3, which is HDF5. Variables come out as SciPy gives those of version 5, with their classes and shapes."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.sparse import csc_array

from stillwave.core.arrays import Array
from stillwave.io.limits import check_memory

_TYPES = {
    "double": "f8",
    "single": "f4",
    "logical": "?",
    "char": "U1",
    "cell": "O",
    "struct": "O",
    "canonical empty": "f8",
}
_TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def load(path: Path, notes: list[str]) -> dict[str, Any]:
    with h5py.File(path, "r") as file:
        return {name: _value(file, name, notes) for name in file if not name.startswith("#")}


def _value(group: Any, key: Any, notes: list[str]) -> Any:
    if isinstance(key, str) and not isinstance(group.get(key, getlink=True), h5py.HardLink):
        raise ValueError(f"{key} is a link to something else")
    node = group[key]
    kind = np.bytes_(node.attrs.get("MATLAB_class", "struct" if isinstance(node, h5py.Group) else "double")).decode()
    if kind not in _TYPES:
        notes.append(f"{node.name.strip('/')!r} is a MATLAB {kind}, which cannot be read; it is written back empty.")
        return np.zeros((0, 0))
    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        matrix = csc_array((_numbers(node.get("data", np.zeros(0)), kind), node.get("ir", []), node["jc"]), shape)
        matrix.check_format()
        return matrix
    if isinstance(node, h5py.Group):
        return _struct(node, notes)
    if node.attrs.get("MATLAB_empty"):
        return np.zeros(tuple(node[()]), _TYPES[kind])
    if kind == "cell":
        return _cells(node, notes)
    if kind == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in node[()].T])
    return _numbers(node, kind).T


def _numbers(node: Any, kind: str) -> Array:
    check_memory(4 * node.nbytes, "unpacking it")
    values = node[()]
    return values["real"] + 1j * values["imag"] if values.dtype.names else values.astype(_TYPES[kind], copy=False)


def _cells(node: Any, notes: list[str]) -> Array:
    references = node[()].T
    cells = np.empty(references.shape, object)
    for index, reference in np.ndenumerate(references):
        cells[index] = _value(node.file, reference, notes)
    return cells


def _struct(group: Any, notes: list[str]) -> Any:
    """In an array of structs, each field is a cell without a class."""
    names = [b"".join(letters).decode() for letters in group.attrs.get("MATLAB_fields", ())] or list(group)
    if not names or "MATLAB_class" in group[names[0]].attrs:
        return {name: _value(group, name, notes) for name in names}
    structs = np.empty(group[names[0]].shape[::-1], [(name, object) for name in names])
    for name in names:
        structs[name] = _cells(group[name], notes)
    return structs
