"""A saved model, and the columns of a file that it reads."""

import functools
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

import attrs
import numpy as np
import pandas as pd

import quantour as qt
from quantour.cli.methods import layers_of
from quantour.files.cells import Reader
from quantour.files.dates import to_dates
from quantour.files.labels import label_reader
from quantour.files.settings import Dialect

VIEWS = ("centile", "z", "given_rest")


@runtime_checkable
class OnlineModel(Protocol):
    """What the commands use of a fitted model that takes its rows in time order."""

    delay: int | str
    delay_: int
    last_date_: pd.Timestamp | None
    series_columns_: tuple[str | int | None, ...]

    def backtest(self, X: pd.DataFrame, Y: pd.DataFrame) -> qt.Region: ...
    def is_new(self, X: pd.DataFrame, Y: qt.Matrix) -> qt.Mask: ...
    def update(self, X: pd.DataFrame, Y: qt.Matrix) -> Self: ...


@attrs.frozen
class SavedModel:
    """A fitted estimator, with the names that its responses and covariates have in the file."""

    estimator: qt.Estimator
    y: list[str]
    x: list[str]

    @classmethod
    def load(cls, path: Path, y: list[str], x: list[str]) -> Self:
        """Load a model; `y` and `x`, if not empty, replace the names that it was fitted with."""
        model = qt.load(path)
        if not isinstance(model, qt.Estimator) or not model.__sklearn_is_fitted__():
            raise ValueError(f"{path} holds no fitted estimator, only {type(model).__name__}.")
        for layer in layers_of(model):
            if isinstance(predictor := getattr(layer, "predictor", None), qt.Foreign):
                raise ValueError(
                    f"{path} needs its predictor, a {predictor.name}, which no model file holds. "
                    "Write the predictions as columns and fit with --predictions, or use "
                    "qt.load(path, predictor=...) in Python."
                )
            if getattr(layer, "predictor", ()) is None and not model.covariates_.names:
                raise ValueError(f"{path} takes scenarios, which no table holds; use it in Python.")
        covariates = model.covariates_.names
        if covariates and not x and not isinstance(covariates[0], str):
            raise ValueError(f"{path} was fitted on arrays; name its covariates' columns with --x.")
        return cls(model, _rename(model.names_, y, "y"), _rename(covariates, x, "x"))

    @functools.cached_property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """The labels of each covariate that has some."""
        pairs = zip(self.x, self.estimator.covariates_.categories, strict=False)
        return {name: labels for name, labels in pairs if labels is not None}

    @functools.cached_property
    def dates(self) -> list[str]:
        """The covariates that are dates."""
        covariates = self.estimator.covariates_
        return [self.x[covariates.names.index(name)] for name in covariates.dates]

    @functools.cached_property
    def predictions(self) -> list[str]:
        """The covariates that are the predictions of the user's own model."""
        names = self.estimator.covariates_.names
        for layer in layers_of(self.estimator):
            if (keys := getattr(layer, "predictor", ())) is None:
                return self.x
            if len(keys := np.atleast_1d(np.array(keys, dtype=object))):
                return [self.x[qt.column_position(key, names, "predictor")] for key in keys]
        return []

    def readers(self, dialect: Dialect) -> dict[str, Reader]:
        """Return a reader for each covariate that the fit did not have as numbers."""
        labels = {name: label_reader(known) for name, known in self.labels.items()}
        return labels | dict.fromkeys(self.dates, functools.partial(to_dates, dialect=dialect))

    def query(self, rows: pd.DataFrame) -> pd.DataFrame | None:
        """Return the covariates of some rows as the estimator takes them."""
        names = list(self.estimator.covariates_.names)
        return rows[self.x].set_axis(names, axis=1) if self.x else None

    def regions(self, rows: pd.DataFrame) -> qt.Region:
        """Return the regions, always with a level axis, and with the file's names."""
        with qt.ignore_extrapolation():
            region = self.estimator.predict_region(self.query(rows))
        region = region.named(tuple(self.y))
        return region if region.level.ndim else region.take(level=None)

    def explain(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the estimator's account of some rows, with the file's names."""
        estimator: Any = self.estimator
        with qt.ignore_extrapolation():
            account = estimator.explain(self.query(rows), rows[self.y].to_numpy())
        names = dict(zip(estimator.names_, self.y, strict=True))
        account = account.assign(reason=account["reason"].map(names)).set_axis(rows.index)
        return account.rename(columns={f"{k}_{c}": f"{names[k]}_{c}" for k in names for c in VIEWS})


def _rename(fitted: qt.Names, given: list[str], letter: str) -> list[str]:
    if given and len(given) != len(fitted):
        raise ValueError(f"--{letter} names {len(given)} columns, but the fit had {list(fitted)}.")
    return given or [name if isinstance(name, str) else f"{letter}{name}" for name in fitted]
