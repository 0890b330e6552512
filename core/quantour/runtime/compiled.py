"""The settings that every Numba kernel shares, and the name under which its code is cached."""

import ast
import functools
import gc
import hashlib
import importlib.util
import sys
import weakref
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from quantour.runtime.progress import status

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}

_kernels: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs.

    Use it as ``@compiled`` or ``@compiled(inline="always")``. Kernels are serial: threads come
    from `parallel_map`, which is safe after a fork, unlike Numba's own thread pools.
    With ``NUMBA_DISABLE_JIT=1`` the function stays Python, for a debugger.
    """
    if function is None:
        return functools.partial(compiled, **options)
    import numba
    import numpy as np

    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        # Compiled code overflows and divides by zero in silence, and kernels rely on that.
        return np.errstate(all="ignore")(function)
    shared: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": FAST_MATH,
        "no_cfunc_wrapper": True,
    }
    options = shared | options
    # A callee that is not inlined exists twice, alone and optimised again within its caller. The
    # process that compiles runs one copy and later ones the other, which may reorder its sums.
    relaxed = options["fastmath"]
    options.setdefault("forceinline", relaxed is True or "reassoc" in (relaxed or ()))
    # Numba watches only the kernel's own file, so after an upgrade it would serve old copies of
    # whatever the kernel takes from other files. It names its cache files after the function.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    _kernels.add(function)
    _watch_compilation()
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to.
        return numba.njit(**options)(function)


@functools.cache
def _watch_compilation() -> None:
    """Say when our kernels compile, and hold off the garbage collector, which would add a tenth."""
    from numba.core import event

    class Watch(event.Listener):
        # Numba compiles under one lock, so these calls nest.
        outermost: Any = None
        collecting, count = False, 0

        def on_start(self, compiling: Any) -> None:
            if self.outermost is None and compiling.data["dispatcher"].py_func in _kernels:
                self.outermost, self.collecting = compiling.data, gc.isenabled()
                self.count += 1
                gc.disable()
                status(f"Compiling routine {self.count}; this happens once")

        def on_end(self, compiling: Any) -> None:
            if self.outermost is compiling.data:
                self.outermost = None
                status("")
                if self.collecting:
                    gc.enable()

    event.register("numba:compile", Watch())


def _digest(module: str) -> str:
    """Digest this file, a module, and all it imports from its own package or from quantour."""
    packages = {module.partition(".")[0], "quantour", "quantour_plugins"}
    # A kernel may reach the shared ones as ``qt.kernels``, which no import shows.
    sources, waiting = {"": _shared_kernels()}, [__name__, module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name.partition(".")[0] in packages:
            sources[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


@functools.cache
def _shared_kernels() -> str:
    files = (resources.files("quantour") / name for name in ("kernels.py", "fast_math.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@functools.cache
def _read(name: str) -> tuple[str, list[str]]:
    """Return the digest of a loaded module's source, and the modules imported at its top level."""
    try:
        module = sys.modules[name]
        source = Path(str(module.__file__)).read_bytes()
        statements = ast.parse(source).body
    except (KeyError, AttributeError, OSError, SyntaxError, ValueError):  # It has no Python file.
        return "", []
    imported = []
    for node in statements:
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            home = importlib.util.resolve_name(relative, module.__package__)
            names = (f"{home}.{alias.name}" for alias in node.names)
            imported += [name if name in sys.modules else home for name in names]
    return hashlib.sha256(source).hexdigest(), imported
