"""Learning which values the responses can take."""

import numbers
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import ON_LATTICE, OUTWARDS, Limits

# Rows at a column's extreme show a limit there if they are so many, or so many times as many as at
# each of the next values. A rounded tail has neither.
PILE_ROWS, PILE_MULTIPLE = 10, 4
ROWS_A_COLUMN, REGRESSION_ROWS = 5, 2000
# A limit is shown if this many rows would be expected beyond it, and there are none.
SEVERAL = 3.0
# The highest values from which the tail towards a ceiling is extrapolated.
TAIL_ROWS = 50
# A whole-valued response with a floor and a ceiling is ordinal if it has at most so many values.
MOST_GRADES = 12


def read_support(setting: Any, sample: qt.Sample, learn: bool = True) -> Limits:
    """Return the limits that the `support` setting asks for, their piles not yet spread.

    Unless it may `learn`, there are only those that the setting states, and no rounding steps.
    """
    none = Limits.none(len(sample.names))
    exact = [column[~np.isnan(column)] for column in exact_values(sample).T]
    lattice = np.transpose([find_lattice(column) for column in exact]) if learn else none.lattice
    binary = np.array([len(np.unique(column)) == 2 for column in exact])
    whole = (lattice[1] > 0) & (binary | (lattice == lattice.round()).all(axis=0))
    if setting is None:
        return attrs.evolve(none, lattice=lattice, whole=whole[None])
    if not isinstance(setting, Mapping) and not (isinstance(setting, str) and setting == "auto"):
        raise ValueError(
            "support must be 'auto', None, or limits by response, such as "
            f"{{{sample.names[0]!r}: (0, None)}}; got {setting!r}."
        )
    ends, guessed = learn_limits(sample) if learn else (none.ends, none.guessed)
    # A few whole values are binary, or are ordinal if they end in a pile: then there are no others.
    seen = np.array([sample.Y.min(axis=0), sample.Y.max(axis=0)])
    places = (seen - lattice[0]) / np.where(whole, lattice[1], 1)
    steps, exact_ends = (
        np.ptp(places, axis=0).round(),
        np.isclose(places, places.round()).all(axis=0),
    )
    graded = whole & exact_ends & ((steps == 1) | ((steps < MOST_GRADES) & (ends[1] == seen[1])))
    ends, guessed = np.where(graded, seen, ends), guessed & ~graded
    for j, stated in stated_limits(setting, sample.names).items():
        ends[:, j], guessed[:, j], column, name = stated, False, sample.Y[:, j], sample.names[j]
        outside = (column < ends[0, j]) | (column > ends[1, j])
        if outside.any():
            raise ValueError(
                f"Y column {name!r} has {column[outside][0]:g}, outside its support "
                f"({ends[0, j]:g}, {ends[1, j]:g}); correct the value, or widen the support."
            )
    ordinal = whole & (ends[1] - ends[0] < MOST_GRADES * lattice[1])
    found = {"guessed": guessed, "lattice": lattice, "whole": whole[None]}
    return attrs.evolve(Limits.at(ends), open_ends=np.tile(ordinal, (2, 1)), **found)


def exact_values(sample: qt.Sample) -> qt.Matrix:
    """Return the responses, with NaN for each that is not exact."""
    if sample.intervals is None:
        return sample.Y
    return np.where(sample.intervals.lower == sample.intervals.upper, sample.Y, np.nan)


def find_lattice(column: qt.Vector) -> tuple[float, float]:
    """Return the least value and the step of a count or a rounded column; else a step of 0."""
    values = np.unique(column)
    if 1 < len(values) < len(column):
        step = np.ptp(values) / np.round(np.ptp(values) / np.diff(values).min())
        places = (values - values[0]) / step
        if np.abs(places - places.round()).max() < ON_LATTICE:
            return values[0], step
    return 0.0, 0.0


