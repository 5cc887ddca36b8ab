"""The variables of a MAT 5 file, one by one.

SciPy decodes each, once its structure is checked: SciPy would crash on a wrong type code. Those that hold no channel
are written back byte for byte, and so are MATLAB's objects inside the others, which SciPy cannot write.
"""

import io
import math
import struct
import sys
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.io

from stillwave.core.arrays import Array
from stillwave.io.limits import check_memory
from stillwave.io.variables import mapped

_HEADER, _SUBSYSTEM = 128, slice(116, 124)
_MATRIX, _COMPRESSED = 14, 15
_PLAIN = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # the types of numbers and of text
_SPARSE, _OBJECTS, _COMPLEX = 5, (16, 17), 0x800
_HOLDERS = (1, 2, 3, *_OBJECTS)  # the classes whose parts are matrices: cells and structs too

Parts = dict[tuple[int, ...], bytes]
"""The content of matrices inside a variable, by their places at each level."""


@dataclass(frozen=True, eq=False)
class Stored:
    """A file's header, and each variable's name and bytes. Objects, and the block that describes them, have no name."""

    header: bytes
    elements: Sequence[tuple[str | None, bytes | memoryview | None]]
    subsystem: int | None
    objects: dict[str, Parts]

    def without(self, names: Collection[str]) -> "Stored":
        """With these variables to be written anew. It lets go of the rest of the file."""
        return replace(self, elements=[(n, None if n in names else bytes(raw or b"")) for n, raw in self.elements])

    def with_variables(self, tree: dict[str, Any], save: Callable[[dict[str, Any]], memoryview]) -> list[Any]:
        added = [(name, None) for name in tree if name not in dict(self.elements)]
        pieces = [
            raw or _with_parts(save({str(name): tree[str(name)]})[_HEADER:], self.objects.get(str(name), {}), "=")
            for name, raw in (*added, *self.elements)
        ]
        header = bytearray(self.header)
        if self.subsystem is not None:
            header[_SUBSYSTEM] = struct.pack("=Q", _HEADER + sum(map(len, pieces[: len(added) + self.subsystem])))
        return [header, *pieces]


def load(content: bytes) -> tuple[dict[str, Any], Stored | None]:
    """The variables, and their bytes if new ones can be written among them."""
    header, order = content[:_HEADER], "<" if content[126:128] == b"IM" else ">"
    [offset] = struct.unpack(f"{order}Q", header[_SUBSYSTEM])
    tree: dict[str, Any] = {}
    elements: list[tuple[str | None, bytes | memoryview | None]] = []
    place, subsystem, objects = _HEADER, None, dict[str, Parts]()
    while place < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, place)
        raw = memoryview(content)[place : place + 8 + size]
        matrix = _inflated(raw[8:], order) if kind == _COMPRESSED else raw
        if len(raw) < 8 + size or struct.unpack_from(f"{order}I", matrix)[0] != _MATRIX:
            raise ValueError(f"the variable at byte {place:,} is incomplete")
        subsystem = len(elements) if place == offset else subsystem
        inner = _checked_objects(matrix[8:], order, (0,))
        opaque = (0,) in inner or place == offset
        found = {} if opaque else _decoded(header + _with_parts(matrix, dict.fromkeys(inner, b""), order))
        objects |= dict.fromkeys(found, inner)
        tree |= found
        elements.append((next(iter(found), None), raw))
        place += 8 + size
    return tree, Stored(header, elements, subsystem, objects) if (order == "<") == (sys.byteorder == "little") else None


def _inflated(packed: memoryview, order: str) -> memoryview:
    _, size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(packed[:1024], 8))
    check_memory(4 * size, "unpacking it")
    return memoryview(zlib.decompressobj().decompress(packed, size + 16))


def _parts(matrix: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    place = 0
    while place + 8 <= len(matrix):
        kind, size = struct.unpack_from(f"{order}II", matrix, place)
        if kind >> 16:  # up to four bytes share a word with their type
            yield kind & 0xFFFF, matrix[place + 4 : place + 4 + (kind >> 16)]
            size = 0
        elif place + 8 + size > len(matrix):
            raise ValueError("a part of a variable is longer than the whole")
        else:
            yield kind, matrix[place + 8 : place + 8 + size]
        place += 8 + -(-size // 8) * 8


def _with_parts(matrix: memoryview, new: Parts, order: str) -> bytes | memoryview:
    if not new or () in new:
        return new.get((), matrix)
    pieces = []
    for i, (code, old) in enumerate(_parts(matrix, order)):
        part = _with_parts(old, {path[1:]: each for path, each in new.items() if path[0] == i}, order)
        small = 0 < len(part) <= 4
        tag = struct.pack(f"{order}I", len(part) << 16 | code) if small else struct.pack(f"{order}II", code, len(part))
        pieces.append(tag + part + bytes(-(len(tag) + len(part)) % 8))
    return b"".join(pieces)


def _checked_objects(matrix: memoryview, order: str, path: tuple[int, ...]) -> Parts:
    """Check a matrix, and give the objects in it."""
    if not (parts := list(_parts(matrix, order))):
        return {}
    flags, _ = struct.unpack(f"{order}II", parts[0][1])
    kind, objects = flags & 0xFF, Parts()
    if kind not in _OBJECTS:
        shape = np.frombuffer(parts[1][1], f"{order}i4").tolist()
        if len(shape) < 2 or (kind != _SPARSE and math.prod(shape) > len(matrix)):
            raise ValueError(f"a variable cannot have the shape {shape}")
    for i, (code, part) in enumerate(parts):
        if code == _MATRIX and kind in _HOLDERS:
            objects |= _checked_objects(part, order, (*path, i))
        elif code not in _PLAIN:
            raise ValueError(f"a variable has a part of the unknown type {code}")
    # flags, shape and name; a sparse matrix's rows and columns; the real and the imaginary part
    if kind not in _HOLDERS and len(parts) < 3 + 2 * (kind == _SPARSE) + 1 + bool(flags & _COMPLEX):
        raise ValueError("a variable lacks its values")
    if kind == _SPARSE and (np.diff(np.frombuffer(parts[4][1], f"{order}i4")) < 0).any():
        raise ValueError("the columns of a sparse matrix are out of order")
    return {path: bytes(matrix)} if kind in _OBJECTS else objects


def _decoded(file: bytes) -> dict[str, Any]:
    """A variable in its class, not in the smaller type that MATLAB packed it into."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = scipy.io.loadmat(io.BytesIO(file), mat_dtype=True)
    if any(warning.category is np.exceptions.ComplexWarning for warning in caught or ()):  # it drops imaginary parts
        packed: dict[str, Array] = {}
        mapped(scipy.io.loadmat(io.BytesIO(file)), packed.setdefault, "c")
        found = mapped(
            found, lambda path, real: packed[path].astype(np.result_type(real, 1j)) if path in packed else real
        )
    return {name: value for name, value in found.items() if not name.startswith("__")}
