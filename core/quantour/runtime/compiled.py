"""The settings that every Numba kernel shares."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import overload

from quantour.runtime.cache import CacheFiles, cache_key
from quantour.runtime.garbage import uncollected
from quantour.runtime.progress import status

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}

_kernels: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()
_opening = threading.Lock()


def compiled(
    function: Callable[..., Any] | None = None, /, *, vectorise: bool = True, **options: Any
) -> Any:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs.

    Use it as ``@compiled``, or with the options of ``numba.njit``. With ``inline="always"`` the
    function is compiled only as a part of its callers, with their options, which saves time if it
    has just one. `vectorise` has no effect; see `quantour.kernels.short_loops`. Kernels are serial:
    threads come from `parallel_map`, which is safe after a fork, unlike Numba's own thread pools.
    With ``NUMBA_DISABLE_JIT=1`` the function stays Python.
    """
    if function is None:
        return functools.partial(compiled, **options)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        # Compiled code overflows and divides by zero in silence, and kernels rely on that.
        return np.errstate(all="ignore")(function)
    shared: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": FAST_MATH}
    options = shared | options
    if options.get("inline") == "always":
        return numba.njit(**options)(function)
    return Kernel(function, options)


class Kernel:
    """A compiled function whose cache can only save time: what it cannot supply is compiled."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self._options, self._key = function, options, cache_key(function)
        # Numba names its cache files after the function.
        function.__qualname__ += f"_{self._key}"
        # Other kernels get a version with no entry from Python, and their own caches hold it.
        # Of one that is not inlined there are two copies, which may order their sums differently,
        # and the process that compiles would run another than later ones do.
        relaxed = options["fastmath"] is True or "reassoc" in (options["fastmath"] or ())
        inner: Any = {"forceinline": relaxed} | options
        overload(self, jit_options=inner, strict=False)(lambda *args, **keywords: function)
        self.dispatcher: Any = None
        self._files: CacheFiles | None = None
        _kernels.add(function)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if self.dispatcher is None:
            self._open_cache()
        known = len(self.dispatcher.overloads)
        try:
            result = self.dispatcher(*args, **keywords)
        except OSError:  # The cache failed, before the function began.
            self.dispatcher = self._uncached()
            return self.dispatcher(*args, **keywords)
        if self._files and len(self.dispatcher.overloads) > known:
            with contextlib.suppress(OSError):
                self._files.record_checksum()
        return result

    def __reduce__(self) -> Any:
        return self._uncached().__reduce__()

    def _uncached(self) -> Any:
        return numba.njit(**self._options)(self.py_func)

    def _open_cache(self) -> None:
        with _opening:
            if self.dispatcher is not None:
                return
            try:
                cached: Any = numba.njit(cache=True, **self._options)(self.py_func)
                files = CacheFiles(Path(cached.stats.cache_path), self._key)
                files.remove_if_damaged()
                self._files, self.dispatcher = files, cached
            except (RuntimeError, OSError):  # There is no folder that we may write to.
                self.dispatcher = self._uncached()


class _Watch(event.Listener):
    """Says when our kernels compile, and holds off the garbage collector meanwhile."""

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


event.register("numba:compile", _Watch())
