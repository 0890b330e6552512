"""Invented covariates, at which a teacher is asked."""

import numpy as np

import quantour as qt

NEIGHBOURS, MOST_PARENTS = 20, 8000
# A row moves up to this share of the way to a neighbour, and then by about this share of the
# difference of two others. Without that second move it would be nearer the data than new rows are.
TOWARDS, ACROSS = 0.7, 0.5


def invent(sample: qt.Sample, size: int, rng: np.random.Generator) -> qt.Matrix:
    """Return rows among near neighbours. A column with few values takes one of theirs."""
    from sklearn.neighbors import NearestNeighbors

    if not sample.X.shape[1]:
        return np.empty((size, 0))
    parents = sample.take(rng.permutation(len(sample.X))[:MOST_PARENTS])
    X, search = parents.X, NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(parents.X) - 1))
    near = search.fit(X).kneighbors(return_distance=False)
    first = rng.choice(len(X), size, p=parents.weights / parents.weights.sum())
    second, third, fourth = near[first, rng.integers(near.shape[1], size=(3, size))]
    moved = X[first] + rng.uniform(0, TOWARDS, (size, 1)) * (X[second] - X[first])
    moved += rng.normal(0, ACROSS, (size, 1)) * (X[third] - X[fourth])
    continuous = [len(np.unique(column)) > len(X) / 10 for column in X.T]
    either = np.where(rng.random(moved.shape) < 0.5, X[first], X[second])
    return np.where(continuous, moved, either)
