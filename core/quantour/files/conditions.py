"""Choosing rows by their cells, as ``--where`` does."""

import operator

import pandas as pd

from quantour.files.cells import TEXT, TRUTH, Parsed, is_missing, tidy
from quantour.files.dates import holds_dates, to_dates
from quantour.files.header import plain
from quantour.files.numbers import to_numbers
from quantour.files.settings import Condition, Dialect
from quantour.inputs.censored import read_outcomes
from quantour.inputs.dates import read_times

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meets(cells: pd.Series, condition: Condition, dialect: Dialect) -> Parsed:
    """Mark the tidy cells that meet a condition, which a missing one never does.

    Numbers and dates are compared as such, and labels in any case and spacing. A limit is so
    ordered if every value that it allows is.
    """
    wanted, ordered = tidy(pd.Series(condition.values, dtype=TEXT)), condition.sign in ORDERS
    if holds_dates(wanted, dialect):
        values, faults = to_dates(cells, dialect)
        values, targets = _comparable(values, to_dates(wanted, dialect).values, condition)
    else:
        values, faults = to_numbers(cells, dialect)
        values = values.fillna(cells.str.lower().map(TRUTH).astype(float))
        targets = to_numbers(wanted, Dialect()).values
    if ordered and (len(targets) > 1 or targets.isna().any() or isinstance(targets[0], str)):
        raise ValueError(f"--where {condition}: {condition.sign} takes one number or date.")
    if ordered:
        ends = [values]
        if values.dtype == object:
            intervals = read_outcomes(values.to_numpy())[0]
            ends = [pd.Series(end[:, 0], cells.index) for end in (intervals.lower, intervals.upper)]
        met = [ORDERS[condition.sign](end, targets[0]) for end in ends]
        return Parsed(met[0] & met[-1], faults)
    labels = set(map(plain, wanted))
    equal = cells.isin([cell for cell in cells.unique() if plain(cell) in labels])
    equal |= values.isin(targets.dropna())
    return Parsed(equal if condition.sign == "=" else ~equal & ~is_missing(cells), {})


def _comparable(cells: pd.Series, wanted: pd.Series, condition: Condition) -> list[pd.Series]:
    """Return times as moments if the condition has a zone, and otherwise as their clock shows."""
    (times, clock), targets = (
        read_times(dates, f"--where {condition}") for dates in (cells, wanted)
    )
    if targets[0].tz is not None and times.tz is None and times.notna().any():
        raise ValueError(f"--where {condition}: the file's times have no zone, so leave it out.")
    if targets[0].tz is None or times.tz is None:
        return [pd.Series(clock, cells.index), pd.Series(targets[1])]
    return [pd.Series(times, cells.index), pd.Series(targets[0])]
