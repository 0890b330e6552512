"""Regions around a user's own predictions."""

import quantour as qt
from quantour_plugins.estimators.around.density import OffsetDensity
from quantour_plugins.estimators.around.estimator import Around
from quantour_plugins.estimators.around.filter.aggregated import AggregateForecaster
from quantour_plugins.estimators.around.filter.errors import ErrorFilter, Forecast
from quantour_plugins.estimators.around.filter.estimator import FilteredErrors
from quantour_plugins.estimators.around.filter.forecaster import FilterForecaster
from quantour_plugins.estimators.around.filter.recursions import Newton, Ridge
from quantour_plugins.estimators.around.offset import OffsetSuperlevel
from quantour_plugins.estimators.around.spread import SpreadLaw

__all__ = ["COMPONENTS", "Around"]

COMPONENTS: dict[str, type[qt.Part]] = {
    "around": Around,
    "offset_superlevel": OffsetSuperlevel,
    "offset_density": OffsetDensity,
    "spread_law": SpreadLaw,
    "filtered_errors": FilteredErrors,
    "filter_forecaster": FilterForecaster,
    "aggregate_forecaster": AggregateForecaster,
    "error_filter": ErrorFilter,
    "error_forecast": Forecast,
    "recursive_newton": Newton,
    "recursive_ridge": Ridge,
}
