"""What a model says of some rows, as the columns that ``predict`` writes."""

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


def answer_what_can_be(model: SavedModel, rows: pd.DataFrame) -> tuple[pd.DataFrame, dict]:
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
            found.append(answers(model, batch))
        except (ValueError, qt.SolverError) as error:
            blamed = np.isin(np.arange(len(batch)), getattr(error, "rows", []))
            if len(problems) > MAX_FAILURES and not found and not blamed.any():
                raise ValueError(renumber(str(error), batch.index)) from error
            if len(batch) == 1:
                problems[batch.index[0]] = renumber(str(error), batch.index)
                continue
            # A blamed row is asked alone, for a message of its own. Halving finds any others.
            pending += [batch.iloc[[i]] for i in np.flatnonzero(blamed)]
            pending += filter(len, (batch[~blamed].iloc[::2], batch[~blamed].iloc[1::2]))
    return pd.concat([_blank(model, rows[:0]), *found]), problems


def answers(model: SavedModel, rows: pd.DataFrame) -> pd.DataFrame:
    """Return each row's bounds and volumes, and where it lies if `rows` has the responses."""
    region = model.regions(rows)
    (lower, upper), volume = region.bounds(), region.volume()
    with np.errstate(invalid="ignore"):
        width = upper - lower
    lower, upper = rounded(lower, width, -1), rounded(upper, width, 1)
    columns: list[np.ndarray] = []
    for i in range(len(region)):
        columns += [ends[i, ..., j] for j in range(len(model.y)) for ends in (lower, upper)]
        columns.append(rounded(volume)[i])
    columns.append(region.extrapolated)
    table, n_of_region = _blank(model, rows), len(columns)
    # A row without all its responses is tested at 0, and its answers are then blanked.
    Y = rows.reindex(columns=model.y)
    points = Y.fillna(0).to_numpy()
    if model.y[0] in rows:
        columns += list(region.contains(points))
    if "centile" in table:
        with qt.ignore_extrapolation():
            columns.append(rounded(model.estimator.centile(model.query(rows), points)))
    for name, column in zip(table, columns, strict=True):
        table[name] = pd.array(np.broadcast_to(column, len(rows)), table[name].dtype)
    table.loc[Y.isna().any(axis=1), table.columns[n_of_region:]] = np.nan
    return table


def _blank(model: SavedModel, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the answers' columns, empty."""
    levels = model.estimator.level_.ravel().tolist()
    tags = [f"_{level}" if len(levels) > 1 else "" for level in levels]
    sizes = [*(f"{name}_{end}" for name in model.y for end in ("lower", "upper")), "volume"]
    types = {f"{name}{tag}": "float64" for tag in tags for name in sizes}
    types["extrapolated"] = "boolean"
    if model.y[0] in rows:
        types |= {f"inside{tag}": "boolean" for tag in tags}
        types |= {"centile": "float64"} if hasattr(model.estimator, "centile") else {}
    return pd.DataFrame(index=rows.index, columns=list(types)).astype(types)
