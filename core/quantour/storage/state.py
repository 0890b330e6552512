"""What a part holds, and how one is put together again."""

import functools
from typing import Any

import attrs

from quantour.part import Part


def state_of(part: Part) -> dict[str, Any]:
    """Return a part's fields and other attributes, without its cached properties."""
    fields = {name: getattr(part, name) for name in _fields(type(part)) if hasattr(part, name)}
    return fields | {
        name: value
        for name, value in vars(part).items()
        if not isinstance(getattr(type(part), name, None), functools.cached_property)
    }


def rebuild(cls: type[Part], state: dict[str, Any]) -> Part:
    """Return an instance with this state. A field that the state lacks takes its default.

    The constructor is passed by, since its converters have had their turn already.
    """
    part, fields = object.__new__(cls), _fields(cls)
    for name, value in state.items():
        if name not in fields and not _may_gain(cls, name):
            raise TypeError(f"{cls.__name__} has no field {name!r}")
        object.__setattr__(part, name, value)
    for name, field in fields.items():
        if name not in state and field.init:
            object.__setattr__(part, name, _default(field, part))
    return part


def _fields(cls: type) -> dict[str, Any]:
    return attrs.fields_dict(cls) if attrs.has(cls) else {}


def _may_gain(cls: type[Part], name: str) -> bool:
    """Tell whether an instance can have got this attribute from its own code."""
    inherited = getattr(cls, name, None)
    if name.startswith("__") or callable(inherited) or hasattr(inherited, "__get__"):
        return False
    return cls.kind == "estimator" or not attrs.has(cls) or "_" in (name[:1], name[-1:])


def _default(field: Any, part: Part) -> Any:
    default = field.default
    if default is attrs.NOTHING:
        raise TypeError(f"{type(part).__name__} lacks its field {field.name!r}")
    if hasattr(default, "takes_self"):
        default = default.factory(part) if default.takes_self else default.factory()
    return field.converter(default) if callable(field.converter) else default
