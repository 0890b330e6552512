"""Wald tests on elliptical quantiles, whose covariance comes from a batch of resamples.

Unlike the asymptotic covariance, that needs no estimate of the density on the contour.
"""

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from scipy import linalg, sparse, special

from quantour import registry
from quantour.arrays import Array, Matrix, Vector
from quantour.errors import WindowError
from quantour.inputs.directions import check_direction
from quantour.inputs.sample import Sample, effective_size, whitener
from quantour.inputs.settings import (
    check_choice,
    check_count,
    check_level,
    check_seed,
    random_stream,
)
from quantour.inputs.training import check_training
from quantour.interfaces.cones import Zero
from quantour.problems.constraints import ConstraintSystem
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map
from quantour.transforms import spread_ties

NUMBERS_AT_ONCE, ROTATIONS = 2**18, 256
# With fewer rows on either side of a contour, its fits to halves of them are far from normal.
FEWEST_BEYOND = 10
MIRRORS = ("axial", "hyperplane")


@attrs.frozen
class TestResult:
    """The outcome of a test. A small `p_value` speaks against the hypothesis.

    Attributes
    ----------
    statistic : float
        Wald's, which in large samples is χ² with `degrees_of_freedom` if the hypothesis holds.
    p_value : float
    degrees_of_freedom : int
    """

    __test__ = False

    statistic: float
    p_value: float
    degrees_of_freedom: int


def constraint_test(
    Y: Any,
    constraints: Any,
    level: Any = 0.5,
    n_resamples: int = 500,
    random_state: Any = 0,
    *,
    sample_weight: Any = None,
    groups: Any = None,
) -> TestResult:
    """Test that the population's elliptical quantile meets some equality constraints.

    The covariance is that of fits to random halves of the rows, which vary about the whole fit as
    that does about the truth. The p-value is from Hotelling's distribution.

    Parameters
    ----------
    Y : (n, m) array or data frame
    constraints : name, Constraint, or a list of them
        Any whose cones are all `Zero`. A normalisation among them is imposed, not tested.
    level : float or list of floats
        Several levels are tested jointly.
    sample_weight, groups : (n,) arrays, optional
        As for ``fit``. A group's rows are resampled together, and so are copies of a row.

    Examples
    --------
    >>> Y = np.random.default_rng(0).normal(size=(500, 2)) * [1, 2]
    >>> [constraint_test(Y, name).p_value < 0.01 for name in ("diagonal", "spherical")]
    [False, True]
    """
    fits = _Fits.read(Y, level, n_resamples, random_state, sample_weight, groups)
    Y, weights, units = fits.sample.Y, fits.sample.weights, fits.sample.units
    system = ConstraintSystem.read(constraints, Y.shape[1])
    slopes, constants = _equalities(system)
    level = fits.levels[np.abs(fits.levels - 0.5).argmax()]
    if round(fits.n_rows) < (needed := round(FEWEST_BEYOND / min(level, 1 - level), 6)):
        raise ValueError(
            f"A test at level {level} needs {math.ceil(needed):,} rows to keep its error rate, and "
            f"these count as {fits.n_rows:,.0f}. Use more rows, or a level nearer 0.5."
        )

    def halves(count: int, rng: np.random.Generator) -> tuple[Matrix, Any]:
        half = np.tile(np.arange(units.max() + 1) % 2, (count, 1))
        return Y, sparse.csr_array(rng.permuted(half, axis=1)[:, units] * weights)

    A, center = fits.run(Y, halves, "c4" if "c4" in system.normalisations.values() else "c2")
    parameters = np.concatenate([_triangles(A), -2 * (A @ center[..., None])[..., 0]], axis=-1)
    departures = (parameters @ slopes.T + constants).reshape(len(A), -1)
    standard = whitener(np.atleast_2d(np.cov(departures[1:].T))) @ departures[0]
    statistic, q = float(standard @ standard), len(standard)
    freedom = fits.freedom(q)
    rest = freedom - q + 1
    return TestResult(statistic, float(special.fdtrc(q, rest, statistic * rest / freedom / q)), q)


