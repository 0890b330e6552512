"""Each check passes a sound part that is written from scratch, and fails its broken variants."""

import attrs
import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour.testing import (
    check_calibrator,
    check_constraint,
    check_density,
    check_estimator,
    check_region,
    check_solver,
    check_weighting,
    check_wrapper,
)


@attrs.frozen(eq=False, repr=False)
class Cube(qt.Region):
    center: np.ndarray
    radius: np.ndarray
    fault: str = ""

    def compute_margin(self, points):
        return np.abs(points - self.center[:, :, None]).max(axis=-1) - self.radius[..., None]

    def compute_expansion(self, t):
        t = {"doubled": 2 * t, "finite": t.clip(-1e9, 1e9) * np.isfinite(t)}.get(self.fault, t)
        return attrs.evolve(self, radius=self.radius + t)

    def compute_bounds(self):
        reach = self.radius[..., None] * (0.8 if self.fault == "bounds" else 1)
        return self.center - reach, self.center + reach

    def compute_log_volume(self):
        return super().compute_log_volume() + 0.2 * (self.fault == "volume")

    def compute_boundary(self):
        return [curve / (1 + (self.fault == "boundary")) for curve in super().compute_boundary()]


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class CubeQuantile(qt.Estimator):
    level: object = 0.9
    fault: str = ""

    def fit_arrays(self, sample, levels):
        weights = np.ones(len(sample.Y)) if self.fault == "weights" else sample.weights
        levels = np.sort(levels) if self.fault == "order" else levels
        weights = 1 / weights if self.fault == "inverted" else weights
        levels = {"few": levels / 2, "many": levels**0.3}.get(self.fault, levels)
        self.slopes_ = np.linalg.lstsq(sample.X, sample.Y)[0] * (self.fault != "blind")
        errors = sample.Y - sample.X @ self.slopes_
        self.center_ = np.average(errors, axis=0, weights=weights)
        distances = np.abs(errors - self.center_).max(axis=1)
        self.radii_ = qt.weighted_quantile(distances, weights, levels)
        if self.fault == "seed":
            self.radii_ += np.random.default_rng().uniform(0, 0.1, 2)[: len(levels)]
        if self.fault == "input":
            sample.Y[0] += 1
        if self.fault == "stray":
            self.radii = self.radii_

    def predict_arrays(self, X, levels):
        radius = self.radii_[:, None] + np.zeros(len(X)) + X.std() * (self.fault == "batch")
        center = np.broadcast_to(self.center_ + X @ self.slopes_, (*radius.shape, 2))
        return Cube(center, radius, level=levels, n_rows=len(X))


@attrs.frozen
class Bell(qt.Weighting):
    fault: str = ""

    def weights(self, X, at):
        width = at.std() if self.fault == "batch" else 1
        weights = np.exp(-(((at[:, None] - X) / width) ** 2).sum(axis=-1))
        wrong = {"shape": weights.T, "sign": weights - 0.1, "inverted": 1 - weights}
        return (wrong | {"flat": weights**0}).get(self.fault, weights)

    def used_columns(self):
        return np.arange(1 if self.fault == "columns" else 2)

    def offsets(self, X, at):
        return X if self.fault == "offsets" else X - at


@attrs.frozen
class Rule(qt.Calibrator):
    fault: str = ""

    def rank(self, size, levels):
        return {"short": size, "wasteful": size * (2 - levels)}.get(self.fault, size + 1) * levels

    def level(self, size, below):
        return super().level(size, below) ** (1 + (self.fault == "centile"))


@attrs.frozen(eq=False)
class BySign(qt.CovariateCalibrator):
    fault: str = ""
    scores_: list = qt.learnt()

    def fit(self, X, scores, weights):
        return attrs.evolve(self, scores_=[scores[X[0] < 0], scores[X[0] >= 0]])

    def thresholds_at(self, X, levels):
        levels = 1 - levels if self.fault == "falling" else levels
        below, above = (np.quantile(each, levels) for each in self.scores_)
        return np.where(X[0] < 0, below, above) + X[0].std() * (self.fault == "batch")


@attrs.frozen
class Bounded(qt.Constraint):
    """tI ⪯ A ⪯ 100 tI, which only very flat rows bring to bear."""

    fault: str = ""
    n_auxiliary = 1

    def cones(self, A, b, t):
        cones = [qt.PSD(A - t[0] * np.eye(2)), qt.PSD(100 * t[0] * np.eye(2) - A)]
        return cones[1:] if self.fault == "idle" else cones


@attrs.frozen
class Wide(qt.Constraint):
    fault: str = ""

    def cones(self, A, b):
        value = {"square": A[0, 0] ** 2 - 1, "impossible": -np.trace(A) - 1, "idle": np.trace(A)}
        if self.fault == "empty":
            return []
        return [qt.Nonnegative(value.get(self.fault, A[1, 1] - 2 * A[0, 0]))]


