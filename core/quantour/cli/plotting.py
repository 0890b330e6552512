"""``quantour plot``."""

import itertools
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import quantour as qt
from quantour.cli.flags import items
from quantour.cli.messages import tell
from quantour.cli.outputs import PICTURES, check_output, save_figure
from quantour.cli.saved import SavedModel
from quantour.files.cells import TEXT, tidy
from quantour.files.formats import open_table
from quantour.files.header import find_column
from quantour.files.numbers import to_numbers
from quantour.files.settings import Dialect
from quantour.files.variables import at_limits, numbered_as
from quantour.inputs.dates import Dates
from quantour.plots import plot_explanation, plot_fan, plot_region, style
from quantour.plots.regions import MOST_PANEL_OUTPUTS

MOST_LABELS = 6


def plot(
    path: Path,
    data: Path | None,
    dialect: Dialect,
    at: dict[str, str],
    row: int | None,
    fan: bool,
    output: Path,
    **names: list[str],
) -> None:
    """Draw one row's case, or the regions at some values of the covariates."""
    check_output(output, PICTURES, path, data)
    if row is not None and (data is None or at):
        raise ValueError("--row takes its covariates from a file, so give one, and no --at.")
    model = SavedModel.load(path, **names)
    plt.switch_backend("Agg")
    if data is not None and row is not None:
        figure = np.ravel(_case(model, _read(model, data, dialect, row), fan))[0].figure
        figure.suptitle(style.plain(f"{data.name}, row {row}"), size="medium", wrap=True)
    else:
        rows = data and _read(model, data, dialect)
        figure = np.ravel(_typical(model, rows, at, dialect, fan))[0].figure
    save_figure(figure, output)
    plt.close(figure)
    tell(f"Saved {output}.")


def _case(model: SavedModel, row: pd.DataFrame, fan: bool) -> Any:
    """Draw a row's explanation if the model has one, and otherwise its regions and outcome."""
    region, outcome = _regions(model, row), row[model.y]
    explained = hasattr(model.estimator, "explain") and outcome.notna().any(axis=None)
    if fan or len(model.y) > MOST_PANEL_OUTPUTS:
        return plot_fan(region, outcome, labels=[""])
    if explained:
        return plot_explanation(model.explain(row), outcome, region)
    return region.plot(outcome)


def _typical(
    model: SavedModel, rows: pd.DataFrame | None, at: dict[str, str], dialect: Dialect, fan: bool
) -> Any:
    """Draw the regions at the covariates in `at`, or else at a few values of the first."""
    asked = dict(_parse(model, name, text, dialect) for name, text in at.items())
    usual = {name: _usual_values(model, j, rows) for j, name in enumerate(model.x)}
    # Predictions move together, so none is varied alone.
    free = [name for name in model.x if len(usual[name]) > 1 and name not in model.predictions]
    counts = {name: None if [name] == free[:1] and not asked else 1 for name in model.x}
    choices = {name: asked.get(name, usual[name][: counts[name]]) for name in model.x}
    if rows is not None and model.labels:
        # Typical numbers are those of the rows that have the labels drawn.
        labelled = {name: choices[name] for name in model.labels if choices[name] != [None]}
        alike = rows[rows.isin(labelled).sum(axis=1) == len(labelled)]
        for j, name in enumerate(model.x):
            if name not in asked and name not in model.labels and alike[name].notna().any():
                choices[name] = _usual_values(model, j, alike)[: counts[name]]
    X = pd.DataFrame(list(itertools.product(*choices.values())), columns=model.x)
    X = X.sort_values([name for name in model.x if len(choices[name]) > 1], ignore_index=True)
    data: Any = None if rows is None else rows[model.y].to_numpy()
    if model.x and rows is not None:
        data = rows[model.x], data
    return (plot_fan if fan else plot_region)(_regions(model, X), data, X=X if model.x else None)


def _regions(model: SavedModel, rows: pd.DataFrame) -> qt.Region:
    with numbered_as(rows.index):
        region = model.regions(rows)
    if region.extrapolated.any():
        tell("Some of these covariates lie outside the training data.")
    return region


def _read(model: SavedModel, data: Path, dialect: Dialect, row: int | None = None) -> pd.DataFrame:
    """Return all rows, or one, which need not have outcomes."""
    with open_table(data, names := model.x + model.y, dialect, model.y) as table:
        if row is not None:
            names = model.x + [name for name in model.y if find_column(table.header, name)]
        text = table.all_text(names)
    if row is not None and row not in text.index:
        raise ValueError(f"{data} has no row {row}; it has {text.index[0]} to {text.index[-1]}.")
    text, responses = (text, model.y) if row is None else (text.loc[[row]], [])
    rows = table.read_all(text, model.readers(dialect), responses)
    numeric = at_limits(rows[[name for name in model.x if name not in model.labels]])
    return rows.assign(**dict(numeric.items())).reindex(columns=model.x + model.y)


def _parse(model: SavedModel, name: str, text: str, dialect: Dialect) -> tuple[str, list[Any]]:
    """Return the covariate that an ``--at`` names, and its values."""
    found = find_column(model.x, name)
    if len(found) != 1:
        raise ValueError(f"--at {name}: the model's covariates are {model.x}.")
    covariate = model.x[found[0]]
    cells = tidy(pd.Series(items([text]) or [""], dtype=TEXT))
    read = model.readers(dialect).get(covariate)
    values = (
        read(cells).values if read else pd.to_numeric(to_numbers(cells, Dialect()).values, "coerce")
    )
    known = model.labels.get(covariate)
    if values.isna().any() or (known and not values.isin(known).all()):
        wanted = "dates, as in 2024-01-31" if covariate in model.dates else "numbers, as in 1,2.5"
        wanted = f"some of {list(known[:20])}" if known else wanted
        raise ValueError(f"--at {name} takes {wanted}; got {text!r}.")
    return covariate, values.tolist()


def _usual_values(model: SavedModel, j: int, rows: pd.DataFrame | None) -> list[Any]:
    """Return a few values of a covariate, the most typical first."""
    covariates = model.estimator.covariates_
    name = model.x[j]
    seen = pd.Series() if rows is None else rows[name].dropna()
    if name in model.labels:
        known = [label for label in model.labels[name] if label]
        # Of an identifier the model keeps no label, and a gap stands for any.
        return (list(seen[seen.isin(known)].value_counts().index) or known or [None])[:MOST_LABELS]
    if len(seen):
        places = ((len(seen) - 1) * np.array([0.5, 0.1, 0.9])).astype(int)
        return seen.sort_values().iloc[places].unique().tolist()
    # Without data, go by the training mean and halfway from it to each end.
    support: Any = covariates.support
    place = covariates.starts[j]
    ends = np.array([support.center[place], support.lower[place], support.upper[place]])
    values = (ends + ends[0]) / 2
    dates = covariates.encodings[j]
    usual = pd.Series(dates.decode(values.round()) if isinstance(dates, Dates) else values)
    return usual.drop_duplicates().tolist()
