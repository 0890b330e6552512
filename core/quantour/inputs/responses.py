"""Reading the arguments that name responses: ``outputs=``, ``given=`` and a box's limits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from quantour.arrays import Array
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.tables import Names, column_position


def read_given(
    given: Any, names: Names, n_rows: int | None, argument: str = "given"
) -> tuple[list[int], Censored]:
    """Return the positions of the given responses, and their values in one row or in each."""
    if given is None or (isinstance(given, Mapping) and not given):
        return [], Censored.of(np.zeros((1, 0)), np.zeros((1, 0)), ())
    if not isinstance(given, Mapping):
        raise ValueError(
            f"{argument} must map responses to values, as {{{names[-1]!r}: 1.5}} does."
        )
    positions = _positions(list(given), names, argument)
    tables = (v if isinstance(v, Censored) else {str(key): v} for key, v in given.items())
    columns = [read_outcomes(table, argument)[0] for table in tables]
    expected = n_rows or max(len(column) for column in columns)
    for key, column in zip(given, columns, strict=True):
        if len(column) not in (1, expected):
            raise ValueError(f"{argument} has {len(column)} values of {key!r} for {expected} rows.")
    lower, upper = np.concatenate(np.broadcast_arrays(*([c.lower, c.upper] for c in columns)), 2)
    return positions, Censored.of(lower, upper, tuple(names[j] for j in positions))


def read_box(lower: Any, upper: Any, names: Names, n_rows: int | None) -> tuple[list[int], Array]:
    """Return the responses that have limits, and the (n, 2, those) corners of the boxes."""
    sides = []
    for limits, argument, free in (lower, "lower", -np.inf), (upper, "upper", np.inf):
        if np.ndim(limits) == 1 and len(limits) == len(names):
            limits = dict(
                limits.items() if hasattr(limits, "items") else zip(names, limits, strict=True)
            )
        if isinstance(limits, Mapping):
            limits = {k: v for k, v in limits.items() if v is not None and np.any(v != free)}
        sides.append(read_given(limits, names, n_rows, argument))
    wanted, n = sorted({*sides[0][0], *sides[1][0]}), n_rows or max(len(v) for _, v in sides)
    if not wanted:
        raise ValueError(f"probability needs a limit, such as lower={{{names[0]!r}: 1.5}}.")
    corners = np.full((2, n, len(names)), [[[-np.inf]], [[np.inf]]])
    for corner, (positions, values) in zip(corners, sides, strict=True):
        if not values.complete:
            raise ValueError("lower and upper must be numbers, with no gaps; None leaves one open.")
        corner[:, positions] = values.lower
    return wanted, corners[..., wanted].swapaxes(0, 1)


def read_outputs(outputs: Any, names: Names, given: list[int], argument: str) -> list[int]:
    """Return the positions of the wanted responses: by default, all that are not given."""
    if outputs is None:
        positions = [j for j in range(len(names)) if j not in given]
    else:
        positions = _positions(list(outputs) if np.ndim(outputs) else [outputs], names, argument)
    if not positions:
        raise ValueError(f"No response is left for {argument}; the responses are {list(names)}.")
    if both := [names[j] for j in positions if j in given]:
        raise ValueError(f"{both} cannot be both in {argument} and in given.")
    return positions


def _positions(keys: list[Any], names: Names, argument: str) -> list[int]:
    positions = [_position(key, names, argument) for key in keys]
    if len(set(positions)) < len(positions):
        raise ValueError(f"{argument} repeats a response: {keys}.")
    return positions


def _position(key: Any, names: Names, argument: str) -> int:
    """Return a response's place. Unnamed ones keep their numbers, even once others are left out."""
    if isinstance(names[0], int) and names != tuple(range(len(names))):
        key = names.index(key) if key in names else str(key)
    return column_position(key, names, argument)
