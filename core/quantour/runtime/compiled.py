"""The settings that every Numba kernel shares."""

import functools
from collections.abc import Callable
from typing import Any

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs.

    Use it as ``@compiled`` or ``@compiled(inline="always")``. Kernels are serial: threads come
    from `parallel_map`, which is safe after a fork, unlike Numba's own thread pools.
    """
    if function is None:
        return functools.partial(compiled, **options)
    import numba

    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": FAST_MATH,
        "no_cfunc_wrapper": True,
    } | options
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to.
        return numba.njit(**options)(function)
