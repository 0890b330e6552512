"""Models that hold other models: wrappers, local fits, pipelines and searches."""

import sys
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, cast

from sklearn.utils.metaestimators import available_if

from quantour.distributions.questions import DensityEstimator, Method


class MetaEstimator(DensityEstimator):
    """An estimator that works through another, and has a distribution if that has one."""

    # Whether it sets thresholds from held-out rows, which a posterior draw of the density voids.
    calibrates: ClassVar[bool] = False

    @property
    @abstractmethod
    def wrapped(self) -> Any:
        """The model that this one holds: fitted, if that is fitted with this one."""

    @property
    def inner(self) -> Any:
        """The estimator that makes the inner regions, past any pipeline or search."""
        return final_step(self.wrapped)

    @property
    def has_distribution(self) -> bool:
        return hasattr(self.inner, "predict_distribution")


def passed_on(method: Method) -> Method:
    """Offer a wrapper's method only if the estimator inside has one of that name."""
    return cast(Method, available_if(lambda model: hasattr(model.inner, method.__name__))(method))


def layers(model: Any) -> Iterator[Any]:
    """Yield a model, then the one that it holds, and so on."""
    yield model
    if is_pipeline(model):
        yield from layers(model[-1])
    elif is_search(model):
        yield from layers(vars(model).get("best_estimator_", model.estimator))
    elif isinstance(model, MetaEstimator):
        yield from layers(model.wrapped)


def final_step(model: Any) -> Any:
    """Return the estimator that makes a model's regions."""
    return next(layer for layer in layers(model) if not (is_pipeline(layer) or is_search(layer)))


def unpack(model: Any, X: Any) -> tuple[Any, Any]:
    """Return a fitted model's `final_step`, and `X` as that sees it."""
    for layer in layers(model):
        if is_pipeline(layer):
            X = layer[:-1].transform(X) if len(layer) > 1 else X
        elif not is_search(layer) or "best_estimator_" not in vars(layer):
            break
    return layer, X


def is_pipeline(model: object) -> bool:
    """Tell whether a model is a pipeline, without that module's slow import if nobody made one."""
    module = sys.modules.get("sklearn.pipeline")
    return module is not None and isinstance(model, module.Pipeline)


def is_search(model: object) -> bool:
    """Tell whether a model tunes an estimator, as scikit-learn's searches do."""
    return {"refit", "estimator"} <= getattr(model, "__dict__", {}).keys()
