"""A graph as an ONNX model, in which each node is an (n, width) tensor."""

import functools
import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from quantour.portable.graph import Node
from quantour.portable.program import Program

OPSETS, IR_VERSION = {"": 18, "ai.onnx.ml": 2}, 8
OUTPUTS = ("centile", "inside")
DOUBLE, BOOL, INT = TensorProto.DOUBLE, TensorProto.BOOL, TensorProto.INT64
LOGIC = {"And", "Or", "Not"}
TESTS = {"Less", "Greater", "Equal", "IsNaN", *LOGIC}
# A search compares with this many sorted values at a time.
BRANCHES = 64


def onnx_bytes(program: Program) -> bytes:
    """Return the contents of the file."""
    if clashes := [field.name for field in program.fields if field.name in OUTPUTS]:
        raise ValueError(f"The column {clashes[0]!r} has the name of an output; rename it.")
    writer = _Writer(program)
    inputs = [
        helper.make_tensor_value_info(f.name, TensorProto.STRING if f.labels else DOUBLE, ["n"])
        for f in program.fields
    ]
    outputs = []
    for name, kind, shape in zip(OUTPUTS, (DOUBLE, BOOL), ((), program.level.shape), strict=True):
        value = writer.tensor(program.outputs[name], kind)
        writer.emit("Reshape", value, np.array([-1, *shape]), name=name)
        outputs.append(helper.make_tensor_value_info(name, kind, ["n", *shape]))
    graph = helper.make_graph(writer.steps, "quantour", inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    helper.set_model_props(model, {"level": str(program.level.tolist())})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


class _Writer:
    def __init__(self, program: Program) -> None:
        self.fields, self.nodes = program.fields, program.graph.nodes
        self.steps: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.tensors: dict[tuple[int, int], str] = {}
        self.varying: set[int] = set()
        for number, node in program.graph.needed(program.outputs[n] for n in OUTPUTS).items():
            kind = BOOL if node.operation in TESTS else DOUBLE
            self.tensors[number, kind] = self._write(node)
            if node.operation == "Input" or self.varying.intersection(node.inputs):
                self.varying.add(number)

    def tensor(self, number: int, kind: int = DOUBLE) -> str:
        """Return the name of a node's values, as numbers or as truth values."""
        if (number, kind) not in self.tensors:
            other = self.tensors[number, DOUBLE + BOOL - kind]
            self.tensors[number, kind] = self.emit("Cast", other, to=kind)
        return self.tensors[number, kind]

    def emit(self, operation: str, *inputs: Any, name: str = "", **settings: Any) -> str:
        """Add a step, whose inputs are names or arrays, and return the name of its result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name = name or f"quantour/step{len(self.steps)}"
        self.steps.append(helper.make_node(operation, names, [name], **settings))
        return name

    def _constant(self, values: Any) -> str:
        name = f"quantour/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def _write(self, node: Node) -> str:
        operation, data = node.operation, node.data
        truths = len(node.inputs) if operation in LOGIC else int(operation == "Where")
        inputs = [self.tensor(n, BOOL if i < truths else DOUBLE) for i, n in enumerate(node.inputs)]
        match operation:
            case "Input":
                return self._input(int(data))
            case "Constant":
                return self._constant(data[None])
            case "Pick":
                return self._pick(node, inputs)
            case "MatMul":
                return self.emit("MatMul", *inputs, data)
            case "ReduceSum" | "ReduceMax":
                run = self.nodes[node.inputs[0]].width // node.width
                runs = self.emit("Reshape", *inputs, [-1, node.width, run])
                return self.emit(operation, runs, [2], keepdims=0)
            case "Lookup":
                return self._lookup(data, *inputs)
            case "Search":
                return self._search(data, *inputs)
        return self.emit(operation, *inputs)

    def _input(self, position: int) -> str:
        name, labels = self.fields[position][:2]
        if labels:
            codes: dict[str, Any] = {"keys_strings": labels, "values_int64s": range(len(labels))}
            name = self.emit(
                "LabelEncoder", name, domain="ai.onnx.ml", default_int64=len(labels), **codes
            )
            name = self.emit("Cast", name, to=DOUBLE)
        return self.emit("Reshape", name, [-1, 1])

    def _pick(self, node: Node, inputs: list[str]) -> str:
        if len(inputs) > 1:
            # Joining does not broadcast, so a constant must be given to every row first.
            pairs = zip(inputs, node.inputs, strict=True)
            rows = [
                name if n in self.varying else self.emit("Expand", name, self._rows)
                for name, n in pairs
            ]
            inputs = [self.emit("Concat", *rows, axis=1)]
        if np.array_equal(node.data, range(sum(self.nodes[n].width for n in node.inputs))):
            return inputs[0]
        return self.emit("Gather", *inputs, node.data.astype(np.int64), axis=1)

    @functools.cached_property
    def _rows(self) -> str:
        return self.emit("Concat", self.emit("Shape", self.fields[-1].name), [1], axis=0)

    def _lookup(self, table: np.ndarray, places: str) -> str:
        return self.emit("GatherND", table, self.emit("Cast", places, to=INT))

    def _search(self, ordered: np.ndarray, values: str) -> str:
        """Descend a tree of the sorted values, a digit of the answer at a time."""
        depth = math.ceil(math.log(len(ordered) + 2, BRANCHES))
        padded = np.r_[ordered, np.full(BRANCHES**depth - len(ordered), np.inf)]
        found = ""
        for stride in BRANCHES ** np.arange(depth)[::-1]:
            table = padded[stride - 1 :: stride].reshape(-1, BRANCHES)
            table = table[: len(ordered) // (stride * BRANCHES) + 1]
            below = self.emit("Less", self._lookup(table, found) if found else table, values)
            digit = self.emit("ReduceSum", self.emit("Cast", below, to=DOUBLE), [1])
            found = (
                self.emit("Add", self.emit("Mul", found, float(BRANCHES)), digit)
                if found
                else digit
            )
        return found
