"""Reading the settings that name transforms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quantour.arrays import Matrix
from quantour.inputs.settings import check_choice
from quantour.inputs.tables import Names, column_position
from quantour.transforms.maps import MAPS, Identity


def require_support(maps: Sequence[str], values: Matrix, argument: str, names: Names) -> None:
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


def read_maps(setting: Any, names: Names, argument: str, automatic: bool = True) -> list[str]:
    """Return a map's name, or "auto", for each column, from one, a list or a dictionary."""
    rest = "auto" if automatic else None
    choices = [*dict.fromkeys([None, rest]), *MAPS]
    if isinstance(setting, dict):
        chosen = {column_position(key, names, argument): setting[key] for key in setting}
        setting = [chosen.get(j, rest) for j in range(len(names))]
    elif not isinstance(setting, list | tuple | np.ndarray):
        check_choice(setting, argument, choices)
        setting = [setting] * len(names)
    if len(setting) != len(names):
        raise ValueError(f"{argument} has {len(setting)} entries for the columns {list(names)}.")
    for name in setting:
        check_choice(name, argument, choices)
    return [str(name or "none") for name in setting]
