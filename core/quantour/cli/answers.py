"""What a model says of some rows, as the columns that ``predict`` writes."""

import itertools
import re

import numpy as np
import pandas as pd

import quantour as qt
from quantour.cli.saved import SavedModel
from quantour.files.rounding import rounded
from quantour.files.variables import renumber

REGIONS_AT_ONCE = 2**15
# Superlevel sets remember this many rows' thresholds from one question to the next.
DENSITY_ROWS = 2**12
# If this many rows fail, none has succeeded and the error blames none, they are not at fault.
MAX_FAILURES = 1000
INSIDE, LOWER = "^inside(_[0-9.e-]+)?$", "_lower(_[0-9.e-]+)?$"
REASONS = ["reason", "direction"]


def answer_what_can_be(
    model: SavedModel, rows: pd.DataFrame, explain: bool
) -> tuple[pd.DataFrame, dict]:
    """Return the answers for the rows that the model accepts, and why it refuses the others."""
    cost = model.estimator.level_.size
    if hasattr(model.estimator, "centile"):
        cost = max(cost, REGIONS_AT_ONCE // DENSITY_ROWS)
    pending = [rows[piece] for piece in qt.batches(len(rows), cost, REGIONS_AT_ONCE) if len(rows)]
    found: list[pd.DataFrame] = []
    problems: dict[int, str] = {}
    while pending:
        batch = pending.pop()
        try:
            found.append(answers(model, batch, explain))
        except (ValueError, qt.SolverError) as error:
            named = error.rows if isinstance(error, qt.RowError | qt.SolverError) else []
            blamed = np.isin(np.arange(len(batch)), named)
            if len(problems) > MAX_FAILURES and not found and not blamed.any():
                raise ValueError(renumber(str(error), batch.index)) from error
            if len(batch) == 1:
                problems[batch.index[0]] = renumber(str(error), batch.index)
                continue
            # A blamed row is asked alone, for a message of its own. Halving finds any others.
            pending += [batch.iloc[[i]] for i in np.flatnonzero(blamed)]
            pending += filter(len, (batch[~blamed].iloc[::2], batch[~blamed].iloc[1::2]))
    return pd.concat(found) if found else pd.DataFrame(), problems


def answers(model: SavedModel, rows: pd.DataFrame, explain: bool = False) -> pd.DataFrame:
    """Return each row's bounds and volumes, and where it lies if `rows` has the responses.

    Only the rows outside some region get a reason, unless all are to be explained in full.
    """
    Y = rows[model.y].to_numpy() if model.y[0] in rows else None
    table = model.regions(rows).to_frame(Y)
    table = table.iloc[np.arange(len(rows)) % len(table)].set_axis(rows.index)
    if Y is not None and hasattr(model.estimator, "centile"):
        with qt.ignore_extrapolation():
            table["centile"] = model.estimator.centile(model.query(rows), Y)
    if Y is not None and hasattr(model.estimator, "explain"):
        asked = ~table.filter(regex=INSIDE).all(axis=1) | explain
        account = model.explain(rows[asked]) if asked.any() else pd.DataFrame(columns=REASONS)
        table = table.join(account.drop(columns="centile") if explain else account[REASONS])
    return rounded_table(table.astype({"extrapolated": "boolean"}))


def rounded_table(table: pd.DataFrame) -> pd.DataFrame:
    """Round the numbers for reading, and each pair of bounds outwards."""
    numbers = {name: values.to_numpy() for name, values in table.select_dtypes(float).items()}
    columns = {name: rounded(values) for name, values in numbers.items()}
    for lower, upper in itertools.pairwise(numbers):
        if re.search(LOWER, lower):
            with np.errstate(invalid="ignore"):
                width = numbers[upper] - numbers[lower]
            columns[lower] = rounded(numbers[lower], width, -1)
            columns[upper] = rounded(numbers[upper], width, 1)
    return pd.DataFrame(dict(table.items()) | columns)
