"""Regions from scikit-learn pipelines and searches."""

from typing import Any

from sklearn.pipeline import Pipeline

from quantour.interfaces.region import Region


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
    if isinstance(model, Pipeline):
        transformed = model[:-1].transform(X) if len(model) > 1 else X
        return predict_region(model[-1], transformed, **options)
    if hasattr(model, "best_estimator_"):
        return predict_region(model.best_estimator_, X, **options)
    if not hasattr(model, "predict_region"):
        raise ValueError(f"{type(model).__name__} is not a fitted model that predicts regions.")
    return model.predict_region(X, **options)
