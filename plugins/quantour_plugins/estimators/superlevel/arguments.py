"""Reading the arguments that name columns: ``outputs=``, ``given=`` and the transforms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import quantour as qt
from quantour.transforms import MAPS, Identity


def read_given(
    given: Any, names: qt.Names, n_rows: int | None, argument: str = "given"
) -> tuple[list[int], qt.Matrix]:
    """Return the positions of the given responses, and their values in one row or in each."""
    if given is None or (isinstance(given, Mapping) and not given):
        return [], np.zeros((1, 0))
    if not isinstance(given, Mapping):
        raise ValueError(
            f"{argument} must map responses to values, as {{{names[-1]!r}: 1.5}} does."
        )
    positions = _positions(list(given), names, argument)
    columns = [qt.check_numbers({str(key): given[key]}, argument)[0][:, 0] for key in given]
    expected = n_rows or max(len(column) for column in columns)
    for key, column in zip(given, columns, strict=True):
        if len(column) not in (1, expected):
            raise ValueError(f"{argument} has {len(column)} values of {key!r} for {expected} rows.")
    return positions, np.column_stack(np.broadcast_arrays(*columns))


def read_box(
    lower: Any, upper: Any, names: qt.Names, n_rows: int | None
) -> tuple[list[int], qt.Array]:
    """Return the responses that have limits, and the (2, n, those) corners of the boxes."""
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
        corner[:, positions] = values
    return wanted, corners[..., wanted]


def read_outputs(outputs: Any, names: qt.Names, given: list[int], argument: str) -> list[int]:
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


def require_support(maps: Sequence[str], values: qt.Matrix, argument: str, names: qt.Names) -> None:
    """Refuse values for which a column's map is not defined."""
    for name, column, label in zip(maps, values.T, names, strict=True):
        lower, upper = MAPS.get(name, Identity).support
        if lower == -np.inf:
            continue
        outside = (column <= lower) | (column >= upper)
        if outside.any():
            raise ValueError(
                f"{argument} column {label!r} has {column[outside][0]:g} at row "
                f"{outside.argmax()}, but the {name} transform needs values in ({lower:g}, "
                f"{upper:g}); 'asinh' takes zero and negative values."
            )


def read_maps(setting: Any, names: qt.Names, argument: str, automatic: bool = True) -> list[str]:
    """Return a map's name, or "auto", for each column, from one, a list or a dictionary."""
    rest = "auto" if automatic else None
    choices = [*dict.fromkeys([None, rest]), *MAPS]
    if isinstance(setting, dict):
        chosen = {qt.column_position(key, names, argument): setting[key] for key in setting}
        setting = [chosen.get(j, rest) for j in range(len(names))]
    elif not isinstance(setting, list | tuple | np.ndarray):
        qt.check_choice(setting, argument, choices)
        setting = [setting] * len(names)
    if len(setting) != len(names):
        raise ValueError(f"{argument} has {len(setting)} entries for the columns {list(names)}.")
    for name in setting:
        qt.check_choice(name, argument, choices)
    return [str(name or "none") for name in setting]


def _positions(keys: list[Any], names: qt.Names, argument: str) -> list[int]:
    positions = [qt.column_position(key, names, argument) for key in keys]
    if len(set(positions)) < len(positions):
        raise ValueError(f"{argument} repeats a response: {keys}.")
    return positions
