"""What `Online` puts inside `Around`."""

from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import Limits, Predictive
from quantour.transforms import Transform
from quantour_plugins.estimators.around.filter.errors import ErrorFilter
from quantour_plugins.estimators.around.offset import Located, LocatedModel
from quantour_plugins.estimators.around.steps import constant_steps
from quantour_plugins.estimators.superlevel.distribution import DensityDistribution
from quantour_plugins.estimators.superlevel.support import find_lattice, natural_limits

FEWEST_ROWS = 20


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class FilteredErrors(qt.DensityEstimator, LocatedModel):
    """Answers from an `ErrorFilter`. The fit learns only units and limits; updates do the rest."""

    fits_constant_steps = True
    state_version = 2

    level: Any = 0.9
    range_: qt.Matrix = qt.fitted()
    covariate_transform_: Transform = qt.fitted()
    density_: ErrorFilter = qt.fitted()
    limits_: Limits = qt.fitted()
    state_shapes = "range_: 2 m, covariate_transform_: m=p, density_: p=p+m+m m, limits_: m"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "names_" in state:
            limits = Limits.at(state["limits_"].ends)
            state["limits_"] = attrs.evolve(limits, lattice=state["lattice_"])
        kept = {*attrs.fields_dict(cls), "level_", "names_", "covariates_"}
        return {name: state[name] for name in state.keys() & kept}

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        return min(n_outputs + n_covariates + 2, FEWEST_ROWS)

    def check_responses(self, sample: qt.Sample) -> None:
        # The filter inverts no covariance of the outcomes, so a path may be flat in any direction.
        if not constant_steps(sample.Y).any():
            super().check_responses(sample)

    def fit_like(self, reference: Self | None, *data: Any) -> Self:
        X, Y, *others = data
        super().fit_like(reference, X.covariates, Y, *others)
        self.density_ = ErrorFilter.start(self.features(X).X, qt.check_numbers(Y, "Y")[0])
        return self

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        X, Y = sample.X, sample.Y
        self.range_ = np.array([Y.min(axis=0), Y.max(axis=0)])
        self.covariate_transform_ = _identity(X).standardised(X, sample.weights)[0]
        # A path's steps share their limits, so that drift past one costs a single miss.
        limits = Limits.at(np.tile(natural_limits(Y.ravel()), (Y.shape[1], 1)).T)
        self.limits_ = attrs.evolve(limits, lattice=np.transpose(list(map(find_lattice, Y.T))))

    def features(self, X: Located) -> qt.Query:
        """Return what the filter forecasts from. It follows the rows wherever they drift."""
        with qt.ignore_extrapolation():
            query = self.check_query(X.covariates)
        spread = np.zeros(X.location.shape) if X.scale is None else X.scale
        rows = np.hstack([self.covariate_transform_.forward(query.X), X.location, spread])
        return attrs.evolve(query, X=rows, row_labels=X.row_labels)

    def predict_distribution(self, X: Any = None) -> qt.PredictiveDistribution:
        predictive = Predictive(self.density_, _identity(self.range_), 0, None, self.limits_)
        return DensityDistribution(
            names=self.names_, query=self.features(X), predictive=predictive, seen=self.range_
        )

    def predict_region(
        self, X: Any = None, outputs: Any = None, given: Any = None, level: Any = None
    ) -> qt.Region:
        law = self.predict_distribution(X).condition(given, outputs)
        return law.region(self.level_ if level is None else level)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        raise ValueError("The filter needs each row's predictions, so it works only in Around.")

    def summary_lines(self) -> dict[str, str]:
        support = self.limits_.describe(self.names_) or "no limits"
        return {"support": support, "density": f"ErrorFilter\n{self.density_.summary()}"}


def _identity(values: qt.Matrix) -> Transform:
    return Transform.learn(["none"] * values.shape[1], values)
