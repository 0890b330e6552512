"""A saved model, and the columns of a file that it reads."""

import functools
from pathlib import Path
from typing import Self

import attrs
import pandas as pd

from quantour.files.dates import to_dates
from quantour.files.dialect import Dialect
from quantour.files.labels import label_reader
from quantour.files.numbers import to_numbers
from quantour.files.table import Reader, Table
from quantour.inputs.query import ignore_extrapolation
from quantour.inputs.tables import Names
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.region import Region
from quantour.storage import load


@attrs.frozen
class SavedModel:
    """A fitted estimator, with the names that its responses and covariates have in the file."""

    estimator: Estimator
    y: list[str]
    x: list[str]

    @classmethod
    def load(cls, path: Path, y: list[str], x: list[str]) -> Self:
        """Load a model; `y` and `x`, if not empty, replace the names that it was fitted with."""
        model = load(path)
        if not isinstance(model, Estimator) or not model.__sklearn_is_fitted__():
            raise ValueError(f"{path} holds no fitted estimator, only {type(model).__name__}.")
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
    def _label_readers(self) -> dict[str, Reader]:
        return {name: label_reader(labels) for name, labels in self.labels.items()}

    def reader(self, name: str, dialect: Dialect) -> Reader:
        """Return what reads a column as the fit had it: as labels, dates or numbers."""
        if name in self.labels:
            return self._label_readers[name]
        return functools.partial(to_dates if name in self.dates else to_numbers, dialect=dialect)

    def readers(self, table: Table, text: pd.DataFrame) -> dict[str, Reader]:
        """Return a reader for each of some tidy columns of a table."""
        numbers = table.number_readers(text.drop(columns=[*self.labels, *self.dates]))
        return {name: numbers.get(name) or self.reader(name, table.dialect) for name in text}

    def query(self, rows: pd.DataFrame) -> pd.DataFrame | None:
        """Return the covariates of some rows as the estimator takes them."""
        names = list(self.estimator.covariates_.names)
        return rows[self.x].set_axis(names, axis=1) if self.x else None

    def regions(self, rows: pd.DataFrame) -> Region:
        """Return the regions, always with a level axis."""
        with ignore_extrapolation():
            region = self.estimator.predict_region(self.query(rows))
        return region if region.level.ndim else region.take(level=None)


def _rename(fitted: Names, given: list[str], letter: str) -> list[str]:
    if given and len(given) != len(fitted):
        raise ValueError(f"--{letter} names {len(given)} columns, but the fit had {list(fitted)}.")
    return given or [name if isinstance(name, str) else f"{letter}{name}" for name in fitted]
