import numpy as np
import pytest

from quantour.repeats import find_copies, find_groups


@pytest.mark.parametrize("decimals", [1, 8])
def test_copies_are_traced_to_their_first_row(decimals):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(300, 4)).round(decimals)
    counts = rng.integers(1, 5, 300)
    rows = np.repeat(np.arange(300), counts)
    found = find_copies(table[rows, :2].T, table[rows, 2:])
    np.testing.assert_array_equal(found, (np.cumsum(counts) - counts)[rows])


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_rounding_and_point_masses_are_not_copies(decimals):
    rng = np.random.default_rng(0)
    Y, sex = rng.normal(size=(3000, 2)).round(decimals), rng.integers(2, size=3000)
    assert find_groups([sex], Y) is None
    assert find_groups([sex], Y * (rng.random((3000, 1)) < 0.6)) is None


def test_rows_that_share_an_outcome_form_a_group():
    rng = np.random.default_rng(0)
    Y, x = rng.normal(size=(100, 2)).repeat(3, axis=0), rng.normal(size=300)
    assert find_copies([x], Y) is None
    np.testing.assert_array_equal(find_groups([x], Y), np.arange(300) // 3 * 3)
