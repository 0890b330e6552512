"""Any estimator on another scale."""

from collections.abc import Sequence
from typing import Any, Protocol, Self, runtime_checkable

import attrs
import numpy as np

import quantour as qt
from quantour.transforms import Transform, read_maps, require_support


@runtime_checkable
class HasPredictions(Protocol):
    """A wrapper whose predictions must be on the same scale as its responses."""

    def typical_errors(self, rows: qt.Rows) -> qt.Vector:
        """Return each response's median absolute error."""


@attrs.frozen(eq=False)
class Scale(qt.IncreasingCoordinates):
    """The coordinates of a `Transform`."""

    transform: Transform

    def forward(self, Y: qt.Array) -> qt.Array:
        return self.transform.forward(Y)

    def inverse(self, Z: qt.Array) -> qt.Array:
        return self.transform.inverse(Z)

    def log_stretch(self, Z: qt.Array) -> qt.Array:
        return self.transform.log_stretch(Z)

    def of_outputs(self, outputs: Sequence[int]) -> Self:
        return type(self)(self.transform.take(outputs))

    def outer_region(self, region: qt.Region) -> qt.Region:
        return qt.TransformedRegion(region, self.transform, **region.labels())


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Transformed(qt.Wrapper):
    """Fit an estimator to transformed responses, and give its answers in the user's units.

    An ellipse of logarithms suits skewed, positive measurements, and holds no negative value.

    Parameters
    ----------
    estimator : estimator, its registered name, or a pipeline that ends in one
    transform : str, list or dict
        "log", "log1p", "logit", "asinh", "yeo-johnson" or None, for all responses or for each.
        The location and scale of the last two are learnt, and they take any value.
    level : float or list of floats, optional
        The estimator's own by default.

    Examples
    --------
    >>> Y = np.exp(np.random.default_rng(0).normal(size=(2000, 2)))
    >>> Transformed(qt.EllipticalQuantile()).fit(Y).predict_region().bounds()[0].round(1)
    array([0.1, 0.1])
    """

    estimator: Any = attrs.field(default="elliptical", kw_only=False)
    transform: Any = "log"
    level: Any = None
    estimator_: Any = qt.fitted()
    transform_: Transform = qt.fitted()
    state_shapes = "estimator_: m, transform_: m"

    def check_rows(self, rows: qt.Rows) -> None:
        maps = read_maps(self.transform, rows.names, "transform", automatic=False)
        require_support(maps, rows.positive().values, "Y", rows.names)
        super().check_rows(rows)

    def fit_rows(self, rows: qt.Rows) -> None:
        maps = read_maps(self.transform, rows.names, "transform", automatic=False)
        # A constant has no scale to learn, and is for the estimator to refuse.
        values = rows.outcomes.filled()
        maps = np.where(np.ptp(values, axis=0) > 0, maps, "none").tolist()
        self.transform_ = Transform.learn(maps, values)
        transformed = rows.with_responses(Scale(self.transform_).inner_intervals(rows.outcomes))
        self._require_one_scale(rows, transformed)
        self.fit_inner(transformed)

    @property
    def transparent(self) -> bool:
        return True

    def inner_query(self, X: Any) -> tuple[Any, qt.Coordinates]:
        self.require_fitted()
        return X, Scale(self.transform_)

    def judge(self, X: qt.Matrix, Y: qt.Matrix) -> qt.Verdict:
        Z, defined = self.transform_.forward_where_defined(Y)
        margins, window, centile, own = self.estimator_.judge(X, Z)
        return qt.Verdict(
            np.where(defined, margins, np.inf),
            self.transform_.inverse(window),
            None if centile is None else np.where(defined, centile, 1),
            None if own is None else np.where(defined[:, None], own, np.nan),
        )

    def summary_lines(self) -> dict[str, str]:
        pairs = zip(self.names_, self.transform_.maps, strict=True)
        scale = ", ".join(f"{name}({column})" for column, name in pairs if name != "none")
        return {"scale": scale or "unchanged"} | super().summary_lines()

    def _require_one_scale(self, rows: qt.Rows, transformed: qt.Rows) -> None:
        """Refuse an `Around` whose predictions are far nearer to the untransformed responses."""
        for layer in qt.layers(self.unfitted()):
            if isinstance(layer, Transformed) or not isinstance(layer, qt.Wrapper):
                return
            if not isinstance(layer, HasPredictions):
                continue
            if (wrong := 2 * layer.typical_errors(rows) < layer.typical_errors(transformed)).any():
                raise ValueError(
                    f"The predictions of {rows.names[wrong.argmax()]!r} are in its own units, but "
                    "inside Transformed they must be on the new scale. To transform both, use "
                    "Around(estimator=SuperlevelQuantile(transform=...))."
                )
