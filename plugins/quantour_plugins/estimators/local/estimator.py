"""Local constant and local linear regions (Hlubinka and Šiman 2013, section 5)."""

import contextlib
import copy
import functools
from typing import Any, Self

import attrs
import joblib
import numpy as np
from sklearn.base import clone

import quantour as qt
from quantour_plugins.estimators.local.few_rows import fit_linear, linear_is_better
from quantour_plugins.estimators.local.resizing import held_out_expansions
from quantour_plugins.estimators.local.windows import LocalFits
from quantour_plugins.weightings.tuned import smallest_window

# If the rows fill fewer of the smallest windows than this, a linear fit is tried too.
FEW_WINDOWS = 4


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class LocalQuantile(qt.Estimator):
    """Fit an estimator afresh at each query point, to the rows around it.

    Parameters
    ----------
    estimator : Estimator or its name
        Any that takes sample weights.
    weighting : Weighting or its name
        ``"epanechnikov"``, ``"gaussian"``, ``"knn"``, ``"forest"``, or an instance.
    degree : 0 or 1
        0 takes the region to be constant within a window. 1, which check-loss estimators offer,
        lets it move linearly, and so removes most of the bias at edges and on slopes.
    level : float or list of floats, optional
        By default, the estimator's.
    n_jobs : int, optional
        Threads for tuning and prediction; by default, every core.

    Attributes
    ----------
    weighting_ : Weighting
        The fitted weighting, with its ``bandwidth_``, ``k_`` or ``leaf_size_``. High levels need
        wider windows: ``wider_`` holds their weightings, and ``tiers_`` says which each level has.
    linear_ : Estimator or None
        The fit to all rows that answers instead, if they are too few for automatic windows.
    expansions_ : (L,) array
        The margin by which each level's regions are expanded, so that they hold that level of
        held-out rows. It is 0 unless the weighting is automatic.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, size=3000)
    >>> Y = np.column_stack([np.sin(x), x]) + rng.normal(scale=0.1, size=(3000, 2))
    >>> model = LocalQuantile(estimator=qt.EllipticalQuantile(level=0.5), degree=1).fit(x, Y)
    >>> model.predict_region([1.6, 4.7]).center.round(1)
    array([[ 1. ,  1.6],
           [-1. ,  4.7]])
    """

    estimator: Any = "elliptical"
    weighting: Any = "epanechnikov"
    degree: int = 0
    level: Any = None
    n_jobs: int | None = None
    estimator_: qt.Estimator = qt.fitted()
    weighting_: qt.Weighting = qt.fitted()
    degree_: int = qt.fitted()
    X_: qt.Matrix = qt.fitted()
    Y_: qt.Matrix = qt.fitted()
    weights_: qt.Vector = qt.fitted()
    expansions_: qt.Vector = qt.fitted()
    wider_: tuple[qt.Weighting, ...] = qt.fitted()
    tiers_: qt.Indices = qt.fitted()
    linear_: qt.Estimator | None = qt.fitted()
    mend_: bool = qt.fitted()
    state_version = 2
    state_shapes = (
        "X_: n p finite, Y_: n m finite, weights_: n finite, expansions_: L, weighting_: n p, "
        "weighting_.columns_: _ < p, wider_: [_] n p, tiers_: L < tiers, linear_: L"
    )

    def fit(
        self,
        X: Any = None,
        Y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        y: Any = None,
    ) -> Self:
        """Tune the weighting and keep the data; the windows are fitted at prediction."""
        qt.check_choice(self.degree, "degree", (0, 1))
        settled = copy.copy(self)
        settled.level = self._inner().level
        with self._workers():
            qt.Estimator.fit(settled, X, Y, sample_weight, groups, y=y)
        settled.level = self.level
        self.__dict__ = dict(vars(settled))
        return self

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "expansions_" not in state:
            return state
        tiers = np.zeros(len(state["expansions_"]), dtype=int)
        return state | {"wider_": (), "tiers_": tiers, "linear_": None, "mend_": False}

    def state_sizes(self) -> dict[str, Any]:
        return super().state_sizes() | {"tiers": 1 + len(getattr(self, "wider_", ()))}

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        inner = self._inner()
        needed = inner.window_rows_needed(n_outputs, n_covariates * self.degree)
        if n_covariates and self._may_be_linear():
            return min(needed, inner.rows_needed(n_outputs, 1))
        return needed

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.estimator_, self.degree_ = self._inner(), int(self.degree)
        self.weighting_, self.wider_ = qt.resolve(self.weighting, qt.Weighting), ()
        self.tiers_, self.expansions_ = np.zeros(len(levels), dtype=int), np.zeros(len(levels))
        self.linear_, (p, m) = None, (sample.X.shape[1], sample.Y.shape[1])
        self.mend_ = tuned = bool(p) and self.weighting_.is_automatic()
        if tuned:
            sample = sample.without_copies()
            related = 0 < sample.units.max() < len(sample.Y) - 1
            sample = attrs.evolve(sample, groups=sample.units if related else None)
        self.X_, self.Y_, self.weights_ = sample.X.copy(), sample.Y.copy(), sample.weights
        sample = attrs.evolve(sample, X=self.X_)
        needed = self.estimator_.window_rows_needed(m, p * self.degree_)
        task = qt.LocalTask(sample, self.covariates_, self.degree_, needed)
        untuned = self.weighting_
        tune = functools.cache(lambda level: untuned.fit_task(attrs.evolve(task, level=level)))
        if tuned and self._may_be_linear() and len(sample.Y) < FEW_WINDOWS * smallest_window(task):
            hopeless = len(sample.Y) < needed
            if hopeless or linear_is_better(self._windows(tune(task.level), levels, sample.groups)):
                self.linear_ = fit_linear(self.estimator_, sample, levels)
                return
        if p:
            tops, self.tiers_ = np.unique(_tuning_levels(levels, tuned), return_inverse=True)
            self.weighting_, *wider = map(tune, tops.tolist())
            self.wider_ = tuple(wider)
        for tier, fits in enumerate(self._fits):
            fits.rehearse()
            if tuned:
                grouped = self._windows(fits.weighting, fits.levels, sample.groups)
                self.expansions_[self.tiers_ == tier] = held_out_expansions(grouped)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        if self.linear_ is not None:
            with qt.ignore_extrapolation():
                return self.linear_.predict_region(X)
        with self._workers():
            tiers = [fits.regions(X, np.arange(len(X))) for fits in self._fits]
        region = tiers[0]
        if self.wider_:
            places = self.tiers_.argsort(kind="stable").argsort()
            region = qt.Region.concatenate(tiers, axis="level").take(level=places)
        return region.expand(self.expansions_[:, None]) if self.expansions_.any() else region

    def summary_lines(self) -> dict[str, str]:
        if self.linear_ is not None:
            return {"estimator": repr(self.estimator_), "form": "linear: too few rows for windows"}
        lines = {
            "estimator": repr(self.estimator_),
            "form": ("local constant", "local linear")[self.degree_],
            "weighting": repr(self.weighting_),
        }
        if self.X_.shape[1]:
            lines |= self.weighting_.summary_lines(
                tuple(self.covariates_.names[source] for source in self.covariates_.sources)
            )
        if self.expansions_.any():
            lines["expanded by"] = ", ".join(f"{step:+.2f}" for step in self.expansions_)
        return lines

    @functools.cached_property
    def _fits(self) -> list[LocalFits]:
        weightings, levels = (self.weighting_, *self.wider_), self.level_.ravel()
        return [self._windows(each, levels[self.tiers_ == i]) for i, each in enumerate(weightings)]

    def _windows(
        self, weighting: qt.Weighting, levels: qt.Vector, groups: qt.Indices | None = None
    ) -> LocalFits:
        X, columns = self.X_, weighting.used_columns()
        columns = np.arange(X.shape[1]) if columns is None else columns
        seen = X.take(columns, axis=1) if len(columns) < X.shape[1] else X
        sample = qt.Sample(seen, self.Y_, self.weights_, self.names_, groups)
        return LocalFits(
            self.estimator_, weighting, X, sample, columns, levels, self.degree_, self.mend_
        )

    def _may_be_linear(self) -> bool:
        """Tell whether the windows are left to the tuning, and the estimator has a linear form."""
        automatic = qt.resolve(self.weighting, qt.Weighting).is_automatic()
        return automatic and type(self._inner()).fit_local is not qt.Estimator.fit_local

    def _workers(self) -> Any:
        """Return a context in which `n_jobs` binds the weighting and the solver too."""
        if self.n_jobs is None:
            return contextlib.nullcontext()
        return joblib.parallel_config(n_jobs=qt.worker_count(self.n_jobs))

    def _inner(self) -> qt.Estimator:
        """Return an unfitted copy of the estimator, at this one's level if it has one."""
        inner = innermost = clone(qt.resolve(self.estimator, qt.Estimator))
        while innermost.level is None and hasattr(innermost, "estimator"):
            innermost = qt.resolve(innermost.estimator, qt.Estimator)
        inner.level = innermost.level if self.level is None else self.level
        return inner


def _tuning_levels(levels: qt.Vector, tuned: bool) -> qt.Vector:
    """Return the level that each one's windows are tuned for: 0.9, 0.95, 0.975 and so on."""
    halvings = np.log2(0.1 / (1 - levels)).round().clip(0) * tuned
    return (1 - 0.1 / 2**halvings).round(12)
