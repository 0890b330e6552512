"""Handling alike an estimator, a pipeline that ends in one, and a search over either."""

import copy
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from quantour.arrays import Array
from quantour.holdout.layers import final_step, is_pipeline, is_search, layers, unpack
from quantour.holdout.rows import Rows
from quantour.inputs.labels import row_labels
from quantour.inputs.query import accept_new_labels, ignore_extrapolation
from quantour.inputs.settings import check_level
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.region import Region
from quantour.registry import resolve
from quantour.runtime.batches import batches

ROWS_AT_ONCE = 4096


def check_model(model: Any) -> Any:
    """Return a model that predicts regions, given one or an estimator's registered name."""
    if isinstance(model, str):
        return resolve(model, Estimator)
    if isinstance(model, type) or not hasattr(final_step(model), "predict_region"):
        raise ValueError(
            f"{model!r} does not predict regions; pass an estimator such as "
            "qt.EllipticalQuantile(), or a pipeline that ends in one."
        )
    return model


def checks_covariates(model: Any) -> bool:
    """Tell whether `X` meets quantour's checks as it is; a pipeline may first fill its gaps."""
    return all(isinstance(layer, Estimator) and layer.reads_covariates for layer in layers(model))


def has_pipeline(model: Any) -> bool:
    """Tell whether a model, or one that it wraps, is a pipeline or some other foreign object."""
    return not all(isinstance(layer, Estimator) for layer in layers(model))


def is_online(model: Any) -> bool:
    """Tell whether a model takes its rows in time order, and learns from each."""
    return hasattr(type(final_step(model)), "backtest")


def level_of(model: Any) -> Array | None:
    """Return the levels that a model is set to, or None if only its regions can tell."""
    model = resolve(model, Estimator) if isinstance(model, str) else model
    levels = (getattr(layer, "level", None) for layer in layers(model))
    return next((check_level(level) for level in levels if level is not None), None)


def level_behind(region: Region, model: Any) -> Array:
    """Return the levels of a model's regions, which a third party's may leave unlabelled."""
    levels = check_level(level_of(model)) if np.isnan(region.level).any() else region.level
    if levels.size != region.level.size:
        raise ValueError(
            f"{type(final_step(model)).__name__} predicts {region.level.size} level(s) where "
            f"{levels.size} were asked for; give it one level at a time."
        )
    return levels


def fresh_copy(model: Any, seed: int | None, level: Any = None) -> Any:
    """Return an unfitted copy, at `level` if given, with `seed` wherever it has none."""
    model = clone(model, safe=False)
    if hasattr(model, "get_params"):
        settings = model.get_params()
        unseeded = [key for key in settings if key.rpartition("__")[2] == "random_state"]
        model.set_params(**{key: seed for key in unseeded if settings[key] is None})
    step = final_step(model)
    if level is not None and hasattr(step, "level"):
        step.level = level
    return model


def fit_model(model: Any, rows: Rows) -> Any:
    """Fit in place, passing on the weights, and the groups where the model takes them."""
    routed = get_config()["enable_metadata_routing"]
    options: dict[str, Any] = {}
    step, prefix = model, ""
    while is_pipeline(step) or is_search(step):
        if is_pipeline(step):
            step, prefix = step[-1], "" if routed else f"{prefix}{step.steps[-1][0]}__"
        else:
            if rows.groups is not None and isinstance(getattr(step, "cv", ()), int | None):
                from sklearn.model_selection import GroupKFold

                step.cv = GroupKFold(step.cv or 5)
            if rows.groups is not None and _splits_by_group(step):
                options[f"{prefix}groups"] = rows.groups
            step = step.estimator
    if rows.weighted:
        options[f"{prefix}sample_weight"] = rows.weights
    if rows.groups is not None and has_fit_parameter(step, "groups"):
        options[f"{prefix}groups"] = rows.groups
    with ignore_extrapolation():
        model.fit(*([rows.Y] if rows.X is None else [rows.X, rows.Y]), **options)
    return model


def reweighted(model: Any, rows: Rows) -> Any:
    """Refit to the same rows under other weights; a search and a pipeline's steps stay settled."""
    if is_pipeline(model):
        X = model[:-1].transform(rows.X) if len(model) > 1 else rows.X
        return with_last(model, reweighted(model[-1], attrs.evolve(rows, X=X)))
    if is_search(model):
        search = copy.copy(model)
        search.best_estimator_ = reweighted(model.best_estimator_, rows)
        return search
    if not isinstance(model, Estimator):
        return fit_model(clone(model, safe=False), rows)
    with ignore_extrapolation():
        return model.reweighted(rows.X, rows.Y, rows.weights, rows.groups)


def with_last(pipeline: Any, step: Any) -> Any:
    """Return a pipeline with another last step."""
    twin = copy.copy(pipeline)
    twin.steps = [*pipeline.steps[:-1], (pipeline.steps[-1][0], step)]
    return twin


def predict_region(model: Any, X: Any = None, **options: Any) -> Region:
    """Predict with an estimator, a pipeline that ends in one, or a fitted search over either.

    Examples
    --------
    >>> import quantour as qt
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import SplineTransformer
    >>> penguins = qt.datasets.penguins()
    >>> X, Y = penguins[["body_mass_g"]], penguins[["bill_length_mm", "bill_depth_mm"]]
    >>> model = make_pipeline(SplineTransformer(n_knots=3), qt.EllipticalQuantile()).fit(X, Y)
    >>> qt.predict_region(model, X[:5]).shape
    (5,)
    """
    step, seen = unpack(model, X)
    if not hasattr(step, "predict_region"):
        raise ValueError(f"{type(step).__name__} is not a fitted model that predicts regions.")
    region: Region = step.predict_region(seen, **options)
    return region if seen is X else attrs.evolve(region, row_labels=row_labels(X, region.n_rows))


def predict_quietly(model: Any, X: Any) -> Region:
    """Predict at held-out rows, some of which always lie beyond the training rows."""
    with ignore_extrapolation(), accept_new_labels():
        return predict_region(model, X)


def predict_batches(model: Any, rows: Rows) -> Iterator[tuple[Rows, Region]]:
    """Yield the rows in batches of bounded memory, each with its regions."""
    if is_online(model):
        with ignore_extrapolation(), accept_new_labels():
            step, X = unpack(model, rows.X)
            region = step.backtest(X, rows.Y)
        yield rows, region
        return
    for piece in batches(len(rows), budget=len(rows) if rows.X is None else ROWS_AT_ONCE):
        batch = rows.take(piece)
        yield batch, predict_quietly(model, batch.X)


def _splits_by_group(search: Any) -> bool:
    routing = getattr(getattr(search, "cv", None), "get_metadata_routing", None)
    return routing is not None and bool(routing().consumes("split", ["groups"]))
