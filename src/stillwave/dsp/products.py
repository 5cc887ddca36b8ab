"""Products of small single-precision matrices whose rows may overlap, as windows and FIR taps do.

BLAS would need each row copied out first, and spends more on setting up than on multiplying at these sizes.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel, subroutine

Count = Any  # a kernel passes `numpy.intp(1)` and not `1`, for which Numba would compile its callee again

# A tile's sums must all fit in registers: there are 32 of 16 numbers with AVX-512, and 16 of 8 with AVX2.
_HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_TILE_ROWS, TILE_COLUMNS = (8, 32) if _HAS_AVX512 else (6, 16)
STORED, RECTIFIED, ADDED = range(3)  # what becomes of a tile's sums


@kernel
def gathered_product(values: Array, starts: Array, step: Count, right: Array) -> Array:
    """`left @ right`, where left[i, k] is values[starts[i] + k · step]. No index is checked."""
    columns = right.shape[1]
    if columns < TILE_COLUMNS:
        right = _of_width(right, TILE_COLUMNS)
    width = right.shape[1]
    out, rows = np.empty((len(starts), width), np.float32), row_starts(len(right), width)
    for column in range(0, width, TILE_COLUMNS):
        at = min(column, width - TILE_COLUMNS)  # a tile that would stick out does some of its neighbour's work again
        fill_columns(values, starts, step, right, rows, at, out, at, STORED)
    return out if columns == width else _of_width(out, columns)


@subroutine
def row_starts(count: int, length: int) -> Array:
    """For use in kernels, where `numpy.arange` is slow to compile."""
    starts = np.empty(count, np.intp)
    for i in range(count):
        starts[i] = i * length
    return starts


@subroutine
def _of_width(matrix: Array, columns: int) -> Array:
    """A copy that is cut off, or filled up with zeros."""
    out = np.empty((len(matrix), columns), np.float32)
    for i in range(len(matrix)):
        for j in range(columns):
            out[i, j] = 0
        for j in range(min(columns, matrix.shape[1])):
            out[i, j] = matrix[i, j]
    return out


@intrinsic
def fill_columns(
    _: Any, values: Any, starts: Any, step: Any, right: Any, rows: Any, shift: Any, out: Any, at: Any, role: Any
) -> Any:
    """Fills `TILE_COLUMNS` of `out` from the column `at` on, as `gathered_product` does, in this `role`.

    Row k of the right factor begins at right.flat[rows[k] + shift]. Numba would not keep a tile's sums in vector
    registers unless told to.
    """
    matrix, indices = types.float32[:, ::1], types.intp[::1]
    signature = types.void(
        types.float32[::1], indices, types.intp, matrix, indices, types.intp, matrix, types.intp, types.intp
    )

    def generate(context: Any, build: Any, _: Any, arguments: Any) -> None:
        values, starts, step, right, rows, shift, out, at, role = (
            context.make_array(kind)(context, build, given) if isinstance(kind, types.Array) else given
            for kind, given in zip(signature.args, arguments, strict=True)
        )
        vector, lane, index = ir.VectorType(ir.FloatType(), TILE_COLUMNS), ir.IntType(32), step.type
        width, last = build.extract_value(out.shape, 1), build.sub(starts.nitems, index(1))

        def element(pointer: Any, place: Any) -> Any:
            return build.load(build.gep(pointer, [place]))

        def vector_in(array: Any, start: Any, further: Any) -> Any:
            return build.bitcast(build.gep(array.data, [build.add(start, further)]), vector.as_pointer())

        def repeated(number: Any) -> Any:
            alone = build.insert_element(vector(None), number, lane(0))
            return build.shuffle_vector(alone, alone, ir.VectorType(lane, TILE_COLUMNS)(None))

        with cgutils.for_range_slice(build, index(0), starts.nitems, index(_TILE_ROWS)) as (first, _):
            tile = [build.add(first, index(i)) for i in range(_TILE_ROWS)]
            tile = [build.select(build.icmp_signed("<", row, last), row, last) for row in tile]
            factors = [build.gep(values.data, [element(starts.data, row)]) for row in tile]
            sums = [cgutils.alloca_once_value(build, vector(None)) for _ in tile]
            with cgutils.for_range(build, rows.nitems) as loop:
                shared = build.load(vector_in(right, element(rows.data, loop.index), shift), align=4)
                for factor, total in zip(factors, sums, strict=True):
                    left = repeated(element(factor, build.mul(loop.index, step)))
                    term = build.fmul(left, shared, flags=["contract"])
                    build.store(build.fadd(build.load(total), term, flags=["contract"]), total)
            places = [vector_in(out, build.mul(row, width), at) for row in tile]
            with build.if_then(build.icmp_signed("==", role, index(ADDED))):
                for place, total in zip(places, sums, strict=True):
                    build.store(build.fadd(build.load(total), build.load(place, align=4)), total)
            with build.if_then(build.icmp_signed("==", role, index(RECTIFIED))):
                for total in sums:
                    positive = build.fcmp_ordered(">", build.load(total), vector(None))
                    build.store(build.select(positive, build.load(total), vector(None)), total)
            for place, total in zip(places, sums, strict=True):
                build.store(build.load(total), place, align=4)

    return signature, generate


def _plain(
    values: Array, starts: Array, step: int, right: Array, rows: Array, shift: int, out: Array, at: int, role: int
) -> None:
    left, tile = values[starts[:, None] + step * np.arange(len(rows))], out[:, at : at + TILE_COLUMNS]
    sums = left @ right.flat[rows[:, None] + shift + np.arange(TILE_COLUMNS)]
    tile[:] = tile + sums if role == ADDED else sums.clip(0) if role == RECTIFIED else sums


if config.DISABLE_JIT:  # an intrinsic exists only in compiled code
    fill_columns = _plain
