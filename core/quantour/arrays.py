"""The arrays that appear in signatures and fields."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating[Any]]
Vector: TypeAlias = Array
Matrix: TypeAlias = Array
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.integer[Any]]


def as_floats(values: Any) -> Array:
    """Return an array of floats; the converter for a region's fields."""
    return np.asarray(values, dtype=float)


def unbroadcast(values: np.ndarray) -> np.ndarray:
    """Return a view in which each axis that only repeats its first entry has length 1.

    Examples
    --------
    >>> unbroadcast(np.broadcast_to(np.eye(2), (1000, 2, 2))).shape
    (1, 2, 2)
    """
    return values[(*(slice(None if step else 1) for step in values.strides), ...)]
