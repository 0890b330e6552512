import numpy as np
import pytest

from quantour_plugins.densities.stacked.folds import distinct_rows, make_folds, thin


@pytest.mark.parametrize("n", [10, 153, 20_000])
def test_each_fold_parts_the_rows_and_none_is_held_out_twice(n):
    folds = make_folds(n, 0)
    for fold in folds:
        assert sorted([*fold.train, *fold.held_out]) == list(range(n))
    held_out = np.concatenate([fold.held_out for fold in folds])
    assert len(set(held_out)) == len(held_out) >= 0.2 * n


def test_copies_of_a_row_become_its_weight():
    Y = np.random.default_rng(0).standard_normal((20, 2))
    rows = np.r_[np.arange(20), 3, 3, 7]
    sample = distinct_rows(np.zeros((23, 1)), Y[rows], np.ones(23))
    np.testing.assert_array_equal(sample.Y, Y)
    np.testing.assert_allclose(sample.weights / sample.weights[0], np.bincount(rows))


@pytest.mark.parametrize("most", [4000, 9000])
def test_thinning_puts_the_held_out_rows_first_and_keeps_them_apart(most):
    sample = distinct_rows(np.empty((9000, 0)), np.arange(9000.0)[:, None], np.ones(9000))
    folds = make_folds(9000, 0)
    fewer, moved = thin(sample, folds, most)
    for before, after in zip(folds, moved, strict=True):
        np.testing.assert_array_equal(fewer.Y[after.held_out], sample.Y[before.held_out])
        assert sorted([*after.train, *after.held_out]) == list(range(most))
        assert after.held_out.max() < 3600
