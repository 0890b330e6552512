"""Ordinary quantiles of each response (Koenker and Bassett 1978)."""

import functools
from typing import Any

import attrs
import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

import quantour as qt
from quantour_plugins.estimators.overshoot import center_limits, checked_rows, no_limits, shifts
from quantour_plugins.estimators.rivals.faces import Faces
from quantour_plugins.estimators.rivals.half_spaces import HalfSpaceEstimator
from quantour_plugins.estimators.rivals.planes import Planes, uncenter

# As shares of a side's mean width: its least width, and the least by which calibration measures it.
# If they are equal, no box shrinks to nothing before the others do. The second pair is for
# boxes that are fitted one by one.
FLOORS, CONSTANT_FLOORS = (0.05, 0.05), (1e-3, 0.1)


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class BoxQuantile(HalfSpaceEstimator):
    """Each response between its quantiles at t and 1 - t, where t = (1 - level) / 2m.

    Quantiles that cross are put back in order, so no box is empty.

    Parameters
    ----------
    level : float or list of floats
        A lower bound on the coverage.
    regressor : scikit-learn regressor, optional
        One with a ``quantile`` setting, such as ``HistGradientBoostingRegressor()``, or
        ``GradientBoostingRegressor()``, or a pipeline that ends in one. A copy is fitted for each
        side. By default the quantiles are linear.
    solver : Solver or its name

    Attributes
    ----------
    objective_ : (2m,) or (L, 2m) array
        The weighted mean check loss of each upper side, and then of each lower side.

    Examples
    --------
    >>> Y = np.column_stack([np.arange(101), np.arange(101) ** 2])
    >>> BoxQuantile(level=0.8).fit(Y).predict_region().upper.round()
    array([  95., 9025.])
    """

    regressor: BaseEstimator | None = None
    regressors_: list[BaseEstimator] = qt.fitted()
    limits_: qt.Array = qt.fitted()
    least_sizes_: qt.Array = qt.fitted()
    state_shapes = "limits_: 4 L 1 m, least_sizes_: 2 L 1 m"
    state_version = 3

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "level_" not in state:
            return state
        if version == 1:
            limits = no_limits(state["level_"].size, len(state["names_"]))
            return state | {"limits_": limits, "floors_": (1e-3, 0.1)}
        state["least_sizes_"] = _least_sizes(
            state["slack_"], state["spreads_"], state.pop("floors_")
        )
        return super().upgrade_state(state, version)

    def faces(self, m: int) -> Faces:
        axes = np.eye(m)
        return Faces(np.vstack([axes, -axes]), np.zeros((2 * m, 0, m)))

    def regions(self, planes: Planes, levels: qt.Vector, local: bool) -> qt.Region:
        sides = uncenter(planes.normals.round(), planes.heights, planes.centers)
        if local:
            return _boxes(
                sides, _least_sizes(planes.slack, planes.spreads, CONSTANT_FLOORS), levels
            )
        return _boxes(sides, self.least_sizes_, levels)

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.regressors_, self.limits_ = [], no_limits(len(levels), sample.Y.shape[1])
        p = sample.X.shape[1]
        fit_sides = self.fit_planes if self.regressor is None or not p else self._fit_regressors
        fit_sides(sample, levels)
        floors = FLOORS if p else CONSTANT_FLOORS
        self.least_sizes_ = _least_sizes(self.slack_, self.spreads_, floors)
        if p and not self.regressors_:
            lower, upper = self.predict_arrays(checked_rows(sample), levels).bounds()
            self.limits_ = center_limits((lower + upper) / 2, sample.Y)
        self.check_levels(sample, levels)
        if (known := sample.intervals) is not None:
            # A quantile stays as it is while a value moves on its far side (Powell, 1986).
            lower, upper = self.predict_arrays(sample.X, levels).bounds()
            beyond = ((known.upper < lower) | (known.lower > upper)).all(axis=0)
            known.refuse(
                known.censored & ~beyond,
                "its limit is not outside the box, whose sides then depend on it",
            )

    def check_incomplete(self, outcomes: qt.Censored) -> None:
        outcomes.refuse(outcomes.gaps, "BoxQuantile needs every response")

    def _fit_regressors(self, sample: qt.Sample, levels: qt.Vector) -> None:
        m = sample.Y.shape[1]
        self.y_mean_, scales = sample.moments[0], np.sqrt(sample.moments[1].diagonal())
        self.spreads_, tails = np.tile(scales, 2), self.face_levels(levels, m)
        Y = (sample.Y - self.y_mean_) / scales
        sides = [(y, t) for tail in tails for t in (tail, 1 - tail) for y in Y.T]
        task = functools.partial(_fit_regressor, self.regressor, sample)
        self.regressors_, means, losses = map(list, zip(*map(task, sides), strict=True))
        self.slack_ = np.reshape(means, (-1, 1, 2 * m)) * self.spreads_ * np.repeat([1, -1], m)
        self.objective_ = np.reshape(losses, (*self.level_.shape, 2 * m)) * self.spreads_

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        if not self.regressors_:
            box: Any = super().predict_arrays(X, levels)
            if np.isinf(self.limits_).all():
                return box
            shift = shifts((box.lower + box.upper) / 2, self.limits_)
            return attrs.evolve(box, lower=box.lower + shift, upper=box.upper + shift)
        sides = np.reshape(
            [side.predict(X) for side in self.regressors_], (len(levels), -1, len(X))
        )
        sides = np.tile(self.y_mean_, 2) + sides.mT * self.spreads_
        signs = np.repeat([1, -1], len(self.y_mean_))
        return _boxes(sides * signs, self.least_sizes_, levels)

    def fit_local(
        self,
        sample: qt.Sample,
        windows: csr_array,
        at: qt.Matrix,
        levels: qt.Vector,
        degree: int = 0,
    ) -> qt.Region:
        if self.regressor is not None:
            raise ValueError("A local box has no use for a regressor; drop it or LocalQuantile.")
        return super().fit_local(sample, windows, at, levels, degree)


