"""What a file holds in place of a user's own model or function."""

import numbers
from typing import Any

import attrs
import numpy as np

from quantour.part import Part


@attrs.frozen
class Foreign(Part):
    """Stands for an object that is never saved, until `load` is given it again.

    A field with ``metadata={"foreign": True}`` is saved so, unless it holds None or column names.
    """

    name: str


def stand_in(value: Any) -> Any:
    """Return what to save for a foreign field."""
    items = value if isinstance(value, list | tuple | np.ndarray) else [value]
    plain = all(isinstance(item, str | numbers.Integral | Foreign | None) for item in items)
    return value if plain else Foreign(type(value).__name__)
