"""Dense linear algebra that compiled code can call, for plugins' kernels as well as the core's.

The matrices are small or thin, and there are thousands of them, so LAPACK's overhead would rule.
Row ranges are unsigned, which spares Numba the test for negative indices and lets loops vectorise.
"""

import math
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy import uintp

from quantour.arrays import Array, Matrix, Vector
from quantour.runtime.compiled import compiled

BLOCK, PANEL = 512, 96
LOST_PIVOT = 1e150

Arrays = TypeVar("Arrays")

# For kernels without long sums.
in_order = compiled(fastmath={"contract"})


def short_loops() -> None:
    """Tell the compiler not to vectorise or unroll the kernel that calls this, which saves time.

    It suits loops of a few steps. The kernels that this one calls are not affected.
    """


def unowned(arguments: Arrays) -> Arrays:
    """Return arrays or random generators, alone or in tuples, as views that own no memory.

    Numba counts references to an array, atomically, whenever it is passed on or sliced, which can
    cost more than a small matrix's arithmetic. Use this only on the arguments of a kernel that is
    not inlined, which its caller keeps alive, and never return the views.
    """
    return arguments


type_callable(short_loops)(lambda _: lambda: types.none)
type_callable(unowned)(lambda _: lambda arguments: arguments)


@lower_builtin(unowned, types.Any)
def _drop_owners(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def drop(kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
            array = cgutils.create_struct_proxy(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        if isinstance(kind, types.BaseTuple):
            for at, part in enumerate(kind):  # type: ignore[arg-type, var-annotated]
                value = builder.insert_value(
                    value, drop(part, builder.extract_value(value, at)), at
                )
        elif not isinstance(kind, types.Number | types.Boolean):
            raise TypeError(f"unowned cannot take {kind}.")
        return value

    return drop(signature.return_type, args[0])


@lower_builtin(short_loops)
def _keep_loops_scalar(context: Any, builder: Any, signature: Any, args: Any) -> None:
    # Inlined, the function would pass these attributes on to its caller.
    builder.function.attributes.discard("alwaysinline")
    builder.function.attributes.update(("optsize", "noimplicitfloat", "noinline"))


@in_order
def aligned(n_rows: int, n_columns: int) -> Matrix:
    """Return zeros that start on a cache line, as every row does if 8 divides `n_columns`.

    A vector that straddles two lines takes twice as long to load.
    """
    spare = np.zeros(n_rows * n_columns + 8)
    first = -np.intp(spare.ctypes.data) % 64 // 8
    return spare[first : first + n_rows * n_columns].reshape(n_rows, n_columns)


def aligned_zeros(*shape: int, dtype: type = np.float32) -> Array:
    """Return `aligned` zeros of any shape and type of float, for Python to hand to a kernel."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % 64)


@compiled
def add_gram(out: Matrix, A: Matrix, B: Matrix, scale: Vector, start: int, stop: int) -> None:
    """Add Σᵢ A[a, i] scale[i - start] B[b, i], over start <= i < stop, to out[a, b] for b <= a."""
    last = len(A) - 1
    n_panels = last // PANEL + 1
    # A block of a panel of B's rows stays in the cache while all of A's rows meet it.
    for piece in range(n_panels * ((stop - start + BLOCK - 1) // BLOCK)):
        low, panel = start + piece // n_panels * BLOCK, piece % n_panels * PANEL
        # Tiles of 3 × 3 keep their sums in registers; at the rim they repeat the last row.
        for a0 in range(panel, last + 1, 3):
            a1, a2 = min(a0 + 1, last), min(a0 + 2, last)
            for b0 in range(panel, min(a0 + 1, panel + PANEL), 3):
                b1, b2 = min(b0 + 1, last), min(b0 + 2, last)
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for i in range(uintp(low), uintp(min(low + BLOCK, stop))):
                    w = scale[i - uintp(start)]
                    x0, x1, x2 = A[a0, i] * w, A[a1, i] * w, A[a2, i] * w
                    y0, y1, y2 = B[b0, i], B[b1, i], B[b2, i]
                    s00, s01, s02 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2
                    s10, s11, s12 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2
                    s20, s21, s22 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2
                tile = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                for a in range(a0, a2 + 1):
                    for b in range(b0, min(b2, a) + 1):
                        out[a, b] += tile[3 * (a - a0) + b - b0]


@in_order
def combine(out: Vector, A: Matrix, x: Vector, start: int) -> None:
    """Set out[i] = Σₐ x[a] A[a, start + i]."""
    for i in range(len(out)):
        out[i] = 0.0
    last = len(A) - 1
    for a0 in range(0, last + 1, 3):
        a1, a2 = min(a0 + 1, last), min(a0 + 2, last)
        x0, x1, x2 = x[a0], x[a1] * (a1 > a0), x[a2] * (a2 > a1)
        for i in range(uintp(len(out))):
            j = i + uintp(start)
            out[i] += x0 * A[a0, j] + x1 * A[a1, j] + x2 * A[a2, j]


@compiled
def project(out: Vector, A: Matrix, x: Vector, start: int) -> None:
    """Set out[a] = Σᵢ A[a, start + i] x[i]."""
    last = len(A) - 1
    for a0 in range(0, last + 1, 3):
        a1, a2 = min(a0 + 1, last), min(a0 + 2, last)
        s0 = s1 = s2 = 0.0
        for i in range(uintp(len(x))):
            j = i + uintp(start)
            s0, s1, s2 = s0 + x[i] * A[a0, j], s1 + x[i] * A[a1, j], s2 + x[i] * A[a2, j]
        out[a0], out[a1], out[a2] = s0, s1, s2


@compiled(inline="always")
def _overlap(A: Matrix, a: int, b: int) -> float:
    total = 0.0
    for c in range(b):
        total += A[a, c] * A[b, c]
    return total


@in_order
def cholesky(A: Matrix) -> bool:
    """Overwrite the lower triangle with its factor, and tell whether A was positive definite.

    A pivot that is lost in rounding becomes `LOST_PIVOT`, so that solves leave its variable at 0.
    """
    short_loops()
    definite = True
    for a in range(len(A)):
        for b in range(a + 1):
            rest = A[a, b] - _overlap(A, a, b)
            if b < a:
                A[a, b] = rest / A[b, b]
            elif rest > 2e-15 * A[a, a]:
                A[a, a] = rest**0.5
            else:
                A[a, a], definite = LOST_PIVOT, False
    return definite


@in_order
def cholesky_solve(L: Matrix, x: Vector) -> None:
    """Overwrite x with (L L')⁻¹ x, where L is cut to the length of x."""
    for a in range(len(x)):
        rest = x[a]
        for b in range(a):
            rest -= L[a, b] * x[b]
        x[a] = rest / L[a, a]
    for a in range(len(x) - 1, -1, -1):
        x[a] = solved = x[a] / L[a, a]
        for b in range(a):
            x[b] -= L[a, b] * solved


@in_order
def multiply(out: Vector, A: Vector, B: Vector, m: int) -> None:
    """Set out = A B, for flattened m × m matrices, passing over the zeros of A."""
    short_loops()
    for a in range(m):
        for b in range(m):
            out[uintp(a * m + b)] = 0.0
        for c in range(m):
            x = A[a * m + c]
            if x != 0:
                for b in range(m):
                    out[uintp(a * m + b)] += x * B[uintp(c * m + b)]


@in_order
def factor(L: Matrix, A: Vector, step: float, change: Vector) -> bool:
    """Factor the flattened matrix A + step × change into L; tell whether it is definite."""
    short_loops()
    L, A, change = unowned((L, A, change))
    m = len(L)
    for a in range(m):
        for b in range(a + 1):
            L[a, b] = A[a * m + b] + step * change[a * m + b]
    return cholesky(L)


@in_order
def normal(L: Matrix, metric: Matrix, inverse: Vector, direction: Vector) -> float:
    """Describe the normalisation at A = L L', and return the factor by which A exceeds it.

    Sets `inverse` to A⁻¹, and `direction` to the normalisation's gradient, up to scale: A⁻¹ for
    the determinant (an empty metric), and A⁻¹ W A⁻¹ for the inverse trace with metric W.
    """
    short_loops()
    L, metric, inverse, direction = unowned((L, metric, inverse, direction))
    m = len(L)
    column, log_determinant, trace = np.empty(m), 0.0, 0.0
    for a in range(m):
        for b in range(m):
            column[b] = a == b
        cholesky_solve(L, column)
        for b in range(m):
            inverse[a * m + b] = direction[a * m + b] = column[b]
        log_determinant += 2 * np.log(L[a, a])
    if not len(metric):
        return np.exp(log_determinant / m)
    for a in range(m):
        for b in range(m):
            column[b] = 0.0
            for c in range(m):
                column[b] += metric[b, c] * inverse[a * m + c]
        trace += column[a]
        cholesky_solve(L, column)
        for b in range(m):
            direction[a * m + b] = column[b]
    return m / trace


@in_order
def add_curvature(out: Matrix, E: Matrix, inverse: Vector, S: Vector, times: float) -> Matrix:
    """Add times × tr(Eₐ S E_b A⁻¹) to out[a, b] for b <= a, and return each A⁻¹ E_b S."""
    short_loops()
    out, E, inverse, S = unowned((out, E, inverse, S))
    size = len(S)
    m = int(size**0.5 + 0.5)
    images, half, scale = np.empty((len(E), size)), np.empty(size), np.empty(size)
    for i in range(size):
        scale[i] = times
    for b in range(len(E)):
        multiply(half, E[b], inverse, m)
        # Transposed, it is again a left factor that is mostly 0.
        for a in range(m):
            for c in range(a):
                half[a * m + c], half[c * m + a] = half[c * m + a], half[a * m + c]
        multiply(images[b], half, S, m)
    add_gram(out, E, images, scale, 0, size)
    return images
