"""Ellipsoids and bands from the filter of errors."""

from typing import Any, Self

import attrs
import numpy as np
from scipy.special import stdtr, stdtrit

import quantour as qt
from quantour.predictive import OUTWARDS
from quantour_plugins.estimators.around.filter.errors import FREEDOM, ErrorFilter, Forecast
from quantour_plugins.estimators.around.filter.estimator import FilteredErrors
from quantour_plugins.estimators.forecaster import Forecaster, Split

# The filter has forgotten any rows before these. This share of them starts the thresholds.
MOST_ROWS, SCORED = 4000, 0.5


@attrs.frozen(eq=False)
class FilterForecaster(Forecaster[qt.Query, Forecast]):
    """Gives the ellipsoids of an `ErrorFilter`, or its bands if there are `sides`.

    A margin is a distance less 1: Mahalanobis's, or the largest in a band's widths.
    """

    sides: tuple[str, ...]
    errors_: ErrorFilter = qt.learnt()
    limits_: qt.Matrix = qt.learnt()
    state_shapes = "errors_: m, limits_: 2 m"

    def split(self, rows: qt.Rows, complete: qt.Indices, lag: int) -> Split:
        if rows.weighted:
            raise ValueError("Online weighs errors by their age, so it takes no sample_weight.")
        # The fit learns only units and limits, so the filter can run through the same rows.
        recent = complete[-MOST_ROWS:]
        return Split(rows.take(recent), recent[0], recent[int(len(recent) * (1 - SCORED))])

    def start(self, estimator: Any, levels: qt.Vector, rows: qt.Rows) -> tuple[Self, qt.Rows]:
        rows, forecasts = estimator.held_out(rows)
        return self.following(estimator.estimator_), attrs.evolve(rows, X=forecasts)

    def following(self, fitted: FilteredErrors) -> Self:
        """Return one that goes on from the filter and the limits of a fit."""
        return attrs.evolve(self, errors_=fitted.density_, limits_=fitted.limits_.ends)

    def updated(self, estimator: Any) -> Any:
        errors = estimator.estimator_
        limits = errors.limits_.without(np.isinf(self.limits_))
        errors = errors.with_state(density_=self.errors_, limits_=limits)
        return estimator.with_state(estimator_=errors)

    def read(self, estimator: Any, X: Any, Y: qt.Matrix | None) -> tuple[qt.Query, int]:
        query = estimator.ask("features", estimator.inner_query(X)[0])
        return query, len(query.X)

    def forecast(self, batch: qt.Query, row: int) -> Forecast:
        return self.errors_.forecast(batch.X[row])

    def observe(
        self, batch: qt.Query, row: int, forecast: Forecast, outcome: qt.Vector
    ) -> tuple[float, Forecast]:
        unit = forecast.widths if self.sides else forecast.unit * forecast.scale
        errors = ((outcome - forecast.center) / unit).clip(-1e50, 1e50)
        return self._distance(errors, forecast.precision) - 1, forecast

    def update(self, forecast: Forecast, outcome: qt.Vector) -> Self:
        """Pass an outcome to the filter, and give up any limit that it disproves."""
        passed = (OUTWARDS * (outcome - self.limits_) > 0).any(axis=1, keepdims=True)
        limits = np.where(passed, OUTWARDS * np.inf, self.limits_)
        return attrs.evolve(self, errors_=self.errors_.learn(forecast, outcome), limits_=limits)

    def region_arrays(self, forecast: Forecast) -> tuple[qt.Array, ...]:
        scale = forecast.unit * forecast.scale
        shape = forecast.widths if self.sides else forecast.precision / scale / scale[:, None]
        return forecast.center, shape, self.limits_

    def regions(
        self, batch: qt.Query, levels: qt.Vector, thresholds: qt.Matrix, *arrays: qt.Array
    ) -> qt.Region:
        (centers, shapes, limits), radii, sides = arrays, thresholds + 1, np.array(self.sides)
        labels = {"level": levels, "n_rows": len(centers), "row_labels": batch.row_labels}
        if not self.sides:
            labels |= {"freedom": FREEDOM, "dimension": centers.shape[1]}
            whole = qt.StudentEllipsoid(centers, shapes, radii * np.abs(radii), **labels)
            return qt.ClippedEllipsoid.of(whole, limits)
        reach = shapes * _one_sided(radii[..., None], sides)
        lower, upper = np.clip([centers - reach, centers + reach], limits[:, 0], limits[:, 1])
        lower = np.where(sides == "upper", -np.inf, lower)
        upper = np.where(sides == "lower", np.inf, upper)
        return qt.Box(lower, upper, shapes * np.abs(radii[..., None]).clip(1e-300), **labels)

    def _distance(self, errors: qt.Vector, precision: qt.Matrix) -> float:
        gaps, m = np.isnan(errors), len(errors)
        if gaps.all():
            return np.nan
        if self.sides:
            return np.fmax.reduce(_two_sided(errors, np.array(self.sides)))
        if gaps.any():
            ball = qt.StudentEllipsoid(np.zeros(m), precision, 1, freedom=FREEDOM, dimension=m)
            return (ball.margin(errors[None], gaps=True)[0] + 1).clip(0) ** 0.5
        return max(float(errors @ precision @ errors), 0) ** 0.5


def _two_sided(z: qt.Vector, sides: np.ndarray) -> qt.Vector:
    """Return the two-sided limits that leave the same probability as each value's own."""
    if (sides == "both").all():
        return np.abs(z)
    tails = stdtr(FREEDOM, np.where(sides == "upper", -z, z).clip(-1e9, 1e9))
    return np.where(sides == "both", np.abs(z), -stdtrit(FREEDOM, tails / 2))


def _one_sided(radii: qt.Array, sides: np.ndarray) -> qt.Array:
    """Invert `_two_sided`."""
    tails = (2 * stdtr(FREEDOM, -radii.clip(max=1e9))).clip(max=1 - 1e-15)
    return np.where(sides == "both", radii, -stdtrit(FREEDOM, tails))
