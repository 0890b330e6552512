"""From parts to JSON values and plain arrays."""

import math
from typing import Any

import numpy as np

from quantour import registry
from quantour.arrays import unbroadcast
from quantour.part import Part
from quantour.storage.shapes import ShapeError, check_shapes
from quantour.storage.state import SchemaError, require_schema, state_of

PLAIN_KINDS = "biufcmMSU"
GENERATOR_NAMES = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
BIT_GENERATORS = {name: getattr(np.random, name) for name in GENERATOR_NAMES}


class Encoder:
    """Collects the parts and arrays under a value, each once however many holders it has.

    Attributes
    ----------
    parts : list of dict
        Each comes after those that it holds.
    arrays : list of array
    """

    def __init__(self, keep_rows: bool) -> None:
        self._keep_rows = keep_rows
        self.parts: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        self._registered = {component.cls: component for component in registry.components()}
        # The value is kept beside its code, so that no other object can take over its id.
        self._seen: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any, where: str) -> Any:
        """Return the JSON form of a value; `where` says how a user would reach it."""
        cls = type(value)
        if value is None or cls in (bool, int, str):
            return value
        if cls is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if cls in (list, tuple):
            items = [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
            return items if cls is list else {"tuple": items}
        if cls is dict:
            pairs = [
                [self.encode(item, f"{where}[{k!r}]") for item in (k, value[k])] for k in value
            ]
            return {"dict": pairs}
        if isinstance(value, np.generic) and value.dtype.kind in PLAIN_KINDS:
            return {"scalar": self._array(np.asarray(value), where)}
        if cls is np.random.Generator and type(value.bit_generator) in BIT_GENERATORS.values():
            return {"generator": self.encode(value.bit_generator.state, where)}
        if cls is np.random.RandomState:
            return {"random_state": self.encode(value.get_state(legacy=False), where)}
        if cls in (np.ndarray, np.memmap) or isinstance(value, Part):
            return self._once(value, where)
        raise ValueError(
            f"{where} is a {cls.__name__}, which cannot be saved: a model file holds only arrays, "
            "JSON values and registered parts. Use a built-in part there, or pickle the model."
        )

    def _once(self, value: Any, where: str) -> Any:
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, None)
            encode = self._part if isinstance(value, Part) else self._array
            self._seen[id(value)] = (value, encode(value, where))
        code = self._seen[id(value)][1]
        if code is None:
            raise ValueError(f"{where} refers back to what holds it, so it cannot be saved.")
        return code

    def _part(self, part: Part, where: str) -> dict[str, Any]:
        component = self._registered.get(type(part))
        if component is None:
            raise ValueError(
                f"{where} is a {type(part).__name__}, which cannot be saved because it is not "
                "registered. List it in a plugin's quantour_components, or use qt.register."
            )
        state = {name: self.encode(v, f"{where}.{name}") for name, v in state_of(part).items()}
        try:
            require_schema(type(part), state)
            check_shapes(part)
        except ShapeError as error:
            raise ValueError(f"{where} cannot be saved, as its arrays disagree: {error}.") from None
        except SchemaError as error:
            raise ValueError(
                f"{where} cannot be saved: {error}. A part saves just the fields that it declares; "
                "an estimator declares what it learns with qt.fitted()."
            ) from None
        if part.holds_rows_unasked() and not self._keep_rows:
            raise ValueError(
                f"{where} holds training rows, which anybody with the file could read. Refit with "
                f"{type(part).__name__}(keep_rows=False), or pass keep_rows=True to save them."
            )
        label = {"kind": part.kind, "name": component.name, "plugin": component.plugin}
        self.parts.append(label | {"version": part.state_version, "state": state})
        return {"part": len(self.parts) - 1}

    def _array(self, array: np.ndarray, where: str) -> dict[str, Any]:
        if array.dtype.kind in "OT":
            cells = self.encode(list(array.flat), f"{where}.flat")
            return {"objects" if array.dtype.kind == "O" else "text": [array.shape, cells]}
        if array.dtype.kind not in PLAIN_KINDS:
            raise ValueError(f"{where} is an array of {array.dtype}, which cannot be saved.")
        if (core := unbroadcast(array)).size < array.size:
            return {"broadcast": [array.shape, self._array(core, where)]}
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}
