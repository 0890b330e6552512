"""Adam (Kingma and Ba, 2015), for arrays in Python and for single numbers in kernels."""

from typing import Any

import numpy as np
from numba.extending import register_jitable


@register_jitable
def share(decay: float, step: float) -> float:
    """Return the weight of step 1, 2, ... in an exponential average that is free of bias."""
    return (1 - decay) / (1 - decay**step)


@register_jitable(forceinline=True)
def update(
    gradient: Any, mean: Any, square: Any, shares: tuple[Any, Any], floor: Any
) -> tuple[Any, Any, Any]:
    """Return the direction of a step, and the new averages of the gradient and of its square.

    The gradient gets these `shares` of the two averages. The direction is mean / (√square + floor).
    """
    mean = mean + shares[0] * (gradient - mean)
    square = square + shares[1] * (gradient * gradient - square)
    return mean / (np.sqrt(square) + floor), mean, square
