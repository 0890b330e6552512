"""Any estimator on another scale."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.transforms import Transform
from quantour_plugins.estimators.around import Around
from quantour_plugins.estimators.superlevel.arguments import (
    read_maps,
    read_outputs,
    require_support,
)
from quantour_plugins.estimators.superlevel.explanation import FAR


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
        maps = np.where(np.ptp(rows.values, axis=0) > 0, maps, "none").tolist()
        self.transform_ = Transform.learn(maps, rows.values)
        transformed = rows.with_responses(self.transform_.forward(rows.values))
        self._require_one_scale(rows, transformed)
        self.fit_inner(transformed)

    def predict_region(self, X: Any = None, **options: Any) -> qt.Region:
        """Return the regions. Further arguments, such as `level`, are the estimator's."""
        region = self.ask("predict_region", X, **self._forward(options))
        transform = self.transform_.take([self.names_.index(name) for name in region.names])
        return qt.TransformedRegion(region, transform, **region.labels())

    @qt.passed_on
    def predict_quantile(self, X: Any = None, output: Any = None, **options: Any) -> qt.Array:
        """Return the estimator's quantiles of one response."""
        Z = self.ask("predict_quantile", X, output, **self._forward(options))
        return self._wanted(output, options).inverse(np.asarray(Z)[..., None])[..., 0][()]

    @qt.passed_on
    def sample(self, X: Any = None, size: int = 1, outputs: Any = None, **options: Any) -> qt.Array:
        """Return the estimator's draws."""
        Z = self.ask("sample", X, size, outputs, **self._forward(options))
        return self._wanted(outputs, options).inverse(Z)

    @qt.passed_on
    def centile(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return the estimator's centiles, or 1 where the transform is not defined."""
        return self.ask("centile", *self._with_gaps(X, Y))

    @qt.passed_on
    def explain(self, X: Any = None, Y: Any = None) -> Any:
        """Return the estimator's account of each row."""
        return self.ask("explain", *self._with_gaps(X, Y))

    @qt.passed_on
    def probability(
        self, X: Any = None, lower: Any = None, upper: Any = None, **options: Any
    ) -> qt.Array:
        """Return the estimator's probability that the responses are all within limits."""
        lower, upper = (self._forward({"given": side}, False)["given"] for side in (lower, upper))
        return self.ask("probability", X, lower, upper, **self._forward(options))

    @qt.passed_on
    def log_density(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return the estimator's log density, in the user's units."""
        X, Z, possible = self._outcomes(X, Y)
        logs = self.ask("log_density", X, Z) - self.transform_.log_stretch(Z)
        return np.where(possible, logs, -np.inf)

    def summary_lines(self) -> dict[str, str]:
        pairs = zip(self.names_, self.transform_.maps, strict=True)
        scale = ", ".join(f"{name}({column})" for column, name in pairs if name != "none")
        return {"scale": scale or "unchanged"} | super().summary_lines()

    def _require_one_scale(self, rows: qt.Rows, transformed: qt.Rows) -> None:
        """Refuse an `Around` whose predictions are far nearer to the untransformed responses."""
        model = self.unfitted()
        while isinstance(model, qt.Wrapper) and not isinstance(model, Around | Transformed):
            model = model.unfitted()
        if isinstance(model, Around):
            wrong = 2 * model.typical_errors(rows) < model.typical_errors(transformed)
            if wrong.any():
                raise ValueError(
                    f"The predictions of {rows.names[wrong.argmax()]!r} are in its own units, but "
                    "inside Transformed they must be on the new scale. To transform both, use "
                    "Around(estimator=SuperlevelQuantile(transform=...))."
                )

    def _with_gaps(self, X: Any, Y: Any) -> tuple[Any, qt.Matrix]:
        """Transform outcomes that may have gaps. One outside its domain goes far out."""
        self.require_fitted()
        X, Y = qt.split_arguments(X, Y)
        qt.check_aligned(X=X, Y=Y)
        Z = self.transform_.forward(qt.check_numbers(Y, "Y", self.names_, gaps=True)[0])
        return X, np.nan_to_num(Z, nan=np.nan, posinf=FAR, neginf=-FAR)

    def _outcomes(self, X: Any, Y: Any) -> tuple[Any, qt.Matrix, qt.Mask]:
        self.require_fitted()
        X, Y = qt.split_arguments(X, Y)
        qt.check_aligned(X=X, Y=Y)
        return X, *self.transform_.forward_where_defined(qt.check_numbers(Y, "Y", self.names_)[0])

    def _forward(self, options: dict[str, Any], strict: bool = True) -> dict[str, Any]:
        """Transform the responses that are `given`."""
        if not isinstance(options.get("given"), Mapping):
            return options
        given = {}
        for key, value in options["given"].items():
            transform = self.transform_.take([qt.column_position(key, self.names_, "given")])
            values = qt.check_numbers({str(key): value}, "given")[0]
            if strict:
                require_support(transform.maps, values, "given", (key,))
            given[key] = np.nan_to_num(transform.forward(values), posinf=FAR, neginf=-FAR).reshape(
                np.shape(value)
            )[()]
        return options | {"given": given}

    def _wanted(self, outputs: Any, options: dict[str, Any]) -> Transform:
        known = [
            qt.column_position(key, self.names_, "given") for key in options.get("given") or ()
        ]
        return self.transform_.take(read_outputs(outputs, self.names_, known, "outputs"))
