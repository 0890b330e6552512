"""Centre-outward quantiles of the responses, or of their residuals."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.sample_quantile import SampleQuantile
from quantour_plugins.estimators.transport.rank_map import RankMap
from quantour_plugins.estimators.transport.region import TransportRegion

TREND_LEVEL = 0.75
# Keeps a row on the contour inside, however its products are rounded in another batch.
ALLOWANCE = 1e-10


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class TransportQuantile(SampleQuantile):
    """The outcomes that optimal transport takes to the middle of the unit ball.

    Whitened rows are matched, at least squared distance, to points whose radius and direction are
    uniform. Regions are nested, leave out empty space, and hold the share `level` of the
    training weight. With covariates, their place and size follow an elliptical regression and their
    shape is fixed; inside `LocalQuantile` the shape varies too.

    Parameters
    ----------
    level : float or list of floats
    select_covariates : bool
        Whether to choose among the covariates if they are too many for the rows.

    Attributes
    ----------
    trend_ : EllipticalQuantile or None
        The centre and the size at each x.
    rank_map_ : RankMap
    radius_ : (L,) array
        That of the ball, for each level.

    Examples
    --------
    >>> _, Y = qt.datasets.simulate("banana", random_state=0)
    >>> region = TransportQuantile(level=0.8).fit(Y).predict_region()
    >>> region.contains([[-1.3, 1.7], [0, 1.7], [1.3, 1.7]])
    array([ True, False,  True])
    """

    level: float | Sequence[float] = 0.9
    select_covariates: bool = qt.added(True)
    trend_: qt.Estimator | None = qt.fitted()
    rank_map_: RankMap = qt.fitted()
    radius_: qt.Vector = qt.fitted()
    state_shapes = "trend_: p m, rank_map_: m, radius_: L"

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        if n_covariates:
            return qt.EllipticalQuantile().rows_needed(n_outputs, n_covariates)
        return n_outputs + 2

    def contour_rows(self, n_outputs: int, n_covariates: int) -> float:
        return 1

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.trend_ = None
        if sample.X.shape[1]:
            Y = dict(zip(sample.names, sample.Y.T, strict=True))
            trend = qt.EllipticalQuantile(level=TREND_LEVEL)
            with qt.ignore_extrapolation():
                self.trend_ = trend.fit(sample.X, Y, sample.weights, sample.groups)
        location, scale = self._place(sample.X)
        residuals = (sample.Y - location) / scale[:, None]
        self.rank_map_ = RankMap.learn(residuals, sample.weights)
        radii = self.rank_map_.radii(residuals)
        self.radius_ = qt.weighted_quantile(radii, sample.weights, levels) + ALLOWANCE
        self.check_levels(sample, levels)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        radius = np.broadcast_to(self.radius_[:, None], (len(levels), len(X)))
        return TransportRegion(self.rank_map_, *self._place(X), radius, level=levels, n_rows=len(X))

    def describe_region(self, level: int, t: float = 0.0) -> str:
        return f"radius {self.radius_[level] + t:.3f} in the ball"

    def _place(self, X: qt.Matrix) -> tuple[qt.Matrix, qt.Vector]:
        """Return each row's location and scale."""
        if self.trend_ is None:
            return np.zeros((len(X), len(self.names_))), np.ones(len(X))
        with qt.ignore_extrapolation():
            ellipsoids: Any = self.trend_.predict_region(X)
        return ellipsoids.center, np.sqrt(ellipsoids.kappa)
