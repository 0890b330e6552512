"""The base of estimators that work through another estimator."""

import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sklearn.utils.metaestimators import available_if

from quantour.arrays import Matrix, Vector
from quantour.holdout import models
from quantour.holdout.rows import Rows
from quantour.inputs import tables
from quantour.inputs.covariates import Covariates
from quantour.inputs.query import ignore_extrapolation, warn_of_level
from quantour.inputs.sample import Sample
from quantour.inputs.settings import check_level
from quantour.inputs.training import split_arguments
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.region import Region


def passed_on(method: Callable[..., Any]) -> Any:
    """Offer a wrapper's method only if the estimator inside has one of that name."""
    return available_if(lambda wrapper: hasattr(wrapper.inner, method.__name__))(method)


class Wrapper(Estimator):
    """An estimator around another, or around a pipeline, which gets `X` as the user gave it.

    A subclass has the settings `estimator` and `level`, and writes `fit_rows` and `predict_region`.
    A method of the estimator that the wrapper must adapt is marked `passed_on`. If the wrapper is
    `transparent`, all its other methods are the wrapper's too.
    """

    # Whether it sets thresholds from held-out rows, which a posterior draw of the density voids.
    calibrates: ClassVar[bool] = False

    estimator: Any
    if TYPE_CHECKING:
        estimator_: Any

    @abstractmethod
    def fit_rows(self, rows: Rows) -> None:
        """Learn from rows of positive weight; `fit_inner` does most of it."""

    @abstractmethod
    def predict_region(self, X: Any = None) -> Region:
        """Return the regions, made from those of ``estimator_``."""

    def fit(
        self,
        X: Any = None,
        Y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        y: Any = None,
    ) -> Self:
        """Fit as any estimator does; see `Estimator.fit`."""
        fresh = type(self)(**self.get_params(deep=False))
        rows = fresh.read_rows(*split_arguments(X, Y, y), sample_weight, groups)
        fresh.names_ = rows.names
        fresh.pilot = self.pilot
        fresh.fit_rows(rows.positive())
        del fresh.pilot
        # Assigned last, so that a fit that fails leaves the previous one whole.
        self.__dict__ = {**vars(self), **vars(fresh)}
        warn_of_level(self.level_, self.furthest_level())
        return self

    def read_rows(self, X: Any, Y: Any, sample_weight: Any, groups: Any) -> Rows:
        """Check what `fit` was given, before the rows without weight are dropped."""
        rows = Rows.read(X, Y, sample_weight, groups)
        self.check_size(len(rows.names), rows.X is not None)
        self.check_rows(rows)
        return rows

    def check_rows(self, rows: Rows) -> None:
        """Refuse bad rows before any split, so that messages count them as the user does."""
        if isinstance(model := self.unfitted(), Wrapper):
            model.check_rows(rows)

    def check_size(self, n_outputs: int, has_covariates: bool) -> None:
        if isinstance(model := models.final_step(self.unfitted()), Estimator):
            model.check_size(n_outputs, has_covariates)

    def unfitted(self) -> Any:
        """Return the model that the setting `estimator` stands for."""
        model = models.check_model(self.estimator)
        if models.is_online(model):
            raise ValueError(
                f"{type(self).__name__} would cut {type(models.final_step(model)).__name__} off "
                "from its updates. Make that the outermost: it calibrates whatever it holds."
            )
        return model

    def fit_inner(self, rows: Rows, model: Any = None) -> None:
        """Fit a copy of `model`, or of the estimator, and take its levels and covariates."""
        if self.pilot is None:
            model = self.unfitted() if model is None else model
            model = models.fit_model(models.fresh_copy(model, None, self.level), rows)
        else:
            model = models.reweighted(self.pilot.estimator_, rows)
        self.estimator_ = model
        self.level_ = check_level(getattr(model, "level_", models.level_of(model)))
        if isinstance(model, Estimator):
            self.covariates_ = model.covariates_
        else:
            self.covariates_ = Covariates(tables.read_columns(rows.X, "X")[1])

    @property
    def inner(self) -> Any:
        """The estimator that makes the inner regions: fitted, if this one is."""
        return models.final_step(
            self.estimator_ if hasattr(self, "estimator_") else self.unfitted()
        )

    @property
    def transparent(self) -> bool:
        """Whether the estimator's answers, other than regions and centiles, hold as they are."""
        return False

    def __getattr__(self, name: str) -> Any:
        public = "_" not in (name[0], name[-1]) and "estimator" in vars(self)
        if public and name not in dir(type(self)) and self.transparent:
            method = getattr(self.inner, name, None)
            if inspect.ismethod(method) or isinstance(method, functools.partial):
                direct = self.__sklearn_is_fitted__() and self.estimator_ is self.inner
                direct &= type(self).ask is Wrapper.ask
                return method if direct else functools.partial(self.ask, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def ask(self, question: str, X: Any = None, *arguments: Any, **options: Any) -> Any:
        """Call a method of the fitted estimator inside, after any steps of a pipeline."""
        self.require_fitted()
        return models.ask(self.estimator_, question, X, *arguments, **options)

    @passed_on
    def explain(self, X: Any = None, Y: Any = None) -> Any:
        """Return the estimator's account of each row, with this model's own centile."""
        X, Y = split_arguments(X, Y)
        with ignore_extrapolation():
            account = self.ask("explain", X, Y)
        return account.assign(centile=self.centile(X, Y))

    def admit_covariates(self, X: Any) -> None:
        if models.checks_covariates(self):
            super().admit_covariates(X)
        if isinstance(self.inner, Estimator):
            self.ask("admit_covariates", X)

    def quantile_rows(self, n_rows: float) -> float | None:
        return self.inner.quantile_rows(n_rows) if isinstance(self.inner, Estimator) else None

    def furthest_level(self) -> float:
        uncalibrated = not self.calibrates and isinstance(self.inner, Estimator)
        return self.inner.furthest_level() if uncalibrated else 1.0

    def fit_arrays(self, sample: Sample, levels: Vector) -> None:
        Y = dict(zip(sample.names, sample.Y.T, strict=True))
        self.fit(sample.X if sample.X.shape[1] else None, Y, sample.weights, sample.groups)

    def predict_arrays(self, X: Matrix, levels: Vector) -> Region:
        return self.predict_region(X if X.shape[1] else None).batched()

    def summary_lines(self) -> dict[str, str]:
        lines = self.inner.summary_lines() if isinstance(self.inner, Estimator) else {}
        return {"estimator": type(self.inner).__name__} | lines

    def describe_region(self, level: int, t: float = 0.0) -> str:
        return self.inner.describe_region(level, t) if isinstance(self.inner, Estimator) else ""
