"""A matrix product for the narrow float32 matrices of small networks.

BLAS spends as long copying such matrices as multiplying them. This product works in place, and a
row of its result depends on no other row.
"""

import numpy as np
from numpy import uintp

import quantour as qt
from quantour.lanes import runs_of, store

# A tile of the result this high and wide fits in the registers of every common processor.
HEIGHT, WIDTH = 6, 16
# Terms summed at a time, so that the operands stay in the first cache.
DEPTH = 128

load, repeat, _ = runs_of(WIDTH)


@qt.kernels.in_order
def multiply(left: qt.Matrix, right: qt.Matrix, out: qt.Matrix, how: tuple[bool, bool]) -> None:
    """Write ``left @ right``; `how` says whether to transpose `left`, and whether to add to `out`.

    All three are C-contiguous float32, and the columns of `out` are a multiple of `WIDTH`.
    """
    qt.kernels.short_loops()
    transpose, add = how
    row_step, term_step = (1, left.shape[1]) if transpose else (left.shape[1], 1)
    flat, bottom, zero = left.reshape(-1), len(out) - 1, repeat(np.float32(0))
    for first in range(0, len(right), DEPTH):
        for top in range(0, len(out), HEIGHT):
            # Rows past the end repeat the last one.
            r0, r1, r2 = top, min(top + 1, bottom), min(top + 2, bottom)
            r3, r4, r5 = min(top + 3, bottom), min(top + 4, bottom), min(top + 5, bottom)
            for j in range(0, out.shape[1], WIDTH):
                s0 = s1 = s2 = s3 = s4 = s5 = zero
                if add or first:
                    s0, s1, s2 = load(out, (r0, j)), load(out, (r1, j)), load(out, (r2, j))
                    s3, s4, s5 = load(out, (r3, j)), load(out, (r4, j)), load(out, (r5, j))
                for term in range(first, min(first + DEPTH, len(right))):
                    factors, at = load(right, (term, j)), term * term_step
                    s0 = s0 + repeat(flat[uintp(at + r0 * row_step)]) * factors
                    s1 = s1 + repeat(flat[uintp(at + r1 * row_step)]) * factors
                    s2 = s2 + repeat(flat[uintp(at + r2 * row_step)]) * factors
                    s3 = s3 + repeat(flat[uintp(at + r3 * row_step)]) * factors
                    s4 = s4 + repeat(flat[uintp(at + r4 * row_step)]) * factors
                    s5 = s5 + repeat(flat[uintp(at + r5 * row_step)]) * factors
                for row, sums in (r0, s0), (r1, s1), (r2, s2), (r3, s3), (r4, s4), (r5, s5):
                    store(out, (row, j), sums)
