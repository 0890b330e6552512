"""Checking parts against their `state_shapes`, since compiled kernels check no index."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from quantour.arrays import unbroadcast
from quantour.part import Part
from quantour.storage.state import ShapeError, declares_state

Sizes = dict[str, Any]
Claim = tuple[str, Any, str]
"""A formula such as ``1+2*p``, the size or shape that was found for it, and in which field."""

QUALITIES: dict[str, Callable[[np.ndarray], Any]] = {
    "int": lambda array: array.dtype.kind == "i",
    "bool": lambda array: array.dtype == bool,
    "finite": lambda array: np.isfinite(unbroadcast(array)).all(),
    "sorted": lambda array: (array[:-1] <= array[1:]).all(),
    "packed": lambda array: array.dtype == np.float32 and array.flags.c_contiguous,
}


def declarations(cls: type) -> dict[str, str]:
    """Return the shape of each field, as a class and its bases declare it."""
    texts = (vars(base).get("state_shapes") for base in cls.__mro__[::-1])
    pairs = (item.split(":") for text in texts if text for item in text.split(","))
    return {name.strip(): shape.strip() for name, shape in pairs}


def check_shapes(part: Part) -> Sizes:
    """Return a part's named sizes, or raise a `ShapeError`."""
    try:
        return _measure(part) if declares_state(type(part)) else {}
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ShapeError(f"in {type(part).__name__}, {error}") from error


def _measure(part: Part) -> Sizes:
    claims: list[Claim] = []
    limited = []
    for name, text in declarations(type(part)).items():
        value: Any = part
        for step in name.split("."):
            value = getattr(value, step, None)
        if value is not None:
            shape, _, limit = text.partition("<")
            claims += _claims(value, shape.split(), name)
            limited += [(name, unbroadcast(np.asarray(value)), limit.strip())] if limit else []
    sizes = part.state_sizes()
    # A claim with several unknown names waits for the others, and is dropped if they never come.
    while claims != (waiting := [claim for claim in claims if not _settle(*claim, sizes)]):
        claims = waiting
    for name, indices, limit in limited:
        end = np.inf if _unknowns(limit, sizes) else _evaluate(limit, sizes)
        if indices.size and (
            indices.dtype.kind != "i" or indices.min() < 0 or indices.max() >= end
        ):
            raise ValueError(f"{name} must hold indices from 0 to {end - 1}")
    for fault in part.state_faults():
        raise ValueError(fault)
    return sizes


def _claims(value: Any, words: list[str], name: str) -> Iterator[Claim]:
    if words and words[0].startswith("["):
        yield words[0].strip("[]"), len(value), name
        for i, item in enumerate(value if words[1:] else ()):
            yield from _claims(item, words[1:], f"{name}[{i}]")
    elif isinstance(value, Part):
        sizes = check_shapes(value)
        for theirs, _, ours in (word.partition("=") for word in words):
            if theirs in sizes:
                yield ours or theirs, sizes[theirs], name
    elif isinstance(value, np.ndarray | np.floating | np.bool_):
        yield from _axes(np.asarray(value), words, name)
    elif isinstance(value, int | np.integer) and not words[0].startswith("*"):
        yield words[0], int(value), name


def _axes(array: np.ndarray, words: list[str], name: str) -> Iterator[Claim]:
    axes = [word for word in words if word not in QUALITIES and "=" not in word]
    found: list[Any] = list(array.shape)
    if axes[0].startswith("*") and (spare := array.ndim - len(axes) + 1) >= 0:
        found[:spare] = [array.shape[:spare]]
    if len(found) != len(axes):
        raise ValueError(f"{name} has the shape {array.shape}, not ({', '.join(axes)})")
    for word in words:
        if word in QUALITIES and not QUALITIES[word](array):
            raise ValueError(f"{name} is not {word}")
    return ((axis, size, name) for axis, size in zip(axes, found, strict=True))


def _settle(formula: str, value: Any, field: str, sizes: Sizes) -> bool:
    """Add to `sizes` the name that a claim fixes, or check it; return False if it must wait."""
    names = _unknowns(formula, sizes)
    if isinstance(value, tuple):
        expected = sizes.setdefault(formula, value)
    elif formula == "_" or len(names) > 1:
        return False
    else:
        for name in names:
            at_0, at_1 = (_evaluate(formula, sizes | {name: trial}) for trial in (0, 1))
            if at_0 == at_1:
                return False
            sizes[name] = max(0, (value - at_0) // (at_1 - at_0))
        expected = _evaluate(formula, sizes)
    if value != expected:
        raise ValueError(f"{field} has a size of {value} where {formula} is {expected}")
    return True


def _evaluate(formula: str, sizes: Sizes) -> int:
    """Return the value of a sum of products of names and whole numbers."""
    terms = (term.split("*") for term in formula.replace("-", "+-1*").split("+"))
    return sum(math.prod(sizes[f] if f.isidentifier() else int(f) for f in term) for term in terms)


def _unknowns(formula: str, sizes: Sizes) -> set[str]:
    return {name for name in re.split("[-+*]", formula) if name.isidentifier()} - sizes.keys()
