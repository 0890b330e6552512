"""From JSON values and plain arrays back to parts. No name in them is ever imported."""

from collections.abc import Callable
from typing import Any

import numpy as np

from quantour import registry
from quantour.part import READER, Part
from quantour.storage.encoding import BIT_GENERATORS
from quantour.storage.foreign import Fingerprint, Foreign
from quantour.storage.shapes import check_shapes
from quantour.storage.state import SchemaError, ShapeError, rebuild, require_schema, upgrade


class ModelFileError(ValueError):
    """A file cannot be loaded, for a reason that is known. The message follows the file's name."""


class Decoder:
    """Rebuilds a file's parts in order, so that each can refer only to earlier ones."""

    def __init__(
        self, parts: list[dict[str, Any]], array: Callable[[int], np.ndarray], predictor: Any
    ) -> None:
        self._array, self._predictor = array, predictor
        self._parts: list[Any] = []
        classes = [_registered(part["kind"], part["name"], part["plugin"]) for part in parts]
        for (cls, added), part in zip(classes, parts, strict=True):
            state = {name: self.decode(code) for name, code in part["state"].items()}
            self._parts.append(state if added is None else _current(cls, state | added, part))
        if predictor is not None and not any(isinstance(part, Foreign) for part in self._parts):
            raise ModelFileError("holds a model that needs no predictor; load it without one.")
        for part in self._parts if predictor is not None else ():
            if isinstance(part, Fingerprint) and (fault := part.mismatch(predictor)):
                raise ModelFileError(
                    f"was fitted around another predictor: this one {fault}. Give the one that the "
                    "fit had, or fit the regions again."
                )

    def decode(self, code: Any) -> Any:
        """Return the value that `Encoder.encode` was given."""
        match code:
            case None | bool() | int() | float() | str():
                return code
            case list():
                return [self.decode(item) for item in code]
            case {"part": int(index)}:
                replaced = isinstance(self._parts[index], Foreign) and self._predictor is not None
                return self._predictor if replaced else self._parts[index]
            case {"array": int(index)}:
                return self._array(index)
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"dict": list(pairs)}:
                return dict(self.decode(pairs))
            case {"scalar": array}:
                return self.decode(array)[()]
            case {"broadcast": [shape, array]}:
                return np.broadcast_to(self.decode(array), shape)
            case {"objects": [shape, cells]}:
                return np.fromiter(self.decode(cells), dtype=object).reshape(shape)
            case {"text": [shape, cells]}:
                return np.array(cells, dtype=np.dtypes.StringDType()).reshape(shape)
            case {"generator": state}:
                return np.random.Generator(_bit_generator(self.decode(state)))
            case {"random_state": state}:
                state = self.decode(state)
                stream = np.random.RandomState(_bit_generator(state))
                stream.set_state(state)
                return stream
        raise TypeError(f"{str(code)[:40]} is no known kind of value")


def _bit_generator(state: Any) -> np.random.BitGenerator:
    bits = BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    return bits


def _current(cls: type[Part], state: dict[str, Any], entry: dict[str, Any]) -> Part:
    """Return the part that a state of any earlier version stands for."""
    version, plugin = entry.get("version", 1), entry["plugin"]
    if version > cls.state_version:
        raise ModelFileError(
            f"has a newer {cls.__name__}, version {version}, and the installed one reads up to "
            f"version {cls.state_version}; upgrade {plugin.partition('.')[0]!r}."
        )
    try:
        state = upgrade(cls, state, version)
        cls = registry.lookup(cls.kind, state.pop(READER)) if READER in state else cls
        require_schema(cls, state)
        check_shapes(part := rebuild(cls, state))
    except SchemaError as error:
        raise ModelFileError(
            f"does not match the installed parts: {error}. Either the file was edited, or "
            f"{plugin!r} has changed that class without an upgrade step."
        ) from error
    except ShapeError as error:
        raise ModelFileError(f"is damaged, as its arrays disagree: {error}.") from error
    return part


def _registered(kind: str, name: str, plugin: str) -> tuple[type[Part], dict[str, Any] | None]:
    """Return the class that reads a saved part, and the fields that its name stands for."""
    if namesakes := [part for part in registry.components(kind) if part.name == name]:
        # The plugin's name only settles a clash, so that a part is free to move between modules.
        own = [part.cls for part in namesakes if part.plugin == plugin]
        return own[0] if own else registry.lookup(kind, name), {}
    for heir in registry.components():
        if (kind, name) in vars(heir.cls).get("former_names", ()):
            return heir.cls, heir.cls.former_names[kind, name]
    raise ModelFileError(
        f"needs a missing plugin: no {kind} named {name!r} is registered. "
        f"Install {plugin!r}, which provided it, or register it."
    )