def symmetry_test(
    Y: Any,
    kind: str = "central",
    n_resamples: int = 500,
    random_state: Any = 0,
    *,
    direction: Any = None,
    level: Any = (0.2, 0.8),
    sample_weight: Any = None,
    groups: Any = None,
) -> TestResult:
    """Test that a distribution is symmetric about an unknown centre.

    The p-value is the statistic's rank among those of resamples in which the hypothesis holds:
    each row is reflected or rotated about the mean at random.

    Parameters
    ----------
    Y : (n, m) array or data frame
    kind : {"central", "elliptical", "spherical", "axial", "hyperplane"}
        The elliptical quantiles of all levels then have one centre; one shape as well; and that
        shape is a ball (Hlubinka and Šiman 2013, Theorem 2). Under the last two, every
        quantile is its own mirror image in one axis or hyperplane.
    direction : (m,) array, or weights by response
        That of the axis, or the normal of the hyperplane. Their position is unknown.
    level : list of floats
        The levels to compare, at least two.
    sample_weight, groups : (n,) arrays, optional
        As for `constraint_test`.

    Examples
    --------
    >>> symmetry_test(np.random.default_rng(0).gamma(2, size=(500, 2))).p_value < 0.01
    True
    """
    check_choice(kind, "kind", ("central", "elliptical", "spherical", *MIRRORS))
    if (kind in MIRRORS) == (direction is None):
        raise ValueError(f"The kinds {list(MIRRORS)} need a direction, and the others take none.")
    fits = _Fits.read(Y, level, n_resamples, random_state, sample_weight, groups)
    if len(fits.levels) < 2:
        raise ValueError(f"level must list at least two levels to compare; got {level!r}.")
    sample, (mean, covariance) = fits.sample, fits.sample.moments
    n, m = sample.Y.shape
    basis, flipped = np.eye(m) if kind == "spherical" else whitener(covariance), m
    if kind in MIRRORS:
        basis, flipped = _mirror(kind, check_direction(direction, sample.names), covariance)
    Z = (sample.Y - mean) @ basis.T

    def turned(count: int, rng: np.random.Generator) -> tuple[Matrix, Any]:
        maps = np.eye(m)[None]
        if kind in ("elliptical", "spherical"):
            left, _, right = np.linalg.svd(rng.normal(size=(ROTATIONS, m, m)))
            maps = left @ right
        maps = np.concatenate([maps, maps * np.where(np.arange(m) < flipped, -1, 1)])
        chosen = rng.integers(len(maps), size=(count, sample.units.max() + 1))[:, sample.units]
        moved = np.einsum("knij,nj->kni", maps[chosen], Z)
        arrays = np.tile(sample.weights, count), np.arange(count * n), n * np.arange(count + 1)
        return moved.reshape(-1, m), sparse.csr_array(arrays)

    A, center = fits.run(Z, turned)
    parts = [np.diff(center, axis=1)[..., :flipped], A[..., :flipped, flipped:]]
    if kind in ("elliptical", "spherical"):
        values, vectors = np.linalg.eigh(A)
        # The logarithm of a shape has no trace, which fixes its last entry.
        shapes = _triangles(vectors * np.log(values.clip(1e-300))[..., None, :] @ vectors.mT)
        parts.append((np.diff(shapes, axis=1) if kind == "elliptical" else shapes)[..., :-1])
    departures = np.hstack([part.reshape(len(A), -1) for part in parts])
    fits.freedom(q := departures.shape[1])
    # The sample counts in the covariance as a resample does, so that they stay exchangeable.
    leverages = ((departures @ whitener(departures.T @ departures).T) ** 2).sum(axis=1)
    statistic = fits.n_resamples * leverages[0] / max(1 - leverages[0], 1e-16)
    return TestResult(float(statistic), float(np.mean(leverages >= leverages[0])), q)


