"""The small network that a teacher's draws train."""

import functools
import math
from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import RowMixtures
from quantour.predictive import IMPOSSIBLE
from quantour_plugins.densities.stacked.folds import Fold
from quantour_plugins.densities.stacked.network.density import DEPTH, network_features
from quantour_plugins.densities.stacked.network.hats import Hats
from quantour_plugins.densities.stacked.network.perceptron import Perceptron
from quantour_plugins.densities.stacked.network.training import Examples, Schedule, train
from quantour_plugins.densities.stacked.trend import Trend, moment_root

KNOTS, RATE, HELD_OUT = 16, 0.007, 1000
# Rounds of training for n rows are this times √n, which makes about three passes over the draws.
ROUNDS = 0.11


@attrs.frozen(eq=False)
class Student(qt.Part):
    """A network's Gaussian mixture for r, where the responses are ``trend + root @ r``."""

    trend: Trend
    hats: Hats
    root: qt.Matrix
    network: Perceptron
    state_shapes = "trend: p m, hats: p, root: m m, network: m more"

    @classmethod
    def fit(
        cls,
        X: qt.Matrix,
        draws: qt.Array,
        n_components: int,
        width: int,
        rng: np.random.Generator,
    ) -> Self:
        """Learn from (n, s, m) draws at n rows."""
        n, s, m = draws.shape
        trend = Trend.fit(qt.Sample(X, draws.mean(axis=1), np.ones(n), tuple(range(m))))
        residuals, weights = (
            np.concatenate(draws.swapaxes(0, 1) - trend.location(X)),
            np.ones(n * s),
        )
        root, hats = moment_root(residuals, weights), Hats.fit(trend.standardise(X), KNOTS)
        targets = (residuals @ np.linalg.inv(root).T).astype(np.float32, order="C")
        features = network_features(trend, hats, X)
        shape = features.shape[2], width, DEPTH
        network = Perceptron.start(shape, m, n_components, False, rng, silent=len(hats.knots))
        network.scatter_components(targets[rng.choice(n * s, n_components)])
        fold = Fold(np.arange(HELD_OUT, n * s), np.arange(HELD_OUT))
        examples = Examples(features, targets[:, None], weights)
        schedule = Schedule(RATE, math.ceil(ROUNDS * math.sqrt(n)), 0.0)
        return cls(trend, hats, root, train(network, examples, fold, schedule, rng)[0])

    def at(self, X: qt.Matrix) -> "Components":
        """Run the network on (k, p) rows."""
        columns = [np.ones((1, len(X))), self.trend.features(X).T]
        features = np.vstack([*columns, self.hats(self.trend.standardise(X)).T])
        units, outputs = self.network.plain_pass(features)
        return Components(self, self.trend.location(X).T, units, outputs)

    def state_faults(self) -> Iterator[str]:
        inputs = 1 + sum(self.trend.contrasts.shape) + len(self.hats.knots)
        if len(self.network.last) != self.network.hidden.shape[1] + inputs:
            yield "the network does not read its trend's features"


@attrs.frozen(eq=False, slots=False)
class Components:
    """A student's K components at k rows. The rows come last, where NumPy's loops are long.

    Attributes
    ----------
    location : (m, k) array
    units : (u, k) array
        What the network's last layer reads.
    outputs : (K, parameters, k) array
        As `Perceptron` lays them out.
    """

    student: Student
    location: qt.Matrix
    units: qt.Matrix
    outputs: qt.Array

    def mixtures(self) -> RowMixtures:
        """Return the same mixtures, for the compiled kernels."""
        components, anchors = self.outputs.transpose(2, 0, 1), self.location.T[:, None]
        return self.student.network.mixtures(components, anchors, self.student.root)

    @functools.cached_property
    def log_weights(self) -> qt.Matrix:
        """(K, k)."""
        return self.outputs[:, 0] - log_sum(self.outputs[:, 0])

    @functools.cached_property
    def peaks(self) -> qt.Matrix:
        """The log of each component's weight times its density at its mean: (K, k)."""
        constant = np.log(math.sqrt(2 * math.pi) * self.student.root.diagonal()).sum()
        return self.log_weights + self._log_precisions.sum(axis=0) - constant

    @functools.cached_property
    def means(self) -> qt.Array:
        """(m, K, k)."""
        return self.location[:, None] + _times(self.student.root, self._shifts)

    def log_density(self, Z: qt.Array) -> qt.Matrix:
        """Evaluate s points for each row: (m, s, k) -> (s, k)."""
        residuals = _times(np.linalg.inv(self.student.root), Z - self.location[:, None])
        gaps, logs = residuals[:, None] - self._shifts[:, :, None], self.peaks[:, None]
        for a, scale in enumerate(np.exp(self._log_precisions) * math.sqrt(0.5)):
            normal = sum((self._slope(a, b)[:, None] * gaps[b] for b in range(a)), gaps[a])
            logs = logs - np.square(scale[:, None] * normal)
        return log_sum(logs)

    def cdf(self, output: int, values: qt.Vector | float) -> qt.Vector:
        """Return the probability that one response is at most each row's value."""
        from scipy.special import ndtr

        below = ndtr((values - self.means[output]) / self.deviations[output])
        return (np.exp(self.log_weights) * below).sum(axis=0)

    @functools.cached_property
    def deviations(self) -> qt.Array:
        """Each response's standard deviation in each component: (m, K, k)."""
        # Back substitution gives the columns of root T⁻¹.
        root = self.student.root[..., None, None]
        columns: dict[int, qt.Array] = {}
        for b in reversed(range(len(root))):
            later = (-column * self._slope(a, b) for a, column in columns.items())
            columns[b] = sum(later, root[:, b])
        scales = np.exp(-self._log_precisions)
        return np.sqrt(sum(np.square(column * scales[b]) for b, column in columns.items()))

    @functools.cached_property
    def _shifts(self) -> qt.Array:
        return self.outputs[:, 1 : 1 + len(self.location)].transpose(1, 0, 2)

    @functools.cached_property
    def _log_precisions(self) -> qt.Array:
        m, limits = len(self.location), self.student.network.log_precision_limits
        return self.outputs[:, 1 + m : 1 + 2 * m].transpose(1, 0, 2).clip(*limits)

    def _slope(self, a: int, b: int) -> qt.Matrix:
        return self.outputs[:, 1 + 2 * len(self.location) + a * (a - 1) // 2 + b]


def log_sum(logs: qt.Array) -> qt.Array:
    """Return log Σ exp along the first axis."""
    top = np.maximum(logs.max(axis=0), -IMPOSSIBLE)
    # The exponential is slow where it underflows.
    return top + np.log(np.exp(np.maximum(logs - top, -700)).sum(axis=0))


def _times(matrix: qt.Matrix, values: qt.Array) -> qt.Array:
    return (matrix @ values.reshape(len(matrix), -1)).reshape(values.shape)
