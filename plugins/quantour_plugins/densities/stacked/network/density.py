"""Mixture-density networks (Bishop, 1994)."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import RowMixtures, blend
from quantour_plugins.densities.stacked.folds import CrossFitted, Fold, map_folds
from quantour_plugins.densities.stacked.network.hats import Hats
from quantour_plugins.densities.stacked.network.perceptron import Perceptron
from quantour_plugins.densities.stacked.network.training import Examples, Schedule, train
from quantour_plugins.densities.stacked.trend import Trend, moment_root

DEPTH = 3
# The rounds of a very long table have larger batches, so there are fewer.
VERY_LONG, ROUNDS = 57_600, (40, 28)
# A long table gives more steps, and finer detail for them to find, so they are shorter.
ROWS, RATES = (4000, 24_000), (0.012, 0.005)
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
        Units in each hidden layer, rounded up to a multiple of 16.
    sparsity : float
        How hard to prune covariates that do not help: 0 keeps all, and 2 keeps few.
    n_knots : int
        If positive, a network also reads each covariate as a linear spline with about this many
        knots: from half to twice as many, so that the folds differ. Give it a `sparsity` near 1.
    random_state : int or None
        The seed when fitted alone. In a `StackedDensity`, the stack's seed is used.
    """

    n_components: int = 10
    width: int = 64
    sparsity: float = 0.3
    n_knots: int = attrs.field(default=0, kw_only=True)
    trends_: Sequence[Trend] = qt.learnt()
    hats_: Sequence[Hats] = qt.learnt()
    roots_: Sequence[qt.Matrix] = qt.learnt()
    networks_: Sequence[Perceptron] = qt.learnt()
    state_version = 2
    state_shapes = "trends_: [K] p m, hats_: [K] p, roots_: [K] m m, networks_: [K] m more"

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        qt.check_count(self.n_components, "n_components")
        qt.check_count(self.width, "width")
        qt.check_count(self.n_knots, "n_knots", least=0)
        if not (isinstance(self.sparsity, int | float) and 0 <= self.sparsity < np.inf):
            raise ValueError(f"sparsity must be a number of at least 0; got {self.sparsity!r}.")
        fits = map_folds(functools.partial(self._fit_fold, sample), folds, seed)
        trends, hats, roots, networks, scores = zip(*fits, strict=True)
        fitted = attrs.evolve(self, trends_=trends, hats_=hats, roots_=roots, networks_=networks)
        return fitted, np.concatenate(scores)

    def components(self, X: qt.Matrix) -> RowMixtures:
        folds = zip(self.trends_, self.hats_, self.roots_, self.networks_, strict=True)
        parts = [
            network.mixtures(
                network.components(network_features(trend, hats, X)),
                trend.location(X)[:, None],
                root,
            )
            for trend, hats, root, network in folds
        ]
        return blend(parts, np.full(len(parts), 1 / len(parts)))

    def _fit_fold(
        self, sample: qt.Sample, fold: Fold, rng: np.random.Generator
    ) -> tuple[Trend, Hats, qt.Matrix, Perceptron, qt.Vector]:
        sample, fold = fold.gather(sample, MOST_ROWS)
        trend, K = Trend.fit(sample.take(fold.train)), int(self.n_components)
        residuals = sample.Y - trend.location(sample.X)
        root = moment_root(residuals[fold.train], sample.weights[fold.train])
        targets = (residuals @ np.linalg.inv(root).T).astype(np.float32, order="C")
        n_knots = round(self.n_knots * 2 ** rng.uniform(-1, 1))
        hats = Hats.fit(trend.standardise(sample.X[fold.train]), n_knots)
        examples = Examples(
            network_features(trend, hats, sample.X), targets[:, None], sample.weights
        )

        shape = examples.features.shape[2], self.width, DEPTH
        network = Perceptron.start(shape, len(root), K, False, rng, silent=len(hats.knots))
        network.scatter_components(targets[rng.choice(fold.train, K)])
        n = len(fold.train)
        rate, rounds = float(np.interp(n, ROWS, RATES)), ROUNDS[n >= VERY_LONG]
        schedule = Schedule(rate, rounds, float(self.sparsity))
        network, scores = train(network, examples, fold, schedule, rng)
        return trend, hats, root, network, scores - np.log(root.diagonal()).sum()

    def state_faults(self) -> Iterator[str]:
        folds = zip(self.trends_ or (), self.hats_ or (), self.networks_ or (), strict=True)
        for trend, hats, network in folds:
            inputs = 1 + sum(trend.contrasts.shape) + len(hats.knots)
            if len(network.last) != network.hidden.shape[1] + inputs:
                yield "a network does not read its trend's features"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        trends = state.get("trends_")
        return state | {"n_knots": 0, "hats_": trends and [Hats() for _ in trends]}


def network_features(trend: Trend, hats: Hats, X: qt.Matrix) -> qt.Array:
    """Return what a network reads at (k, p) rows: (k, 1, d) float32."""
    blocks = [np.ones((len(X), 1)), trend.features(X), hats(trend.standardise(X))]
    return np.ascontiguousarray(np.hstack(blocks, dtype=np.float32))[:, None]
