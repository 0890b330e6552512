import numpy as np
import pytest

from quantour.trees import Forest


def grow(X, Y, grown=None, **options):
    grown = np.ones((8, len(X)), dtype=bool) if grown is None else grown
    return Forest.grow(X, Y, np.ones(len(X)), grown, 1.0, np.random.default_rng(0), **options)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_each_row_that_grew_a_tree_has_a_leaf_of_its_own(offset):
    rng = np.random.default_rng(1)
    X, grown = rng.normal(size=(300, 4)) + offset, rng.random((5, 300)) < 0.5
    forest = grow(X, rng.normal(size=(300, 2)), grown)
    assert sorted(forest.apply(X).T[grown]) == list(range(forest.n_leaves))


def test_identical_rows_share_one_leaf_in_each_tree():
    X = np.ones((10, 2))
    assert (grow(X, np.arange(10.0)[:, None]).apply(X) == np.arange(8)).all()


def test_splits_follow_the_column_that_matters():
    X = np.random.default_rng(2).random((2000, 6))
    forest = grow(X, X[:, [4]], leaf_size=100)
    assert np.mean(forest.columns == 4) > 0.8
    assert np.bincount(forest.apply(X).ravel()).max() <= 100
