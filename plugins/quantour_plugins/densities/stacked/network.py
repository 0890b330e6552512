"""Mixture-density networks (Bishop, 1994)."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture import RowMixtures
from quantour_plugins.densities.stacked import perceptron
from quantour_plugins.densities.stacked.folds import CrossFitted, Fold
from quantour_plugins.densities.stacked.pool import blend
from quantour_plugins.densities.stacked.trend import Trend, spread

RATE, ROUNDS, DEPTH = 0.012, 60, 3
MOST_ROWS = 250_000


@attrs.frozen(eq=False, slots=False)
class NetworkDensity(CrossFitted):
    """Gaussian mixtures whose weights, means and covariances come from small neural networks.

    Each fold's network models the residuals of a ridge regression, and stops learning when its
    own held-out rows stop gaining. The density is their average.

    Parameters
    ----------
    n_components : int
        Components in each network's mixture.
    width : int
        Units in each hidden layer.
    sparsity : float
        How hard to prune covariates that do not help: 0 keeps all, and 2 keeps few.
    random_state : int or None
        The seed when fitted alone. In a `StackedDensity`, the stack's seed is used.
    """

    n_components: int = 6
    width: int = 64
    sparsity: float = 0.0
    trends_: Sequence[Trend] = qt.learnt()
    roots_: Sequence[qt.Matrix] = qt.learnt()
    layers_: Sequence[perceptron.Layers] = qt.learnt()

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        qt.check_count(self.n_components, "n_components")
        qt.check_count(self.width, "width", least=2)
        if not (isinstance(self.sparsity, int | float) and 0 <= self.sparsity < np.inf):
            raise ValueError(f"sparsity must be a number of at least 0; got {self.sparsity!r}.")
        tasks = zip(folds, np.random.default_rng(seed).spawn(len(folds)), strict=True)
        fits = qt.parallel_map(functools.partial(self._fit_fold, sample), tasks)
        trends, roots, layers, scores = zip(*fits, strict=True)
        fitted = attrs.evolve(self, trends_=trends, roots_=roots, layers_=layers)
        return fitted, np.concatenate(scores)

    def components(self, X: qt.Matrix) -> RowMixtures:
        parts = []
        for trend, root, layers in zip(self.trends_, self.roots_, self.layers_, strict=True):
            outputs = perceptron.forward(layers, _features(trend, X))[0]
            outputs = outputs.reshape(len(X), self.n_components, -1)
            parts.append(perceptron.mixtures(outputs, trend.location(X)[:, None], root))
        return blend(parts, np.full(len(parts), 1 / len(parts)))

    def _fit_fold(
        self, sample: qt.Sample, task: tuple[Fold, np.random.Generator]
    ) -> tuple[Trend, qt.Matrix, perceptron.Layers, qt.Vector]:
        fold, rng = task
        train, held_out = sample.take(fold.train[:MOST_ROWS]), sample.take(fold.held_out)
        trend = Trend.fit(train)
        root = spread(train.Y - trend.location(train.X), train.weights)
        examples, checks = (_examples(trend, root, part) for part in (train, held_out))

        d, m, K = examples.features.shape[2], len(root), self.n_components
        layers = perceptron.start(d, self.width, DEPTH, K * perceptron.n_outputs(m), rng)
        # Components that started alike would stay alike.
        intercepts = layers[-1][0].reshape(K, -1)
        intercepts[:, 1 : 1 + m] = 0.5 * rng.choice(examples.targets[:, 0], K).clip(-2, 2)
        intercepts[:, 1 + m : 1 + 2 * m] = np.linspace(0.6, -0.3, K)[:, None]
        schedule = perceptron.Schedule(RATE, ROUNDS, float(self.sparsity))
        layers, scores = perceptron.train(layers, examples, checks, schedule, rng)
        return trend, root, layers, scores - np.log(root.diagonal()).sum()


def _features(trend: Trend, X: qt.Matrix) -> qt.Array:
    return np.column_stack([np.ones(len(X)), trend.features(X)])[:, None]


def _examples(trend: Trend, root: qt.Matrix, sample: qt.Sample) -> perceptron.Examples:
    targets = (sample.Y - trend.location(sample.X)) @ np.linalg.inv(root).T
    features = _features(trend, sample.X).astype(np.float32)
    return perceptron.Examples(features, targets[:, None].astype(np.float32), sample.weights)
