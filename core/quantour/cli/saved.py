"""A saved model, and the columns of a file that it reads."""

from pathlib import Path
from typing import Self

import attrs
import pandas as pd

from quantour.files.table import Table
from quantour.files.variables import numbered_as, read_covariates
from quantour.holdout.models import predict_quietly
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

    def covariates(self, table: Table, chunk: pd.DataFrame) -> pd.DataFrame:
        """Read the covariates, NaN where they are missing."""
        return read_covariates(table, chunk, self.x, self.estimator.covariates_.categories)

    def responses(self, table: Table, chunk: pd.DataFrame) -> pd.DataFrame:
        """Read the responses, NaN where they are missing."""
        return pd.DataFrame({name: table.numbers(chunk, name) for name in self.y})

    def query(self, X: pd.DataFrame) -> pd.DataFrame | None:
        """Return covariates as the estimator takes them."""
        return X.set_axis(list(self.estimator.covariates_.names), axis=1) if self.x else None

    def regions(self, X: pd.DataFrame) -> Region:
        """Return the regions, always with a level axis."""
        with numbered_as(X.index):
            region = predict_quietly(self.estimator, self.query(X))
        return region if region.level.ndim else region.take(level=None)


def _rename(fitted: Names, given: list[str], letter: str) -> list[str]:
    if given and len(given) != len(fitted):
        raise ValueError(f"--{letter} names {len(given)} columns, but the fit had {list(fitted)}.")
    return given or [name if isinstance(name, str) else f"{letter}{name}" for name in fitted]
