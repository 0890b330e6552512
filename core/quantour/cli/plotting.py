"""``quantour plot``."""

import itertools
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd

from quantour.cli.fitting import some_complete_rows
from quantour.cli.flags import items
from quantour.cli.messages import tell
from quantour.cli.saved import SavedModel
from quantour.files import cells
from quantour.files.atomic import replacing
from quantour.files.dialect import Dialect
from quantour.files.formats import TEXT
from quantour.files.header import find_column
from quantour.files.table import Table
from quantour.plots import style

FORMATS = (".png", ".svg", ".pdf")
MOST_LABELS = 6


def plot(
    model: SavedModel,
    data: Path | None,
    dialect: Dialect,
    drop_missing: bool,
    at: dict[str, str],
    output: Path,
) -> None:
    """Draw the regions at the covariates in `at`, or else at a few values of the first."""
    if output.suffix.lower() not in FORMATS:
        raise ValueError(f"-o {output} must end in one of {', '.join(FORMATS)}.")
    rows = None if data is None else _read(model, data, dialect, drop_missing)
    asked = dict(_parse(model, name, text) for name, text in at.items())
    choices = {}
    for j, name in enumerate(model.x):
        usual = _usual_values(model, j, rows)
        choices[name] = asked.get(name, usual[: None if j == 0 and not asked else 1])
    varied = [name for name in model.x if len(choices[name]) > 1]
    X = pd.DataFrame(list(itertools.product(*choices.values())), columns=model.x)
    X = X.sort_values(varied, ignore_index=True)
    region = model.regions(X)
    if region.extrapolated.any():
        tell("Some of these covariates lie outside the training data.")

    matplotlib.use("Agg")
    import matplotlib.pyplot as plt

    labels = [_caption(row) for _, row in X[varied].iterrows()] if varied else None
    points = None if rows is None else rows[model.y].to_numpy()
    figure = np.ravel(region.plot(points, labels=labels))[0].figure
    figure.suptitle(style.plain(_caption(X.drop(columns=varied).iloc[0])), size="medium", wrap=True)
    with replacing(output) as stream:
        figure.savefig(stream, format=output.suffix[1:].lower(), dpi=150)
    plt.close(figure)
    tell(f"Saved {output}.")


def _read(model: SavedModel, data: Path, dialect: Dialect, drop_missing: bool) -> pd.DataFrame:
    table = Table(data, model.x + model.y, dialect)
    pieces = (model.covariates(table, c).join(model.responses(table, c)) for c in table.chunks())
    return some_complete_rows(pd.concat(pieces), data, drop_missing)


def _parse(model: SavedModel, name: str, text: str) -> tuple[str, list[Any]]:
    """Return the covariate that an ``--at`` names, and its values."""
    found = find_column(model.x, name)
    if len(found) != 1:
        raise ValueError(f"--at {name}: the model's covariates are {model.x}.")
    known = model.estimator.covariates_.categories[found[0]]
    column = pd.Series(items([text]) or [""], dtype=TEXT)
    try:
        values = (
            cells.to_known_labels(column, known, "")
            if known
            else cells.to_numbers(column, Dialect(), "")
        )
    except ValueError:
        values = pd.Series([np.nan])
    if values.isna().any():
        wanted = f"some of {list(known[:20])}" if known else "numbers, as in 1,2.5"
        raise ValueError(f"--at {name} takes {wanted}; got {text!r}.")
    return model.x[found[0]], values.tolist()


def _usual_values(model: SavedModel, j: int, rows: pd.DataFrame | None) -> list[Any]:
    """Return a few values of a covariate, the most typical first."""
    covariates = model.estimator.covariates_
    if rows is not None and covariates.categories[j]:
        return rows[model.x[j]].value_counts().index[:MOST_LABELS].tolist()
    if rows is not None:
        return rows[model.x[j]].quantile([0.5, 0.1, 0.9], interpolation="lower").unique().tolist()
    if labels := covariates.categories[j]:
        return list(labels[:MOST_LABELS])
    # Without data, go by the training mean and halfway from it to each end.
    support: Any = covariates.support
    place = sum(len(labels) - 1 if labels else 1 for labels in covariates.categories[:j])
    ends = np.array([support.center[place], support.lower[place], support.upper[place]])
    return pd.unique((ends + ends[0]) / 2).tolist()


def _caption(row: pd.Series) -> str:
    return ", ".join(f"{k} = {v if isinstance(v, str) else format(v, 'g')}" for k, v in row.items())