@attrs.frozen(eq=False)
class _Fits:
    """The checked arguments of a test, and the elliptical fits that it needs.

    `n_rows` is their effective number, in which copies count once.
    """

    sample: Sample
    n_rows: float
    levels: Vector
    n_resamples: int
    seed: int

    @classmethod
    def read(cls, Y: Any, level: Any, n_resamples: int, seed: Any, *columns: Any) -> "_Fits":
        sample, levels = check_training(None, Y, *columns)[0], np.unique(check_level(level))
        needed = registry.create("estimator", "elliptical").rows_needed(sample.Y.shape[1], 0)
        sample.require_rows(needed, "an ellipsoid")
        sample.require_spread()
        count = check_count(n_resamples, "n_resamples", least=2)
        n_rows = effective_size(sample.without_copies().weights)
        return cls(_unrounded(sample), n_rows, levels, count, check_seed(seed))

    def run(
        self, Y: Matrix, resample: Callable[..., tuple[Matrix, Any]], scale: str = "c2"
    ) -> tuple[Array, Array]:
        """Return the (1 + B, L) matrices and centres of `Y`, and then of the resamples.

        ``resample(k, rng)`` gives rows, and a CSR array with k sets of weights for them.
        """
        names, (n, m) = self.sample.names, Y.shape
        model = registry.create("estimator", "elliptical")
        model.set_params(level=self.levels, constraints=scale)
        model.fit(dict(zip(names, Y.T, strict=True)), sample_weight=self.sample.weights)

        def fit(some: slice) -> Any:
            count = len(range(self.n_resamples)[some])
            rows, windows = resample(count, random_stream(self.seed, 16, some.start))
            if np.diff(windows.indptr).min() < model.rows_needed(m, 0):
                raise WindowError("A resample is too small.", [])
            sample = Sample(rows[:, :0], rows, np.ones(len(rows)), names)
            return model.fit_local(sample, windows, np.zeros((count, 0)), self.levels)

        try:
            fits = parallel_map(fit, batches(self.n_resamples, n * m * m, NUMBERS_AT_ONCE))
        except WindowError as error:
            raise ValueError(
                "Y has too few distinct rows or groups: some resamples fix no ellipsoid, for which "
                f"half of the data must hold {model.rows_needed(m, 0)} rows."
            ) from error
        regions = [model.predict_region().batched(), *fits]
        A, center = np.hstack([r.matrix for r in regions]), np.hstack([r.center for r in regions])
        return A.swapaxes(0, 1), center.swapaxes(0, 1)

    def freedom(self, q: int) -> float:
        """Return the degrees of freedom of a covariance of q departures, or refuse too few.

        It is noisy twice over: the resamples are few, and so may the independent units be.
        """
        size = effective_size(np.bincount(self.sample.units, self.sample.weights).astype(float))
        freedom = 1 / (1 / (self.n_resamples - 1) + 1 / max(size - 1, 1e-9))
        if not 0 < q < freedom:
            raise ValueError(
                f"{self.n_resamples} resamples of {size:.0f} effective rows or groups are too few "
                f"for this test; n_resamples and that number must be well above {max(q, 1)}."
            )
        return freedom


def _mirror(kind: str, direction: Vector, covariance: Matrix) -> tuple[Matrix, int]:
    """Return standardised coordinates, as rows, and how many of the first a reflection negates."""
    if len(direction) < 2:
        raise ValueError(f"kind={kind!r} needs two responses or more; use 'central' for one.")
    along, across = direction[None], linalg.null_space(direction[None]).T
    blocks = (along, across) if kind == "hyperplane" else (across, along)
    return np.vstack([whitener(B @ covariance @ B.T) @ B for B in blocks]), len(blocks[0])


def _unrounded(sample: Sample) -> Sample:
    """Spread tied values over their rounding step, since no lattice has the symmetries tested."""
    for name, column in zip(sample.names, sample.Y.T, strict=True):
        values, codes = np.unique_inverse(column)
        shares = np.bincount(codes, sample.weights) / len(column)
        if shares.max() >= 0.5:
            raise ValueError(
                f"Y column {name!r} is {values[shares.argmax()]:g} in {shares.max():.0%} of the "
                "rows, which is too coarse for a test of its shape; drop it, or measure it finer."
            )
    Y = spread_ties(sample.Y, random_stream(0), sample.weights)
    return attrs.evolve(sample, Y=Y, groups=sample.units)


def _equalities(system: ConstraintSystem) -> tuple[Matrix, Vector]:
    """Return G and h such that the constraints say G (upper triangle of A, b) + h = 0."""
    for cone in system.cones:
        if cone.cone is not Zero:
            raise ValueError(f"The constraint {cone.source!r} is no equality, so it has no test.")
    n_main = system.n_outputs * (system.n_outputs + 3) // 2
    table = np.vstack(
        [np.zeros((0, 1 + n_main + system.n_auxiliary))]
        + [np.column_stack([cone.constant.ravel(), cone.matrix]) for cone in system.cones]
    )
    # Each auxiliary variable uses up one equation.
    for j in range(1 + n_main, table.shape[1]):
        if table[:, j].any():
            pivot = table[np.abs(table[:, j]).argmax()]
            removed = np.outer(table[:, j] / pivot[j], pivot)
            table = np.where(np.isclose(table, removed, rtol=1e-10, atol=0), 0, table - removed)
    if not table.any():
        raise ValueError("constraints holds no equality to test, such as 'diagonal'.")
    return table[:, 1 : 1 + n_main], table[:, 0]


def _triangles(matrices: Array) -> Array:
    return matrices[..., *np.triu_indices(matrices.shape[-1])]
