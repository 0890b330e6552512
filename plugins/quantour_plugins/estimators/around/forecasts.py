"""Reading a user's predictions, or scenarios, and what else `X` tells about their errors."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import quantour as qt

# The scenarios' correlations are covariates for up to this many responses.
MOST_CORRELATED = 4
# Fewer exact hits may be luck.
FEWEST_HITS = 20


class Forecasts(NamedTuple):
    """What is known of n rows before their outcomes.

    Attributes
    ----------
    location : (n, m) array
        The predictions, or the means of the scenarios.
    spread : (n, m) array or None
        The scenarios' standard deviations.
    covariates : dict of columns
        These two, the scenarios' correlations, and the other columns of `X`.
    """

    location: qt.Matrix
    spread: qt.Matrix | None
    covariates: dict[str, Any]


def read_forecasts(predictor: Any, X: Any, names: qt.Names, columns: qt.Names | None) -> Forecasts:
    """Apply a predictor of any kind. `columns` are those that `X` had at fit, if it was a table."""
    require_rows(X)
    table = {} if predictor is None or columns == () else qt.table_columns(X, columns)
    if names_columns(predictor):
        keys = [predictor] if np.ndim(predictor) == 0 else list(predictor)
        keys = [list(table)[qt.column_position(key, tuple(table), "predictor")] for key in keys]
        if len(keys) != len(names):
            raise ValueError(
                f"predictor names {len(keys)} columns for the responses {list(names)}."
            )
        values = np.hstack([qt.check_numbers({key: table[key]}, "X")[0] for key in keys])
        table = {key: column for key, column in table.items() if key not in keys}
    elif predictor is None:
        named = columns and isinstance(columns[0], str) and qt.table_columns(X, columns)
        values = _checked(named or X, names, "X", None)
    else:
        values = predict(predictor, X, names)
    location, spread = values, None
    own = {}
    if values.ndim == 3:
        location, spread = values.mean(axis=1), values.std(axis=1)
        own = {f"spread of {name}": s for name, s in zip(names, spread.T, strict=True)}
        if len(names) <= MOST_CORRELATED:
            own |= _correlations(values, names)
    own |= {f"predicted {name}": column for name, column in zip(names, location.T, strict=True)}
    return Forecasts(location, spread, own | {str(key): column for key, column in table.items()})


def require_rows(X: Any) -> None:
    """Refuse to go on without `X`."""
    if X is None:
        raise ValueError("X is required: the predictions, or what the predictor takes.")


def predict(predictor: Any, X: Any, names: qt.Names) -> qt.Array:
    """Return the checked predictions, or scenarios, of a fitted model or a function."""
    return _checked(_call(predictor, X), names, "The predictor's result", _length(X))


def require_errors(predictions: qt.Matrix, Y: qt.Matrix, names: qt.Names) -> None:
    """Refuse predictions that are the outcomes themselves, up to the rounding of arithmetic.

    Exact hits on a value that many rows share, as on dry days, are no sign of that.
    """
    for name, predicted, outcomes in zip(names, predictions.T, Y.T, strict=True):
        with np.errstate(over="ignore"):
            kind = np.float32 if (predicted == predicted.astype(np.float32)).all() else np.float64
        spread = np.ptp(np.quantile(outcomes, [0.1, 0.9]))
        last_digits = np.minimum(16 * np.finfo(kind).eps * np.abs(outcomes), 1e-3 * spread)
        exact = np.abs(outcomes - predicted) <= last_digits + 1e-9 * spread
        _, at, counts = np.unique(outcomes, return_inverse=True, return_counts=True)
        alone = exact[counts[at] == 1]
        if len(counts) > 1 and (exact.all() or (len(alone) >= FEWEST_HITS and alone.mean() > 0.5)):
            raise ValueError(
                f"The predictions of {name!r} have no error beyond rounding, so the predictor has "
                "seen these outcomes. Give it unfitted, or use rows that it was not trained on."
            )


def names_columns(predictor: Any) -> bool:
    """Tell whether a predictor is a column of `X`, or a list of them."""
    keys = predictor if isinstance(predictor, list | tuple | np.ndarray) else [predictor]
    return all(isinstance(key, str | numbers.Integral) for key in keys)


def _call(predictor: Any, X: Any) -> Any:
    if isinstance(predictor, qt.Foreign):
        raise ValueError(
            f"The predictor, a {predictor.name}, is not stored in a model file; load the file "
            "with qt.load(path, predictor=...)."
        )
    function = getattr(predictor, "predict", predictor)
    if not callable(function):
        raise ValueError(
            "predictor must be a model with predict, a function, or columns of X; got a "
            f"{type(predictor).__name__}."
        )
    if (isinstance(X, Mapping) or qt.is_records(X)) and hasattr(predictor, "feature_names_in_"):
        # A model that was trained on a frame takes no dictionaries, as estimators here do.
        import pandas as pd

        X = pd.DataFrame(qt.table_columns(X, tuple(predictor.feature_names_in_)))
    try:
        return function(X)
    except Exception as error:
        raise ValueError(f"The predictor raised {type(error).__name__}: {error}") from error


def _length(X: Any) -> int | None:
    """Return the number of rows, if `X` has a shape that leaves no doubt."""
    shape: Any = getattr(X, "shape", ())
    return shape[0] if len(shape) > 1 else None


def _checked(result: Any, names: qt.Names, what: str, n_rows: int | None) -> qt.Array:
    """Return finite (n, m) predictions or (n, k, m) scenarios."""
    m, result = len(names), qt.table_columns(result) if qt.is_records(result) else result
    labels = result if isinstance(result, Mapping) else getattr(result, "columns", ())
    if len(labels):
        by_name = set(map(str, labels)) >= set(names)
        values = qt.check_numbers(result, what, names if by_name else None)[0].copy()
    else:
        try:
            values = np.array(result, dtype=float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{what} is no array of numbers: {error}") from None
    if values.ndim == 1 and (m == 1 or (len(values) == m and not n_rows)):
        values = values.reshape(-1, m)
    rows_match = values.ndim in (2, 3) and 0 < len(values) == (n_rows or len(values))
    if not rows_match or values.shape[-1] != m or (values.ndim == 3 and values.shape[1] < 2):
        n = n_rows or "rows"
        raise ValueError(
            f"{what} has shape {values.shape}, but for the responses {list(names)} it must be "
            f"({n}, {m}) predictions, or ({n}, k, {m}) with k scenarios, at least 2."
        )
    if rows := np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1)).tolist():
        column = np.nonzero(~np.isfinite(values[rows[0]]))[-1][0]
        raise qt.RowError(
            f"{what} column {column} has a missing (NaN) or infinite prediction at row {rows[0]}; "
            "drop or fill such rows.",
            rows,
        )
    return values


def _correlations(scenarios: qt.Array, names: qt.Names) -> dict[str, qt.Vector]:
    gaps = scenarios - scenarios.mean(axis=1, keepdims=True)
    gaps /= np.linalg.norm(gaps, axis=1, keepdims=True).clip(1e-300)
    products, pairs = gaps.mT @ gaps, zip(*np.triu_indices(len(names), 1), strict=True)
    return {f"correlation of {names[i]} and {names[j]}": products[:, i, j] for i, j in pairs}
