"""The smoothed transport map, and the size of its level sets."""

import functools
from typing import Self

import attrs
import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln, logit

import quantour as qt
from quantour_plugins.estimators.transport.matching import TARGETS, ball_points, match

# The smoothing, in units of the targets' squared spacing.
BLUR = 10.0
# The share of the rows that lie under the floor, and the penalty for each unit of log density.
SPARSE, PENALTY = 0.02, 0.3
PROBES, PROBE_SPREAD, STARTS, STEP = 2**13, 0.85, 2, 1e-5
HUBER_STEPS, UNTRIMMED, FURTHEST = 20, 0.95, 4
NO_COVARIATES = np.zeros((1, 0))


@attrs.frozen(eq=False, slots=False)
class RankMap(qt.Part):
    """F(z) = Σⱼ uⱼ softmaxⱼ((z'u − φ) / ε), which takes whitened residuals to the unit ball.

    The data fix F only where they lie. Its outer level sets have no end, and its inner ones span
    any hollow. So a point's radius is |F(z)|, plus a penalty where the density is under a floor.

    Attributes
    ----------
    mean, whitener : (m,) and (m, m) arrays
        z = whitener (residual − mean).
    targets, potentials, blur : (k, m) array, (k,) array and float
        u, φ and ε.
    density, floor : Density and float
        The density of z, and the logarithm at which the penalty begins.
    """

    mean: qt.Vector
    whitener: qt.Matrix
    targets: qt.Matrix
    potentials: qt.Vector
    blur: float
    density: qt.Density
    floor: float
    state_shapes = "mean: m, whitener: m m, targets: k m, potentials: k, density: m"

    @classmethod
    def learn(cls, residuals: qt.Matrix, weights: qt.Vector) -> Self:
        """Whiten and match. Far rows get Huber's weights, and the furthest no density."""
        m, trimmed = residuals.shape[1], weights
        for _ in range(HUBER_STEPS):
            mean, covariance = qt.weighted_moments(residuals, trimmed)
            whitener = qt.whitener(covariance * m)
            if len(whitener) < m:
                raise ValueError("The covariates determine a response exactly, so no region fits.")
            Z = (residuals - mean) @ whitener.T
            squares = (Z**2).sum(axis=1)
            # A point mass counts once, or all other rows might seem far.
            distinct, rows = np.unique(squares, return_index=True)
            bound = max(float(qt.weighted_quantile(distinct, weights[rows], UNTRIMMED)), 1)
            trimmed = weights * bound / squares.clip(bound)
            # Whitened, the squares have a mean of 1, unless a far row has just lost its weight.
            if trimmed @ squares > 0.8 * trimmed.sum():
                break
        near = squares <= FURTHEST**2 * bound
        blur = BLUR * min(qt.effective_size(weights), TARGETS) ** (-2 / max(m, 2))
        density = qt.EMMixture(random_state=0).fit(Z[near, :0], Z[near], weights[near])
        heights = density.log_density(NO_COVARIATES, Z[None, near])[0]
        floor = float(qt.weighted_quantile(heights, weights[near], SPARSE))
        return cls(mean, whitener, *match(Z, weights), blur, density, floor)

    def radii(self, residuals: qt.Array) -> qt.Array:
        """Return the radius of each of the (..., m) residuals."""
        Z = (residuals - self.mean) @ self.whitener.T
        return self._radii(Z.reshape(-1, Z.shape[-1])).reshape(Z.shape[:-1])

    def log_volume(self, radius: qt.Array) -> qt.Array:
        """Return the log volume of the residuals within each radius."""
        logs = np.interp(radius, *self._probes[1:]) - np.linalg.slogdet(self.whitener)[1]
        return np.select([radius < 0, radius == np.inf], [-np.inf, np.inf], logs)

    def corners(self, radius: float) -> qt.Matrix:
        """Return the (2, m) bounds of the residuals within a radius."""
        signs, root = np.array([[-1.0], [1.0]]), np.linalg.inv(self.whitener)
        if np.isinf(log_volume := self.log_volume(np.array(radius))):
            return signs * np.full(len(root), log_volume)
        reaches = [[self._reach(sign * axis, radius) for axis in root] for sign in signs]
        return self.mean + signs * reaches

    def _radii(self, Z: qt.Matrix) -> qt.Vector:
        ranks = np.empty(Z.shape)
        for rows in qt.batches(len(Z), len(self.targets), budget=2**16):
            logs = Z[rows] @ (self.targets.T / self.blur)
            logs -= self.potentials / self.blur
            logs -= logs.max(axis=1, keepdims=True)
            # Arithmetic on subnormal numbers is slow.
            shares = np.exp(logs.clip(-50, out=logs), out=logs)
            ranks[rows] = shares @ self.targets / shares.sum(axis=1, keepdims=True)
        shortfall = self.floor - self._distribution.log_density(Z[None])[0]
        return np.linalg.norm(ranks, axis=1) + PENALTY * shortfall.clip(0, 1e100)

    @functools.cached_property
    def _distribution(self) -> qt.Distributions:
        return self.density.at(NO_COVARIATES)

    @functools.cached_property
    def _probes(self) -> tuple[qt.Matrix, qt.Vector, qt.Vector]:
        """Return points in order of their radius, that radius, and the log volume within it.

        Some follow the density, into thin pieces too. The others' distance from the mean is
        log-logistic, which serves regions of every size.
        """
        m = len(self.mean)
        spread, points = PROBE_SPREAD / np.sqrt(m), ball_points(m, PROBES)
        shares = np.linalg.norm(points, axis=1, keepdims=True)
        typical, _, weights = self._distribution.cubature(PROBES, 0)
        Z = np.vstack([points / shares * np.exp(spread * logit(shares)), typical[0]])
        weights = np.append(np.full(PROBES, 1 / PROBES), weights[0]).clip(1e-300)
        lengths = np.log(np.linalg.norm(Z, axis=1).clip(1e-300))
        sphere = np.log(2 * spread) + m / 2 * np.log(np.pi) - gammaln(m / 2)
        wide = -lengths / spread - 2 * np.logaddexp(0, -lengths / spread) - m * lengths - sphere
        logs = np.log(weights) - np.logaddexp(wide, self._distribution.log_density(Z[None])[0])
        radii = self._radii(Z)
        order = radii.argsort()
        return Z[order], radii[order], np.logaddexp.accumulate(logs[order])

    def _reach(self, axis: qt.Vector, radius: float) -> float:
        """Maximise axis'z within a radius, climbing from the furthest probes there."""
        Z, radii, _ = self._probes
        radius = max(radius, radii[0])
        inside, unit = Z[radii <= radius], axis / np.linalg.norm(axis)
        steps = STEP * np.eye(len(axis) + 1, len(axis), -1)

        def slack(z: qt.Vector) -> float:
            return radius - self._radii(z[None])[0]

        def slope(z: qt.Vector) -> qt.Vector:
            around = self._radii(z + steps)
            return (around[0] - around[1:]) / STEP

        starts = inside[(inside @ unit).argsort()[-STARTS:]]
        within = {"type": "ineq", "fun": slack, "jac": slope}
        ends = [
            minimize(lambda z: (-unit @ z, -unit), start, jac=True, constraints=within).x
            for start in starts
        ]
        return max(axis @ z for z in [starts[-1], *(z for z in ends if slack(z) > -1e-3)])
