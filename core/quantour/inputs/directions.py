"""Directions among the responses, which are also the weights of a sum."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from quantour.arrays import Array, as_floats
from quantour.inputs.tables import Names, column_position


def check_direction(
    direction: Any, names: Names, shape: tuple[int, ...] = (), argument: str = "direction"
) -> Array:
    """Return ``shape + (m,)`` weights, from an array or from weights by response."""
    keys = list(direction.keys()) if hasattr(direction, "keys") else []
    if isinstance(direction, Mapping) or any(isinstance(key, str) for key in keys):
        weights = {column_position(key, names, argument): direction[key] for key in keys}
        columns = np.broadcast_arrays(*(weights.get(j, 0) for j in range(len(names))))
        direction = np.stack(columns, axis=-1)
    wanted = (*shape, len(names))
    try:
        values = np.atleast_1d(as_floats(direction))
        directions = np.broadcast_to(values.reshape(*values.shape[:-1], len(names)), wanted)
    except (TypeError, ValueError):
        raise ValueError(
            f"{argument} must be a number for each of the responses {list(names)}, an array of "
            f"shape {wanted}, or a dictionary by response."
        ) from None
    if not (np.isfinite(directions).all() and directions.any(axis=-1).all()):
        raise ValueError(f"{argument} must be finite, and not all 0.")
    return directions
