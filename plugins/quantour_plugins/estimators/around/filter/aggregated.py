"""Limits for a total, a peak or a portfolio, from the filter of errors."""

import functools

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.around.filter.errors import Forecast
from quantour_plugins.estimators.around.filter.forecaster import FilterForecaster

DRAWS = 512


@attrs.frozen(eq=False)
class AggregateForecaster(FilterForecaster):
    """Gives a band of one column, from the aggregate's mean and spread under each forecast."""

    aggregate: qt.Aggregate = attrs.field(kw_only=True)

    def observe(
        self, batch: qt.Query, row: int, forecast: Forecast, outcome: qt.Vector
    ) -> tuple[float, Forecast]:
        center, spread, _ = self.region_arrays(forecast)
        errors = ((self.aggregate(outcome) - center) / spread).clip(-1e50, 1e50)
        return self._distance(errors, np.eye(1)) - 1, forecast

    def region_arrays(self, forecast: Forecast) -> tuple[qt.Array, ...]:
        root = (forecast.unit * forecast.scale)[:, None] * np.linalg.cholesky(forecast.shape)
        values = self.aggregate(forecast.center + _normals(len(root)) @ root.T)
        limits = np.array(self.aggregate.limits(*self.limits_))
        return values.mean(axis=0), values.std(axis=0), limits

    def regions(
        self, batch: qt.Query, levels: qt.Vector, thresholds: qt.Matrix, *arrays: qt.Array
    ) -> qt.Region:
        boxes = super().regions(batch, levels, thresholds, *arrays)
        return attrs.evolve(boxes, aggregate=self.aggregate)


@functools.lru_cache(maxsize=4)
def _normals(m: int) -> qt.Matrix:
    """Return draws whose mean is exactly 0 and whose covariance is I, so that sums are exact."""
    half = np.linalg.qr(qt.random_stream(0).normal(size=(DRAWS // 2 + m, m)))[0]
    return np.vstack([half, -half]) * len(half) ** 0.5
