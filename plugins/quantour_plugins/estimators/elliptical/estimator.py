"""The estimator of elliptical quantiles."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from scipy.sparse import csr_array

import quantour as qt
from quantour_plugins.estimators.elliptical.convex import Fit, fit_convex
from quantour_plugins.estimators.elliptical.degeneracy import refuse_two_values
from quantour_plugins.estimators.elliptical.equalities import Equalities
from quantour_plugins.estimators.elliptical.feasibility import require_choice_of_shape
from quantour_plugins.estimators.elliptical.outliers import OutlierRule, without
from quantour_plugins.estimators.elliptical.quadrics import ellipsoids, enlarged
from quantour_plugins.estimators.elliptical.regression import (
    Choices,
    fit_regression,
    has_free_shape,
)
from quantour_plugins.estimators.elliptical.sizes import SizeCurve
from quantour_plugins.estimators.elliptical.tables import table
from quantour_plugins.estimators.elliptical.windows import fit_windows, pose_windows
from quantour_plugins.estimators.overshoot import center_limits, checked_rows, no_limits, shifts
from quantour_plugins.estimators.sample_quantile import SampleQuantile

MOST_OUTPUTS, MOST_PARAMETERS = 50, 3000


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class EllipticalQuantile(SampleQuantile):
    """The ellipsoid y'Ay + y'b <= c that minimises the check loss (Hlubinka and Šiman 2013).

    It holds the share `level` of the training weight. With covariates its centre is linear in
    them, its size varies with them, and its shape is fixed. Where the rows are too few for
    that fit, or it strays far from them, the centre and the shape come from least squares instead.

    Parameters
    ----------
    level : float or sequence of floats
    constraints : name, Constraint, or a list of them
        A list without one of ``"c1"`` to ``"c4"`` gets ``"c2"``.
    solver : name or Solver
        ``"auto"`` is ``"native"`` where that takes the constraints, and ``"clarabel"`` otherwise.
    robust : bool
        Keep far rows out of the loss, up to a quarter of all. They count as outside, so `level` is
        still a share of all rows.

    Attributes
    ----------
    objective_ : float or (L,) array
        The weighted mean check loss.
    solution_ : Solution
        The solver, its iterations, the duality gap and the Lagrange multipliers.
    least_squares_ : (L,) array of bool
        The levels at which least squares took the convex fit's place.
    outlier_share_ : float
        The share of the weight that a robust fit left out of the loss.

    Examples
    --------
    >>> bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
    >>> region = EllipticalQuantile(level=[0.5, 0.9]).fit(bills).predict_region()
    >>> region.contains(bills).mean(axis=1).round(1)
    array([0.5, 0.9])
    """

    covers = "exactly"
    reads_any_order = True

    level: float | Sequence[float] = 0.9
    select_covariates: bool = qt.added(True)
    constraints: str | qt.Constraint | Sequence[str | qt.Constraint] = "c2"
    solver: str | qt.Solver = "auto"
    robust: bool = False
    matrix_: qt.Array = qt.fitted()
    center_: qt.Array = qt.fitted()
    size_: SizeCurve | qt.Vector = qt.fitted()
    solution_: qt.Solution = qt.fitted()
    objective_: float | qt.Vector = qt.fitted()
    least_squares_: qt.Mask = qt.fitted()
    limits_: qt.Array = qt.fitted()
    outlier_share_: float = qt.fitted()
    outlier_rule_: OutlierRule | None = qt.fitted()
    choices_: Choices | None = qt.fitted(saved=False)
    state_shapes = (
        "matrix_: L m m, center_: L 1+p m, size_: L p=p, least_squares_: L bool, "
        "limits_: 4 L 1 m, outlier_rule_: p m k=1"
    )
    state_version = 3

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            state["robust"] = False
        if "matrix_" not in state:
            return state
        if version == 2:
            return super().upgrade_state(state, version) | {"outlier_rule_": None}
        L, m, _ = state["matrix_"].shape
        state["outlier_share_"] = 0.0
        return state | {"least_squares_": np.zeros(L, dtype=bool), "limits_": no_limits(L, m)}

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        convex = self.window_rows_needed(n_outputs, n_covariates)
        if n_covariates and has_free_shape(qt.ConstraintSystem.read(self.constraints, n_outputs)):
            return min(convex, 2 * (n_outputs + 1) + n_covariates)
        return convex

    def window_rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        m, p, curved = n_outputs, n_covariates, min(n_outputs, n_covariates)
        if m > MOST_OUTPUTS:
            raise ValueError(f"Y has {m} columns; the limit for an ellipsoid is {MOST_OUTPUTS}.")
        extra = (m + 1) * p + curved * (curved + 1) // 2
        if m * (m + 3) // 2 + extra > MOST_PARAMETERS:
            raise ValueError(
                f"{m} responses and {p} covariates make {m * (m + 3) // 2 + extra} parameters; "
                f"the limit for an ellipsoid is {MOST_PARAMETERS}."
            )
        equalities = Equalities.of(qt.ConstraintSystem.read(self.constraints, m))
        return max(len(equalities.matrices) + len(equalities.free), m) + 1 + extra

    def contour_rows(self, n_outputs: int, n_covariates: int) -> float:
        return self.window_rows_needed(n_outputs, n_covariates)

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.refit_arrays(sample, levels, None)

    def refit_arrays(self, sample: qt.Sample, levels: qt.Vector, reference: Self | None) -> None:
        self.outlier_rule_ = OutlierRule.of(sample) if self._is_robust() else None
        far = _far(self.outlier_rule_, sample)
        fit, self.choices_ = self._fit(
            sample, levels, far, reference.choices_ if reference else None
        )
        self.matrix_, self.center_, self.size_, solution, _ = fit
        self.limits_ = no_limits(len(levels), sample.Y.shape[1])
        if self.choices_ is None:
            self.size_, self.least_squares_ = fit.size[:, 0, 0], np.zeros(len(levels), dtype=bool)
        else:
            self.least_squares_ = self.choices_.least_squares
            if not qt.ConstraintSystem.read(self.constraints, sample.Y.shape[1]).cones_on_b():
                near = sample.take(~far) if far.any() else sample
                centers = self._centers(checked_rows(near) - fit.size.origin)
                self.limits_ = center_limits(centers, near.Y)
        self.solution_ = solution if self.level_.ndim else solution.first()
        self.objective_, self.outlier_share_ = self.solution_.objective, 0.0
        if far.any():
            self._count_outside(sample, levels, far)
        # Least squares takes its size from one cross-validated distance.
        self.check_levels(sample, levels, on_contour=int(self.least_squares_[levels.argmax()]))

    def far_rows(self, sample: qt.Sample) -> qt.Mask:
        return _far(OutlierRule.of(sample) if self._is_robust() else None, sample)

    def outliers(self, X: Any = None, Y: Any = None) -> qt.Mask:
        """Mark the rows that a robust fit took for outliers, or would take if new: (n,)."""
        sample = self._read(X, Y, None)
        if self.outlier_rule_ is None:
            raise ValueError("This fit has no rule for outliers; fit again with robust=True.")
        return _far(self.outlier_rule_, sample)

    def row_duals(self, X: Any = None, Y: Any = None, sample_weight: Any = None) -> qt.Array:
        """Return the paper's v, the multiplier of each row's residual: (L, n), or (n,).

        It is the row's weight times τ outside the contour, times τ - 1 inside, and in between on
        it; the weights have mean 1. A robust fit's outliers get 0, and a level that least squares
        fitted gets NaN. A model holds no rows, so this takes those of ``fit``, and solves again.
        """
        rows = self._read(X, Y, sample_weight)
        sample = rows.take(counted := np.flatnonzero(rows.weights))
        levels, far = self.level_.ravel(), self.far_rows(sample)
        duals = np.zeros((len(levels), len(rows.Y)))
        for i, design in enumerate(self._fit(sample, levels, far)[0].designs):
            duals[i, counted[~far]] = self._duals(design, levels[[i]]) if design else np.nan
        return duals.reshape(*self.level_.shape, -1)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> "qt.Ellipsoid":
        centers, kappa = self._centers_and_sizes(X)
        return ellipsoids(centers, self.matrix_[:, None], kappa, levels)

    def judge(self, X: qt.Matrix, Y: qt.Matrix) -> qt.Verdict:
        centers, kappa = self._centers_and_sizes(X)
        offsets, kappa = (
            (Y - centers).transpose(0, 2, 1),
            enlarged(centers, self.matrix_[:, None], kappa),
        )
        forms = (offsets * (self.matrix_ @ offsets)).sum(axis=1)
        margins = (forms - kappa) / np.where(kappa > 0, kappa, 1)
        top = self.level_.argmax()
        reach = 1.3 * np.sqrt(kappa[top][:, None] * np.linalg.inv(self.matrix_[top]).diagonal())
        return qt.Verdict(margins, np.stack([centers[top] - reach, centers[top] + reach], axis=1))

    def fit_local(
        self,
        sample: qt.Sample,
        windows: csr_array,
        at: qt.Matrix,
        levels: qt.Vector,
        degree: int = 0,
    ) -> qt.Region:
        system = self._system(sample.Y.shape[1], regression=degree > 0)
        points = at if degree else None
        fits = fit_windows(sample, windows, points, levels, system, self.solver, self._is_robust())
        return ellipsoids(*fits, levels)

    def window_duals(
        self,
        sample: qt.Sample,
        windows: csr_array,
        at: qt.Matrix,
        levels: qt.Vector,
        degree: int = 0,
    ) -> qt.Matrix:
        """Return the (L, N) duals of the entries of `windows`, in the problems of `fit_local`."""
        system = self._system(sample.Y.shape[1], regression=degree > 0)
        posed = pose_windows(sample, windows, at if degree else None, system, self._is_robust())
        duals = np.zeros((len(levels), windows.nnz))
        duals[:, ~posed.far] = self._duals(posed.design, levels)
        return duals

    def summary_lines(self) -> dict[str, str]:
        solution = self.solution_
        lines = {
            "constraints": ", ".join(solution.multipliers),
            "objective": ", ".join(f"{value:.6g}" for value in np.ravel(solution.objective)),
            "solver": f"{solution.solver}, duality gap {np.max(solution.gap):.0e}",
        }
        if self.least_squares_.all():
            del lines["solver"]
        if isinstance(self.size_, SizeCurve):
            forms = np.where(self.size_.logged, "log-additive", "quadratic")
            lines["size in x"] = ", ".join(forms)
            lines["fitted by"] = ", ".join(
                np.where(self.least_squares_, "least squares", "check loss")
            )
        if self.robust:
            lines["outliers"] = f"{self.outlier_share_:.2%} of the weight, kept out of the loss"
        return lines

    def describe_region(self, level: int, t: float = 0.0) -> str:
        origin = self.size_.origin if isinstance(self.size_, SizeCurve) else np.zeros(0)
        region = self.predict_arrays(origin[None], self.level_.ravel()).take(level, 0).expand(t)
        return table(region, self.center_[level, 1:], self.names_, self.covariates_.terms)

    def _read(self, X: Any, Y: Any, sample_weight: Any) -> qt.Sample:
        self.require_fitted()
        rows = qt.Rows.read(X, Y, sample_weight, names=self.names_)
        X = self.check_query(rows.X).X
        X = np.broadcast_to(X, (len(rows), X.shape[1]))
        return qt.Sample(X, rows.values, rows.weights, rows.names)

    def _is_robust(self) -> bool:
        qt.check_choice(self.robust, "robust", (True, False))
        return bool(self.robust)

    def _fit(
        self, sample: qt.Sample, levels: qt.Vector, far: qt.Mask, given: Choices | None = None
    ) -> tuple[Fit, Choices | None]:
        """Fit the rows that are not `far`, and return a regression's `Choices` too."""
        m, p = sample.Y.shape[1], sample.X.shape[1]
        system = self._system(m, regression=p > 0)
        if not system.cones:
            refuse_two_values(sample)
        if far.any():
            sample = without(sample, far, self.rows_needed(m, p))
        if not p:
            return fit_convex(sample, levels, system, self.solver), None
        needed = self.window_rows_needed(m, p)
        return fit_regression(sample, levels, system, self.solver, needed, given)

    def _count_outside(self, sample: qt.Sample, levels: qt.Vector, far: qt.Mask) -> None:
        """Enlarge the regions, which hold their levels of the near rows, to hold those of all."""
        self.outlier_share_, weights = float(sample.weights @ far / len(far)), sample.weights
        ratios = 1 + self.predict_arrays(sample.X, levels).margin(sample.Y)
        factors = np.array(
            [
                qt.weighted_quantile(ratio, weights, level)
                / qt.weighted_quantile(ratio[~far], weights[~far], level)
                for ratio, level in zip(ratios, levels, strict=True)
            ]
        )
        size = self.size_
        self.size_ = size.times(factors) if isinstance(size, SizeCurve) else size * factors

    def _duals(self, design: qt.Design, levels: qt.Vector) -> qt.Matrix:
        return qt.row_duals(design, levels, qt.choose_solver(self.solver, design.space))

    def _centers_and_sizes(self, X: qt.Matrix) -> tuple[qt.Array, qt.Matrix]:
        if isinstance(self.size_, SizeCurve):
            return self._centers(X - self.size_.origin), self.size_(X)
        return self._centers(X), np.repeat(self.size_[:, None], len(X), axis=1)

    def _centers(self, X: qt.Matrix) -> qt.Array:
        centers = self.center_[:, :1] + X @ self.center_[:, 1:]
        return centers if np.isinf(self.limits_).all() else centers + shifts(centers, self.limits_)

    def _system(self, m: int, regression: bool) -> qt.ConstraintSystem:
        system = qt.ConstraintSystem.read(self.constraints, m)
        for cone in system.cones_on_b() if regression else ():
            if cone.cone is not qt.Zero:
                raise ValueError(
                    f"The constraint {cone.source!r} is an inequality on b, which cannot hold for "
                    "every x; use it without covariates, or in LocalQuantile with degree=0."
                )
        require_choice_of_shape(system)
        return system


def _far(rule: OutlierRule | None, sample: qt.Sample) -> qt.Mask:
    return rule.far(sample.X.T, sample.Y.T) if rule else np.zeros(len(sample.Y), dtype=bool)
