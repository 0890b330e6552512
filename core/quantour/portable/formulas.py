"""NumPy's functions, in terms of the few operations that every runtime has in double precision."""

from collections.abc import Callable
from typing import Any

import numpy as np

OPERATIONS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "less": "Less",
    "greater": "Greater",
    "equal": "Equal",
    "bitwise_and": "And",
    "bitwise_or": "Or",
    "invert": "Not",
    "isnan": "IsNaN",
    **{name: name.title() for name in ("exp", "log", "sqrt", "tanh", "sin", "floor", "sign")},
    "absolute": "Abs",
}


def _normal_cdf(x: Any) -> Any:
    """Abramowitz and Stegun's 26.2.16, whose error is under 1e-5."""
    t = 1 / (1 + 0.33267 * abs(x))
    tail = np.exp(-0.5 * x * x) * t * (0.1740121 + t * (-0.0479399 + t * 0.3739278))
    return np.where(x < 0, tail, 1 - tail)


def _dot(subscripts: str, first: Any, second: Any) -> Any:
    """An `einsum` that sums over one axis."""
    operands, result = subscripts.split("->")
    (summed,) = set(operands) - set(result) - set(",.")
    spread = []
    for this, other, order in (first, second, 1), (second, first, -1):
        places = np.arange(np.prod(this.shape)).reshape(this.shape), np.ones(other.shape, int)
        spread.append(this.take(np.einsum(subscripts + summed, *places[::order])))
    return (spread[0] * spread[1]).sum(axis=-1)


FORMULAS: dict[str, Callable[..., Any]] = {
    "negative": lambda x: -1 * x,
    "square": lambda x: x * x,
    "less_equal": lambda x, y: (x < y) | (x == y),
    "greater_equal": lambda x, y: (x > y) | (x == y),
    "isfinite": lambda x: abs(x) < np.inf,
    "isclose": lambda x, y, rtol: abs(x - y) < 1e-8 + rtol * abs(y),
    "floor_divide": lambda x, y: np.floor(x / y),
    "remainder": lambda x, y: x - y * (x // y),
    "heaviside": lambda x, middle: (x > 0) + middle * (x == 0),
    "log1p": lambda x: np.log(1 + x),
    "expm1": lambda x: np.exp(x) - 1,
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))),
    "cos": lambda x: np.sin(x + np.pi / 2),
    "sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "arcsinh": lambda x: np.sign(x) * np.log(abs(x) + np.sqrt(x * x + 1)),
    "ndtr": _normal_cdf,
    "einsum": _dot,
}
