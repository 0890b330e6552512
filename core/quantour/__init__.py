"""Multivariate quantile regions: which set of joint outcomes has probability α?

Every public name is listed once, in ``__init__.pyi``, and is imported on first use. That keeps
``import quantour`` cheap, and lets a worker unpickle a plugin's class before it has seen the core.
"""

import ast
import functools
import importlib
from importlib import resources
from typing import Any

from quantour.runtime.garbage import uncollected


@functools.cache
def _homes() -> dict[str, str]:
    """Map each public name to the module that defines it."""
    stub = ast.parse(resources.files(__name__).joinpath("__init__.pyi").read_bytes())
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: str(node.module) for node in imports for alias in node.names}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted(_homes())
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    home = _homes().get(name)
    if home is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if home == __name__:
        return importlib.import_module(f"{home}.{name}")
    with uncollected():
        globals()[name] = value = getattr(importlib.import_module(home), name)
    return value


def __dir__() -> list[str]:
    return sorted(_homes())
