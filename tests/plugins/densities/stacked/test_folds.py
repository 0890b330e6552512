import numpy as np
import pytest

import quantour as qt
from quantour_plugins.densities.sample_density import SampleDensity
from quantour_plugins.densities.stacked.folds import make_folds, plan_folds, thin


@pytest.mark.parametrize("n", [10, 153, 20_000])
@pytest.mark.parametrize("size", [1, 3])
def test_each_fold_parts_the_units_and_none_is_held_out_twice(n, size):
    folds = make_folds(np.arange(n) // size, 0)
    for fold in folds:
        assert sorted([*fold.train, *fold.held_out]) == list(range(n))
        assert not set(fold.train // size) & set(fold.held_out // size)
    held_out = np.concatenate([fold.held_out for fold in folds])
    assert len(set(held_out)) == len(held_out) >= 0.19 * n


def test_copies_of_a_row_become_its_weight():
    Y = np.random.default_rng(0).standard_normal((20, 2))
    rows = np.r_[np.arange(20), 3, 3, 7, 9]

    class Witness(SampleDensity):
        random_state, log_density, sample = 0, None, None

        def fit_sample(self, sample):
            return sample

    sample = Witness().fit(np.zeros((24, 1)), Y[rows], np.ones(24))
    np.testing.assert_array_equal(sample.Y, Y)
    np.testing.assert_allclose(sample.weights / sample.weights[0], np.bincount(rows))


@pytest.mark.parametrize(("n_values", "n_units"), [(100, 100), (15, 300)])
def test_a_few_rows_with_one_x_stay_together_but_a_category_does_not(n_values, n_units):
    rng = np.random.default_rng(0)
    X, Y = np.hsplit(rng.normal(size=(n_values, 3))[np.arange(300) % n_values], [1])
    sample, _ = plan_folds(qt.Sample(X, Y + rng.normal(size=(300, 2)), np.ones(300), (0, 1)), 0)
    assert len(set(sample.units)) == n_units


@pytest.mark.parametrize("most", [4000, 9000])
def test_thinning_puts_the_held_out_rows_first_and_keeps_them_apart(most):
    sample = qt.Sample(np.empty((9000, 0)), np.arange(9000.0)[:, None], np.ones(9000), (0,))
    folds = make_folds(sample.units, 0)
    fewer, moved = thin(sample, folds, most)
    for before, after in zip(folds, moved, strict=True):
        np.testing.assert_array_equal(fewer.Y[after.held_out], sample.Y[before.held_out])
        assert sorted([*after.train, *after.held_out]) == list(range(most))
        assert after.held_out.max() < 3600
