"""A Numba type that holds LANES floats in vector registers.

With it a sum over columns stays in registers for a whole block of rows. A plain loop over rows
stores every partial sum, and took 1.6 to 3 times as long to score them; a plain loop over a few
columns does not vectorise. LLVM splits the type into whatever registers the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from quantour_plugins.densities.gibbs.state import LANES

VECTOR = ir.VectorType(ir.DoubleType(), LANES)

# Numba supplies the first argument of these functions, which a type checker cannot know.
kernel_only: Any = intrinsic


class Lanes(types.Type):
    """LANES floats, which add, subtract and multiply lane by lane."""


lanes = Lanes("Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: lanes if a == b == lanes else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda _, builder, __, args: getattr(builder, instruction)(*args, flags=("contract",))
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    index = cgutils.unpack_tuple(builder, args[1])
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, picks: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))
    return builder.shuffle_vector(vector, vector, mask)


@kernel_only
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the floats that start at ``array[index]``, in a C-ordered float64 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return lanes(array, types.UniTuple(types.intp, array.ndim)), generate


@kernel_only
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Overwrite the floats that start at ``array[index]``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.UniTuple(types.intp, array.ndim), lanes), generate


@kernel_only
def repeat(_: Any, value: Any) -> Any:
    """Return a number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * LANES)

    return lanes(types.float64), generate


@kernel_only
def total(_: Any, value: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while (half := vector.type.count // 2) > 0:
            low, high = range(half), range(half, 2 * half)
            halves = _shuffle(builder, vector, low), _shuffle(builder, vector, high)
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(lanes), generate
