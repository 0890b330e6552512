"""The settings that every Numba kernel shares, and the name under which its code is cached."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import sys
import weakref
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from quantour.runtime.garbage import uncollected
from quantour.runtime.progress import status

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}

# The releases whose internals `compiler` is tested with. Any other compiles as it would alone.
OLDEST_NUMBA, NEWEST_NUMBA = (0, 62), (0, 68)

_kernels: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()


def compiled(
    function: Callable[..., Any] | None = None, /, *, vectorise: bool = True, **options: Any
) -> Any:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs.

    Use it as ``@compiled``, or with Numba's options. A function with loops is inlined in its
    callers only with ``forceinline=True``. ``vectorise=False`` compiles sooner, and suits loops of
    a few steps. Kernels are serial: threads come from `parallel_map`, which is safe after a fork,
    unlike Numba's own thread pools. With ``NUMBA_DISABLE_JIT=1`` the function stays Python.
    """
    if function is None:
        return functools.partial(compiled, vectorise=vectorise, **options)
    import numba
    import numpy as np

    from quantour.runtime.cache import Cache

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
    # Numba watches only the kernel's own file, so after an upgrade it would serve old copies of
    # whatever the kernel takes from other files. It names its cache files after the function.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    _kernels.add(function)
    _watch_compilation()
    if OLDEST_NUMBA <= numba.version_info.short <= NEWEST_NUMBA:
        from quantour.runtime.compiler.kernel import Kernel

        kernel: Any = Kernel.of(function, options, vectorise)
    else:
        # Numba keeps two copies of a callee that is not inlined, which may order their sums apart.
        relaxed = options["fastmath"]
        options.setdefault("forceinline", relaxed is True or "reassoc" in (relaxed or ()))
        kernel = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # Numba found no folder that it may write to.
        kernel._cache = Cache(function)
    return kernel


@functools.cache
def _watch_compilation() -> None:
    """Say when our kernels compile, and hold off the garbage collector meanwhile."""
    from numba.core import event

    class Watch(event.Listener):
        # Numba compiles under one lock, so these calls nest.
        outermost: Any = None
        count, undo = 0, contextlib.ExitStack()

        def on_start(self, compiling: Any) -> None:
            if compiling.data["dispatcher"].py_func not in _kernels:
                return
            if self.outermost is None:
                self.outermost = compiling.data
                self.undo.enter_context(uncollected())
            self.count += 1
            status(f"Compiling routine {self.count}; this happens once")

        def on_end(self, compiling: Any) -> None:
            if self.outermost is compiling.data:
                self.outermost = None
                self.undo.close()
                status("")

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
    compiler = (f"runtime/compiler/{name}.py" for name in ("kernel", "linking", "lowering"))
    files = map(resources.files("quantour").joinpath, ("kernels.py", "fast_math.py", *compiler))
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
