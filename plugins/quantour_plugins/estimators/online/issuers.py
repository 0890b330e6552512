"""What `Online` tracks a threshold on: an estimator that stays as it is, or one that learns.

An issuer serves one batch of rows, in order. It gives each a forecast, measures the outcome
against that, learns when told to, and at the end makes the regions of the forecasts that it kept.
"""

import copy
import itertools
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import OUTWARDS
from quantour_plugins.estimators.online.errors import FREEDOM, Forecast

# A margin above this is that of an outcome which the estimator takes to be impossible.
IMPOSSIBLE = 1e299


@attrs.frozen(eq=False)
class Issued(qt.Part):
    """A row that has had its regions, and has not been learnt from. What is unknown is NaN."""

    date: float
    thresholds: qt.Vector
    forecast: Forecast | None
    outcome: qt.Vector
    margin: float
    state_shapes = "thresholds: L, forecast: m, outcome: m"


class FixedIssuer:
    """Expands an estimator's regions at its middle level. Its forecasts are all None."""

    def __init__(self, estimator: Any, X: Any, Y: qt.Matrix) -> None:
        self.X, self.Y, self.issued = X, Y, list[qt.Region]()
        self._adopt(estimator)

    def forecast(self, row: int) -> None:
        """Do nothing: the regions were predicted all at once."""

    def keep(self, forecast: None) -> None:
        """Note which regions are in force."""
        self.issued.append(self.base)

    def margin(self, row: int, forecast: None) -> float:
        """Return the margin of a row's outcome."""
        return self.margins[row]

    def learn(self, issued: Issued) -> None:
        """Give up any learnt limit that the outcome disproves, since no threshold reaches it."""
        if issued.margin > IMPOSSIBLE and hasattr(self.estimator, "admit"):
            estimator = copy.deepcopy(self.estimator)
            estimator.admit(issued.outcome[None])
            self._adopt(estimator)

    def regions(self, thresholds: qt.Matrix, levels: qt.Vector) -> qt.Region:
        """Return the (L, n) regions at (L, n) thresholds."""
        runs = itertools.groupby(range(len(self.issued)), self.issued.__getitem__)
        pieces = [base.take(row=np.array(list(run))) for base, run in runs]
        region = pieces[0] if len(pieces) == 1 else qt.Region.concatenate(pieces)
        region = region.take(level=np.zeros(len(levels), dtype=int)).expand(thresholds)
        return qt.relabel(region, levels)

    def _adopt(self, estimator: Any) -> None:
        with qt.ignore_extrapolation(), qt.accept_new_labels():
            region = qt.predict_region(estimator, self.X).batched()
        n, middle = region.shape[1], np.argsort(region.level)[[len(region) // 2]]
        if self.X is None:
            region = region.take(row=np.zeros(len(self.Y), dtype=int))
        elif not len(self.Y):
            self.Y = np.full((n, region.n_outputs), np.nan)
        self.estimator, self.base = estimator, region.take(level=middle)
        qt.check_lengths("Y", len(self.Y), "X", self.base.shape[1])
        whole, self.margins = ~np.isnan(self.Y).any(axis=1), np.full(len(self.Y), np.nan)
        try:
            self.margins = self.base.margin(self.Y, gaps=True)[0]
        except ValueError:
            # These regions cannot judge a part of a row, which so counts as missing.
            if whole.any():
                self.margins[whole] = self.base.take(0, np.flatnonzero(whole)).margin(self.Y[whole])


class FilteredIssuer:
    """Issues the ellipsoids of an `ErrorFilter`, or its bands if there are `sides`.

    A margin is a distance less 1: Mahalanobis's, or the largest in a band's widths.
    """

    def __init__(self, around: Any, X: Any, Y: qt.Matrix, sides: tuple[str, ...]) -> None:
        self.around, self.query, self.sides = around, around.ask("rows", X), np.array(sides)
        self.errors, n = around.estimator_.density_, len(self.query.X)
        self.ends = around.estimator_.limits_.ends
        self.issued: list[tuple[qt.Array, ...]] = []
        self.Y = Y if len(Y) else np.full((n, Y.shape[1]), np.nan)
        qt.check_lengths("Y", len(self.Y), "X", n)

    @property
    def estimator(self) -> Any:
        """A copy of the estimator that answers from the filter as it now stands."""
        around = copy.copy(self.around)
        around.estimator_ = around.estimator_.with_filter(self.errors, self.ends)
        return around

    def forecast(self, row: int) -> Forecast:
        """Return a row's distribution."""
        return self.errors.forecast(self.query.X[row])

    def keep(self, forecast: Forecast) -> None:
        """Note what a forecast's regions need."""
        if len(self.sides):
            shape = forecast.widths
        else:
            scale = forecast.unit * forecast.scale
            shape = forecast.precision / scale / scale[:, None]
        self.issued.append((forecast.center, shape, self.ends))

    def margin(self, row: int, forecast: Forecast) -> float:
        """Return the margin of a row's outcome, on the responses that it has."""
        unit = forecast.widths if len(self.sides) else forecast.unit * forecast.scale
        x = ((self.Y[row] - forecast.center) / unit).clip(-1e50, 1e50)
        gaps, m = np.isnan(x), len(x)
        if gaps.all():
            return np.nan
        if len(self.sides):
            return np.fmax.reduce(self._two_sided(x)) - 1
        if gaps.any():
            ball = qt.StudentEllipsoid(np.zeros(m), forecast.precision, 1, **_student(m))
            return (ball.margin(x[None], gaps=True)[0] + 1).clip(0) ** 0.5 - 1
        return max(x @ forecast.precision @ x, 0) ** 0.5 - 1

    def learn(self, issued: Issued) -> None:
        """Pass an outcome to the filter, and give up any limit that it disproves."""
        passed = (OUTWARDS * (issued.outcome - self.ends) > 0).any(axis=1, keepdims=True)
        self.ends = np.where(passed, OUTWARDS * np.inf, self.ends)
        self.errors = self.errors.learn(issued.forecast, issued.outcome)

    def regions(self, thresholds: qt.Matrix, levels: qt.Vector) -> qt.Region:
        """Return the (L, n) regions at (L, n) thresholds."""
        (centers, shapes, ends), radii = (
            map(np.array, zip(*self.issued, strict=True)),
            thresholds + 1,
        )
        labels = {"level": levels, "n_rows": len(centers), "row_labels": self.query.row_labels}
        if not len(self.sides):
            student = _student(centers.shape[1])
            whole = qt.StudentEllipsoid(centers, shapes, radii * np.abs(radii), **student, **labels)
            return qt.ClippedEllipsoid.of(whole, ends)
        reach = shapes * self._one_sided(radii[..., None])
        lower, upper = np.clip([centers - reach, centers + reach], ends[:, 0], ends[:, 1])
        lower = np.where(self.sides == "upper", -np.inf, lower)
        upper = np.where(self.sides == "lower", np.inf, upper)
        return qt.Box(lower, upper, shapes * np.abs(radii[..., None]).clip(1e-300), **labels)

    def _two_sided(self, z: qt.Vector) -> qt.Vector:
        """Return the two-sided limits that leave the same probability as each value's own."""
        from scipy.special import stdtr, stdtrit

        if (self.sides == "both").all():
            return np.abs(z)
        tails = stdtr(FREEDOM, np.where(self.sides == "upper", -z, z).clip(-1e9, 1e9))
        return np.where(self.sides == "both", np.abs(z), -stdtrit(FREEDOM, tails / 2))

    def _one_sided(self, radii: qt.Array) -> qt.Array:
        """Invert `_two_sided`."""
        from scipy.special import stdtr, stdtrit

        tails = (2 * stdtr(FREEDOM, -radii.clip(max=1e9))).clip(max=1 - 1e-15)
        return np.where(self.sides == "both", radii, -stdtrit(FREEDOM, tails))


def _student(m: int) -> dict[str, Any]:
    return {"freedom": FREEDOM, "dimension": m}
