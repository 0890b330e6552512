"""A density with a kernel on each of a query's nearest training rows."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture import RowMixtures
from quantour_plugins.densities.stacked import perceptron
from quantour_plugins.densities.stacked.archive import CENTRES, Archive
from quantour_plugins.densities.stacked.folds import CrossFitted, Fold, thin

DEPTH, WIDTH = 2, 32
SCHEDULE = perceptron.Schedule(rate=0.02, rounds=16, sparsity=1.0)
# The numbers that one network may hold as its examples; they teach it no more beyond this.
MOST_FEATURES = 2**25
MOST_ROWS = 100_000


@attrs.frozen(eq=False, slots=False)
class NeighbourDensity(CrossFitted):
    """Gaussian kernels on the responses of the rows that a forest finds most like the query.

    A small network sees each neighbour, how it differs from the query, and the neighbourhood's mean
    and spread. It gives the neighbour's kernel a weight, a shift and a covariance. Three more
    components start at the neighbourhood's mean.

    Parameters
    ----------
    n_neighbours : int
    n_trees : int
    random_state : int or None
        The seed when fitted alone. In a `StackedDensity`, the stack's seed is used.
    """

    n_neighbours: int = 16
    n_trees: int = 96
    archive_: Archive = qt.learnt()
    layers_: Sequence[perceptron.Layers] = qt.learnt()

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        qt.check_count(self.n_neighbours, "n_neighbours")
        qt.check_count(self.n_trees, "n_trees", least=6)
        rng = np.random.default_rng(seed)
        sample, folds = thin(sample, folds, MOST_ROWS)
        archive, leaves = Archive.build(sample, self.n_trees, rng)
        tasks = zip(folds, rng.spawn(len(folds)), strict=True)
        fits = qt.parallel_map(functools.partial(self._fit_fold, sample, archive, leaves), tasks)
        layers, scores = zip(*fits, strict=True)
        return attrs.evolve(self, archive_=archive, layers_=layers), np.concatenate(scores)

    def components(self, X: qt.Matrix) -> RowMixtures:
        archive = self.archive_
        features, anchors = archive.describe(X, archive.leaves(X), self.n_neighbours)
        outputs = np.stack([perceptron.forward(layers, features)[0] for layers in self.layers_], 2)
        outputs[..., 0] -= np.logaddexp.reduce(outputs[..., 0], axis=1, keepdims=True)
        # The networks put a neighbour to the same use, so one kernel stands for all of theirs.
        # The centres may play different parts in each, and stay apart.
        centres, kernels = np.split(outputs, [CENTRES], axis=1)
        totals = np.logaddexp.reduce(kernels[..., :1], axis=2, keepdims=True)
        merged = (np.exp(kernels[..., :1] - totals) * kernels).sum(axis=2)
        merged[..., 0] = totals[:, :, 0, 0]
        outputs = np.hstack([centres.reshape(len(X), -1, merged.shape[2]), merged])
        anchors = np.hstack(
            [anchors[:, :CENTRES].repeat(len(self.layers_), 1), anchors[:, CENTRES:]]
        )
        return perceptron.mixtures(outputs, anchors, archive.root)

    def _fit_fold(
        self,
        sample: qt.Sample,
        archive: Archive,
        leaves: qt.Indices,
        task: tuple[Fold, np.random.Generator],
    ) -> tuple[perceptron.Layers, qt.Vector]:
        fold, rng = task
        archive = archive.without(fold.held_out)
        m, slots = len(archive.root), CENTRES + self.n_neighbours

        def examples(rows: qt.Indices) -> perceptron.Examples:
            features, targets = [], []
            for batch in qt.batches(len(rows), slots * (sample.X.shape[1] + 4 * m), budget=2**17):
                own = rows[batch]
                found, anchors = archive.describe(
                    sample.X[own], leaves[own], self.n_neighbours, own
                )
                features.append(found.astype(np.float32))
                targets.append((sample.Y[own, None] - anchors) @ np.linalg.inv(archive.root).T)
            weights = sample.weights[rows] / sample.weights[rows].mean()
            return perceptron.Examples(
                np.vstack(features), np.vstack(targets, dtype=np.float32), weights
            )

        checks = examples(fold.held_out)
        train = examples(fold.train[: MOST_FEATURES // checks.features[0].size])
        layers = perceptron.start(
            checks.features.shape[2], WIDTH, DEPTH, perceptron.n_outputs(m), rng
        )
        # At first the neighbours are light and narrow, and the centres differ in width.
        intercept, centres = layers[-1][WIDTH], layers[-1][WIDTH + 1 : WIDTH + 1 + CENTRES]
        intercept[0], intercept[1 + m : 1 + 2 * m] = -2.5, 0.5
        centres[:, 0], centres[:, 1 + m : 1 + 2 * m] = 1.25, np.linspace(0, -0.5, CENTRES)[:, None]
        layers, scores = perceptron.train(layers, train, checks, SCHEDULE, rng)
        return layers, scores - np.log(archive.root.diagonal()).sum()
