"""Digests that change with data, settings or code, and not from one process to the next.

Code is followed as it is loaded, so that classes from a notebook count, and through its package's
files, so that lazy imports do.
"""

import dis
import functools
import hashlib
import importlib.util
import pickle
import sys
import types
import uuid
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from quantour import registry
from quantour.datasets.truth import Design
from quantour.inputs.tables import read_columns
from quantour.storage.state import OWN_PACKAGES as OWN

LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "cvxpy", "clarabel", "scs")
PLAIN = (type(None), bool, int, float, bytes, list, tuple, np.ndarray, np.generic, np.dtype)
WRAPPED = ("py_func", "__func__", "fget", "func", "__wrapped__")
MUTATORS = ("append", "extend", "add", "update", "setdefault")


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


class _CodeReader(pickle.Pickler):
    """Writes data as pickle does, but code by what it says, where pickle would only name it."""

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
        if isinstance(value, PLAIN):
            return None
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        # Holding the value keeps its id from being given to another.
        self.seen[id(value)] = len(self.seen), value
        return self._contents(value)

    def _contents(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(map(fingerprint, value))
        if isinstance(value, types.MappingProxyType):
            return dict(value)
        if isinstance(value, types.ModuleType):
            return value.__name__, self.packages(_top(value.__name__))
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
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
            return name if _installed(package) else [name, value.__bases__, _members(value)]
        if package in OWN or _installed(package) or value.__code__.co_filename.startswith("<attrs"):
            return name
        closure = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
        steps = list(_instructions(value.__code__))
        scope = value.__globals__ | {key: cell.cell_contents for key, cell in closure.items()}
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")}
        used = {key: scope[key] for key in sorted(read - _written(steps)) if key in scope}
        imports = [self.packages(_top(s.argval)) for s in steps if s.opname == "IMPORT_NAME"]
        return name, value.__code__, value.__defaults__, value.__kwdefaults__, used, imports


def _members(cls: type) -> Mapping[str, Any]:
    """Return a class's methods and constants, without what Python and scikit-learn add to it."""
    methods = [value for value in vars(cls).values() if isinstance(value, types.FunctionType)]
    written = _written([step for method in methods for step in _instructions(method.__code__)])
    return {
        name: value
        for name, value in vars(cls).items()
        if isinstance(value, types.FunctionType)
        or not (name in written or name.startswith(("__", "_abc_")) or name.endswith("_request"))
    }


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _written(steps: list[dis.Instruction]) -> set[str]:
    """Return the names that the code itself changes: counters, logs and memos are no settings."""
    names = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_ATTR")}
    for step, second, third in zip(steps, steps[1:], steps[2:], strict=False):
        mutated = second.opname in ("LOAD_ATTR", "LOAD_METHOD") and second.argval in MUTATORS
        keyed = second.opname.startswith(("LOAD_CONST", "LOAD_FAST", "LOAD_SMALL_INT"))
        if mutated or (keyed and third.opname in ("STORE_SUBSCR", "COPY")):
            names.add(step.argval)
    return names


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
