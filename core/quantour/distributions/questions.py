"""The methods of every estimator that has a predictive distribution."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from sklearn.utils.metaestimators import available_if

from quantour.arrays import Array, Vector
from quantour.distributions.effect import Effect, read_change
from quantour.inputs.query import ignore_extrapolation
from quantour.inputs.responses import read_given, read_outputs
from quantour.inputs.settings import check_level
from quantour.inputs.training import split_arguments
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.prediction import PredictiveDistribution

if TYPE_CHECKING:
    import pandas as pd

Method = TypeVar("Method", bound=Callable[..., Any])


def question(method: Method) -> Method:
    """Offer a method only if the estimator has a distribution; a wrapper may not."""
    return cast(Method, available_if(lambda model: model.has_distribution)(method))


class DensityEstimator(Estimator):
    """An estimator that writes `predict_distribution`, and gets every question from it."""

    @property
    def has_distribution(self) -> bool:
        """Whether the questions can be answered."""
        return True

    @abstractmethod
    def predict_distribution(self, X: Any = None) -> PredictiveDistribution:
        """Return the distribution of each row's responses, in the user's units."""

    @question
    def centile(self, X: Any = None, Y: Any = None) -> Vector:
        """Return the smallest level whose region holds the responses that each row has: (n,)."""
        X, Y = split_arguments(X, Y)
        return self.predict_distribution(X).centile(Y)

    @question
    def explain(self, X: Any = None, Y: Any = None) -> "pd.DataFrame":
        """Say which response makes each row unusual; see `PredictiveDistribution.explain`."""
        X, Y = split_arguments(X, Y)
        centiles = self.centile(X, Y)
        with ignore_extrapolation():
            return self.predict_distribution(X).explain(Y, centiles)

    @question
    def log_density(self, X: Any = None, Y: Any = None) -> Vector:
        """Return log f(y | x) of each row: (n,)."""
        X, Y = split_arguments(X, Y)
        return self.predict_distribution(X).log_density(Y)

    @question
    def predict_quantile(
        self, X: Any = None, output: Any = None, level: Any = None, given: Any = None
    ) -> Array:
        """Return ordinary quantiles of one response, with the axes of a region: (L, n)."""
        law = self.predict_distribution(X).condition(given)
        return law.quantile(self._named(output, given), self.level_ if level is None else level)

    @question
    def probability(
        self, X: Any = None, lower: Any = None, upper: Any = None, given: Any = None
    ) -> Array:
        """Return the probability of a box; see `PredictiveDistribution.probability`."""
        return self.predict_distribution(X).probability(lower, upper, given)

    @question
    def sample(
        self,
        X: Any = None,
        size: int = 1,
        outputs: Any = None,
        given: Any = None,
        random_state: Any = None,
    ) -> Array:
        """Draw outcomes: (n, size, m), or (size, m) without rows. Without a seed, the fit's."""
        return self.predict_distribution(X).condition(given, outputs).sample(size, random_state)

    @question
    def marginal_effect(
        self,
        X: Any,
        feature: Any = 0,
        step: Any = 1.0,
        output: Any = None,
        level: Any = None,
        given: Any = None,
    ) -> Effect:
        """Return the change in one response's quantiles when the covariate `feature` moves.

        It rises by `step`, or goes from the first of two values to the second, as a category must.
        """
        self.require_fitted()
        if np.ndim(step) != 1:
            self.check_feature(feature)
        change = read_change(X, self.covariates_.names, feature, step)
        before = self.predict_distribution(change.before).condition(given)
        with ignore_extrapolation():
            after = self.predict_distribution(change.after).condition(given)
        name = before.names[before.position(self._named(output, given))]
        levels = self.level_ if level is None else check_level(level)
        return Effect(change.feature, name, change.step, levels, change.columns, before, after)

    def check_feature(self, feature: Any) -> None:
        """Refuse a covariate that is no number, or that the fit left out."""
        self.covariates_.position(feature)

    def _named(self, output: Any, given: Any) -> list[str | int]:
        """Return names for positions, which count the given responses too."""
        known = read_given(given, self.names_, None)[0]
        return [self.names_[j] for j in read_outputs(output, self.names_, known, "output")]
