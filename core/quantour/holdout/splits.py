"""Random splits that keep groups whole."""

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from quantour.arrays import Indices, Mask
from quantour.holdout.rows import Rows
from quantour.inputs import tables
from quantour.inputs.settings import random_stream

# Products such as 75 × 0.68 come out a few units of rounding above the whole number they equal.
ROUNDING = 1 - 2e-15


def check_share(size: Any, name: str, total: int) -> float:
    """Return the share of `total` that a fraction or a count stands for."""
    if isinstance(size, numbers.Real) and not isinstance(size, bool):
        share = int(size) / total if isinstance(size, numbers.Integral) else float(size)
        if 0 < share < 1:
            return share
    raise ValueError(
        f"{name} must be a share in the open range (0, 1), or a count below {total}; got {size!r}."
    )


def hold_out(
    rows: Rows,
    size: Any,
    name: str,
    seed: Sequence[int],
    strata: Indices | None = None,
    every_label: bool = False,
) -> Mask:
    """Mark a random share, or count, of the groups or rows; with `strata`, that share of each.

    `every_label` leaves a row of each category unmarked, for an encoder that refuses new ones. The
    marked rows are then short of rare labels, and not quite like new rows.
    """
    places, stratum = _shuffle(rows, seed, strata)
    share = check_share(size, name, len(stratum))
    free = np.ones(len(stratum), dtype=bool)
    for _, last in _label_places(rows, places) if every_label else ():
        free[last] = False
    held = np.zeros(len(stratum), dtype=bool)
    for label, count in enumerate(np.bincount(stratum)):
        wanted = min(int(np.ceil(share * count * ROUNDING)), count - 1)
        held[np.flatnonzero(free & (stratum == label))[:wanted]] = True
    return held[places]


def assign_folds(
    rows: Rows, n_folds: int, seed: Sequence[int], strata: Indices, every_label: bool = False
) -> Indices:
    """Return each row's fold; with `every_label`, -1 for one whose category every fit needs."""
    places, stratum = _shuffle(rows, seed, strata)
    folds = np.empty(len(stratum), dtype=int)
    folds[np.argsort(stratum, kind="stable")] = np.arange(len(stratum)) % n_folds
    for codes, last in _label_places(rows, places) if every_label else ():
        elsewhere = np.bincount(codes, folds[places] != folds[last][codes])
        folds[last[elsewhere == 0]] = -1
    return folds[places]


def _shuffle(rows: Rows, seed: Sequence[int], strata: Indices | None) -> tuple[Indices, Indices]:
    """Order the groups at random; return each row's place, and the stratum at each place."""
    units = np.arange(len(rows))
    if rows.groups is not None:
        units = np.unique(rows.groups, return_inverse=True)[1]
    places = random_stream(*seed).permutation(units.max() + 1)[units]
    stratum = np.zeros(units.max() + 1, dtype=int)
    stratum[places] = 0 if strata is None else strata
    return places, stratum


def _label_places(rows: Rows, places: Indices) -> Iterator[tuple[Indices, Indices]]:
    """For each categorical covariate, yield the rows' codes and the last place of each label."""
    if rows.X is None or hasattr(type(rows.X), "tocsr"):
        return
    for column in tables.read_columns(rows.X, "X")[0]:
        if column.dtype.kind not in "OUST":
            continue
        codes, labels = pd.factorize(column.astype(object, copy=False), use_na_sentinel=False)
        numeric = column.dtype != tables.CATEGORY and all(map(tables.is_number, labels))
        if not numeric and len(labels) <= len(rows) / 2:
            last = np.zeros(len(labels), dtype=int)
            np.maximum.at(last, codes, places)
            yield codes, last
