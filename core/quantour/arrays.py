"""The array types that appear in signatures and fields."""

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