def learn_limits(sample: qt.Sample) -> tuple[qt.Matrix, qt.Mask]:
    """Return the (2, m) limits that the responses show, and which of them are only guesses.

    A pile is firm, and so is a limit at 0 that a linear regression would have put several rows
    beyond. Without that evidence it is a guess, and is dropped if it may well be luck: that is, if
    another response crosses 0, but rarely.
    """
    from scipy.special import ndtr

    Y, (n, m) = sample.Y, sample.Y.shape
    ends = np.transpose([natural_limits(column, m) for column in Y.T])
    piled = ends == [Y.min(axis=0), Y.max(axis=0)]
    some = sample.take(slice(None, None, 1 + n // REGRESSION_ROWS))
    X = some.X if ROWS_A_COLUMN * some.X.shape[1] <= len(some.X) else some.X[:, :0]
    design = np.column_stack([np.ones(len(X)), (X - X[0]) / (np.ptp(X, axis=0) + 1e-300)])
    means = design @ np.linalg.lstsq(design, some.Y)[0]
    scores = means / ((some.Y - means).std(axis=0) + 1e-300)
    shown = n * ndtr(OUTWARDS[..., None] * scores).mean(axis=1) > SEVERAL + np.log(m)
    guessed = np.isfinite(ends) & ~piled & ~(shown & (ends == 0))
    crossings = np.minimum((Y < 0).sum(axis=0), (Y > 0).sum(axis=0))
    lucky = guessed & (ends == 0) & ((crossings > 0) & (crossings <= 2 * SEVERAL)).any()
    return np.where(lucky, OUTWARDS * np.inf, ends), guessed & ~lucky


def stated_limits(setting: Any, names: qt.Names) -> dict[int, tuple[float, float]]:
    """Return the limits that the user gave, by the response's position."""
    stated = {}
    for key, given in setting.items() if isinstance(setting, Mapping) else ():
        pair: Any = (None, None) if given is None else given
        if np.shape(pair) == (2,) and all(isinstance(end, numbers.Real | None) for end in pair):
            lower = -np.inf if pair[0] is None else float(pair[0])
            upper = np.inf if pair[1] is None else float(pair[1])
            if lower < upper:
                stated[qt.column_position(key, names, "support")] = lower, upper
                continue
        raise ValueError(
            f"support[{key!r}] must be a lower and a greater upper limit, either of which may be "
            f"None; got {pair!r}."
        )
    return stated


def natural_limits(column: qt.Vector, n_columns: int = 1) -> tuple[float, float]:
    """Return the limits that a column shows: a pile, one sign, or values that crowd 1 or 100.

    Of many columns one may crowd by chance, so the test allows for their number, by Bonferroni.

    Examples
    --------
    >>> natural_limits(np.array([0.2, 0.5, 0.7])), natural_limits(np.array([-3.0, *[8.0] * 10]))
    ((0.0, inf), (-inf, 8.0))
    """
    values, counts = np.unique_counts(column)
    values, counts = np.sort(values), counts[values.argsort()]
    least, most = float(values[0]), float(values[-1])
    lower, upper = 0.0 if least >= 0 else -np.inf, 0.0 if most <= 0 else np.inf
    top = 1.0 if most <= 1 else 100.0
    if least >= 0 < most <= 100 and _expected_above(column, top) > SEVERAL + np.log(n_columns):
        upper = top
    return least if _piled(counts) else lower, most if _piled(counts[::-1]) else upper


def _expected_above(column: qt.Vector, top: float) -> float:
    """Return how many rows would be above `top`, if the highest had an exponential tail."""
    highest = np.sort(column)[-1 - min(TAIL_ROWS, len(column) // 2) :]
    excess = np.mean(highest[1:] - highest[0]) + 1e-300
    return float((len(highest) - 1) * np.exp((highest[0] - top) / excess))


def _piled(counts: qt.Indices) -> bool:
    """Tell whether the first of some values' counts makes a pile."""
    return counts[0] >= min(PILE_ROWS, PILE_MULTIPLE * counts[1:PILE_ROWS].max(initial=1))
