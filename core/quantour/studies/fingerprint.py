"""Digests that change with data, settings or code, and not from one process to the next.

cloudpickle writes the code as it is loaded, so that classes from a notebook count. A package's
files count too, for its constants and its lazy imports.
"""

import functools
import hashlib
import importlib.util
import sys
import types
import uuid
from importlib import metadata
from inspect import isroutine
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from quantour import registry
from quantour.datasets.truth import Design
from quantour.inputs.tables import read_columns
from quantour.storage.state import OWN_PACKAGES as OWN

LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "cvxpy", "clarabel", "scs")
PLAIN = (type(None), bool, int, float, bytes, list, tuple, np.ndarray, np.generic, np.dtype)
WRAPPED = ("py_func", "__func__", "fget", "func", "__wrapped__")


def fingerprint(value: Any) -> str:
    """Return a digest of a value, and of the code that it would run."""
    digest = hashlib.sha256()
    try:
        _CodeReader(types.SimpleNamespace(write=digest.update)).dump(value)
    except Exception:
        # What cannot be read cannot be shown to be unchanged, so it matches nothing.
        return uuid.uuid4().hex
    return digest.hexdigest()


@functools.cache
def environment() -> str:
    """Describe quantour's own source, and the libraries that compute for it."""
    return repr([sys.version, *map(_package, OWN), *map(metadata.version, LIBRARIES)])


class _CodeReader(cloudpickle.Pickler):
    """Writes a user's code by what it says, and nothing that differs between processes."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream, protocol=4)
        # Pickle's own memo would tell equal strings apart by their addresses.
        self.fast = True
        self.seen: dict[int, tuple[int, Any]] = {}
        self.packages = functools.cache(lambda name: name if name in OWN else _package(name))
        self.foreign = [p for p in registry.components() if _top(p.cls.__module__) not in OWN]

    def persistent_id(self, value: Any) -> Any:
        """Return what is written in a value's place, or None to write the value."""
        if isinstance(value, str):
            # A name may stand for a plugin's part.
            named = [part.cls for part in self.foreign if part.name == value]
            return [value.encode(), *named] if named else None
        if isinstance(value, PLAIN) or (
            isinstance(value, types.CodeType) and not value.co_filename
        ):
            return None
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        # Holding the value keeps its id from being given to another.
        self.seen[id(value)] = len(self.seen), value
        return self._contents(value)

    def _contents(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(map(fingerprint, value))
        if isinstance(value, types.ModuleType):
            return value.__name__, self.packages(_top(value.__name__))
        if isinstance(value, types.CodeType):
            return [value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")]
        if isinstance(value, type | types.FunctionType):
            return self._definition(value)
        if isinstance(value, Design):
            # SciPy's distributions hold caches and the global random state, so go by their output.
            noise = value.noise.rvs(size=256, random_state=np.random.default_rng(0))
            return value.draw(256, np.random.default_rng(0)), value.noise.logpdf(noise)
        if hasattr(value, "to_numpy") and hasattr(value, "shape"):
            columns, names = read_columns(value, "A table")
            return names, list(columns)
        if not isinstance(value, functools.partial | types.MethodType):
            for name in WRAPPED:
                inner = getattr(value, name, None)
                if isinstance(inner, types.FunctionType) and not hasattr(value, "get_params"):
                    return [inner]
        return None

    def _definition(self, value: Any) -> Any:
        package = _top(value.__module__ or "builtins")
        name = [package, value.__qualname__, self.packages(package)]
        if isinstance(value, type):
            if _installed(package):
                return name
            return name, value.__bases__, _members(value)
        if package in OWN or _installed(package) or value.__code__.co_filename.startswith("<attrs"):
            return name
        names, cells = _names(value.__code__), [c.cell_contents for c in value.__closure__ or ()]
        scope = {key: value.__globals__[key] for key in sorted(names & value.__globals__.keys())}
        scope |= dict(zip(value.__code__.co_freevars, cells, strict=True))
        # Any other name may be that of a module which is imported lazily.
        imports = [self.packages(_top(key)) for key in sorted(names - scope.keys())]
        settings = _without_logs(scope, names), value.__defaults__, value.__kwdefaults__
        return name, value.__code__, settings, imports


def _members(cls: type) -> dict[str, Any]:
    """Return a class's methods and constants, without what Python and scikit-learn add to it."""
    own = {
        name: value
        for name, value in vars(cls).items()
        if not (name.startswith(("__annotate", "_abc_")) or name.endswith("_request"))
        and (isroutine(value) or not name.startswith("__"))
    }
    methods = [value.__code__ for value in own.values() if isinstance(value, types.FunctionType)]
    return _without_logs(own, set().union(*map(_names, methods)))


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _without_logs(scope: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Leave out the lists of code that appends: it changes them itself, so they are no settings."""
    return {k: v for k, v in scope.items() if not ("append" in names and isinstance(v, list))}


def _top(module: str) -> str:
    return module.partition(".")[0]


def _locations(package: str) -> list[Path]:
    try:
        spec = None if package in ("", "__main__") else importlib.util.find_spec(package)
    except (ImportError, ValueError):
        spec = None
    places = [] if spec is None else spec.submodule_search_locations or [spec.origin or ""]
    # A namespace package lists its folder once for each time that it is on the path.
    return sorted({Path(place).resolve() for place in places if place and Path(place).exists()})


@functools.cache
def _installed(package: str) -> bool:
    """Tell whether a package is a library, which nobody edits, rather than a user's or a plugin."""
    if package in sys.stdlib_module_names:
        return True
    plugins = {_top(part.cls.__module__) for part in registry.components()}
    folders = {folder for place in _locations(package) for folder in place.parts}
    return package not in plugins and bool(folders & {"site-packages", "dist-packages"})


def _package(package: str) -> str:
    """Return a digest of a package's source files or, for a library, when it was installed."""
    if package in sys.stdlib_module_names:
        return package
    places = _locations(package)
    if _installed(package):
        files = [place / "__init__.py" if place.is_dir() else place for place in places]
        return repr([file.stat().st_mtime_ns for file in files if file.exists()])
    files = [file for p in places for file in (sorted(p.rglob("*.py")) if p.is_dir() else [p])]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
