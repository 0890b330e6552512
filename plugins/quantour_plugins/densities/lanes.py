"""A Numba type that holds a run of floats in vector registers.

With it a sum over columns stays in registers for a whole block of rows. A plain loop over rows
stores every partial sum, and a plain loop over a few columns does not vectorise. LLVM splits the
type into whatever registers the processor has. Without compilation, the lanes are a NumPy array.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# By the bits of a float. The network keeps six runs in registers, and the sampler three.
COUNTS = {32: 16, 64: 32}


class Lanes(types.Type):
    """Floats that add, subtract and multiply lane by lane."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
def _model(manager: Any, kind: Lanes) -> Any:
    vector = ir.VectorType(manager[kind.dtype].get_value_type(), COUNTS[kind.dtype.bitwidth])
    return models.PrimitiveModel(manager, kind, vector)


def load(array: np.ndarray, index: tuple[Any, ...]) -> Any:
    """Return the floats that start at ``array[index]``, in a C-ordered array."""
    return array[index[:-1]][index[-1] :][: COUNTS[8 * array.itemsize]].copy()


def store(array: np.ndarray, index: tuple[Any, ...], value: Any) -> None:
    """Overwrite the floats that start at ``array[index]``."""
    array[index[:-1]][index[-1] :][: len(value)] = value


def repeat(value: Any) -> Any:
    """Return a number in every lane."""
    return np.full(COUNTS[8 * np.asarray(value).itemsize], value)


def total(value: Any) -> float:
    """Return the sum of the lanes."""
    return value.sum()


type_callable(load)(lambda _: lambda array, index: Lanes(array.dtype))
type_callable(store)(lambda _: lambda array, index, value: types.none)
type_callable(repeat)(lambda _: lambda value: Lanes(value))
type_callable(total)(lambda _: lambda value: value.dtype)


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if a == b and isinstance(a, Lanes) else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda _, builder, __, args: getattr(builder, instruction)(*args, flags=("contract",))
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, places = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    pairs = zip(cgutils.unpack_tuple(builder, args[1]), places, strict=True)
    index = [context.cast(builder, value, place, types.intp) for value, place in pairs]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype)).as_pointer())


def _shuffle(builder: Any, vector: Any, picks: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))
    return builder.shuffle_vector(vector, vector, mask)


@lower_builtin(load, types.Array, types.BaseTuple)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=4)


@lower_builtin(store, types.Array, types.BaseTuple, Lanes)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(args[2], _address(context, builder, signature, args), align=4)


@lower_builtin(repeat, types.Float)
def _repeat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    first = builder.insert_element(vector(ir.Undefined), args[0], ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * vector.count)


@lower_builtin(total, Lanes)
def _total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = args[0]
    while (half := vector.type.count // 2) > 0:
        low, high = range(half), range(half, 2 * half)
        vector = builder.fadd(_shuffle(builder, vector, low), _shuffle(builder, vector, high))
    return builder.extract_element(vector, ir.IntType(32)(0))
