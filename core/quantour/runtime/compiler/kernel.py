"""The object that stands for a compiled function."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import numpy as np
from numba.core import compiler, errors, typed_passes, types, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import register_pass
from numba.core.registry import CPUDispatcher
from numba.core.targetconfig import ConfigStack

from quantour.runtime.compiler.linking import WholeProgram
from quantour.runtime.compiler.lowering import ShortLowering

_resolve = types.BaseFunction.get_call_type
_resolved: dict[Any, tuple[Any, Any]] = {}


class Kernel(CPUDispatcher):
    """A function as Python calls it. Other kernels get `callee`, which has no entry from Python."""

    @classmethod
    def of(cls, function: Callable[..., Any], options: dict[str, Any], vectorise: bool) -> "Kernel":
        """Return a function's kernel, given the options that ``numba.njit`` would take."""
        options, pipeline = options | {"nopython": True}, _Pipeline if vectorise else _Scalar
        return cls(function, options.pop("locals", {}), options, pipeline)

    @functools.cached_property
    def callee(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, self.locals, options, self._compiler.pipeline_class)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.callee)

    def compile(self, signature: Any) -> Any:
        with _shortcuts(self.targetctx.codegen()):
            return super().compile(signature)


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        with _shortcuts(self.targetctx.codegen()):
            # Numba would compile it again for each constant that it is given. Few need that.
            with contextlib.suppress(errors.NumbaError):
                return super().get_call_template(tuple(map(types.unliteral, args)), kws)
            return super().get_call_template(args, kws)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "short_lowering"
    lowering_class = ShortLowering


@register_pass(mutates_CFG=True, analysis_only=False)
class _Fusion(typed_passes.NopythonRewrites):
    """Fuses operations on whole arrays, in the few kernels that have any."""

    _name = "fusion_if_needed"

    def run_pass(self, state: Any) -> bool:
        results = (state.calltypes[call] for call in state.calltypes if _is_arithmetic(call))
        needed = any(isinstance(result.return_type, types.Array) for result in results)
        return needed and super().run_pass(state)


def _is_arithmetic(call: Any) -> bool:
    return getattr(call, "op", None) in ("binop", "unary")


class _Pipeline(compiler.CompilerBase):
    vectorise = True

    def define_pipelines(self) -> list[Any]:
        self.state.metadata["vectorise"] = self.vectorise
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        swaps: dict[Any, Any] = {
            typed_passes.NativeLowering: _Lowering,
            typed_passes.NopythonRewrites: _Fusion,
        }
        if not any(isinstance(item, CodeType) for item in self.state.func_id.code.co_consts):
            swaps[untyped_passes.InlineClosureLikes] = None
        steps = [(swaps.get(step, step), text) for step, text in pipeline.passes]
        pipeline.passes = [(step, text) for step, text in steps if step]
        pipeline.finalize()
        return [pipeline]


class _Scalar(_Pipeline):
    vectorise = False


@contextlib.contextmanager
def _shortcuts(codegen: Any) -> Iterator[None]:
    """Take our shortcuts, also in the parts of NumPy that Numba compiles for a kernel."""
    with global_compiler_lock:
        usual = codegen._library_class, types.BaseFunction.get_call_type
        codegen._library_class, types.BaseFunction.get_call_type = WholeProgram, _recall
        try:
            yield
        finally:
            codegen._library_class, types.BaseFunction.get_call_type = usual


def _recall(function: Any, context: Any, args: Any, kws: Any) -> Any:
    """Find which version of a function suits these types: once, not at each mention and pass."""
    flags = ConfigStack.top_or_none()
    if kws or flags is None or any(isinstance(arg, types.Container) for arg in args):
        return _resolve(function, context, args, kws)
    general = function, tuple(args)
    # A version that is written in Python is compiled with its caller's rules for arithmetic.
    rules = frozenset(flags.fastmath.flags), flags.error_model
    key = general if general in _resolved else (general, rules)
    if key not in _resolved:
        signature = _resolve(function, context, args, kws)
        version = function.get_impl_key(signature)
        if function.typing_key in (version, np.empty, np.zeros):
            key = general
        _resolved[key] = signature, version
    signature, function._impl_keys[signature.args] = _resolved[key]
    return signature
