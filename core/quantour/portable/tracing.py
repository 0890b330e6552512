"""An array that writes down what NumPy is asked to do with it.

It stands for the values of a single row, so code that is traced sees a table of length 1. Indexing,
joining and reshaping only move slots about, which NumPy does itself. The code must not branch on
the values, nor write them into an ordinary array.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from quantour.arrays import Indices
from quantour.portable.formulas import FORMULAS, OPERATIONS
from quantour.portable.graph import Graph

JOINS = {np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack}


def _moving(name: str) -> Any:
    def method(self: "Traced", *arguments: Any, **options: Any) -> "Traced":
        return Traced(self.graph, np.asarray(getattr(self.slots, name)(*arguments, **options)))

    return method


class Traced(NDArrayOperatorsMixin):
    """An array of the slots in a graph where its values will be."""

    def __init__(self, graph: Graph, slots: Indices) -> None:
        self.graph, self.slots = graph, slots

    __getitem__, reshape, transpose, take = map(
        _moving, ["__getitem__", "reshape", "transpose", "take"]
    )
    T = property(transpose)
    shape = property(lambda self: self.slots.shape)

    def __len__(self) -> int:
        return len(self.slots)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[i] for i in range(len(self)))

    def __setitem__(self, key: Any, value: Any) -> None:
        self.slots[key] = self.slots_of(value)

    def __bool__(self) -> bool:
        raise TypeError("Code that is exported cannot branch on a row's values.")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("Code that is exported cannot put a row's values in an ordinary array.")

    def astype(self, _: Any) -> "Traced":
        return Traced(self.graph, self.slots.copy())

    def round(self, _: int) -> "Traced":
        return self

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        raised = self if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max, out=out)

    def sum(self, axis: int) -> "Traced":
        return self._reduce("ReduceSum", axis)

    def max(self, axis: int) -> "Traced":
        return self._reduce("ReduceMax", axis)

    def any(self, axis: int) -> Any:
        return self.sum(axis) > 0

    def all(self, axis: int) -> Any:
        return self.sum(axis) == self.shape[axis]

    def step(self, operation: str, shape: tuple[int, ...], data: Any = ()) -> "Traced":
        """Return the result of an operation on all of this array's numbers."""
        if not self.slots.size or not math.prod(shape):
            return self._constant(np.zeros(shape))
        slots = self.graph.add(operation, [self.graph.gather(self.slots)], math.prod(shape), data)
        return Traced(self.graph, slots.reshape(shape))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name, (out,) = ufunc.__name__, options.get("out", [None])
        if method != "__call__" or name not in {"matmul", *OPERATIONS, *FORMULAS}:
            return NotImplemented
        if name == "matmul":
            result = self._linear(
                lambda unit: np.matmul(*(unit if a is self else a for a in inputs))
            )
        elif name in OPERATIONS:
            result = self._elementwise(OPERATIONS[name], *inputs)
        else:
            result = FORMULAS[name](*inputs)
        if isinstance(out, Traced):
            out[...] = result
        return result

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        options.pop("dtype", None)
        if function in JOINS:
            parts = [self.slots_of(part) for part in arguments[0]]
            return Traced(self.graph, function(parts, *arguments[1:], **options))
        if function in (np.empty_like, np.zeros_like):
            return self._constant(np.zeros(options.get("shape", self.shape)))
        if function is np.where and isinstance(arguments[0], Traced):
            return self._elementwise("Where", *arguments)
        if function is np.where:
            return Traced(self.graph, np.where(arguments[0], *map(self.slots_of, arguments[1:])))
        formula = FORMULAS.get(function.__name__)
        return formula(*arguments, **options) if formula else NotImplemented

    def _constant(self, values: Any) -> "Traced":
        return Traced(self.graph, self.slots_of(values))

    def slots_of(self, values: Any) -> Indices:
        """Return the slots of any array in this one's graph."""
        if isinstance(values, Traced):
            return values.slots
        if not np.size(values):
            return np.zeros(np.shape(values), dtype=int)
        slots = self.graph.add("Constant", (), np.size(values), np.ravel(values))
        return slots.reshape(np.shape(values))

    def _elementwise(self, operation: str, *operands: Any) -> "Traced":
        slots = [self.slots_of(operand) for operand in operands]
        if not (size := math.prod(shape := np.broadcast_shapes(*(s.shape for s in slots)))):
            return self._constant(np.zeros(shape))
        # A single number serves for all as it is.
        nodes = [self.graph.gather(s if s.size == 1 else np.broadcast_to(s, shape)) for s in slots]
        return Traced(self.graph, self.graph.add(operation, nodes, size).reshape(shape))

    def _reduce(self, operation: str, axis: int) -> "Traced":
        runs = Traced(self.graph, np.moveaxis(self.slots, axis, -1))
        return runs[..., 0] if runs.shape[-1] == 1 else runs.step(operation, runs.shape[:-1])

    def _linear(self, function: Callable[[np.ndarray], np.ndarray]) -> "Traced":
        """Apply a linear function, whose matrix is what it makes of each unit vector."""
        matrix = [function(unit.reshape(self.shape)).ravel() for unit in np.eye(self.slots.size)]
        return self.step("MatMul", function(np.zeros(self.shape)).shape, matrix)
