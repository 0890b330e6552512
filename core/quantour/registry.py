"""Finding parts by name. Built-ins arrive through the same hook as everybody else's."""

import functools
import importlib.util
import sys
import warnings
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from quantour.errors import PluginWarning
from quantour.part import Part

hookimpl = pluggy.HookimplMarker("quantour")
FILES: list[Path] = []


class Hooks:
    """The hooks that a plugin may implement."""

    @pluggy.HookspecMarker("quantour")
    def quantour_components(self) -> Any:
        """Return a dictionary of part classes by name."""


class Component(NamedTuple):
    """A registered part."""

    kind: str
    name: str
    cls: type[Part]
    plugin: str


@functools.cache
def _catalogue() -> list[Component]:
    found: list[Component] = []
    for entry in metadata.entry_points(group="quantour"):
        try:
            found += list(_offered(entry.load(), entry.value))
        except Exception as error:
            message = f"The plugin {entry.value!r} was skipped. {type(error).__name__}: {error}"
            warnings.warn(message, PluginWarning, stacklevel=2)
    return found


def _offered(plugin: object, plugin_name: str) -> Iterator[Component]:
    # A manager for each plugin, so that one plugin's fault cannot hide another's parts.
    manager = pluggy.PluginManager("quantour")
    manager.add_hookspecs(Hooks)
    manager.register(plugin, plugin_name)
    manager.check_pending()
    answers = manager.hook.quantour_components()
    if not answers:
        raise ValueError("it has no @qt.hookimpl function quantour_components that returns parts.")
    for name, cls in answers[0].items():
        if not (isinstance(cls, type) and issubclass(cls, Part)):
            raise ValueError(f"{name!r} is not a subclass of one of quantour's interfaces.")
        yield Component(cls.kind, name, cls, plugin_name)


def register(plugin: object, name: str | None = None) -> None:
    """Add parts that are not installed: a part's class, or any object with the hook.

    A class is registered as `name`, or else under its own name in lower case. One that is defined
    again, as when a notebook's cell is rerun, replaces its earlier self.
    """
    if isinstance(plugin, type) and issubclass(plugin, Part):
        name = name or plugin.__name__.lower()
        offered = [Component(plugin.kind, name, plugin, plugin.__module__)]
    elif name is not None or isinstance(plugin, Part):
        raise ValueError(f"Register the class of a part, not {plugin!r}.")
    else:
        offered = list(_offered(plugin, getattr(plugin, "__name__", type(plugin).__name__)))
    parts = {(p.name, p.plugin, repr(p.cls)): p for p in [*_catalogue(), *offered]}
    _catalogue()[:] = parts.values()


def register_files(paths: Iterable[Path] | None) -> None:
    """Import Python files that have the hook, or that call `register`, and note them in `FILES`."""
    for path in (path.resolve(strict=True) for path in paths or () if path not in FILES):
        if path.suffix != ".py" or "." in path.stem:
            raise ValueError(f"A plugin is a Python file such as parts.py; got {path.name}.")
        # Imported by its name, so that other processes can unpickle its classes.
        sys.path.append(str(path.parent))
        spec = importlib.util.find_spec(path.stem)
        if spec is None or spec.origin != str(path):
            raise ValueError(f"Another module is named {path.stem!r}; rename the plugin {path}.")
        module = importlib.import_module(path.stem)
        if hasattr(module, "quantour_components"):
            register(module)
        elif all(part.plugin != path.stem for part in components()):
            raise ValueError(f"The plugin {path} registers no part of its own; call qt.register.")
        FILES.append(path)


def components(kind: str | None = None) -> list[Component]:
    """List the registered parts, as (kind, name, cls, plugin), of one kind or of all."""
    return [part for part in _catalogue() if kind in (None, part.kind)]


def lookup(kind: str, name: str) -> type[Part]:
    """Return the class that is registered under a name."""
    matches = {part.cls: part for part in _catalogue() if part.name == name and part.kind == kind}
    if not matches:
        known = ", ".join(sorted({part.name for part in components(kind)}))
        raise ValueError(f"There is no {kind} named {name!r}. The known ones are: {known}.")
    if len(matches) > 1:
        rivals = " and ".join(f"{cls.__name__} from {p.plugin}" for cls, p in matches.items())
        raise ValueError(f"The {kind} name {name!r} is claimed by {rivals}; pass an instance.")
    return next(iter(matches))


def resolve(part: Any, interface: Any) -> Any:
    """Return an instance of `interface`, given one or its registered name."""
    if isinstance(part, interface):
        return part
    if not isinstance(part, str):
        raise ValueError(
            f"A {interface.kind} must be a registered name or an instance of "
            f"qt.{interface.__name__}; got {part!r}."
        )
    return create(interface.kind, part)


def create(kind: str, name: str) -> Any:
    """Return the part that is registered under a name, with its default settings."""
    cls = lookup(kind, name)
    try:
        return cls()
    except TypeError as error:
        raise ValueError(
            f"The {kind} {name!r} takes arguments, so pass {cls.__name__}(...) instead of its name."
        ) from error


def name_of(part: Part) -> str:
    """Return the name under which a part's class is registered, or else the class's own."""
    return next((p.name for p in _catalogue() if p.cls is type(part)), type(part).__name__)
