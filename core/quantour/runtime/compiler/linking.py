"""Optimising each kernel once, together with all that it calls.

Numba optimises every function and turns it into machine code, and does both again within each of
its callers. The process that compiles may then run another copy than later ones, with other bits.
"""

import re
from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary

# The names of what only compiled code calls, unlike the entries of kernels and of ufuncs.
INNER, ENTRY = re.compile(r"_ZN(?!7cpython)|cfunc\."), "_ZN7cpython"
# Numba finds the functions that count references by their names, to prune their calls.
COUNTING = "NRT_"


class WholeProgram(JITCodeLibrary):
    """Code that waits to be linked into a caller, unless Python can call it."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith(ENTRY):
                # It only unpacks arguments, in long code that is not worth optimising.
                function.attributes.update(("noinline", "optnone"))
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        module = self._final_module
        defined = [function for function in module.functions if not function.is_declaration]
        own = [function for function in defined if function.linkage == llvm.Linkage.external]
        if not all(INNER.match(function.name) for function in own):
            for function in defined:
                if function.linkage != llvm.Linkage.external and not function.name.startswith(
                    COUNTING
                ):
                    function.linkage = llvm.Linkage.internal
            passes, builder = self.codegen._module_pass_manager()
        else:
            # Callers get a copy. Here no function is in use any more, so all are dropped.
            for function in own:
                function.linkage = llvm.Linkage.linkonce_odr
            self._shared_module = module.clone()
            passes, builder = llvm.create_new_module_pass_manager(), self.codegen._pass_builder()
            passes.add_global_dead_code_eliminate_pass()
        passes.run(module, builder)
