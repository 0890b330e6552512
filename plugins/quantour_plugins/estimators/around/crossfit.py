"""Fitting a user's scikit-learn predictor, so that no row's error comes from a fit that saw it."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

import quantour as qt

FOLDS = 5


def looks_unfitted(predictor: object) -> bool:
    """Tell whether this is a scikit-learn estimator without the marks of a fit."""
    try:
        if isinstance(predictor, BaseEstimator) and hasattr(predictor, "fit"):
            check_is_fitted(predictor)
    except NotFittedError:
        return True
    return False


def needs_fit(predictor: Any, rows: qt.Rows) -> bool:
    """Tell whether it cannot predict either, since a user's own class may leave no such marks."""
    if not looks_unfitted(predictor):
        return False
    with contextlib.suppress(Exception):
        predictor.predict(rows.X)
        return False
    return True


def folds(rows: qt.Rows, delay: int | None, seed: int) -> Iterator[tuple[qt.Indices, qt.Indices]]:
    """Yield the rows to fit to and those to predict.

    With a `delay`, a fit has only the outcomes that were known before the rows that it predicts, so
    the first third of the rows get no prediction. Otherwise the folds are random, of whole units.
    """
    from sklearn.model_selection import GroupKFold

    if delay is None:
        units = rows.units()
        if not units.any():
            raise ValueError("To cross-fit the predictor, the rows must come from several groups.")
        splitter = GroupKFold(min(FOLDS, units.max() + 1), shuffle=True, random_state=seed)
        yield from splitter.split(units, groups=units)
        return
    complete = np.flatnonzero(~np.isnan(rows.values).any(axis=1))
    usable = complete[complete + delay < len(rows)]
    if len(usable) < 2 * FOLDS:
        raise ValueError(
            f"{len(rows)} rows are too few to fit a predictor with a delay of {delay}."
        )
    for block in np.array_split(np.arange(usable[len(usable) // 3] + delay, len(rows)), FOLDS):
        yield complete[complete + delay <= block[0]], block


def fit_predictor(predictor: Any, rows: qt.Rows, seed: int) -> Any:
    """Return a fitted copy; or one for each response, if it predicts only one."""
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.pipeline import Pipeline

    whole = ~rows.outcomes.gaps.any(axis=1)
    rows = rows.take(whole) if 0.5 <= whole.mean() < 1 else rows
    model, Y = clone(predictor), rows.outcomes.filled()
    unseeded = (key for key, value in model.get_params().items() if value is None)
    model.set_params(**{key: seed for key in unseeded if key.endswith("random_state")})
    first, last, key = model, model, "sample_weight"
    if isinstance(model, Pipeline):
        first, last, key = model[0], model[-1], f"{model.steps[-1][0]}__{key}"
    takes_records = isinstance(first, BaseEstimator) and get_tags(first).input_tags.dict
    X = rows.X if takes_records else _as_frame(rows.X)
    weighs = rows.weighted and has_fit_parameter(last, "sample_weight")
    options = {key: rows.weights / rows.weights.mean()} if weighs else {}
    with config_context(enable_metadata_routing=False):
        try:
            model.fit(X, Y if Y.shape[1] > 1 else Y[:, 0], **options)
        except ValueError:
            # The tags alone would not do: a search does not pass on those of its estimator.
            if Y.shape[1] == 1 or get_tags(model).target_tags.multi_output:
                raise
            model = MultiOutputRegressor(model).fit(X, Y, **options)
    return model


def _as_frame(X: Any) -> Any:
    """Turn records, or a dictionary of columns, into the frame that scikit-learn needs."""
    import pandas as pd

    return pd.DataFrame(qt.table_columns(X)) if isinstance(X, Mapping) or qt.is_records(X) else X
