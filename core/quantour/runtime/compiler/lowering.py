"""Short LLVM code for counted loops, arrays' elements and arguments.

These make up most of any kernel. Numba's general code for them is several times as long, and every
later stage pays for its length.
"""

import operator
from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils, ir, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower

WORD = llvm.IntType(types.intp.bitwidth)
NO_OVERFLOW = ("nsw",)
# The expressions that take a loop's next value, and whether there is one.
PAIR = ("pair_first", "pair_second")


class ShortLowering(Lower):
    """Takes the common cases, and leaves all others to Numba."""

    def init(self) -> None:
        super().init()
        self.definitions = build_definitions(self.func_ir.blocks)
        self.counters: dict[int, tuple[Any, Any]] = {}
        graph = compute_cfg_from_blocks(self.blocks)
        self.loops = {header: self._loop_hints() for header in graph.loops()}
        self.borrowed = set(filter(self._borrowed, list(self.definitions)))
        models = self.context.data_model_manager
        self.counted = {
            name for name in self.definitions if models[self.typeof(name)].contains_nrt_meminfo()
        } - self.borrowed
        # A yield or a caught exception enters or leaves a block half way.
        if not (self.generator_info or self.func_ir.func_id.code.co_exceptiontable):
            self._singly_assigned_vars |= self._settled(graph.dominators())

    def pre_lower(self) -> None:
        super().pre_lower()
        # A call costs little beside a loop, and LLVM would optimise each inlined copy afresh.
        if self.loops and not self.flags.forceinline:
            self.function.attributes.add("noinline")

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Assign) and inst.target.name in self.borrowed:
            self.storevar(self._borrow(inst.value), inst.target.name)
        elif not isinstance(inst, ir.Del) or inst.value in self.counted:
            super().lower_inst(inst)
        if inst.is_terminator:
            for header in self.loops.keys() & inst.get_targets():
                self.builder.block.terminator.set_metadata("llvm.loop", self.loops[header])

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._singly_assigned_vars or name in self.counted:
            super().storevar(value, name, argidx)
        else:
            self.builder.store(value, self.getvar(name))

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op in PAIR and isinstance(resty, types.Integer | types.Boolean):
            pair, at = self.typeof(expr.value.name), PAIR.index(expr.op)
            if resty == (pair.first_type, pair.second_type)[at]:
                return self.builder.extract_value(self.loadvar(expr.value.name), at)
        source = self._source(expr.value) if expr.op == "iternext" else expr
        if getattr(source, "op", None) != "getiter" or not self._steps_by_one(source.value):
            return super().lower_expr(resty, expr)
        builder, kind = self.builder, self.typeof(source.value.name).dtype
        if id(source) not in self.counters:
            number = self.context.get_value_type(kind)
            self.counters[id(source)] = (
                self.alloca_lltype("$next", number),
                self.alloca_lltype("$stop", number),
            )
        counter, stop = self.counters[id(source)]
        blank = self.context.get_constant_null(resty)
        if expr is source:
            for field, slot in enumerate((counter, stop)):
                builder.store(builder.extract_value(self.loadvar(expr.value.name), field), slot)
            return blank
        value = builder.load(counter)
        builder.store(builder.add(value, value.type(1), flags=NO_OVERFLOW), counter)
        more = builder.icmp_signed("<", value, builder.load(stop))
        return builder.insert_value(builder.insert_value(blank, value, 0), more, 1)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        # Numba would compile a loop for a square.
        if op is operator.pow and self.typeof(expr.rhs.name) == types.IntegerLiteral(2):
            kind = self.fndesc.calltypes[expr].return_type
            if isinstance(kind, types.Float):
                base = self._cast_var(expr.lhs, kind)
                return self.context.cast(self.builder, self.builder.fmul(base, base), kind, resty)
        return super().lower_binop(resty, expr, op)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        kind = self.typeof(value.name).dtype
        return self.context.cast(self.builder, self.builder.load(address), kind, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> None:
        if (
            not isinstance(signature.args[2], types.Number)
            or (address := self._address(target, index)) is None
        ):
            super().lower_setitem(target, index, value, signature)
        else:
            self.builder.store(self._cast_var(value, self.typeof(target.name).dtype), address)

    def _address(self, array: Any, index: Any) -> Any:
        """Return where a number of a C-ordered array is, or None for any other indexing."""
        kind, places, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        several = isinstance(places, types.BaseTuple)
        places = tuple(places) if several else (places,)
        if self.context.enable_boundscheck or not (
            type(kind) is types.Array
            and (kind.layout, kind.ndim, kind.aligned) == ("C", len(places), True)
            and isinstance(kind.dtype, types.Integer | types.Float)
            and all(isinstance(place, types.Integer) for place in places)
        ):
            return None
        fields, given, offset = self.loadvar(array.name), self.loadvar(index.name), WORD(0)
        field = self.context.data_model_manager[kind].get_field_position
        for axis, place in enumerate(places):
            at = builder.extract_value(given, axis) if several else given
            at = self.context.cast(builder, at, place, types.intp)
            length = builder.extract_value(fields, [field("shape"), axis])
            if place.signed:
                negative = builder.icmp_signed("<", at, WORD(0))
                at = builder.select(negative, builder.add(at, length), at)
            offset = builder.add(builder.mul(offset, length), at) if axis else at
        return builder.gep(builder.extract_value(fields, field("data")), [offset], inbounds=True)

    def _source(self, variable: Any) -> Any:
        """Return the one expression that a variable comes from, if there is only one."""
        while isinstance(variable, ir.Var):
            found = self.definitions[variable.name]
            variable = found[0] if len(found) == 1 else None
        return variable

    def _steps_by_one(self, variable: Any) -> bool:
        call = self._source(variable)
        if getattr(call, "op", None) != "call" or call.vararg or len(call.args) > 2:
            return False
        return getattr(self._source(call.func), "value", None) is range

    def _settled(self, dominators: dict[int, set[int]]) -> set[str]:
        """Return the variables that are set once, before every use, and so need no memory."""
        # References stay in memory, since Numba clears their places when it gives them back.
        homes, unsettled = {}, set(self.counted)
        for label, block in sorted(self.blocks.items()):
            for inst in block.body:
                if isinstance(inst, ir.Assign) and len(self.definitions[inst.target.name]) == 1:
                    homes[inst.target.name] = label
                for variable in inst.list_vars():
                    if homes.get(variable.name) not in dominators.get(label, ()):
                        unsettled.add(variable.name)
        return homes.keys() - unsettled

    def _borrowed(self, name: str) -> bool:
        """Tell whether a variable is an argument or a part of one, which the caller holds."""
        kind, found = self.typeof(name), self.definitions[name]
        if (
            len(found) != 1
            or not isinstance(kind, types.Array | types.BaseTuple)
            or self.generator_info
        ):
            return False
        if isinstance(found[0], ir.Arg):
            return bool(kind == self.typeof(f"arg.{found[0].name}"))
        return self._part(found[0], kind) is not None and self._borrowed(found[0].value.name)

    def _part(self, expr: Any, kind: Any) -> int | None:
        """Return the position of the field that an expression takes from a named tuple."""
        if getattr(expr, "op", None) != "getattr":
            return None
        whole = self.typeof(expr.value.name)
        if expr.attr not in getattr(whole, "fields", ()) or not isinstance(
            whole, types.BaseNamedTuple
        ):
            return None
        position = whole.fields.index(expr.attr)
        return position if whole[position] == kind else None

    def _borrow(self, source: Any) -> Any:
        if isinstance(source, ir.Arg):
            return self.fnargs[source.index]
        position = self.typeof(source.value.name).fields.index(source.attr)
        return self.builder.extract_value(self.loadvar(source.value.name), position)

    def _loop_hints(self) -> Any:
        """Return what LLVM is told of a loop. Unrolling one of unknown length gains nothing."""
        hints = [["llvm.loop.unroll.runtime.disable"]]
        if not self.metadata["vectorise"]:
            hints.append(["llvm.loop.isvectorized", cgutils.int32_t(1)])
        listed = [self.module.add_metadata(hint) for hint in hints]
        node = llvm.MDValue(self.module, listed, name=str(len(self.module.metadata)))
        node.operands = (node, *node.operands)
        return node
