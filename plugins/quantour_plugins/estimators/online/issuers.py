"""What `Online` tracks a threshold on: an estimator that stays as it is, or one that learns.

An issuer serves one batch of rows, in order. It gives each a forecast, measures the outcome
against that, learns when told to, and at the end makes the regions of the forecasts that it kept.
"""

import copy
import functools
from typing import Any, Protocol

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import OUTWARDS
from quantour_plugins.estimators.online.dates import Stamp
from quantour_plugins.estimators.online.errors import FREEDOM, Forecast
from quantour_plugins.estimators.online.overhang import RULED_OUT, ExtendedRegion, Overhang


@attrs.frozen(eq=False)
class Issued(qt.Part):
    """A row that has had its regions, and has not been learnt from. What is unknown is NaN."""

    state_version = 2

    date: float
    series: str
    thresholds: qt.Vector
    forecast: Any
    outcome: qt.Vector
    margin: float = np.nan
    state_shapes = "thresholds: L, forecast: m, outcome: m"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        forecast = state["forecast"] or Overhang(np.zeros((2, len(state["outcome"]))))
        return state | {"series": "", "forecast": forecast}

    @property
    def stamp(self) -> Stamp:
        """What tells this row from any other."""
        return Stamp(self.date, self.series)


class Issuer(Protocol):
    """Serves a batch of rows, whose outcomes are `Y`."""

    Y: qt.Matrix

    def forecast(self, row: int) -> Any:
        """Return what a row's regions depend on, besides the thresholds."""

    def keep(self, forecast: Any) -> None:
        """Note what `regions` needs of a forecast."""

    def judge(self, row: int, issued: Issued) -> Issued:
        """Fill in a row's outcome, and its margin on the responses that it has."""

    def learn(self, issued: Issued) -> None:
        """Take in an outcome."""

    def regions(self, thresholds: qt.Matrix, levels: qt.Vector) -> qt.Region:
        """Return the (L, n) regions of the forecasts that were kept, at (L, n) thresholds."""

    def state(self) -> dict[str, Any]:
        """Return the attributes of `Online` that learning has changed."""


class FixedIssuer:
    """Expands an estimator's regions at its middle level, and extends them past its limits."""

    def __init__(
        self, estimator: Any, X: Any, Y: qt.Matrix, overhang: Overhang, miss_rate: float
    ) -> None:
        with qt.ignore_extrapolation(), qt.accept_new_labels():
            region = qt.predict_region(estimator, X).batched()
        if X is None:
            region = region.take(row=np.zeros(len(Y), dtype=int))
        n, middle = region.shape[1], np.argsort(region.level)[[len(region) // 2]]
        self.Y = Y if len(Y) else np.full((n, region.n_outputs), np.nan)
        qt.check_lengths("Y", len(self.Y), "X", n)
        self.base, self.overhang, self.issued = (
            region.take(level=middle),
            overhang,
            list[qt.Array](),
        )
        self.margins, self.miss_rate = self.base.known_margin(self.Y)[0], miss_rate

    @functools.cached_property
    def corners(self) -> qt.Array:
        """The (n, 2, m) bounds of the estimator's own regions."""
        return np.stack(self.base.bounds(), axis=2)[0]

    def forecast(self, row: int) -> Overhang:
        return self.overhang

    def keep(self, forecast: Overhang) -> None:
        self.issued.append(forecast.distances)

    def judge(self, row: int, issued: Issued) -> Issued:
        margin, distances, corners = self.margins[row], issued.forecast.distances, None
        if distances.any() and self._passes_corners(row):
            base, rows = self.base.take(row=[row]), slice(row, row + 1)
            region = ExtendedRegion.of(base, self.corners[rows], distances[None])
            margin = region.known_margin(self.Y[rows])[0, 0]
        if margin > RULED_OUT:
            corners = self.corners[row].copy()
        forecast, outcome = Overhang(distances, corners), self.Y[row].copy()
        return attrs.evolve(issued, forecast=forecast, outcome=outcome, margin=float(margin))

    def _passes_corners(self, row: int) -> bool:
        return bool((OUTWARDS * (self.Y[row] - self.corners[row]) > 0).any())

    def learn(self, issued: Issued) -> None:
        self.overhang = self.overhang.learn(issued.forecast, issued.outcome, self.miss_rate)

    def regions(self, thresholds: qt.Matrix, levels: qt.Vector) -> qt.Region:
        region = self.base.take(level=np.zeros(len(levels), dtype=int)).expand(thresholds)
        if np.any(self.issued):
            region = ExtendedRegion.of(region, self.corners, np.array(self.issued))
        return qt.relabel(region, levels)

    def state(self) -> dict[str, Any]:
        return {"overhang_": self.overhang}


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

    def state(self) -> dict[str, Any]:
        around = copy.copy(self.around)
        around.estimator_ = around.estimator_.with_filter(self.errors, self.ends)
        return {"estimator_": around}

    def forecast(self, row: int) -> Forecast:
        return self.errors.forecast(self.query.X[row])

    def keep(self, forecast: Forecast) -> None:
        if len(self.sides):
            shape = forecast.widths
        else:
            scale = forecast.unit * forecast.scale
            shape = forecast.precision / scale / scale[:, None]
        self.issued.append((forecast.center, shape, self.ends))

    def judge(self, row: int, issued: Issued) -> Issued:
        margin = float(self._margin(row, issued.forecast))
        return attrs.evolve(issued, outcome=self.Y[row].copy(), margin=margin)

    def _margin(self, row: int, forecast: Forecast) -> float:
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
