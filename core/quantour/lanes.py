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


class Lanes(types.Type):
    """Floats that add, subtract and multiply lane by lane."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
def _model(manager: Any, kind: Lanes) -> Any:
    vector = ir.VectorType(manager[kind.dtype].get_value_type(), kind.count)
    return models.PrimitiveModel(manager, kind, vector)


def runs_of(count: int) -> tuple[Any, Any, Any]:
    """Return `load`, `repeat` and `gather` for runs of this many floats."""

    def load(array: np.ndarray, index: tuple[Any, ...]) -> Any:
        """Return the floats that start at ``array[index]``, in a C-ordered array."""
        return array[index[:-1]][index[-1] :][:count].copy()

    def repeat(value: Any) -> Any:
        """Return a number in every lane."""
        return np.full(count, value)

    def gather(vector: np.ndarray, shift: int, places: np.ndarray, first: int) -> Any:
        """Return ``vector[shift + place]`` for the places from ``places[first]`` on."""
        return vector[shift:][places[first:][:count]]

    type_callable(load)(lambda _: lambda array, index: Lanes(array.dtype, count))
    type_callable(repeat)(lambda _: lambda value: Lanes(value, count))
    lower_builtin(load, types.Array, types.BaseTuple)(_load)
    lower_builtin(repeat, types.Float)(_repeat)
    type_callable(gather)(lambda _: lambda vector, shift, at, first: Lanes(vector.dtype, count))
    lower_builtin(gather, types.Array, types.int64, types.Array, types.int64)(_gather)
    return load, repeat, gather


def store(array: np.ndarray, index: tuple[Any, ...], value: Any) -> None:
    """Overwrite the floats that start at ``array[index]``, rounding if they are narrower."""
    array[index[:-1]][index[-1] :][: len(value)] = value


def total(value: Any) -> float:
    """Return the sum of the lanes."""
    return value.sum()


type_callable(store)(lambda _: lambda array, index, value: types.none)
type_callable(total)(lambda _: lambda value: value.dtype)


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if a == b and isinstance(a, Lanes) else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda _, builder, __, args: getattr(builder, instruction)(*args, flags=("contract",))
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, args: Any, count: int) -> Any:
    kind, places = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    pairs = zip(cgutils.unpack_tuple(builder, args[1]), places, strict=True)
    index = [context.cast(builder, value, place, types.intp) for value, place in pairs]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype, count)).as_pointer())


def _shuffle(builder: Any, vector: Any, picks: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))
    return builder.shuffle_vector(vector, vector, mask)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _address(context, builder, signature, args, signature.return_type.count)
    return builder.load(address, align=4)


@lower_builtin(store, types.Array, types.BaseTuple, Lanes)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind, _, run = signature.args
    address, value = _address(context, builder, signature, args, run.count), args[2]
    if kind.dtype != run.dtype:
        value = builder.fptrunc(value, context.get_value_type(Lanes(kind.dtype, run.count)))
    builder.store(value, address, align=4)


def _repeat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    first = builder.insert_element(vector(ir.Undefined), args[0], ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * vector.count)


def _gather(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    # Processors' own gathers are slower than these single loads.
    vector, places = (
        builder.gep(
            context.make_array(signature.args[at])(context, builder, args[at]).data, [args[at + 1]]
        )
        for at in (0, 2)
    )
    run = context.get_value_type(signature.return_type)(ir.Undefined)
    for lane in map(ir.IntType(32), range(run.type.count)):
        place = builder.load(builder.gep(places, [lane]))
        run = builder.insert_element(run, builder.load(builder.gep(vector, [place])), lane)
    return run


@lower_builtin(total, Lanes)
def _total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = args[0]
    while (half := vector.type.count // 2) > 0:
        low, high = range(half), range(half, 2 * half)
        halves = _shuffle(builder, vector, low), _shuffle(builder, vector, high)
        vector = builder.fadd(*halves, flags=("contract",))
    return builder.extract_element(vector, ir.IntType(32)(0))
