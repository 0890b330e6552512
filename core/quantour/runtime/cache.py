"""Keeping Numba's disk cache safe to read: never out of date, and never damaged.

Numba watches only a kernel's own file, so after an upgrade it would serve old copies of whatever
the kernel takes from other files. And it would crash on damaged machine code, or run it.
"""

import ast
import functools
import hashlib
import importlib.util
import sys
from importlib import resources
from pathlib import Path
from types import FunctionType

import attrs


@attrs.frozen
class CacheFiles:
    """The files that Numba wrote for one function, whose names hold its key, and their checksum."""

    folder: Path
    key: str

    def record_checksum(self) -> None:
        """Note what the files now hold."""
        if not self._intact():
            self._record.write_bytes(self._checksum())

    def remove_if_damaged(self) -> None:
        """Delete the files unless they hold what was last noted."""
        if not self._intact():
            for file in self._files():
                file.unlink(missing_ok=True)

    @property
    def _record(self) -> Path:
        return self.folder / f"{self.key}.sha256"

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{self.key}*.nb[ic]"))

    def _checksum(self) -> bytes:
        return hashlib.sha256(b"".join(file.read_bytes() for file in self._files())).digest()

    def _intact(self) -> bool:
        return self._record.exists() and self._record.read_bytes() == self._checksum()


def cache_key(function: FunctionType) -> str:
    """Digest a function's module, and all that it imports from its own package or from quantour."""
    module = function.__module__
    packages = {module.partition(".")[0], "quantour", "quantour_plugins"}
    # A kernel may reach the shared ones as ``qt.kernels``, which no import shows.
    sources, waiting = {"": _shared_kernels()}, [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name.partition(".")[0] in packages:
            sources[name], imported = _read(name)
            waiting += imported
    identity = sys.version, function.__qualname__, function.__code__.co_firstlineno
    return hashlib.sha256(repr((identity, sorted(sources.items()))).encode()).hexdigest()[:12]


@functools.cache
def _shared_kernels() -> str:
    names = "kernels.py", "fast_math.py", "lanes.py", "runtime/compiled.py"
    files = map(resources.files("quantour").joinpath, names)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@functools.cache
def _read(name: str) -> tuple[str, list[str]]:
    """Return the digest of a loaded module's source, and the modules imported at its top level."""
    try:
        module = sys.modules[name]
        source = module.__loader__.get_data(module.__file__)  # type: ignore[union-attr]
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
