"""Forecasts from an estimator that stays as it was fitted."""

import functools
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import OUTWARDS
from quantour_plugins.estimators.around.steps import blur_constant_steps
from quantour_plugins.estimators.forecaster import Forecaster, Split
from quantour_plugins.estimators.online.extended import RULED_OUT, ExtendedRegion

# The share of the past that starts the thresholds, which need no more than so many rows.
HELD_OUT, MOST_HELD_OUT = 0.25, 2000


@attrs.frozen(eq=False)
class Extension(qt.Part):
    """The (2, m) distances of a row's extension below and above, and those that it called for."""

    distances: qt.Matrix
    needed: qt.Matrix | float = 0.0
    state_shapes = "distances: 2 m"


@attrs.frozen(eq=False, slots=False)
class FittedRegions:
    """The estimator's (1, n) regions at its middle level, and the outcomes' margins in them."""

    region: qt.Region
    margins: qt.Vector

    @functools.cached_property
    def corners(self) -> qt.Array:
        """The (n, 2, m) bounds."""
        return np.stack(self.region.bounds(), axis=2)[0]


@attrs.frozen(eq=False)
class FixedForecaster(Forecaster[FittedRegions, Extension]):
    """Expands an estimator's regions, and extends them towards outcomes that no threshold holds.

    Such an outcome doubles the distance that it passed. All distances shrink so slowly that they
    stay bounded only if such outcomes are at most a quarter of the misses that the level allows.
    """

    distances_: qt.Matrix = qt.learnt()
    miss_rate_: float = qt.learnt()
    state_shapes = "distances_: 2 m"

    def split(self, rows: qt.Rows, complete: qt.Indices, lag: int) -> Split:
        first = complete[int(len(complete) * (1 - HELD_OUT)) :][-MOST_HELD_OUT:][0]
        earlier = rows.take(complete[complete + lag <= first])
        return Split(blur_constant_steps(earlier), first, first)

    def start(self, estimator: Any, levels: qt.Vector, rows: qt.Rows) -> tuple[Self, qt.Rows]:
        none = np.zeros((2, len(rows.names)))
        return type(self)(distances_=none, miss_rate_=1 - float(levels.max())), rows

    def read(self, estimator: Any, X: Any, Y: qt.Matrix | None) -> tuple[FittedRegions, int]:
        with qt.ignore_extrapolation(), qt.accept_new_labels():
            region = qt.predict_region(estimator, X).batched()
        if X is None and Y is not None:
            region = region.take(row=np.zeros(len(Y), dtype=int))
        region, n = region.take(level=np.argsort(region.level)[[len(region) // 2]]), region.shape[1]
        if Y is None:
            return FittedRegions(region, np.full(n, np.nan)), n
        qt.check_lengths("Y", len(Y), "X", n)
        return FittedRegions(region, region.known_margin(Y)[0]), n

    def forecast(self, batch: FittedRegions, row: int) -> Extension:
        return Extension(self.distances_)

    def observe(
        self, batch: FittedRegions, row: int, forecast: Extension, outcome: qt.Vector
    ) -> tuple[float, Extension]:
        margin, distances = batch.margins[row], forecast.distances
        if batch.region.aggregate or not (distances.any() or margin > RULED_OUT):
            return margin, Extension(distances)
        corners = batch.corners[row]
        beyond = OUTWARDS * (outcome - corners)
        if distances.any() and (beyond > 0).any():
            region = ExtendedRegion.of(batch.region.take(row=[row]), corners[None], distances[None])
            margin = region.known_margin(outcome[None])[0, 0]
        # One wild outcome adds no more than the region's width.
        width = np.where(corners[1] > corners[0], corners[1] - corners[0], np.inf)
        needed = 2 * distances + np.minimum(beyond - distances, width)
        grows = (margin > RULED_OUT) & (beyond > distances) & np.isfinite(needed)
        return margin, Extension(distances, np.where(grows, needed, 0))

    def update(self, forecast: Extension, outcome: qt.Vector) -> Self:
        sides = max(int(np.count_nonzero(self.distances_)), 1)
        shrunk = self.distances_ * 0.5 ** (self.miss_rate_ / 4 / sides)
        return attrs.evolve(self, distances_=np.maximum(shrunk, forecast.needed))

    def region_arrays(self, forecast: Extension) -> tuple[qt.Array, ...]:
        return (forecast.distances,)

    def regions(
        self, batch: FittedRegions, levels: qt.Vector, thresholds: qt.Matrix, *arrays: qt.Array
    ) -> qt.Region:
        region = batch.region.take(level=np.zeros(len(levels), dtype=int)).expand(thresholds)
        if np.any(arrays):
            region = ExtendedRegion.of(region, batch.corners, *arrays)
        return qt.relabel(region, levels)
