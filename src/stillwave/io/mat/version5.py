"""The arrays of a MAT 5 file, which is a tree of elements. New arrays are put in place, and all else stays as it is.

SciPy crashes on a damaged file, changes the classes of arrays, and cannot write MATLAB's objects.
"""

import struct
import zlib
from collections.abc import Iterator, Mapping

import numpy as np

from stillwave.core.arrays import Array
from stillwave.io.limits import check_memory

_HEADER, _SUBSYSTEM = 128, slice(116, 124)
_UNPADDED = _MATRIX, _COMPRESSED = 14, 15
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_LETTERS = {1: "latin-1", 2: "latin-1", 4: "utf-16-{}", 16: "utf-8", 17: "utf-16-{}", 18: "utf-32-{}"}
_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 6))
_CELL, _STRUCT, _OBJECT, _TEXT, _OPAQUE = 1, 2, 3, 4, 17
_LOGICAL, _COMPLEX = 0x200, 0x800

Place = tuple[int, ...]
"""Of an element: its number among its fellows at each level."""


class File:
    """`arrays` has each by its path, such as run.x. Those that hold neither numbers nor text are empty objects."""

    def __init__(self, content: bytes) -> None:
        self._content, self._order = memoryview(content), "<" if content[126:128] == b"IM" else ">"
        self.arrays: dict[str, Array] = {}
        self._places: dict[str, Place] = {}
        for i, (code, part) in enumerate(self._parts(self._content[_HEADER:])):
            self._collect(self._matrix(code, part), "", (i,))

    def _parts(self, content: memoryview) -> Iterator[tuple[int, memoryview]]:
        """The type and the content of each element in turn."""
        place = 0
        while place + 8 <= len(content):
            tag, size = struct.unpack_from(f"{self._order}II", content, place)
            small, code = divmod(tag, 2**16)  # up to four bytes share a word with their type
            start, size = (place + 4, small) if small else (place + 8, size)
            if start + size > len(content):
                raise ValueError("a variable is incomplete")
            yield code, content[start : start + size]
            place = start + size + (0 if code in _UNPADDED else (place - start - size) % 8)

    def _matrix(self, code: int, content: memoryview) -> list[tuple[int, memoryview]]:
        """The parts of a matrix: its flags, its shape, its name, and what it holds."""
        if code == _COMPRESSED:
            code, size = struct.unpack(f"{self._order}II", zlib.decompressobj().decompress(content[:1024], 8))
            check_memory(4 * size, "unpacking it")
            content = memoryview(zlib.decompressobj().decompress(content, size + 16))[8:]
        if code != _MATRIX:
            raise ValueError(f"a variable has the unknown type {code}")
        return list(self._parts(content))

    def _collect(self, parts: list[tuple[int, memoryview]], path: str, place: Place) -> None:
        flags = int(self._numbers(*parts[0])[0]) if parts else 0
        if not parts or not (path := path or str(parts[1 if flags & 0xFF == _OPAQUE else 2][1], "latin-1")):
            return  # an empty cell, or the block that describes objects
        if (kind := flags & 0xFF) not in (_CELL, _STRUCT, _OBJECT):
            path += f"_{place[-1]}" * (path in self.arrays)  # some programs repeat a field's name
            self.arrays[path], self._places[path] = self._array(flags, parts), place
            return
        first, fields = 3, [""]
        if kind != _CELL:
            first = 5 + (kind == _OBJECT)  # after the name of its class, if any, and those of its fields
            names = np.frombuffer(parts[first - 1][1], f"S{self._numbers(*parts[first - 2])[0] or 1}")
            fields = ["." + name.partition(b"\0")[0].decode("latin-1") for name in names.tolist()]
        for k, field in enumerate(fields):
            members = np.arange(first + k, len(parts), len(fields)).reshape(self._numbers(*parts[1]), order="F")
            for number, i in enumerate(members.ravel().tolist()):
                self._collect(self._matrix(*parts[i]), path + field + f".{number}" * (members.size > 1), (*place, i))

    def _numbers(self, code: int, content: memoryview) -> Array:
        return np.frombuffer(content, self._order + _NUMBERS[code])

    def _array(self, flags: int, parts: list[tuple[int, memoryview]]) -> Array:
        """In its class, not in the smaller type that MATLAB packed it into. Text has a string for each row."""
        if (kind := flags & 0xFF) == _TEXT:
            encoding = _LETTERS[parts[3][0]].format("le" if self._order == "<" else "be")
            text, rows = str(parts[3][1], encoding, "replace"), self._numbers(*parts[1])[0]
            return np.array([text[row::rows] for row in range(min(rows, len(text)))], str)
        if kind not in _CLASSES:
            return np.empty(0, object)
        values = self._numbers(*parts[3]).astype(bool if flags & _LOGICAL else _CLASSES[kind], copy=False)
        values = values + 1j * self._numbers(*parts[4]).astype(values.dtype) if flags & _COMPLEX else values
        return values.reshape(self._numbers(*parts[1]), order="F")

    def with_arrays(self, new: Mapping[str, Array]) -> list[bytes | bytearray]:
        """The pieces of the file with these arrays of floats. Those that it lacks come first."""
        pieces = [self._encoded(array, name.encode()) for name, array in new.items() if name not in self._places]
        placed = {self._places[path]: array for path, array in new.items() if path in self._places}
        pieces += self._replaced(list(self._parts(self._content[_HEADER:])), placed)
        header = bytearray(self._content[:_HEADER])
        [offset] = struct.unpack(f"{self._order}Q", header[_SUBSYSTEM])
        for i, piece in enumerate(pieces):  # the header points at the block that describes objects
            if offset and self._content[offset : offset + len(piece)] == piece:
                header[_SUBSYSTEM] = struct.pack(f"{self._order}Q", _HEADER + sum(map(len, pieces[:i])))
        return [header, *pieces]

    def _replaced(self, parts: list[tuple[int, memoryview]], new: Mapping[Place, Array]) -> Iterator[bytes]:
        for i, (code, part) in enumerate(parts):
            if not (own := {place[1:]: array for place, array in new.items() if place[0] == i}):
                yield self._element(code, part)
            elif () in own:
                yield self._encoded(own[()], self._matrix(code, part)[2][1])
            else:
                yield self._element(_MATRIX, b"".join(self._replaced(self._matrix(code, part), own)))

    def _encoded(self, array: Array, name: bytes | memoryview) -> bytes:
        halves = [array.real, array.imag] if np.iscomplexobj(array) else [array]
        flags = (7 if array.real.dtype == np.float32 else 6) | _COMPLEX * (len(halves) - 1)
        about = [np.array([flags, 0], "u4"), np.array(array.shape or (1, 1), "i4"), np.frombuffer(name, "i1")]
        codes = {kind: code for code, kind in _NUMBERS.items()}
        rows = (row.astype(self._order + row.dtype.str[1:], copy=False) for row in (*about, *halves))
        parts = (self._element(codes[row.dtype.str[1:]], row.tobytes("F")) for row in rows)
        return self._element(_MATRIX, b"".join(parts))

    def _element(self, code: int, content: bytes | memoryview) -> bytes:
        words = [len(content) << 16 | code] if 0 < len(content) <= 4 else [code, len(content)]
        tag = struct.pack(f"{self._order}{len(words)}I", *words)
        return tag + content + bytes(0 if code in _UNPADDED else -(len(tag) + len(content)) % 8)
