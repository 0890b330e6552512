"""A density with a kernel on each of a query's nearest training rows."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import RowMixtures
from quantour_plugins.densities.stacked.folds import (
    FEW_ROWS,
    MANY_ROWS,
    CrossFitted,
    Fold,
    map_folds,
    thin,
)
from quantour_plugins.densities.stacked.neighbours.features import CENTRES, describe
from quantour_plugins.densities.stacked.neighbours.regression import (
    CANDIDATES,
    LEAF_SIZES,
    NeighbourRegression,
)
from quantour_plugins.densities.stacked.network.perceptron import Perceptron
from quantour_plugins.densities.stacked.network.training import Examples, Schedule, train
from quantour_plugins.densities.stacked.trend import moment_root

WIDTH, RATE, SPARSITY = 32, 0.014, 1.0
# Hidden layers and rounds of training: for short tables, for most, and for those with long rounds.
SHALLOW, DEEP, LONG = (2, 20), (3, 30), (3, 20)
# The numbers that the networks may hold as their examples; they teach no more beyond this.
MOST_FEATURES = 2**26
MOST_ROWS, ROWS_A_TASK, TASKS_AT_ONCE = 100_000, 512, 16


@attrs.frozen(eq=False, slots=False)
class NeighbourDensity(CrossFitted):
    """Gaussian kernels on the responses of the rows that are most like the query.

    A forest proposes rows, and for each response a Gaussian process interpolates between them. A
    small network then sees each neighbour, how it differs from the query, and those predictions.
    It gives the neighbour's kernel a weight, a shift and a covariance. Three more components start
    at the predictions.

    Parameters
    ----------
    n_neighbors : int
        At most 96.
    n_trees : int
        Rounded down to a multiple of 6.
    random_state : int or None
        The seed when fitted alone. In a `StackedDensity`, the stack's seed is used.
    """

    holds_rows = True

    n_neighbors: int = 16
    n_trees: int = 144
    regression_: NeighbourRegression = qt.learnt()
    networks_: Sequence[Perceptron] = qt.learnt()
    state_version = 2
    state_shapes = "regression_: p m, networks_: [_] m d more"

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        qt.check_count(self.n_neighbors, "n_neighbors", most=CANDIDATES)
        qt.check_count(self.n_trees, "n_trees", least=2 * len(LEAF_SIZES))
        sample, folds = thin(sample, folds, MOST_ROWS)
        rng = qt.random_stream(seed, 2)
        regression, leaves = NeighbourRegression.fit(sample, self.n_trees, rng)
        most = MOST_FEATURES // self._describe(regression, leaves, np.arange(1))[0].size
        if len(np.unique(sample.units)) < FEW_ROWS:
            folds = [Fold(fold.train[:most], fold.held_out) for fold in folds]
            task = functools.partial(self._fit_apart, regression, leaves)
        else:
            # Among so many, a held-out row leaks little by being a training row's neighbour.
            count = min(max(most, sum(len(fold.held_out) for fold in folds)), len(leaves))
            effort = DEEP if len(leaves) < MANY_ROWS else LONG
            examples = self._examples(regression, leaves, np.arange(count))
            task = functools.partial(_fit, effort, examples)
            folds = [Fold(fold.train[fold.train < count], fold.held_out) for fold in folds]
        networks, scores = zip(*map_folds(task, folds, seed), strict=True)
        fitted = attrs.evolve(self, regression_=regression, networks_=networks)
        return fitted, np.concatenate(scores) - np.log(regression.error_scale).sum()

    def components(self, X: qt.Matrix) -> RowMixtures:
        regression, networks, nobody = self.regression_, self.networks_, np.full(len(X), -1)
        features, anchors = describe(regression, X, regression.leaves(X), nobody, self.n_neighbors)
        outputs = np.stack([network.components(features) for network in networks], 2)
        weights = np.exp(outputs[..., :1] - outputs[..., :1].max(axis=1, keepdims=True)) + 1e-100
        weights /= weights.sum(axis=1, keepdims=True)
        outputs[..., :1] = np.log(weights)
        # The networks put a neighbour to the same use, so one kernel stands for all of theirs.
        # The centres may play different parts in each, and stay apart.
        totals = weights[:, CENTRES:].sum(axis=2)
        merged = (weights * outputs)[:, CENTRES:].sum(axis=2) / totals
        merged[..., :1] = np.log(totals)
        centres = outputs[:, :CENTRES].reshape(len(X), CENTRES * len(networks), merged.shape[2])
        anchors = np.hstack([anchors[:, :CENTRES].repeat(len(networks), 1), anchors[:, CENTRES:]])
        root = np.diag(regression.error_scale)
        return networks[0].mixtures(np.hstack([centres, merged]), anchors, root)

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        state["n_neighbors"] = state.pop("n_neighbours")
        state["regression_"] = state.pop("archive_")
        return state

    def _fit_apart(
        self,
        regression: NeighbourRegression,
        leaves: qt.Indices,
        fold: Fold,
        rng: np.random.Generator,
    ) -> tuple[Perceptron, qt.Vector]:
        rows = np.r_[fold.train, fold.held_out]
        examples = self._examples(regression.without(fold.held_out), leaves, rows)
        places = Fold(*np.split(np.arange(len(rows)), [len(fold.train)]))
        return _fit(SHALLOW, examples._replace(weights=regression.weights[rows]), places, rng)

    def _examples(
        self, regression: NeighbourRegression, leaves: qt.Indices, rows: qt.Indices
    ) -> Examples:
        """Describe some training rows."""
        task = functools.partial(self._describe, regression, leaves)
        features, targets = (np.empty((len(rows), *a.shape[1:]), a.dtype) for a in task(rows[:1]))
        parts = list(qt.batches(len(rows), budget=ROWS_A_TASK))
        # A few at a time, as joining them all would hold the examples twice.
        for some in qt.batches(len(parts), budget=TASKS_AT_ONCE):
            found = qt.parallel_map(task, [rows[part] for part in parts[some]])
            for part, described in zip(parts[some], found, strict=True):
                features[part], targets[part] = described
        return Examples(features, targets, regression.weights[rows])

    def _describe(
        self, regression: NeighbourRegression, leaves: qt.Indices, rows: qt.Indices
    ) -> tuple[qt.Array, qt.Array]:
        own = regression.units[rows]
        features, anchors = describe(
            regression, regression.X[rows], leaves[rows], own, self.n_neighbors
        )
        targets = (regression.Y[rows, None] - anchors) / regression.error_scale
        return features, targets.astype(np.float32, order="C")


def _fit(
    effort: tuple[int, int], examples: Examples, fold: Fold, rng: np.random.Generator
) -> tuple[Perceptron, qt.Vector]:
    m, errors = examples.targets.shape[2], examples.targets[fold.train, CENTRES - 1].astype(float)
    depth, rounds = effort
    network = Perceptron.start((examples.features.shape[2], WIDTH, depth), m, 1, True, rng)
    # At first every kernel has the shape of the forest's errors. The neighbours' are light and
    # narrow, and the centres differ in width.
    whitener = np.linalg.inv(moment_root(errors, examples.weights[fold.train], ridge=1e-4))
    logit, _, log_precisions, triangle = network.skip_weights(0)
    logit[:], log_precisions[:] = -2.5, 0.5 + np.log(whitener.diagonal()).clip(max=4)
    triangle[:] = (whitener / whitener.diagonal()[:, None])[np.tril_indices(m, -1)]
    for flag, change in enumerate(np.linspace(0, -0.5, CENTRES), 1):
        logit, _, log_precisions, _ = network.skip_weights(flag)
        logit[:], log_precisions[:] = 1.25, change
    return train(network, examples, fold, Schedule(RATE, rounds, SPARSITY), rng)
