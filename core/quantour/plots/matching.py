"""The covariates of drawn regions: their captions, and the rows of data that resemble them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from quantour.arrays import Indices, Matrix, Vector
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.sample import check_lengths
from quantour.inputs.tables import Names, as_numbers, column_title, read_columns, split_limits
from quantour.interfaces.region import Region

FEWEST_NEAR, MOST_NAMED = 25, 6
# Characters on a line of a legend, and of a title.
LABEL_WIDTH, TITLE_WIDTH = 36, 64


class DrawnRows(NamedTuple):
    """A name for each row of a batch, a title, and each row's points if they were matched."""

    labels: Sequence[str] | None
    title: str
    points: list[Censored]


def describe_rows(batch: Region, data: Any, X: Any, labels: Sequence[str] | None) -> DrawnRows:
    """Name the rows of a batch by their covariates `X`, and share out data that are ``(X, Y)``."""
    n = batch.shape[1]
    if labels is not None and len(labels) != n:
        raise ValueError(f"labels has {len(labels)} entries, but the region has {n} rows.")
    paired = isinstance(data, tuple) and len(data) == 2
    if X is None:
        # Two sequences of numbers may be two rows of responses.
        if paired and np.ndim(data[1]) > 1:
            raise ValueError("To draw data (X, Y), give the regions' own covariates too, as X=.")
        return DrawnRows(labels, "", [])
    if n == 1 and np.ndim(X) == 1 and len(X) > 1:
        X = dict(X.items()) if isinstance(X, pd.Series) else [X]
    table = covariate_table(X)
    check_lengths("X", len(table), "the region", n)
    own, title = captions(table)
    labels = own if labels is None else labels
    if not paired:
        return DrawnRows(labels, title, [])
    seen, Y = read_pair(data, batch.names or tuple(range(batch.n_outputs)))
    if not set(table) & set(seen):
        raise ValueError(f"The data's covariates are {list(seen)}, but X has {list(table)}.")
    owners = nearest_rows(seen, table)
    return DrawnRows(labels, with_count(title, owners), [Y[owners == row] for row in range(n)])


def in_own_columns(region: Region, data: Any) -> tuple[Region, Any]:
    """Return the regions of an aggregate as plain ones, and data, or ``(X, Y)``, as its values."""
    if region.aggregate is None or data is None:
        return region, data
    paired = isinstance(data, tuple) and len(data) == 2 and np.ndim(data[1]) != 1
    values = region.aggregate.outcomes(data[1] if paired else data).nearest
    return attrs.evolve(region, aggregate=None), (data[0], values) if paired else values


def with_count(title: str, owners: Indices) -> str:
    """Add to a title how many rows are drawn, if some are not."""
    note = (
        f"Points: the {(owners >= 0).sum():,} of {len(owners):,} rows with the nearest covariates"
    )
    return f"{title}\n{note}".lstrip() if (owners < 0).any() else title


def covariate_table(X: Any) -> pd.DataFrame:
    """Return covariates of any container as a data frame, by name or position."""
    columns, names = read_columns(X, "X")
    return pd.DataFrame(dict(zip(names, columns, strict=True))).infer_objects()


def captions(table: pd.DataFrame) -> tuple[list[str] | None, str]:
    """Return words for what sets each row apart, if anything does, and for what all rows share."""
    varies = table.nunique(dropna=False) > 1
    held = table.loc[:, ~varies].dropna(axis=1)
    own = _spell_rows(table.loc[:, varies], LABEL_WIDTH) if varies.any() else None
    return own, _spell_rows(held.iloc[:1], TITLE_WIDTH)[0]


def read_pair(data: Any, names: Names) -> tuple[pd.DataFrame, Censored]:
    """Return the covariates and the responses of ``(X, Y)``."""
    if not (isinstance(data, tuple) and len(data) == 2):
        raise ValueError("data must be a pair (X, Y).")
    X, Y = covariate_table(data[0]), read_outcomes(data[1], "Y", names)[0]
    check_lengths("X", len(X), "Y", len(Y))
    return X, Y


def nearest_rows(X: pd.DataFrame, table: pd.DataFrame) -> Indices:
    """Return the row of `table` that each row of `X` resembles most, or -1 if it resembles none.

    A row of `table` takes the n rows that have its labels, and of those the √n nearest by the
    ranks of the other covariates. Its gaps match anything.
    """
    squares = np.zeros((len(table), len(X)))
    for name in table.columns.intersection(X.columns):
        asked = table[name].notna().to_numpy()
        squares[asked] += _distances(table[name][asked], X[name]) ** 2
    for row in squares:
        alike = np.sort(row[np.isfinite(row)])
        nearest = alike[: max(FEWEST_NEAR, int(len(alike) ** 0.5))]
        row[row > nearest.max(initial=0)] = np.inf
    return np.where(np.isfinite(squares).any(axis=0), squares.argmin(axis=0), -1)


def _distances(asked: pd.Series, seen: pd.Series) -> Matrix:
    """Return (k, n) differences in rank, or infinity between different labels."""
    ranks = _ranks(pd.concat([asked.astype(object), seen.astype(object)]))
    if ranks is not None:
        return np.nan_to_num(ranks[: len(asked), None] - ranks[len(asked) :], nan=np.inf)
    identifier = seen.nunique() > max(len(seen) / 2, FEWEST_NEAR)
    same = asked.to_numpy(str)[:, None] == seen.to_numpy(str)
    return np.where(same | identifier, 0, np.inf)


def _ranks(values: pd.Series) -> Vector | None:
    """Return the ranks of numbers or dates, from 0 to 1, or None for labels."""
    values = values.infer_objects()
    # Limits alone are classes, such as "<65" and ">=65".
    if 0 < np.count_nonzero(split_limits(values.to_numpy())[1]) < values.count():
        with suppress(ValueError):
            values = pd.Series(as_numbers(values.to_numpy(), "X", 0, gaps=True))
    if values.dtype.kind in "iufmM":
        return values.rank(pct=True).to_numpy(float)
    if values.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
        with suppress(ValueError):
            return _ranks(pd.to_datetime(values, format="ISO8601", utc=True))
    return None


def _spell_rows(table: pd.DataFrame, width: int) -> list[str]:
    """Name each row's first few values, on lines of about `width` characters."""
    lines = [""] * len(table)
    for name, values in table.iloc[:, :MOST_NAMED].items():
        for row, value in enumerate(_spell(values)):
            words = f"{column_title(name, 'x')} = {value}"
            full = len(lines[row].rpartition("\n")[2] + words) > width
            lines[row] += (",\n" if full else ", ") * bool(lines[row]) + words
    return [line + ", …" * (table.shape[1] > MOST_NAMED) for line in lines]


def _spell(values: pd.Series) -> list[str]:
    """Return a covariate's values with six digits, or as many as tell them apart."""
    if values.dtype.kind not in "iuf":
        return values.astype(str).tolist()
    spellings = ([f"{value:.{digits}g}" for value in values] for digits in range(6, 21))
    return next(spelt for spelt in spellings if len(set(spelt)) >= values.astype(float).nunique())
