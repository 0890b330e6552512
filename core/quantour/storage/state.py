"""What a part holds, and how one is put together again."""

import functools
import inspect
from typing import Any

import attrs

from quantour.part import Part
from quantour.storage.foreign import stand_in

OWN_PACKAGES = ("quantour", "quantour_plugins")
SKLEARN_SETTINGS = ("_metadata_request", "_sklearn_")


class SchemaError(ValueError):
    """A part's state is not the one that its class declares."""


class ShapeError(ValueError):
    """A part's arrays disagree with each other, or with what is declared of them."""


def declares_state(cls: type) -> bool:
    """Tell whether a class vouches for its declarations; a plugin's does by setting a version."""
    return cls.__module__.partition(".")[0] in OWN_PACKAGES or "state_version" in vars(cls)


def schema(cls: type[Part]) -> tuple[list[str], list[str]]:
    """Return the names that every instance saves, and those that only a fitted one does."""
    fields = _fields(cls)
    fitted = [name for name, field in fields.items() if field.metadata.get("fitted")]
    if cls.kind == "estimator":
        annotated = (name for base in cls.__mro__[::-1] for name in inspect.get_annotations(base))
        fitted += [name for name in annotated if name.endswith("_") and not name.startswith("_")]
    fitted = [name for name in dict.fromkeys(fitted) if _is_saved(cls, name)]
    return [name for name in fields if name not in fitted and _is_saved(cls, name)], fitted


def state_of(part: Part) -> dict[str, Any]:
    """Return a part's saved fields and other attributes, without its cached properties."""
    cls = type(part)
    state = {name: getattr(part, name) for name in _fields(cls) if hasattr(part, name)}
    state |= {
        name: value
        for name, value in vars(part).items()
        if not isinstance(getattr(cls, name, None), functools.cached_property)
    }
    foreign = (name for name, field in _fields(cls).items() if field.metadata.get("foreign"))
    state |= {name: stand_in(state[name]) for name in foreign}
    return {k: _converted(cls, k, v, 0) for k, v in state.items() if _is_saved(cls, k)}


def upgrade(cls: type[Part], state: dict[str, Any], version: int) -> dict[str, Any]:
    """Bring a state from its version to the class's, one step at a time."""
    for step in range(version, cls.state_version):
        try:
            state = cls.upgrade_state(dict(state), step)
        except KeyError as error:
            raise SchemaError(f"{cls.__name__} lacks its field {error}") from error
        except (ValueError, IndexError) as error:
            raise ShapeError(f"in {cls.__name__}, {error}") from error
        except NotImplementedError as error:
            raise SchemaError(f"{cls.__name__} has no upgrade from version {step}") from error
    return state


def require_schema(cls: type[Part], state: dict[str, Any]) -> None:
    """Refuse unknown and missing names. A class that declares nothing may rely on its defaults."""
    (always, fitted), fields = schema(cls), _fields(cls)
    for name in state:
        if name not in always and name not in fitted and not _may_gain(cls, name):
            raise SchemaError(f"{cls.__name__} has no field {name!r}")
    if declares_state(cls):
        needed = always + fitted if any(name in state for name in fitted) else always
    else:
        needed = [n for n in always if fields[n].init and fields[n].default is attrs.NOTHING]
    for name in needed:
        if name not in state and not is_added(cls, name):
            raise SchemaError(f"{cls.__name__} lacks its field {name!r}")


def is_added(cls: type, name: str) -> bool:
    """Tell whether a file may lack a field."""
    return name in _fields(cls) and _fields(cls)[name].metadata.get("added", False)


def rebuild(cls: type[Part], state: dict[str, Any]) -> Part:
    """Return an instance with this state, and with defaults in its other fields.

    The constructor is passed by, since its converters have had their turn already.
    """
    part = object.__new__(cls)
    for name, value in state.items():
        object.__setattr__(part, name, _converted(cls, name, value, 1))
    for name, field in _fields(cls).items():
        if name not in state and field.default is not attrs.NOTHING:
            object.__setattr__(part, name, _default(field, part))
    return part


def _fields(cls: type) -> dict[str, Any]:
    return attrs.fields_dict(cls) if attrs.has(cls) else {}


def _is_saved(cls: type, name: str) -> bool:
    field = _fields(cls).get(name)
    return field.metadata.get("saved", True) if field else not name.startswith(SKLEARN_SETTINGS)


def _converted(cls: type, name: str, value: Any, direction: int) -> Any:
    """Apply a field's own function for saving (0) or for loading (1), if it has them."""
    pair = _fields(cls)[name].metadata.get("saved") if name in _fields(cls) else None
    return pair[direction](value) if isinstance(pair, tuple) and value is not None else value


def _may_gain(cls: type[Part], name: str) -> bool:
    """Tell whether an instance can have got this attribute without declaring it."""
    inherited = getattr(cls, name, None)
    reserved = name.startswith("__") or callable(inherited) or hasattr(inherited, "__get__")
    if reserved or declares_state(cls):
        return False
    return cls.kind == "estimator" or not attrs.has(cls) or "_" in (name[:1], name[-1:])


def _default(field: Any, part: Part) -> Any:
    default = field.default
    if hasattr(default, "takes_self"):
        default = default.factory(part) if default.takes_self else default.factory()
    return field.converter(default) if callable(field.converter) else default
