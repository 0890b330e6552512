import numpy as np
import pytest

import quantour as qt
from quantour_plugins.densities.mixture.copies import drop_copies


def table(n, decimals, counts=1):
    values = np.random.default_rng(0).normal(size=(n, 4)).round(decimals).repeat(counts, axis=0)
    return qt.Sample(values[:, :2], values[:, 2:], np.ones(len(values)), (0, 1))


@pytest.mark.parametrize("decimals", [1, 12])
def test_copies_are_dropped_whether_or_not_the_values_are_rounded(decimals):
    np.testing.assert_array_equal(drop_copies(table(300, decimals, 3)).Y, table(300, decimals).Y)


def test_a_few_copies_become_weights_only_on_request():
    counts = np.where(np.arange(300) % 4, 1, 5)
    sample = table(300, 1, counts)
    assert drop_copies(sample) is sample
    np.testing.assert_allclose(drop_copies(sample, one_in=8).weights, counts / counts.mean())


@pytest.mark.parametrize("n", [300, 30_000])
def test_rows_that_tie_by_rounding_stay(n):
    sample = table(n, 0)
    assert drop_copies(sample, one_in=8) is sample
