"""Checks of levels, counts, choices and seeds."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from quantour.arrays import Array

# Any constant would do: it parts our streams from those that users get from the same seed.
STREAM = 0x71756E74


def check_level(level: Any, name: str = "level") -> Array:
    """Return one level as an array of shape (), or a sequence of them as one of shape (L,)."""
    try:
        levels = np.asarray(level)
        if levels.dtype in (np.float16, np.float32):
            levels = levels.astype(str)  # So that a float32 0.9 means 0.9, not 0.89999998.
        levels = levels.astype(float)
    except (TypeError, ValueError):
        levels = np.array(np.nan)
    if levels.ndim > 1 or not levels.size or not all(0 < x < 1 for x in levels.flat):
        raise ValueError(
            f"{name} must be a probability in the open range (0, 1), such as 0.9, "
            f"or a list of them; got {level!r}."
        )
    return levels


def equal_tails(probability: Any) -> Array:
    """Return the two levels between which an equal-tailed interval has this probability."""
    checked = check_level(probability, "probability")
    if checked.ndim:
        raise ValueError(f"probability must be one number; got {probability!r}.")
    return np.array([1 - checked, 1 + checked]) / 2


def check_count(value: Any, name: str, least: int = 1, most: int | None = None) -> int:
    """Return a whole number within its limits."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):
        limits = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}; got {value!r}.")
    return int(value)


def check_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    """Refuse a value that is not one of the choices."""
    if np.ndim(value) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_seed(random_state: Any) -> int:
    """Turn ``None``, a seed or a NumPy generator into a seed that can be stored."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return check_count(random_state, "random_state", least=0)


def random_stream(*seeds: int) -> np.random.Generator:
    """Return a generator for internal noise, which never repeats ``default_rng(seed)``.

    Users simulate their data from that one, and noise that is a function of the data is no noise.

    Examples
    --------
    >>> random_stream(0).random() == random_stream(0).random() != np.random.default_rng(0).random()
    True
    """
    return np.random.default_rng(np.random.SeedSequence(seeds, spawn_key=(STREAM,)))
