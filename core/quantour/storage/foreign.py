"""What a file holds in place of a user's own model or function."""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any, Self

import attrs
import narwhals as nw
import numpy as np
import pandas as pd

from quantour.arrays import Matrix, Vector
from quantour.inputs import tables
from quantour.inputs.settings import random_stream
from quantour.part import Part

MADE_UP_ROWS, SUMS, MOST_CELLS = 32, 8, 2000
# A value that so many rows share belongs to none of them.
COMMON = 5


@attrs.frozen
class Foreign(Part):
    """Stands for an object that is never saved, until `load` is given it again.

    A field with ``metadata={"foreign": True}`` is saved so, unless it holds None or column names.
    """

    name: str


def stand_in(value: Any) -> Any:
    """Return what to save for a foreign field."""
    items = value if isinstance(value, list | tuple | np.ndarray) else [value]
    plain = all(isinstance(item, str | numbers.Integral | Foreign | None) for item in items)
    return value if plain else Foreign(type(value).__name__)


@attrs.frozen(eq=False)
class Fingerprint(Part):
    """A predictor's answers to made-up rows, by which `load` tells it from another.

    Each column is drawn on its own. Only sums of the answers are kept, since a tree or a nearest
    neighbour may answer with the outcome of a training row.

    Attributes
    ----------
    container : str
        What the predictor was given: "array", "dict", "records", "pandas" or "polars".
    columns : dict of arrays
        An array of more than two axes is one column.
    categorical : tuple
        The columns that the frame declared so.
    sums : (8, m) array
    tolerance : (m,) array
        It allows for rounding, and for the noise of a predictor that draws at random.
    """

    container: str
    columns: dict[str | int, np.ndarray]
    categorical: tables.Names
    sums: Matrix
    tolerance: Vector
    state_shapes = f"sums: {SUMS} m, tolerance: m"

    @classmethod
    def of(cls, predictor: Any, X: Any, n_outputs: int) -> Self | None:
        """Ask about rows like those of `X`. Return None if the predictor cannot answer them."""
        if isinstance(X, np.ndarray) and X[0].size > MOST_CELLS:
            return None
        rng, empty = random_stream(0), np.zeros((SUMS, n_outputs))
        try:
            given = tables.table_columns(X) or {0: X}
            columns = {name: _made_up(column, rng) for name, column in given.items()}
            categorical = tuple(name for name in given if given[name].dtype == tables.CATEGORY)
            blank = cls(_container(X), columns, categorical, empty, empty[0])
            sums, again = blank._ask(predictor), blank._ask(predictor)
        except Exception:
            return None
        rounding = 1e-4 * sums.std(axis=0) + 1e-6 * np.abs(sums).max(axis=0)
        tolerance = rounding + 6 * np.abs(sums - again).max(axis=0)
        return attrs.evolve(blank, sums=sums, tolerance=tolerance)

    def mismatch(self, predictor: Any) -> str:
        """Say how a predictor differs from the one that was asked; "" if it does not."""
        try:
            sums = self._ask(predictor)
        except Exception as error:
            return f"raises {type(error).__name__} ({error})"
        return "" if (np.abs(sums - self.sums) <= self.tolerance).all() else "predicts otherwise"

    def _ask(self, predictor: Any) -> Matrix:
        with warnings.catch_warnings(action="ignore"):
            answers = getattr(predictor, "predict", predictor)(self._table())
        if isinstance(answers, Mapping):
            answers = tables.check_numbers(answers, "The result")[0]
        means = np.asarray(answers, float).reshape(MADE_UP_ROWS, -1, len(self.tolerance)).mean(1)
        shares = random_stream(1).random((SUMS, MADE_UP_ROWS))
        return shares / shares.sum(axis=1, keepdims=True) @ np.where(np.isfinite(means), means, 0)

    def _table(self) -> Any:
        columns = {name: column.copy() for name, column in self.columns.items()}
        match self.container:
            case "pandas" | "polars" as backend:
                cells = {str(k): c.tolist() if c.dtype == object else c for k, c in columns.items()}
                declared = (nw.col(str(name)).cast(nw.Categorical) for name in self.categorical)
                return nw.from_dict(cells, backend=backend).with_columns(*declared).to_native()
            case "records":
                rows = zip(*columns.values(), strict=True)
                return [dict(zip(columns, row, strict=True)) for row in rows]
            case "dict":
                return columns
        return np.column_stack(list(columns.values()))


def _container(X: Any) -> str:
    if isinstance(X, Mapping) or tables.is_records(X):
        return "dict" if isinstance(X, Mapping) else "records"
    library = type(X).__module__.partition(".")[0]
    return library if library in ("pandas", "polars") else "array"


def _made_up(column: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from the values that are common, if most are; or else from the middle of the range."""
    cells = pd.Series(column.astype(object) if column.dtype.kind in "UT" else column.ravel())
    counts, shape = cells.value_counts(), (MADE_UP_ROWS, *column.shape[1:])
    common = counts.index[counts >= COMMON]
    if counts[counts >= COMMON].sum() > counts.sum() / 2:
        drawn = rng.choice(common.to_numpy(), shape)
    elif isinstance(counts.index[0], str):
        drawn = rng.choice(np.array([*common, ""], dtype=object), shape)
    else:
        cells = cells.dropna().infer_objects()
        least, most = cells.quantile([0.1, 0.9]).to_numpy()
        drawn = (least + (most - least) * rng.random(shape)).astype(cells.dtype)
    if drawn.dtype == object and not all(type(cell) in (str, int, float, bool) for cell in drawn):
        raise TypeError("A file cannot hold such cells.")
    return drawn
