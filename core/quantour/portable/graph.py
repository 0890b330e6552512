"""A record of the arithmetic that is done for one row."""

import bisect
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from quantour.arrays import Array, Indices


class Node(NamedTuple):
    """A step that gives each row `width` numbers. True is 1 and false is 0.

    Most operations act number by number, and have their names in ONNX. The others are:

    - ``Input``: the column whose position is ``data``; of a label, its place among the known ones;
    - ``Constant``: ``data``;
    - ``Pick``: the numbers at the places ``data`` among those of all the inputs, end to end;
    - ``MatMul``: the input times the matrix ``data``;
    - ``ReduceSum`` and ``ReduceMax``: of each of `width` equal runs;
    - ``Search``: how many of the sorted ``data`` are below the input;
    - ``Lookup``: the row of the matrix ``data`` whose number is the input.
    """

    operation: str
    inputs: tuple[int, ...]
    width: int
    data: Array


class Graph:
    """Nodes in the order of their use. Each of their numbers has a *slot*, counted through all."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._starts = [0]
        self._known: dict[tuple[object, ...], int] = {}

    def add(self, operation: str, inputs: Sequence[int], width: int, data: object = ()) -> Indices:
        """Return the slots of a step, which is new unless the same one has been taken."""
        node = Node(operation, tuple(inputs), width, np.array(data, dtype=float))
        key = *node[:3], node.data.tobytes()
        if key not in self._known:
            self._known[key] = len(self.nodes)
            self.nodes.append(node)
            self._starts.append(self._starts[-1] + width)
        return self._starts[self._known[key]] + np.arange(width)

    def gather(self, slots: Indices) -> int:
        """Return a node whose numbers are those in these slots."""
        slots = slots.ravel()
        owners = np.searchsorted(self._starts, slots, side="right") - 1
        sources, places = np.unique_inverse(owners)
        nodes = [self.nodes[source] for source in sources]
        offsets = np.cumsum([0, *(node.width for node in nodes)])
        picks = offsets[places] + slots - np.take(self._starts, owners)
        if all(node.operation == "Constant" for node in nodes):
            values = np.concatenate([node.data for node in nodes])[picks]
            slots = self.add("Constant", (), len(picks), values)
        elif len(nodes) > 1 or not np.array_equal(picks, range(offsets[-1])):
            slots = self.add("Pick", sources.tolist(), len(picks), picks)
        return bisect.bisect(self._starts, slots[0]) - 1

    def needed(self, outputs: Iterable[int]) -> dict[int, Node]:
        """Return the nodes on which some outputs depend, in order."""
        kept = set(outputs)
        for number in reversed(range(len(self.nodes))):
            if number in kept:
                kept.update(self.nodes[number].inputs)
        return {number: self.nodes[number] for number in sorted(kept)}
