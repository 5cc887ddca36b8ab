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


def product(left: Array, right: Array) -> Array:
    """`left @ right`. `left` may be the transpose of a contiguous matrix at no cost."""
    rows, depth = left.shape
    if left.flags.f_contiguous:
        return gathered_product(left.T.ravel(), np.arange(rows), rows, np.ascontiguousarray(right))
    return gathered_product(left.ravel(), np.arange(0, rows * depth, depth), 1, np.ascontiguousarray(right))


@kernel
def gathered_product(values: Array, starts: Array, step: Count, right: Array) -> Array:
    """`left @ right`, where left[i, k] is values[starts[i] + k · step]. No index is checked."""
    columns = right.shape[1]
    if columns < TILE_COLUMNS:
        right = _of_width(right, np.intp(TILE_COLUMNS))
    width = right.shape[1]
    out = np.empty((len(starts), width), np.float32)
    for column in range(0, width, TILE_COLUMNS):
        for row in range(0, len(starts), _TILE_ROWS):
            # Tiles that would stick out do some of their neighbours' work again.
            _tile(values, starts, right, out, step, row, min(column, width - TILE_COLUMNS))
    return out if columns == width else _of_width(out, columns)


@subroutine
def row_starts(count: int, length: Count) -> Array:
    """For use in kernels, where `numpy.arange` is slow to compile."""
    starts = np.empty(count, np.intp)
    for i in range(count):
        starts[i] = i * length
    return starts


@subroutine
def _of_width(matrix: Array, columns: Count) -> Array:
    out = np.empty((len(matrix), columns), np.float32)
    for i in range(len(matrix)):
        for j in range(columns):
            out[i, j] = 0
        for j in range(min(columns, matrix.shape[1])):
            out[i, j] = matrix[i, j]
    return out


@intrinsic
def _tile(_: Any, values: Any, starts: Any, right: Any, out: Any, step: Any, row: Any, column: Any) -> Any:
    """Fills one tile of `out`. Numba would not keep its sums in vector registers unless told to."""
    matrix = types.float32[:, ::1]
    arrays = types.float32[::1], types.intp[::1], matrix, matrix

    def generate(context: Any, build: Any, _: Any, arguments: Any) -> None:
        values, starts, right, out = (
            context.make_array(kind)(context, build, array) for kind, array in zip(arrays, arguments, strict=False)
        )
        step, first_row, column = arguments[4:]
        depth, width = cgutils.unpack_tuple(build, right.shape)
        vector, lane = ir.VectorType(ir.FloatType(), TILE_COLUMNS), ir.IntType(32)

        def element(pointer: Any, index: Any) -> Any:
            return build.load(build.gep(pointer, [index]))

        def vector_in(array: Any, row: Any) -> Any:
            return build.bitcast(build.gep(array.data, [build.add(build.mul(row, width), column)]), vector.as_pointer())

        def repeated(number: Any) -> Any:
            alone = build.insert_element(vector(None), number, lane(0))
            return build.shuffle_vector(alone, alone, ir.VectorType(lane, TILE_COLUMNS)(None))

        last = build.sub(starts.nitems, step.type(1))
        rows = [build.add(first_row, step.type(i)) for i in range(_TILE_ROWS)]
        rows = [build.select(build.icmp_signed("<", row, last), row, last) for row in rows]
        factors = [build.gep(values.data, [element(starts.data, row)]) for row in rows]
        sums = [cgutils.alloca_once_value(build, vector(None)) for _ in rows]
        with cgutils.for_range(build, depth) as loop:
            shared, along = build.load(vector_in(right, loop.index), align=4), build.mul(loop.index, step)
            for factor, total in zip(factors, sums, strict=True):
                term = build.fmul(repeated(element(factor, along)), shared, flags=["contract"])
                build.store(build.fadd(build.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            build.store(build.load(total), vector_in(out, row), align=4)

    return types.void(*arrays, types.intp, types.intp, types.intp), generate


def _plain_tile(values: Array, starts: Array, right: Array, out: Array, step: int, row: int, column: int) -> None:
    rows, columns = slice(row, row + _TILE_ROWS), slice(column, column + TILE_COLUMNS)
    out[rows, columns] = values[starts[rows, None] + step * np.arange(len(right))] @ right[:, columns]


if config.DISABLE_JIT:  # an intrinsic exists only in compiled code
    _tile = _plain_tile
