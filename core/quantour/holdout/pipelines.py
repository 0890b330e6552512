"""Regions from scikit-learn pipelines and searches."""

import sys
from typing import Any

import attrs

from quantour.inputs.labels import row_labels
from quantour.interfaces.region import Region


def is_pipeline(model: Any) -> bool:
    """Tell whether a model is a pipeline, without that module's slow import if nobody made one."""
    module = sys.modules.get("sklearn.pipeline")
    return module is not None and isinstance(model, module.Pipeline)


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
    if is_pipeline(model):
        transformed = model[:-1].transform(X) if len(model) > 1 else X
        region = predict_region(model[-1], transformed, **options)
        return attrs.evolve(region, row_labels=row_labels(X, region.n_rows))
    if hasattr(model, "best_estimator_"):
        return predict_region(model.best_estimator_, X, **options)
    if not hasattr(model, "predict_region"):
        raise ValueError(f"{type(model).__name__} is not a fitted model that predicts regions.")
    return model.predict_region(X, **options)