@attrs.frozen
class Delegate(qt.Solver):
    fault: str = ""

    def decline(self, space):
        if self.fault == "idle":
            return "it never works."
        return None if self.fault == "cones" else qt.NativeSolver().decline(space)

    def solve(self, problem):
        if self.fault == "level":
            problem = attrs.evolve(problem, level=0.5)
        problem = attrs.evolve(problem, space=attrs.evolve(problem.space, cones=()))
        return qt.NativeSolver().solve(problem)


@attrs.frozen
class Normal(qt.Density):
    fault: str = ""
    m: int = 2
    mean: float = 0.0

    def fit(self, X, Y, sample_weight):
        mean = np.average(Y[:, 1], weights=None if self.fault == "weights" else sample_weight)
        return None if self.fault == "fit" else Normal(self.fault, 2, mean)

    def log_density(self, X, Y):
        return stats.norm.logpdf(Y, self.mean).sum(axis=-1) + 0.1 * (self.fault == "mass")

    def sample(self, X, size, rng):
        rng = np.random.default_rng() if self.fault == "stream" else rng
        return rng.normal(self.mean, 1 + 0.2 * (self.fault == "draws"), (len(X), size, self.m))

    def marginal(self, outputs):
        return Normal("mass" if self.fault == "marginal" else "", 1, self.mean)

    def condition(self, given):
        return Normal("mass" if self.fault == "condition" else "", 1, self.mean)


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Sheared(qt.MappedWrapper):
    estimator: object = qt.SuperlevelQuantile(density=qt.EMMixture(n_components=1), transform=None)
    level: object = None
    fault: str = ""

    def forward(self, Y):
        return Y @ [[2, 1], [0, 1]]

    def inverse(self, Z):
        return Z @ [[0.5, 0.5 if self.fault == "inverse" else -0.5], [0, 1]]

    def log_stretch(self, Z):
        return super().log_stretch(Z) * (self.fault != "jacobian")

    def predict_region(self, X=None):
        return super().predict_region(X).expand(-5 if self.fault == "empty" else 0)

    def centile(self, X=None, Y=None):
        return (self.estimator_ if self.fault == "centile" else super()).centile(X, Y)

    def explain(self, X=None, Y=None):
        return (self.estimator_ if self.fault == "explain" else super()).explain(X, Y)

    def log_density(self, X=None, Y=None):
        return super().log_density(X, Y) - np.log(2) * (self.fault == "density")

    def predict_quantile(self, *arguments):
        return (self.estimator_ if self.fault == "quantile" else super()).predict_quantile(
            *arguments
        )


def cube(fault):
    return Cube(np.zeros((2, 2)), np.array([1.0, 2.0]), fault, n_rows=2)


CASES = [
    (
        check_wrapper,
        lambda fault: Sheared(fault=fault),
        {
            "inverse": "undo forward",
            "empty": "cover",
            "centile": "its centile",
            "explain": "quantiles and centiles",
            "quantile": "quantiles and centiles",
            "jacobian": "volume",
            "density": "integrate to 1",
        },
    ),
    (
        check_region,
        cube,
        {
            "doubled": r"expand\(t\)",
            "finite": "whole space",
            "bounds": "bounds must hold",
            "volume": "volume",
            "boundary": "boundary",
        },
    ),
    (
        check_estimator,
        lambda fault: CubeQuantile(fault=fault),
        {
            "weights": "use the weights",
            "order": "order given",
            "seed": "same seed",
            "input": "modified",
            "stray": "radii",
            "batch": "other query rows",
            "inverted": "heavier rows",
            "few": "cover about their level",
            "many": "cover about their level",
            "blind": "follow the covariates",
        },
    ),
    (
        check_weighting,
        Bell,
        {
            "shape": "Expected shape",
            "sign": "not negative",
            "batch": "other query",
            "inverted": "nearer rows",
            "flat": "nearer rows",
            "columns": "used_columns",
            "offsets": "offset from itself",
        },
    ),
    (
        check_constraint,
        Wide,
        {"square": "affine", "impossible": "must satisfy", "idle": "rule out", "empty": "rule out"},
    ),
    (check_constraint, Bounded, {"idle": "rule out"}),
    (
        check_calibrator,
        Rule,
        {"short": "cover the level", "wasteful": "not much more", "centile": "from its centile"},
    ),
    (check_calibrator, BySign, {"falling": "nested", "batch": "other query rows"}),
    (
        check_solver,
        Delegate,
        {"idle": "some problem", "level": "an interval", "cones": "further cones"},
    ),
    (
        check_density,
        Normal,
        {
            "fit": "fitted copy",
            "mass": "integrate to 1",
            "stream": "generator given",
            "draws": "draws must follow",
            "weights": "must use sample_weight",
            "marginal": "marginal",
            "condition": "slice",
        },
    ),
]


@pytest.mark.parametrize(("check", "make", "faults"), CASES, ids=[c[0].__name__ for c in CASES])
def test_only_the_sound_part_passes(check, make, faults):
    check(make(""))
    for fault, complaint in faults.items():
        with pytest.raises(AssertionError, match=complaint):
            check(make(fault))


def test_a_field_without_the_batch_axes_is_named():
    with pytest.raises(AssertionError, match="center does not"):
        check_region(Cube(np.zeros((1, 5, 2)), np.ones((1, 2)), level=[0.9], n_rows=2))
