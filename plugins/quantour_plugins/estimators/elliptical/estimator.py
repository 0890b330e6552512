"""The estimator of elliptical quantiles."""

from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.convex import fit_convex
from quantour_plugins.estimators.elliptical.degeneracy import refuse_two_values
from quantour_plugins.estimators.elliptical.equalities import Equalities
from quantour_plugins.estimators.elliptical.feasibility import require_room
from quantour_plugins.estimators.elliptical.quadrics import ellipsoids
from quantour_plugins.estimators.elliptical.regression import fit_regression, has_free_shape
from quantour_plugins.estimators.elliptical.sizes import SizeCurve
from quantour_plugins.estimators.elliptical.windows import fit_windows
from quantour_plugins.estimators.overshoot import center_limits, checked_rows, no_limits, shifts

MOST_OUTPUTS, MOST_PARAMETERS = 50, 3000


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class EllipticalQuantile(qt.Estimator):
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

    Attributes
    ----------
    objective_ : float or (L,) array
        The weighted mean check loss.
    solution_ : Solution
        The solver, its iterations, the duality gap and the Lagrange multipliers.
    least_squares_ : (L,) array of bool
        The levels at which least squares took the convex fit's place.

    Examples
    --------
    >>> bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
    >>> region = EllipticalQuantile(level=[0.5, 0.9]).fit(bills).predict_region()
    >>> region.contains(bills).mean(axis=1).round(1)
    array([0.5, 0.9])
    """

    covers = "exactly"

    level: Any = 0.9
    constraints: Any = "c2"
    solver: Any = "auto"
    matrix_: qt.Array = qt.fitted()
    center_: qt.Array = qt.fitted()
    size_: SizeCurve | qt.Vector = qt.fitted()
    solution_: qt.Solution = qt.fitted()
    objective_: Any = qt.fitted()
    least_squares_: qt.Mask = qt.fitted()
    limits_: qt.Array = qt.fitted()
    state_shapes = (
        "matrix_: L m m, center_: L 1+p m, size_: L p=p, least_squares_: L bool, limits_: 4 L 1 m"
    )
    state_version = 2

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "matrix_" not in state:
            return state
        L, m, _ = state["matrix_"].shape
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

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        system = self._system(sample.Y.shape[1], regression=sample.X.shape[1] > 0)
        if not system.cones:
            refuse_two_values(sample)
        self.limits_ = no_limits(len(levels), sample.Y.shape[1])
        if sample.X.shape[1]:
            needed = self.window_rows_needed(sample.Y.shape[1], sample.X.shape[1])
            fit, self.least_squares_ = fit_regression(sample, levels, system, self.solver, needed)
            self.matrix_, self.center_, self.size_, solution = fit
            if not system.cones_on_b():
                centers = self._centers(checked_rows(sample) - fit.size.origin)
                self.limits_ = center_limits(centers, sample.Y)
        else:
            self.matrix_, self.center_, kappa, solution = fit_convex(
                sample, levels, system, self.solver
            )
            self.size_, self.least_squares_ = kappa[:, 0, 0], np.zeros(len(levels), dtype=bool)
        self.solution_ = solution if self.level_.ndim else solution.first()
        self.objective_ = self.solution_.objective

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        if isinstance(self.size_, SizeCurve):
            kappa, X = self.size_(X), X - self.size_.origin
        else:
            kappa = np.repeat(self.size_[:, None], len(X), axis=1)
        return ellipsoids(self._centers(X), self.matrix_[:, None], kappa, levels)

    def fit_local(
        self, sample: qt.Sample, windows: Any, at: qt.Matrix, levels: qt.Vector, degree: int = 0
    ) -> qt.Region:
        system = self._system(sample.Y.shape[1], regression=degree > 0)
        return fit_windows(sample, windows, at if degree else None, levels, system, self.solver)

    def summary_lines(self) -> dict[str, str]:
        solution = self.solution_
        lines = {
            "constraints": ", ".join(solution.multipliers),
            "objective": ", ".join(f"{value:.6g}" for value in np.ravel(solution.objective)),
            "solver": f"{solution.solver}, duality gap {np.max(solution.gap):.0e}",
        }
        if isinstance(self.size_, SizeCurve):
            forms = np.where(self.size_.logged, "log-additive", "quadratic")
            lines["size in x"] = ", ".join(forms)
            lines["fitted by"] = ", ".join(
                np.where(self.least_squares_, "least squares", "check loss")
            )
        return lines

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
        require_room(system)
        return system
