"""``quantour plot``."""

import itertools
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from quantour.cli.fitting import complete_rows
from quantour.cli.flags import items
from quantour.cli.messages import tell
from quantour.cli.outputs import check_output
from quantour.cli.saved import SavedModel
from quantour.files.atomic import replacing
from quantour.files.cells import TEXT, tidy
from quantour.files.formats import open_table
from quantour.files.header import find_column
from quantour.files.numbers import to_numbers
from quantour.files.settings import Dialect
from quantour.plots import style

MOST_LABELS = 6


def plot(
    path: Path,
    data: Path | None,
    dialect: Dialect,
    drop_missing: bool,
    at: dict[str, str],
    output: Path,
    **names: list[str],
) -> None:
    """Draw the regions at the covariates in `at`, or else at a few values of the first."""
    check_output(output, [".png", ".svg", ".pdf"], path, data)
    model = SavedModel.load(path, **names)
    rows = None if data is None else _read(model, data, dialect, drop_missing)
    asked = dict(_parse(model, name, text, dialect) for name, text in at.items())
    choices, spread = {}, False
    for j, name in enumerate(model.x):
        usual = _usual_values(model, j, rows)
        choices[name] = asked.get(name, usual[: 1 if asked or spread else None])
        spread |= len(usual) > 1
    varied = [name for name in model.x if len(choices[name]) > 1]
    X = pd.DataFrame(list(itertools.product(*choices.values())), columns=model.x)
    X = X.sort_values(varied, ignore_index=True)
    region = model.regions(X)
    if region.extrapolated.any():
        tell("Some of these covariates lie outside the training data.")
    plt.switch_backend("Agg")
    labels = [_caption(X[varied], i) for i in X.index] if varied else None
    points = None if rows is None else rows[model.y].to_numpy()
    figure = np.ravel(region.plot(points, labels=labels))[0].figure
    held = X.drop(columns=varied).dropna(axis=1)
    figure.suptitle(style.plain(_caption(held, 0)), size="medium", wrap=True)
    with replacing(output) as stream:
        figure.savefig(stream, format=output.suffix[1:].lower(), dpi=150)
    plt.close(figure)
    tell(f"Saved {output}.")


def _read(model: SavedModel, data: Path, dialect: Dialect, drop_missing: bool) -> pd.DataFrame:
    with open_table(data, names := model.x + model.y, dialect) as table:
        text = pd.concat(table.text(chunk, names) for chunk in table.chunks(names))
    return complete_rows(table.read_all(text, model.readers(dialect)), model.y, data, drop_missing)


def _parse(model: SavedModel, name: str, text: str, dialect: Dialect) -> tuple[str, list[Any]]:
    """Return the covariate that an ``--at`` names, and its values."""
    found = find_column(model.x, name)
    if len(found) != 1:
        raise ValueError(f"--at {name}: the model's covariates are {model.x}.")
    covariate = model.x[found[0]]
    cells = tidy(pd.Series(items([text]) or [""], dtype=TEXT))
    read = model.readers(dialect).get(covariate)
    values = (read(cells) if read else to_numbers(cells, Dialect())).values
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
    dated = name in model.dates
    return pd.unique(pd.to_datetime(values.round(), unit="D") if dated else values).tolist()


def _caption(X: pd.DataFrame, row: int) -> str:
    return ", ".join(f"{name} = {_spell(values)[row]}" for name, values in X.items())


def _spell(values: pd.Series) -> list[str]:
    """Return a covariate's values with six digits, or as many as tell them apart."""
    if not pd.api.types.is_numeric_dtype(values):
        return values.astype(str).tolist()
    spellings = ([f"{value:.{digits}g}" for value in values] for digits in range(6, 18))
    return next(spelt for spelt in spellings if len(set(spelt)) == values.nunique())
