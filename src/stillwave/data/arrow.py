"""Moves columns between Arrow and NumPy. Arrow's own ways import pandas, which would double the time of a small job."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stillwave.core.arrays import Array
from stillwave.core.parallel import on_cores


def each(work: Callable[[Any], Any], items: Sequence[Any], large: bool) -> list[Any]:
    """`work` on each item, on all cores if the job is `large`."""
    # A few columns seldom divide evenly among the cores, so spare threads let them finish together.
    return on_cores(work, items, threads_a_core=3) if large else list(map(work, items))


def to_numpy(column: Any) -> Array:
    """A column of numbers or truth values with no nulls."""
    if column.type == pa.bool_():
        return to_numpy(column.cast(pa.uint8())).astype(bool)
    return np.concatenate(
        [np.from_dlpack(chunk) for chunk in getattr(column, "chunks", [column]) or [column.combine_chunks()]]
    )


def to_floats(cells: Any) -> Array:
    """A column of plain numbers as text. Each chunk is copied while it is in the cache, and its memory used again."""
    # Arrow's pool keeps the pages that parsing has freed, while fresh ones would cost a tenth of the time.
    values, done = np.frombuffer(pa.allocate_buffer(8 * len(cells)), float), 0
    for chunk in getattr(cells, "chunks", [cells]):
        values[done : done + len(chunk)] = np.from_dlpack(chunk.cast(pa.float64()))
        done += len(chunk)
    return values


def from_numpy(values: Array) -> Any:
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_strings(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    offsets = pa.py_buffer(np.cumsum([0, *map(len, encoded)], dtype=np.int32))
    return pa.Array.from_buffers(pa.string(), len(encoded), [None, offsets, pa.py_buffer(b"".join(encoded))])


def translated(cells: Any, old: bytes, new: bytes) -> Any:
    """A column of text with single characters swapped, many times as fast as Arrow replaces them."""
    table, chunks = bytes.maketrans(old, new), []
    for chunk in getattr(cells, "chunks", [cells]):
        valid, offsets, text = chunk.buffers()
        buffers = [valid, offsets, pa.py_buffer(text.to_pybytes().translate(table))]
        chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, pa.string())


@lru_cache
def scalar(text: str) -> Any:
    return from_strings([text])[0]


def distinct(cells: Any) -> tuple[list[str], Array]:
    """The different texts of a column, and which of them each cell holds."""
    values = pc.unique(cells)
    texts = [text.decode(errors="replace") for text in values.cast(pa.binary()).to_pylist()]  # a stream has any bytes
    return texts, to_numpy(pc.index_in(cells, value_set=values))
