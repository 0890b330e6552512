"""Weights from a forest, as in a quantile regression forest (Meinshausen, 2006)."""

import functools
from typing import Any, Self

import attrs
import numpy as np
from scipy import sparse

import quantour as qt
from quantour.trees import Forest
from quantour_plugins.weightings.held_out import HeldOutScore, whitened
from quantour_plugins.weightings.metric import relevant_columns
from quantour_plugins.weightings.tuned import TunedWeighting

# The most rows that a tree is split on, and that its leaves are filled with.
MOST_GROWN, MOST_FILLED = 12_000, 50_000
AMPLE_LEAF = 500
TRIAL_TREES = 48
TRIAL_ROWS = 512


@attrs.frozen(eq=False, slots=False)
class ForestWeights(TunedWeighting):
    """Weights by how often a row shares a leaf with the query point: for many covariates.

    Each tree is split on the responses' means and spreads in some rows, and its leaves are filled
    with others, so that no row's own response draws it into a window.

    Parameters
    ----------
    n_trees : int
    leaf_size : "auto" or int
        About the most rows in a leaf. ``"auto"`` chooses on held-out rows.
    random_state : int, optional
        Draws the trees. The columns and the leaf size do not depend on it.

    Attributes
    ----------
    leaf_size_ : int
    starts_, rows_ : arrays
        Leaf l holds ``rows_[starts_[l]:starts_[l + 1]]``.
    blend_ : float
        The share of the weight that is spread over all rows, in windows that were widened.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 8))
    >>> weights = ForestWeights().fit(X, X[:, :2]).weights(X, X[:3])
    >>> weights.shape
    (3, 500)
    """

    n_trees: int = 100
    leaf_size: int | str = "auto"
    random_state: Any = 0
    forest_: Forest = qt.learnt()
    leaf_size_: int = qt.learnt()
    starts_: qt.Indices = qt.learnt()
    rows_: qt.Indices = qt.learnt()
    n_rows_: int = qt.learnt()
    blend_: float = qt.learnt(0.0)
    state_shapes = (
        "columns_: used, forest_: p=used leaves, starts_: leaves+1 sorted < k+1, rows_: k < n, "
        "n_rows_: n"
    )

    def fit_task(self, task: qt.LocalTask) -> Self:
        qt.check_count(self.n_trees, "n_trees", most=10_000)
        rng, sample = qt.random_stream(qt.check_seed(self.random_state)), task.sample
        if not self.is_automatic():
            leaf_size = qt.check_count(self.leaf_size, "leaf_size (or 'auto')")
            return self._grow(sample.X, whitened(sample.Y), sample.weights, leaf_size, rng)
        columns = relevant_columns(task)
        task = task.on(columns)
        leaf_size = self._choose_leaf_size(task)
        grown = self._grow(task.sample.X, whitened(sample.Y), sample.weights, leaf_size, rng)
        return attrs.evolve(grown, columns_=columns)

    def weights(self, X: qt.Matrix, at: qt.Matrix) -> sparse.csr_array:
        if len(X) != self.n_rows_:
            raise self.unfitted()
        at = qt.check_numbers(at, "at")[0]
        leaves = self.forest_.apply(at if self.columns_ is None else at[:, self.columns_])
        starts = np.arange(0, leaves.size + 1, leaves.shape[1], dtype=np.int32)
        arrays = np.full(leaves.size, 1 / leaves.shape[1]), leaves.ravel(), starts
        windows = sparse.csr_array(arrays, shape=(len(at), self.forest_.n_leaves)) @ self._members
        if self.blend_:
            return (1 - self.blend_) * windows.toarray() + self.blend_ / self.n_rows_
        return windows

    def costs(self, X: qt.Matrix, at: qt.Matrix) -> qt.Indices:
        most = len(X) if self.blend_ else min(len(X), self.n_trees * self.leaf_size_ // 2)
        return np.full(len(at), most + self.n_trees)

    def summary_lines(self, names: qt.Names) -> dict[str, str]:
        return {"leaf size": str(self.leaf_size_)}

    def widened(self) -> Self | None:
        if self.blend_ == 1 or not self.is_automatic():
            return None
        return attrs.evolve(self, blend_=self.blend_ + 0.5)

    @functools.cached_property
    def _members(self) -> sparse.csr_array:
        sizes = np.diff(self.starts_)
        arrays = (1 / sizes.clip(1)).repeat(sizes), self.rows_, self.starts_
        return sparse.csr_array(arrays, shape=(len(sizes), self.n_rows_))

    def _grow(
        self,
        X: qt.Matrix,
        Y: qt.Matrix,
        weights: qt.Vector,
        leaf_size: int,
        rng: np.random.Generator,
    ) -> Self:
        n, n_grown = len(X), min(len(X) // 2, MOST_GROWN)
        n_filled = min(n - n_grown, MOST_FILLED)
        split_above = max(1, round(leaf_size * n_grown / n_filled))
        grown, fillers = np.zeros((self.n_trees, n), dtype=bool), []
        for mask in grown:
            rows = rng.choice(n, n_grown + n_filled, replace=False).astype(np.int32)
            mask[rows[:n_grown]] = True
            fillers.append(np.sort(rows[n_grown:]))
        forest = Forest.grow(X, _targets(Y), weights, grown, 1.0, rng, split_above)
        starts, members = forest.fill(X, fillers)
        return attrs.evolve(
            self, forest_=forest, leaf_size_=leaf_size, starts_=starts, rows_=members, n_rows_=n
        )

    def _choose_leaf_size(self, task: qt.LocalTask) -> int:
        """Double the size while windows are too small, or the held-out score improves."""
        # The trials have a stream of their own, so that the user's seed cannot sway the choice.
        score, rng = HeldOutScore.of(task), qt.random_stream(0, 1)
        n, places = len(score.X), rng.permutation(score.units.max() + 1)[score.units]
        cut = max(1, np.sort(places)[min(TRIAL_ROWS, n // 4)])
        held, kept = np.flatnonzero(places < cut), np.flatnonzero(places >= cut)
        X, Y, weights = score.X[kept], score.Y[kept], score.weights[kept]
        trial, best, chosen = ForestWeights(n_trees=TRIAL_TREES), np.inf, n
        for leaf_size in 2 ** np.arange(2, n.bit_length()):
            found = trial._grow(X, Y, weights, int(leaf_size), rng).weights(X, score.X[held])
            windows = np.zeros((len(held), n))
            windows[:, kept] = found.toarray()
            # Scaled so that each window's sum is its effective number of rows.
            windows *= (windows.sum(axis=1) / (windows**2).sum(axis=1).clip(1e-300))[:, None]
            if np.median(windows.sum(axis=1)) < min(task.smallest_window, len(kept) / 2):
                continue
            loss = float(score.weights[held] @ score.evaluate(windows, held)[0])
            if loss >= best:
                break
            best, chosen = loss, int(leaf_size)
        chosen = round(chosen * (min(len(task.sample.Y), 2 * MOST_FILLED) / n) ** 0.4)
        return min(chosen, max(AMPLE_LEAF, task.smallest_window // 2))


def _targets(Y: qt.Matrix) -> qt.Matrix:
    """Return the whitened responses with their squares and products, for splits on spread."""
    m = Y.shape[1]
    first, second = np.triu_indices(m) if m <= 4 else np.diag_indices(m)
    products = Y[:, first] * Y[:, second]
    return np.column_stack([Y, np.sign(products) * np.sqrt(np.abs(products))])