def _least_sizes(slack: qt.Array, spreads: qt.Array, floors: tuple[float, float]) -> qt.Array:
    """Return each response's least width, and its least unit of margin; see `Planes`."""
    m = slack.shape[-1] // 2
    typical, spreads = slack[..., :m] + slack[..., m:], spreads[..., :m]
    # Under heavy ties both quantiles are one value, and only the spread gives a scale.
    tied = typical <= 1e-6 * spreads
    typical, least = np.where(tied, spreads, typical), np.where(tied, CONSTANT_FLOORS[0], floors[0])
    return np.array([least * typical, floors[1] * typical])


def _boxes(sides: qt.Array, least_sizes: qt.Array, levels: qt.Vector) -> qt.Box:
    """Make boxes of (L, n, 2m) upper bounds on y and then on -y."""
    m = sides.shape[-1] // 2
    first, second = -sides[..., m:], sides[..., :m]
    lower, upper = np.minimum(first, second), np.maximum(first, second)
    lacking = (least_sizes[0] - (upper - lower)).clip(0) / 2
    unit = np.maximum(upper - lower, least_sizes[1]) / 2
    return qt.Box(lower - lacking, upper + lacking, unit, level=levels, n_rows=lower.shape[1])


def _fit_regressor(
    regressor: BaseEstimator, sample: qt.Sample, side: tuple[qt.Vector, float]
) -> tuple[BaseEstimator, float, float]:
    """Return a fitted copy, its mean prediction, and its mean check loss."""
    (y, level), weights = side, sample.weights
    model = last = clone(regressor, safe=False)
    prefix = ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    last.set_params(**_quantile_settings(last, float(level)))
    routed = bool(prefix) and _routes_weights(model, last)
    options = {f"{'' if routed else prefix}sample_weight": weights} if np.ptp(weights) else {}
    with config_context(enable_metadata_routing=routed):
        model.fit(sample.X, y, **options)
    residuals = y - model.predict(sample.X)
    loss = residuals * (level - (residuals < 0))
    return model, np.average(y - residuals, weights=weights), np.average(loss, weights=weights)


def _routes_weights(pipeline: Pipeline, last: BaseEstimator) -> bool:
    """Tell whether a step before the last asks for the weights; the last gets them anyway."""
    if not get_config()["enable_metadata_routing"] or not has_fit_parameter(last, "sample_weight"):
        return False
    last.set_fit_request(sample_weight=False)
    asked = get_routing_for_object(pipeline).consumes("fit", ["sample_weight"])
    last.set_fit_request(sample_weight=True)
    return bool(asked)


def _quantile_settings(regressor: BaseEstimator, level: float) -> dict[str, str | float]:
    settings = regressor.get_params() if hasattr(regressor, "get_params") else {}
    # Elsewhere alpha is a penalty, so it counts only in gradient boosting.
    boosting = {"alpha", "loss", "n_estimators"} <= set(settings)
    if "quantile" not in settings and not boosting:
        raise ValueError(
            f"regressor must predict quantiles, as HistGradientBoostingRegressor() and "
            f"QuantileRegressor() do; {regressor!r} has no such setting."
        )
    switches = {key: "quantile" for key in ("loss", "strategy") if key in settings}
    return switches | {"alpha" if boosting else "quantile": level}
