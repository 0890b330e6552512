"""The base of estimators that work through another estimator."""

import copy
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import attrs
from sklearn.utils.metaestimators import available_if

from quantour.arrays import Mask, Matrix, Vector
from quantour.distributions.coordinates import Coordinates
from quantour.distributions.questions import question
from quantour.holdout import models
from quantour.holdout.layers import MetaEstimator, final_step, unpack
from quantour.holdout.rows import Rows
from quantour.inputs import tables
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.covariates import Covariates
from quantour.inputs.labels import check_aligned, row_labels
from quantour.inputs.query import warn_of_level
from quantour.inputs.responses import read_given
from quantour.inputs.sample import Sample
from quantour.inputs.settings import check_level
from quantour.inputs.training import split_arguments
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.prediction import PredictiveDistribution
from quantour.interfaces.region import Region


class Wrapper(MetaEstimator):
    """An estimator around another, or around a pipeline, which gets `X` as the user gave it.

    A subclass has the settings `estimator` and `level`, and writes `fit_rows` and `predict_region`.
    If it is `transparent`, it has the estimator's distribution too, and so every question. One that
    changes the responses' coordinates derives from `MappedWrapper` instead.
    """

    estimator: Any
    if TYPE_CHECKING:
        estimator_: Any

    @abstractmethod
    def fit_rows(self, rows: Rows) -> None:
        """Learn from rows of positive weight; `fit_inner` does most of it."""

    def refit_rows(self, rows: Rows, reference: Self) -> None:
        """Do as `fit_rows` does, but keep the automatic choices of an earlier fit."""
        self.fit_rows(attrs.evolve(rows, reference=reference.estimator_))

    @property
    def transparent(self) -> bool:
        """Whether the estimator's answers hold, once they are taken through `inner_query`."""
        return False

    def inner_query(self, X: Any) -> tuple[Any, Coordinates | None]:
        """Return `X` as the estimator takes it, and the maps to its responses if those differ."""
        return X, None

    def ask(self, question: str, X: Any = None, *arguments: Any, **options: Any) -> Any:
        """Call a method of the fitted estimator inside, after any steps of a pipeline."""
        self.require_fitted()
        if question == "predict_region":
            return models.predict_region(self.estimator_, X, **options)
        step, X = unpack(self.estimator_, X)
        return getattr(step, question)(X, *arguments, **options)

    def predict_region(self, X: Any = None, **options: Any) -> Region:
        """Return the estimator's regions. Further arguments, such as `level`, are its own."""
        self.require_fitted()
        inner_X, maps = self.inner_query(X)
        known, values = read_given(options.get("given"), self.names_, None)
        if maps is not None and known:
            check_aligned(X=X, given=options["given"])
            Z = maps.of_outputs(known).inner_intervals(values)
            columns = [Z.columns([j]) for j in range(len(known))]
            if len(Z) == 1 and Z.complete:
                columns = Z.lower[0].tolist()
            options["given"] = dict(zip(known, columns, strict=True))
        region: Region = self.ask("predict_region", inner_X, **options)
        if maps is not None and region.aggregate is not None:
            raise ValueError(f"Put a Band that has `of` outside {type(self).__name__}, not inside.")
        if maps is not None and region.names not in ((), self.names_):
            maps = maps.of_outputs([self.names_.index(name) for name in region.names])
        region = region if maps is None else maps.outer_region(region)
        return attrs.evolve(region, row_labels=row_labels(X, region.n_rows))

    @question
    def predict_distribution(self, X: Any = None) -> PredictiveDistribution:
        inner_X, maps = self.inner_query(X)
        law: PredictiveDistribution = self.ask("predict_distribution", inner_X)
        law = attrs.evolve(law, query=attrs.evolve(law.query, row_labels=row_labels(X, len(law))))
        return law if maps is None else maps.outer_distribution(law)

    @available_if(lambda wrapper: wrapper.transparent and hasattr(wrapper.inner, "centile"))
    def centile(self, X: Any = None, Y: Any = None) -> Vector:
        """Return the smallest level whose region holds the responses that each row has: (n,)."""
        return self.ask("centile", *self._inner_rows(X, Y))  # type: ignore[no-any-return]

    @available_if(lambda wrapper: wrapper.transparent and hasattr(wrapper.inner, "outliers"))
    def outliers(self, X: Any = None, Y: Any = None) -> Mask:
        """Mark the rows that the robust estimator takes for outliers: (n,)."""
        return self.ask("outliers", *self._inner_rows(X, Y))  # type: ignore[no-any-return]

    def _inner_rows(self, X: Any, Y: Any) -> tuple[Any, Any]:
        X, Y = split_arguments(X, Y)
        check_aligned(X=X, Y=Y)
        X, maps = self.inner_query(X)
        if maps is None:
            return X, Y
        return X, maps.inner_intervals(read_outcomes(Y, "Y", self.names_)[0])

    @property
    def wrapped(self) -> Any:
        return self.estimator_ if "estimator_" in vars(self) else self.unfitted()

    @property
    def has_distribution(self) -> bool:
        return self.transparent and super().has_distribution

    def fit_like(self, reference: Self | None, *data: Any) -> Self:
        fresh = type(self)(**self.get_params(deep=False))
        rows = fresh.read_rows(*data)
        fresh.names_ = rows.names
        if reference is None:
            fresh.fit_rows(rows.positive())
        else:
            fresh.refit_rows(rows.positive(), reference)
        # Assigned last, so that a fit that fails leaves the previous one whole.
        self.__dict__ = {**vars(self), **vars(fresh)}
        warn_of_level(self.level_, self.furthest_level())
        return self

    def read_rows(self, X: Any, Y: Any, sample_weight: Any, groups: Any) -> Rows:
        """Check what `fit` was given, before the rows without weight are dropped."""
        return self.checked(Rows.read(X, Y, sample_weight, groups, gaps=True))

    def checked(self, rows: Rows) -> Rows:
        """Make every check of the rows, and give no weight to those that have no response."""
        self.check_size(len(rows.names), rows.X is not None)
        if not rows.outcomes.complete:
            self.check_incomplete(rows.outcomes)
            rows = attrs.evolve(rows, weights=rows.weights * ~rows.outcomes.gaps.all(axis=1))
        self.check_rows(rows)
        return rows

    def check_incomplete(self, outcomes: Censored) -> None:
        model = final_step(self.unfitted())
        if self.transparent and isinstance(model, Estimator):
            model.check_incomplete(outcomes)
        else:
            super().check_incomplete(outcomes)

    def check_rows(self, rows: Rows) -> None:
        """Refuse bad rows before any split, so that messages count them as the user does."""
        if isinstance(model := self.unfitted(), Wrapper):
            model.check_rows(rows)

    def check_size(self, n_outputs: int, has_covariates: bool) -> None:
        if isinstance(model := final_step(self.unfitted()), Estimator):
            model.check_size(n_outputs, has_covariates)

    def unfitted(self) -> Any:
        """Return the model that the setting `estimator` stands for."""
        model = models.check_model(self.estimator)
        if models.is_online(model):
            raise ValueError(
                f"{type(self).__name__} would cut {type(final_step(model)).__name__} off "
                "from its updates. Make that the outermost: it calibrates whatever it holds."
            )
        return model

    def fit_inner(self, rows: Rows, model: Any = None) -> None:
        """Fit a copy of `model`, or of the estimator, and take its levels and covariates."""
        if rows.reference is None:
            model = self.unfitted() if model is None else model
            model = models.fit_model(models.fresh_copy(model, None, self.level), rows)
        else:
            model = models.reweighted(rows.reference, rows)
        self.estimator_ = model
        self.level_ = check_level(getattr(model, "level_", models.level_of(model)))
        if isinstance(model, Estimator):
            self.covariates_ = model.covariates_
        else:
            self.covariates_ = Covariates(tables.read_columns(rows.X, "X")[1])

    def check_feature(self, feature: Any) -> None:
        if models.checks_covariates(self):
            self.inner.check_feature(feature)

    def admit_covariates(self, X: Any) -> None:
        if models.checks_covariates(self):
            super().admit_covariates(X)
        if isinstance(self.inner, Estimator):
            self.ask("admit_covariates", self.inner_query(X)[0])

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


class MappedWrapper(Wrapper, Coordinates):
    """A wrapper that writes `forward` and `inverse`, and gets every question right from them.

    To learn the maps, extend `fit_rows`.
    """

    @property
    def transparent(self) -> bool:
        return True

    def check_incomplete(self, outcomes: Censored) -> None:
        Estimator.check_incomplete(self, outcomes)

    def fit_rows(self, rows: Rows) -> None:
        self.fit_inner(rows.with_responses(self.forward(rows.values)))

    def inner_query(self, X: Any) -> tuple[Any, Coordinates]:
        self.require_fitted()
        # A copy, so that a later fit leaves these regions as they are.
        return X, copy.copy(self)
