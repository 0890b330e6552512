"""Regions around a user's own model, predictions or scenarios."""

import copy
from typing import Any, Self

import attrs
import numpy as np
from sklearn.base import clone

import quantour as qt
from quantour_plugins.estimators.around import crossfit
from quantour_plugins.estimators.around.filter.aggregated import AggregateForecaster
from quantour_plugins.estimators.around.filter.estimator import FilteredErrors
from quantour_plugins.estimators.around.filter.forecaster import FilterForecaster
from quantour_plugins.estimators.around.forecasts import (
    Forecasts,
    names_columns,
    predict,
    read_forecasts,
    require_errors,
    require_rows,
)
from quantour_plugins.estimators.around.offset import Located, LocatedModel, OffsetSuperlevel, Shift
from quantour_plugins.estimators.around.spread import SpreadLaw
from quantour_plugins.estimators.around.steps import blur_constant_steps
from quantour_plugins.estimators.forecaster import Forecaster, Sequential
from quantour_plugins.estimators.superlevel import SuperlevelQuantile


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Around(qt.Wrapper, Sequential):
    """Regions around your own model's predictions, from a model of their errors.

    It learns the errors' bias, size and shape from the predictions, the scenarios' spread and the
    other covariates.

    Parameters
    ----------
    predictor : model, function, list of columns, or None
        A model's ``predict``, or a function, gets `X` as you gave it, and returns (n, m)
        predictions or (n, k, m) scenarios. A list names the columns of `X` that hold the
        predictions, in the responses' order. With None, `X` itself is the predictions or scenarios.
        An unfitted scikit-learn model is cross-fitted. Any other predictor is left as it is, and
        must not have been trained on these rows.
    estimator : estimator or its registered name, optional
        Models the errors. By default, superlevel sets of a stack that holds no training rows.
        Superlevel sets keep to the responses' possible values, and answer every question.
    level : float or list of floats, optional
        The estimator's own by default, or 0.9.
    delay : int, optional
        Says that the rows are in time order, and that an outcome is known this many rows later. An
        unfitted predictor then predicts each row from earlier ones alone. `Online` sets it.
    random_state : int or None
        Seeds the default estimator, the folds, and an unfitted predictor that has no seed.

    Attributes
    ----------
    predictor_ : model or None
        A copy of an unfitted predictor, fitted to all the rows.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> forecasts = rng.uniform(0, 10, (500, 2))
    >>> Y = forecasts + [1, 0] + rng.normal(0, 0.1, (500, 2))
    >>> Around(estimator="elliptical").fit(forecasts, Y).predict_region([5, 5]).contains([6, 5])
    array([ True])
    """

    reads_covariates = False
    state_version = 2

    predictor: Any = attrs.field(default=None, kw_only=False, metadata={"foreign": True})
    estimator: Any = None
    level: Any = None
    delay: int | None = None
    random_state: Any = 0
    predictor_: Any = qt.fitted()
    fingerprint_: qt.Fingerprint | None = qt.fitted()
    estimator_: Any = qt.fitted()
    spread_: SpreadLaw | None = qt.fitted()
    state_shapes = "estimator_: m, spread_: m, fingerprint_: m"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        fitted = {"predictor_": None, "fingerprint_": None} if "names_" in state else {}
        return state | fitted | {"delay": None}

    @property
    def transparent(self) -> bool:
        return True

    def unfitted(self) -> Any:
        if self.estimator is None:
            stack = qt.StackedDensity(keep_rows=False, random_state=None)
            return OffsetSuperlevel(density=stack, random_state=self.random_state)
        model = super().unfitted()
        if not getattr(model, "reads_covariates", True):
            raise ValueError("estimator models the errors, so it takes no predictor of its own.")
        return OffsetSuperlevel.like(model) if type(model) is SuperlevelQuantile else model

    def set_delay(self, delay: int) -> None:
        self.delay = delay

    def forecaster(
        self, names: qt.Names, sides: tuple[str, ...] = (), of: qt.Aggregate | None = None
    ) -> tuple[qt.Estimator, Forecaster[Any, Any]] | None:
        if self.estimator is not None:
            return None
        follower = AggregateForecaster(sides[:1], aggregate=of) if of else FilterForecaster(sides)
        return attrs.evolve(self, estimator=FilteredErrors()), follower

    def check_rows(self, rows: qt.Rows) -> None:
        require_rows(rows.X)
        if not crossfit.needs_fit(self.predictor, rows):
            self.held_out(rows)

    def typical_errors(self, rows: qt.Rows) -> qt.Vector:
        """Return each response's median absolute error, or NaN if the predictor needs a fit."""
        if crossfit.needs_fit(self.predictor, rows):
            return np.full(len(rows.names), np.nan)
        return np.nanmedian(np.abs(rows.values - self.held_out(rows)[1].location), axis=0)

    def held_out(self, rows: qt.Rows) -> tuple[qt.Rows, Forecasts]:
        """Return the last rows, or all, with forecasts from a predictor that has not seen them."""
        predictor, columns = self.predictor, self._columns(rows).names
        if crossfit.needs_fit(predictor, rows):
            delay = None if self.delay is None else qt.check_count(self.delay, "delay")
            seed, positions, pieces = qt.check_seed(self.random_state), [], []
            for train, test in crossfit.folds(rows, delay, seed):
                model = crossfit.fit_predictor(self.predictor, rows.take(train), seed)
                pieces.append(predict(model, rows.take(test).X, rows.names))
                positions.append(test)
            values = np.concatenate(pieces)[np.concatenate(positions).argsort()]
            rows, predictor = rows.take(slice(-len(values), None)), lambda _: values
        forecasts = read_forecasts(predictor, rows.X, rows.names, columns)
        qt.check_lengths("The predictions", len(forecasts.location), "Y", len(rows))
        return rows, forecasts

    def fit_rows(self, rows: qt.Rows) -> None:
        covariates = self._columns(rows)
        self.predictor_ = self.fingerprint_ = None
        if crossfit.needs_fit(self.predictor, rows):
            seed = qt.check_seed(self.random_state)
            self.predictor_ = crossfit.fit_predictor(self.predictor, rows, seed)
        elif self.predictor is not None and not names_columns(self.predictor):
            self.fingerprint_ = qt.Fingerprint.of(self.predictor, rows.X, len(rows.names))
        rows, forecasts = self.held_out(rows)
        values = rows.outcomes.filled()
        require_errors(forecasts.location, values, rows.names)
        self.spread_ = None
        if forecasts.spread is not None:
            self.spread_ = SpreadLaw.fit(
                forecasts.spread, values - forecasts.location, rows.weights
            )
        X = self._located(forecasts)
        located = isinstance(self.inner, LocatedModel)
        if not (located and self.inner.fits_constant_steps):
            rows = blur_constant_steps(rows, X.location)
        if located:
            self.fit_inner(attrs.evolve(rows, X=X))
        else:
            standardised = rows.outcomes.mapped(Shift.of(X).forward)
            try:
                self.fit_inner(attrs.evolve(rows, X=X.covariates).with_responses(standardised))
            except ValueError as error:
                raise ValueError(f"In the fit to the predictions' errors: {error}") from error
        self.covariates_ = covariates

    def inner_query(self, X: Any) -> tuple[Any, qt.Coordinates | None]:
        at = self._read(X)
        return (at, None) if isinstance(self.inner, LocatedModel) else (at.covariates, Shift.of(at))

    def ask(self, question: str, X: Any = None, *arguments: Any, **options: Any) -> Any:
        if options.keys() & {"outputs", "given"} and not self.has_distribution:
            raise ValueError("outputs and given need the default estimator, or superlevel sets.")
        # A label that the predictor knows must not be refused here.
        with qt.accept_new_labels():
            return super().ask(question, X, *arguments, **options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, without the predictor's own, which nothing here may change."""
        settings = super().get_params(deep)
        return {key: settings[key] for key in settings if not key.startswith("predictor__")}

    def __sklearn_clone__(self) -> Self:
        settings = self.get_params(deep=False) | {"estimator": clone(self.estimator, safe=False)}
        if crossfit.looks_unfitted(self.predictor):
            # A search may tune the predictor of a clone.
            settings["predictor"] = copy.deepcopy(self.predictor)
        return type(self)(**settings)

    def _read(self, X: Any) -> Located:
        """Apply the predictor, unless `X` is the forecasts of `held_out`."""
        self.require_fitted()
        if isinstance(X, Forecasts):
            return self._located(X)
        predictor = self.predictor if self.predictor_ is None else self.predictor_
        located = self._located(read_forecasts(predictor, X, self.names_, self.covariates_.names))
        return located._replace(row_labels=qt.row_labels(X, len(located.location)))

    def _columns(self, rows: qt.Rows) -> qt.Covariates:
        """Return how to read `X`. It has no columns if only the predictor can read it."""
        try:
            table = qt.table_columns(rows.X)
            # The outcomes themselves will not be there at prediction.
            outcomes = dict(zip(rows.names, rows.values.T, strict=True))
            known = [k for k in table if isinstance(k, int) or not _same(table[k], outcomes.get(k))]
            if not known:
                return qt.Covariates()
            covariates, encoded = qt.Covariates.read(rows.X, tuple(known))
            return covariates.narrow(encoded)[0]
        except ValueError:
            if names_columns(self.predictor):
                raise
            return qt.Covariates()

    def _located(self, forecasts: Forecasts) -> Located:
        if (forecasts.spread is None) != (self.spread_ is None):
            kind = "predictions" if self.spread_ is None else "scenarios"
            raise ValueError(f"The fit had {kind}, so every query needs {kind} too.")
        scale = None
        if self.spread_ is not None and forecasts.spread is not None:
            scale = self.spread_.scale(forecasts.spread)
        return Located(forecasts.covariates, forecasts.location, scale)


def _same(column: np.ndarray, outcome: qt.Vector | None) -> bool:
    """Tell whether a covariate is the response of its name, gaps and limits included."""
    if outcome is None:
        return False
    try:
        return np.array_equal(qt.read_outcomes(column)[0].nearest[:, 0], outcome, equal_nan=True)
    except ValueError:
        return False
