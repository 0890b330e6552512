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
from quantour_plugins.densities.mixture.copies import drop_copies
from quantour_plugins.estimators.local.resizing import held_out_expansions
from quantour_plugins.estimators.local.windows import LocalFits

# Up to this many copies of a row, as resampling makes, become one heavier row.
COPIES = 8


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
        The fitted weighting, with its ``bandwidth_``, ``k_`` or ``leaf_size_``.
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
    state_shapes = (
        "X_: n p finite, Y_: n m finite, weights_: n finite, expansions_: L, weighting_: n p, "
        "weighting_.columns_: _ < p"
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

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        return self._inner().rows_needed(n_outputs, n_covariates * self.degree)

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.estimator_, self.degree_ = self._inner(), int(self.degree)
        self.weighting_ = qt.resolve(self.weighting, qt.Weighting)
        if sample.X.shape[1] and self.weighting_.is_automatic():
            # A row is not held out while its copy stays in the window.
            sample = drop_copies(sample, COPIES)
        self.X_, self.Y_, self.weights_ = sample.X.copy(), sample.Y.copy(), sample.weights
        if p := sample.X.shape[1]:
            own = attrs.evolve(sample, X=self.X_)
            needed, top = self.rows_needed(sample.Y.shape[1], p), float(levels.max())
            task = qt.LocalTask(own, self.covariates_, self.degree_, needed, top)
            self.weighting_ = self.weighting_.fit_task(task)
        self._fits.rehearse()
        self.expansions_ = np.zeros(len(levels))
        if p and self.weighting_.is_automatic():
            self.expansions_ = held_out_expansions(self._fits)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        with self._workers():
            region = self._fits.regions(X, np.arange(len(X)))
        return region.expand(self.expansions_[:, None]) if self.expansions_.any() else region

    def summary_lines(self) -> dict[str, str]:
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
        X, columns = self.X_, self.weighting_.used_columns()
        columns = np.arange(X.shape[1]) if columns is None else columns
        seen = X.take(columns, axis=1) if len(columns) < X.shape[1] else X
        sample, levels = qt.Sample(seen, self.Y_, self.weights_, self.names_), self.level_.ravel()
        return LocalFits(self.estimator_, self.weighting_, X, sample, columns, levels, self.degree_)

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
