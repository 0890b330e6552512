"""Limits for each response that hold all at once."""

import copy
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from scipy.special import erf, erfc, erfcinv

import quantour as qt
from quantour_plugins.estimators.forecaster import Forecaster, Sequential

SIDES = ("both", "upper", "lower")
# The normal scores at which the limits are tabulated. Draws cannot tell the last few.
SCORES = np.r_[1e-3, 0.25, np.arange(0.5, 3.6, 0.25), 4, 4.5, 5]
DRAWS, DRAWN_SCORES = 2**14, SCORES[:-3]
# The rows whose draws tell how often all responses are within their limits together.
SIMULATED_ROWS = 256
ALL_LEVELS = 1 / (1 + np.exp(np.linspace(9, -19, 561)))
LEVELS = ALL_LEVELS[:361]
# Too few draws are beyond this level to tell the responses' dependence there.
SIMULATED_LEVEL = 0.999


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Band(qt.Wrapper, Sequential):
    """A lower and an upper limit for each response, which all hold together at the level.

    Every response gets the same probability, as much as their dependence requires. The result is a
    `Box`, far narrower than the bounding box of a joint region.

    Parameters
    ----------
    estimator : estimator, its registered name, or a pipeline that ends in one
        Any that has ``predict_quantile`` or ``sample``. Without draws, the responses are taken to
        be independent.
    sides : {"both", "upper", "lower"}, or a dict of them by response
        Which limits there are; the others are infinite. A dictionary's default is "both".
    of : {"sum", "mean", "max", "min"}, or weights by response, optional
        Gives limits for that one number instead. The bounds then have one column, and ``contains``
        still takes all the responses.
    level : float or list of floats, optional
        The estimator's own by default.

    Attributes
    ----------
    cutoffs_ : array
        The normal score of each response's limits, at each of a grid of joint levels.

    Examples
    --------
    >>> Y = np.random.default_rng(0).normal(size=(20_000, 2))
    >>> model = Band(qt.SuperlevelQuantile(density="em", level=0.81), sides={1: "upper"})
    >>> np.round(model.fit(Y).predict_region().bounds(), 1)
    array([[-1.6, -inf],
           [ 1.6,  1.3]])
    """

    estimator: Any = attrs.field(default="superlevel", kw_only=False)
    sides: Any = "both"
    of: Any = attrs.field(default=None, metadata={"added": True})
    level: Any = None
    estimator_: Any = qt.fitted()
    sides_: tuple[str, ...] = qt.fitted()
    cutoffs_: qt.Vector = qt.fitted()
    state_shapes = f"estimator_: m, sides_: [m], cutoffs_: {len(LEVELS)}"

    @property
    def transparent(self) -> bool:
        """A band leaves the estimator's distribution as it is."""
        return True

    def forecaster(
        self, names: qt.Names, sides: tuple[str, ...] = (), of: qt.Aggregate | None = None
    ) -> tuple[qt.Estimator, Forecaster[Any, Any]] | None:
        if not isinstance(model := copy.copy(self.unfitted()), Sequential):
            return None
        model.level = model.level if self.level is None else self.level
        return model.forecaster(
            names, sides or read_sides(self.sides, names), of or self._aggregate(names)
        )

    def fit_rows(self, rows: qt.Rows) -> None:
        layers = list(qt.layers(self.inner))
        if any(isinstance(layer, qt.MetaEstimator) and layer.calibrates for layer in layers):
            raise ValueError(
                "Band reads the estimator's quantiles, which Conformal does not calibrate; for a "
                "guarantee, use Conformal(Band(...))."
            )
        if not hasattr(self.inner, "predict_quantile") and not hasattr(self.inner, "sample"):
            names = " of ".join(type(layer).__name__ for layer in layers)
            raise ValueError(
                f"Band needs quantiles or draws, which {names} does not give; use "
                "SuperlevelQuantile or the default Around. BoxQuantile gives limits by itself."
            )
        self.sides_ = read_sides(self.sides, rows.names)
        of = self._aggregate(rows.names)
        if of and not self.has_distribution:
            raise ValueError("of needs an estimator that has a density, such as the default.")
        self.fit_inner(rows)
        self.cutoffs_ = _independent_cutoffs(LEVELS, self._n_limits)
        if not of and hasattr(self.inner, "sample"):
            self.cutoffs_ = np.quantile(self._simulated_scores(rows), LEVELS)

    def predict_region(self, X: Any = None, level: Any = None) -> qt.Region:  # type: ignore[override]
        """Return the boxes, at the fitted levels or at any others."""
        self.require_fitted()
        levels = self.level_ if level is None else qt.check_level(level)
        labels = self.ask("predict_region", X).batched().labels() | {"level": levels.ravel()}
        cutoffs = self._cutoffs(levels.reshape(-1, 1))
        with qt.ignore_extrapolation():
            self._require_reach(X, levels, cutoffs.max())
            scores, sides = self._tabulate(X, cutoffs.max())
        boxes = qt.QuantileBox.of(scores, sides, cutoffs.repeat(len(sides), axis=1), **labels)
        boxes = attrs.evolve(boxes, aggregate=self._aggregate(self.names_)).named(self.names_)
        return boxes.take(slice(None) if levels.ndim else 0, 0 if X is None else slice(None))

    def centile(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return the smallest level whose band holds the responses that each row has."""
        X, Y = qt.split_arguments(X, Y)
        box: Any = self.predict_region(X, level=0.5)
        cutoffs = self._cutoffs(ALL_LEVELS)
        return np.interp(box.margin(Y, gaps=True) + box.cutoff, cutoffs, ALL_LEVELS, right=1)

    @qt.passed_on
    def explain(self, X: Any = None, Y: Any = None) -> Any:
        """Return the estimator's account; the reason is the response furthest past its limits."""
        X, Y = qt.split_arguments(X, Y)
        account, outcomes = super().explain(X, Y), qt.read_outcomes(Y, "Y", self.names_)[0]
        if self.of is not None:
            return account
        with qt.ignore_extrapolation():
            box: Any = self.predict_region(X, level=0.5).batched()
        middle = np.nan_to_num(box.sides[:, 0] * [[-1], [1]], posinf=0, neginf=0).mean(axis=1)
        values = np.clip(middle, outcomes.lower, outcomes.upper)
        scores = box.response_scores(values.reshape(1, box.shape[1], -1, len(self.names_)))
        scores = np.where(np.isnan(values), -np.inf, scores.reshape(values.shape))
        worst, rows = scores.argmax(axis=1), np.arange(len(values))
        centiles = account[[f"{name}_centile" for name in self.names_]].to_numpy()[rows, worst]
        judged = account["reason"].notna()
        account.loc[judged, "reason"] = np.array(self.names_, dtype=object)[worst][judged]
        account.loc[judged, "direction"] = np.where(centiles > 0.5, "high", "low")[judged]
        return account

    def describe_region(self, level: int, t: float = 0.0) -> str:
        cutoff = self._cutoffs(self.level_.ravel())[level] + t
        subject = f"the {of.name}" if (of := self._aggregate(self.names_)) else "each response"
        return f"{subject} is within its limits with probability {_content(cutoff):.4g}"

    def _aggregate(self, names: qt.Names) -> qt.Aggregate | None:
        if self.of is not None and len(set(read_sides(self.sides, names))) > 1:
            raise ValueError('With of there is one pair of limits, so give one side, as "upper".')
        return None if self.of is None else qt.Aggregate.read(self.of, names)

    @property
    def _n_limits(self) -> int:
        return len(self.names_) if self.of is None else 1

    @property
    def _exact(self) -> bool:
        """Whether the limits come from quantiles, and not from draws."""
        return self.of is None and hasattr(self.inner, "predict_quantile")

    def _cutoffs(self, levels: qt.Array) -> qt.Array:
        """Return each level's normal score; far out, the safe one of independent responses."""
        simulated = np.interp(levels.clip(max=SIMULATED_LEVEL), LEVELS, self.cutoffs_)
        safe = np.maximum(simulated, _independent_cutoffs(levels, self._n_limits))
        return np.where(levels > SIMULATED_LEVEL, safe, simulated)

    def _require_reach(self, X: Any, levels: qt.Array, cutoff: float) -> None:
        """Refuse a level whose limits are further out than the estimator's quantiles go."""
        exact = self._exact
        if levels.min() < LEVELS[0] or (not exact and cutoff > DRAWN_SCORES[-1]):
            most = 1 if exact else np.interp(DRAWN_SCORES[-1], self.cutoffs_, LEVELS)
            raise ValueError(f"This band's level must be between {LEVELS[0]:.2g} and {most:.4g}.")
        if exact and cutoff > DRAWN_SCORES[-1]:
            self.ask("predict_quantile", X, self.names_[0], level=erfc(cutoff / np.sqrt(2)) / 2)

    def _simulated_scores(self, rows: qt.Rows) -> qt.Array:
        chosen = qt.random_stream(0).choice(
            len(rows), SIMULATED_ROWS, p=rows.weights / rows.weights.sum()
        )
        X, m = rows.take(chosen).X, len(rows.names)
        with qt.ignore_extrapolation():
            scores, sides = self._tabulate(X)
            draws = np.reshape(self.ask("sample", X, DRAWS // len(sides)), (1, len(sides), -1, m))
        labels = {"level": [0.5], "n_rows": len(sides)}
        boxes = qt.QuantileBox.of(scores, sides, np.zeros((1, len(sides))), **labels)
        return boxes.compute_margin(draws).clip(max=2 * SCORES[-1])

    def _tabulate(self, X: Any, furthest: float = 0.0) -> tuple[qt.Vector, qt.Array]:
        """Return K scores, and the (n, K, 2, m) sides that `QuantileBox` takes."""
        exact, m = self._exact, self._n_limits
        scores, sides = SCORES if exact else DRAWN_SCORES, np.array(self.sides_[:m])
        scores = np.append(scores, furthest) if furthest > scores[-1] else scores
        tails = erfc(scores / np.sqrt(2))[:, None] / np.where(sides == "both", 2, 1)
        levels = np.stack([tails, 1 - tails], axis=1)
        if of := self._aggregate(self.names_):
            found = [_aggregate_quantiles(self.predict_distribution(X), of, levels.ravel())]
        elif self.has_distribution:
            law = self.predict_distribution(X)
            found = list(law.compute_quantiles(range(m), levels.reshape(-1, m).T).T)
        elif exact:
            asked = zip(self.names_, levels.reshape(-1, m).T, strict=True)
            found = [self.ask("predict_quantile", X, name, level=at) for name, at in asked]
        else:
            draws = np.reshape(self.ask("sample", X, DRAWS), (-1, DRAWS, m))
            found = [np.quantile(draws[..., j], levels[..., j].ravel(), axis=1) for j in range(m)]
        table = np.reshape(found, (m, len(scores), 2, -1)).transpose(3, 1, 2, 0) * [[-1], [1]]
        table[..., [sides == "upper", sides == "lower"]] = np.inf
        return scores, np.maximum.accumulate(table, axis=1)


def _aggregate_quantiles(
    law: qt.PredictiveDistribution, of: qt.Aggregate, levels: qt.Vector
) -> qt.Matrix:
    """Return (K, n) quantiles. All rows' draws have one seed, so that none depends on another."""

    def task(row: int) -> qt.Vector:
        draws = law.take(slice(row, row + 1)).sample(DRAWS)
        return np.quantile(np.sort(of(draws), axis=None), levels)

    return np.transpose(qt.parallel_map(task, range(len(law)), law.n_jobs))


def _content(scores: qt.Array | float) -> qt.Array:
    return np.asarray(erf(scores / np.sqrt(2)))


def _independent_cutoffs(levels: qt.Array, m: int) -> qt.Array:
    """Return the normal scores within which m independent responses all lie (Šidák)."""
    return np.asarray(np.sqrt(2) * erfcinv(-np.expm1(np.log(levels) / m)))


def read_sides(sides: Any, names: qt.Names) -> tuple[str, ...]:
    """Return the sides of each response."""
    if isinstance(sides, Mapping):
        chosen = {qt.column_position(key, names, "sides"): sides[key] for key in sides}
    else:
        chosen = dict.fromkeys(range(len(names)), sides)
    for side in chosen.values():
        qt.check_choice(side, "sides", SIDES)
    return tuple(chosen.get(j, "both") for j in range(len(names)))
