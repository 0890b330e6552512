"""A matrix product for the narrow float32 matrices of small networks.

BLAS spends as long copying such matrices as multiplying them. This product works in place, and a
row of its result depends on no other row.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

import quantour as qt

# A tile of the result this high and wide fits in the registers of every common processor.
HEIGHT, WIDTH = 6, 16
# Terms summed at a time, so that the operands stay in the first cache.
DEPTH = 128

# Numba supplies an intrinsic's first argument, which a type checker cannot know.
kernel_only: Any = intrinsic


@kernel_only
def _tile(_: Any, left: Any, right: Any, out: Any, place: Any) -> Any:
    """Sum one tile over the terms from `first` to `last`, adding to it unless `add` is 0.

    Numba has no vector type, so the loop is spelt out for LLVM.
    """

    def emit(context: Any, build: Any, signature: Any, arguments: Any) -> None:
        arrays = zip(signature.args[:3], arguments, strict=False)
        left, right, out = (context.make_array(t)(context, build, a) for t, a in arrays)
        top, column, first, last, row_step, term_step, add = cgutils.unpack_tuple(
            build, arguments[3]
        )
        height, width = cgutils.unpack_tuple(build, out.shape)
        vector, whole = ir.VectorType(ir.FloatType(), WIDTH), top.type
        lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)

        def run(array: Any, row: Any) -> Any:
            start = build.gep(array.data, [build.add(build.mul(row, width), column)])
            return build.bitcast(start, vector.as_pointer())

        # Rows past the end repeat the last one.
        rows = [build.add(top, whole(i)) for i in range(HEIGHT)]
        bottom = build.sub(height, whole(1))
        rows = [build.select(build.icmp_signed("<", row, height), row, bottom) for row in rows]
        sums = [cgutils.alloca_once_value(build, vector(None)) for _ in rows]
        with build.if_then(build.icmp_signed("!=", add, whole(0))):
            for row, total in zip(rows, sums, strict=True):
                build.store(build.load(run(out, row), align=4), total)
        with cgutils.for_range(build, last, start=first) as loop:
            factors = build.load(run(right, loop.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                at = build.add(build.mul(row, row_step), build.mul(loop.index, term_step))
                one = build.load(build.gep(left.data, [at]))
                lanes = build.insert_element(vector(None), one, whole(0))
                lanes = build.shuffle_vector(lanes, lanes, lane_zero)
                term = build.fmul(lanes, factors, flags=["contract"])
                build.store(build.fadd(build.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            build.store(build.load(total), run(out, row), align=4)

    return types.void(left, right, out, place), emit


@qt.compiled(fastmath=False)
def multiply(left: qt.Matrix, right: qt.Matrix, out: qt.Matrix, how: tuple[bool, bool]) -> None:
    """Write ``left @ right``; `how` says whether to transpose `left`, and whether to add to `out`.

    All three are C-contiguous float32, and the columns of `out` are a multiple of `WIDTH`.
    """
    transpose, add = how
    row_step, term_step = (1, left.shape[1]) if transpose else (left.shape[1], 1)
    for first in range(0, len(right), DEPTH):
        last = min(first + DEPTH, len(right))
        for top in range(0, len(out), HEIGHT):
            for column in range(0, out.shape[1], WIDTH):
                place = top, column, first, last, row_step, term_step, add + first
                _tile(left, right, out, place)
