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
from quantour.repeats import map_distinct
from quantour_plugins.estimators.local.distribution import WindowDistribution
from quantour_plugins.estimators.local.few_rows import fit_linear, linear_is_better
from quantour_plugins.estimators.local.resizing import held_out_expansions
from quantour_plugins.estimators.local.windows import LocalFits, fits_in_batches
from quantour_plugins.estimators.sample_quantile import SampleQuantile, supported_level

# If the rows fill fewer of the smallest windows than this, a linear fit is tried too.
FEW_WINDOWS = 4
# A distribution keeps so many windows' fits, for its next question.
KEPT_FITS = 256


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class LocalQuantile(qt.MetaEstimator):
    """Fit an estimator afresh at each query point, to the rows around it.

    Parameters
    ----------
    estimator : Estimator or its name
        Any that takes sample weights. If it gives centiles, quantiles or densities, so does this.
    weighting : Weighting or its name
        ``"epanechnikov"``, ``"gaussian"``, ``"knn"``, ``"forest"``, or an instance.
    degree : 0 or 1
        0 takes the region to be constant within a window. 1, which check-loss estimators offer,
        lets it move linearly, and so removes most of the bias at edges and on slopes.
    adaptive : "auto" or bool
        False gives the plain weighted fits. True also merges copied rows, widens windows that fix
        no region, resizes the regions on held-out rows, and tries one linear fit if the rows are
        few. ``"auto"`` is True if the weighting is automatic.
    level : float or list of floats, optional
        By default, the estimator's.
    select_covariates : bool
        Whether to choose among the covariates if they are too many for the rows.
    n_jobs : int, optional
        Threads for tuning and prediction; by default, every core.

    Attributes
    ----------
    weighting_ : Weighting
        The fitted weighting, with its ``bandwidth_``, ``k_`` or ``leaf_size_``.
    linear_ : Estimator or None
        The fit to all rows that answers instead, if they are too few for windows.
    expansions_ : (L,) array
        The margin by which each level's regions are expanded, so that they hold that level of
        held-out rows. It is 0 unless the fit is adaptive, and the estimator declares `covers`.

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
    adaptive: Any = "auto"
    level: Any = None
    select_covariates: bool = qt.added(True)
    n_jobs: int | None = None
    estimator_: qt.Estimator = qt.fitted()
    weighting_: qt.Weighting = qt.fitted()
    degree_: int = qt.fitted()
    X_: qt.Matrix = qt.fitted()
    Y_: qt.Matrix = qt.fitted()
    weights_: qt.Vector = qt.fitted()
    expansions_: qt.Vector = qt.fitted()
    linear_: qt.Estimator | None = qt.fitted()
    adaptive_: bool = qt.fitted()
    furthest_level_: float = qt.fitted()
    state_version = 3
    state_shapes = (
        "X_: n p finite, Y_: n m finite, weights_: n finite, expansions_: L, weighting_: n p, "
        "weighting_.columns_: _ < p, linear_: L"
    )

    def fit_like(self, reference: Self | None, *data: Any) -> Self:
        """Tune the weighting and keep the data; the windows are fitted at prediction."""
        qt.check_choice(self.degree, "degree", (0, 1))
        for layer in qt.layers(self._inner()):
            if isinstance(layer, qt.Estimator) and not layer.reads_covariates:
                name = type(layer).__name__
                raise ValueError(
                    f"LocalQuantile fits each window's responses alone, but {name} needs whole "
                    f"rows. Nest them the other way: {name}(estimator=LocalQuantile(...))."
                )
        fresh = copy.copy(self)
        fresh.level = self._inner().level
        with self._workers():
            qt.Estimator.fit_like(fresh, reference, *data)
        fresh.level = self.level
        self.__dict__ = dict(vars(fresh))
        return self

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 2:
            renamed = {"adaptive_" if key == "mend_" else key: state[key] for key in state}
            return SampleQuantile.upgrade_state(renamed, 1)
        learnt = {"linear_": None, "mend_": False} if "expansions_" in state else {}
        return state | learnt | {"adaptive": "auto"}

    def check_size(self, n_outputs: int, has_covariates: bool) -> None:
        self._inner().check_size(n_outputs, False)

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        inner = self._inner()
        needed = inner.window_rows_needed(n_outputs, n_covariates * self.degree)
        if n_covariates and self._adapts() and fits_in_batches(inner):
            return min(needed, inner.rows_needed(n_outputs, 1))
        return needed

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.refit_arrays(sample, levels, None)

    def refit_arrays(self, sample: qt.Sample, levels: qt.Vector, reference: Self | None) -> None:
        self.estimator_, self.degree_ = self._inner(), int(self.degree)
        self.weighting_ = qt.resolve(self.weighting, qt.Weighting)
        self.linear_, self.expansions_, self.furthest_level_ = None, np.zeros(len(levels)), 1.0
        p, m = sample.X.shape[1], sample.Y.shape[1]
        self.adaptive_ = adaptive = self._adapts() and p > 0
        if adaptive:
            sample = sample.without_copies()
            related = 0 < sample.units.max() < len(sample.Y) - 1
            sample = attrs.evolve(sample, groups=sample.units if related else None)
        self.X_, self.Y_, self.weights_ = sample.X.copy(), sample.Y.copy(), sample.weights
        sample, n = attrs.evolve(sample, X=self.X_), len(sample.Y)
        if reference:
            self.weighting_, self.expansions_ = reference.weighting_, reference.expansions_
            if (linear := reference.linear_) is not None:
                Y = dict(zip(sample.names, sample.Y.T, strict=True))
                self.linear_ = linear.reweighted(sample.X, Y, sample.weights, sample.groups)
            return
        needed = self.estimator_.window_rows_needed(m, p * self.degree_)
        if qt.effective_size(sample.weights) < min(self.estimator_.rows_needed(m, 0), n / 2):
            raise ValueError("sample_weight leaves too few rows to fill a window.")
        tuning = _clipped(sample, self.estimator_.far_rows(sample))
        task = qt.LocalTask(tuning, self.covariates_, self.degree_, needed, float(levels.max()))
        few = (
            adaptive and fits_in_batches(self.estimator_) and n < FEW_WINDOWS * task.smallest_window
        )
        if p and not (few and n < needed):
            self.weighting_ = self.weighting_.fit_task(task)
        grouped = attrs.evolve(
            self._fits, sample=attrs.evolve(self._fits.sample, groups=sample.groups)
        )
        if few and (n < needed or linear_is_better(grouped)):
            self.linear_ = fit_linear(self.estimator_, sample, levels)
            self.furthest_level_ = self.linear_.furthest_level()
            return
        self._fits.check_settings()
        verified = 0.0
        if adaptive and self.estimator_.covers in ("exactly", "at least"):
            self.expansions_, verified = held_out_expansions(grouped)
        if levels.max() > verified and levels.max() > (supported := self._supported_level()):
            self.furthest_level_ = max(verified, supported)

    def furthest_level(self) -> float:
        return self.furthest_level_

    def quantile_rows(self, n_rows: float) -> float | None:
        counted = self.estimator_.quantile_rows(n_rows)
        return self._fits.window_sizes[0] if counted and self.linear_ is None else counted

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        if self.linear_ is not None:
            with qt.ignore_extrapolation():
                return self.linear_.predict_region(X)
        with self._workers():
            region = self._fits.regions(X, np.arange(len(X)))
        return region.expand(self.expansions_[:, None]) if self.expansions_.any() else region

    @qt.passed_on
    def predict_distribution(self, X: Any = None) -> qt.PredictiveDistribution:
        """Return the distribution of the fit to each row's window."""
        query = self.check_query(X)

        @functools.lru_cache(KEPT_FITS)
        def fit(row: int) -> qt.PredictiveDistribution:
            return self._fits.model(query.X[[row]], row).predict_distribution()  # type: ignore[no-any-return]

        seen = attrs.evolve(query, X=query.X[:, self._fits.columns])
        labels: dict[str, Any] = {"names": self.names_, "query": seen, "n_jobs": self.n_jobs}
        return WindowDistribution(
            lambda rows: fit(rows[0]).take(0 * rows), np.arange(len(query.X)), **labels
        )

    @qt.passed_on
    def centile(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return each row's centile under the fit to its window, which may be calibrated: (n,)."""
        X, Y = qt.split_arguments(X, Y)
        query, values = self.check_query(X), qt.read_outcomes(Y, "Y", self.names_)[0]
        qt.check_aligned(query.row_labels, Y=Y)
        qt.check_lengths("Y", len(values), "X", len(query.X) if query.has_rows else len(values))
        X = np.broadcast_to(query.X, (len(values), query.X.shape[1]))

        def task(_: qt.Matrix, rows: qt.Indices) -> qt.Array:
            model = self._fits.model(X[rows[0, :1]], rows[0, 0])
            return np.atleast_2d(model.centile(None, values[rows[0]]))

        return map_distinct(
            task, X[:, self._fits.columns], np.arange(len(X)), most=1, n_jobs=self.n_jobs
        )

    @qt.passed_on
    def row_duals(self, X: Any = None) -> qt.Array:
        """Return the duals of the rows ``Y_`` in each query's window: a region's shape + (n,).

        They are as in `EllipticalQuantile.row_duals`, and 0 outside the window.
        """
        query = self.check_query(X)
        if self.linear_ is not None:
            raise ValueError("The rows were too few for windows; ask linear_, or adaptive=False.")
        duals = np.stack([self._fits.duals(at[None], i) for i, at in enumerate(query.X)], axis=1)
        return duals.reshape(*self.level_.shape, *query.X.shape[: query.has_rows], -1)

    @qt.passed_on
    def outliers(self, X: Any = None, Y: Any = None) -> qt.Mask:
        """Mark the rows that a robust fit to their own window would take for outliers: (n,)."""
        self.require_fitted()
        if not self.estimator_.get_params().get("robust"):
            raise ValueError("This fit has no rule for outliers; fit again with robust=True.")
        rows = qt.Rows.read(X, Y, names=self.names_)
        X = np.broadcast_to(self.check_query(rows.X).X, (len(rows), self.X_.shape[1]))
        if self.linear_ is not None:
            return self.linear_.outliers(X, rows.values)  # type: ignore[attr-defined]
        return map_distinct(self._fits.outliers, X, rows.values, most=1, n_jobs=self.n_jobs) > 0

    @property
    def wrapped(self) -> qt.Estimator:
        """The estimator that is fitted to each window."""
        return self.estimator_ if self.__sklearn_is_fitted__() else self._inner()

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
    def _fits(self) -> LocalFits:
        X, columns, levels = self.X_, self.weighting_.used_columns(), self.level_.ravel()
        columns = np.arange(X.shape[1]) if columns is None else columns
        seen = X.take(columns, axis=1) if len(columns) < X.shape[1] else X
        sample = qt.Sample(seen, self.Y_, self.weights_, self.names_)
        return LocalFits(
            self.estimator_,
            self.weighting_,
            X,
            sample,
            columns,
            levels,
            self.degree_,
            self.adaptive_,
        )

    def _supported_level(self) -> float:
        """Return the level beyond which a smallish window need have no row outside."""
        layers = qt.layers(self.estimator_)
        inner = next(each for each in layers if not isinstance(each, qt.Wrapper) or each.calibrates)
        if not isinstance(inner, SampleQuantile):
            return 1.0
        on_contour = inner.contour_rows(self.Y_.shape[1], len(self._fits.columns) * self.degree_)
        return supported_level(self._fits.window_sizes[0], on_contour)

    def _adapts(self) -> bool:
        qt.check_choice(self.adaptive, "adaptive", ("auto", True, False))
        automatic = qt.resolve(self.weighting, qt.Weighting).is_automatic()
        return automatic if self.adaptive == "auto" else bool(self.adaptive)

    def _workers(self) -> Any:
        """Return a context in which `n_jobs` binds the weighting and the solver too."""
        if self.n_jobs is None:
            return contextlib.nullcontext()
        return joblib.parallel_config(n_jobs=qt.worker_count(self.n_jobs))

    def _inner(self) -> qt.Estimator:
        """Return an unfitted copy of the estimator, at this one's level if it has one."""
        inner: qt.Estimator = clone(qt.resolve(self.estimator, qt.Estimator))
        levels = (
            layer.level for layer in (self, *qt.layers(inner)) if isinstance(layer, qt.Estimator)
        )
        inner.level = next((level for level in levels if level is not None), None)
        return inner


def _clipped(sample: qt.Sample, far: qt.Mask) -> qt.Sample:
    """Pull the `far` rows' responses into the range of the others."""
    if not far.any():
        return sample
    near = sample.Y[~far]
    return attrs.evolve(sample, Y=sample.Y.clip(near.min(axis=0), near.max(axis=0)))
