import numpy as np
import pytest

import quantour as qt

RNG = np.random.default_rng(0)
X, AT = RNG.normal(size=(1500, 3)), np.vstack([RNG.normal(size=(20, 3)), [100, 0, 0]])
MATRIX = np.array([[1, 0.3, 0], [0.3, 0.8, -0.2], [0, -0.2, 2]])


@pytest.mark.parametrize(
    ("bandwidth", "inverse"),
    [
        (0.9, np.eye(3) / 0.9),
        ([0.5, np.inf, 2], np.diag([2, 0, 0.5])),
        ({2: 1, 0: 0.5, 1: 4}, np.diag([2, 0.25, 1])),
        (MATRIX, np.linalg.inv(MATRIX)),
    ],
)
def test_kernels_match_their_formulas(bandwidth, inverse):
    squares = (((AT[:, None] - X) @ inverse) ** 2).sum(axis=-1)
    found = qt.Epanechnikov(bandwidth).weights(X, AT).toarray()
    np.testing.assert_allclose(found, (1 - squares).clip(0), atol=1e-12)
    found = qt.GaussianKernel(bandwidth).weights(X, AT).toarray()
    np.testing.assert_allclose(found, np.exp(-squares / 2), atol=1e-9)


@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize(("n", "k"), [(5, 5), (64, 1), (129, 128), (1500, 7), (1500, 400)])
def test_neighbours_match_a_full_sort(p, n, k):
    rows, at = X[:n, :p] * [1e6, 1, 1e-6][:p], AT[:, :p] * [1e6, 1, 1e-6][:p]
    distances = (((at[:, None] - rows) / rows.std(axis=0)) ** 2).sum(axis=-1)
    expected = distances <= np.sort(distances, axis=1)[:, [k - 1]]
    assert (qt.KNearest(k).weights(rows, at).toarray() == expected).all()


@pytest.mark.parametrize("offset", [0, 1e9])
def test_ties_at_the_last_neighbour_are_all_kept(offset):
    grid = np.indices((9, 9, 9)).reshape(3, -1).T * 0.1 + offset
    assert qt.KNearest(9).weights(grid, grid[[364]]).nnz == 1 + 6 + 12


def test_a_fitted_weighting_reads_the_rows_that_it_is_given():
    fitted = qt.Epanechnikov(1.0).fit(X, X)
    expected = fitted.weights(X, AT).toarray()[:, ::-1]
    np.testing.assert_allclose(fitted.weights(X[::-1], AT).toarray(), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("weighting", "message"),
    [
        (qt.Epanechnikov(0), "positive"),
        (qt.Epanechnikov(np.nan), "positive"),
        (qt.Epanechnikov("wide"), "'auto', a number"),
        (qt.Epanechnikov([1, 2]), "each of the 3 columns"),
        (qt.Epanechnikov({0: 1}), r"lacks the columns \[1, 2\]"),
        (qt.GaussianKernel(np.ones((3, 3))), "positive definite"),
        (qt.GaussianKernel(np.triu(MATRIX)), "symmetric"),
        (qt.KNearest(2.5), "whole number"),
        (qt.KNearest(2000), "only 1500 rows"),
        (qt.ForestWeights(leaf_size=0), "leaf_size"),
    ],
)
def test_bad_settings(weighting, message):
    with pytest.raises(ValueError, match=message):
        weighting.fit(X, X)


@pytest.mark.parametrize("weighting", [qt.Epanechnikov(), qt.KNearest(), qt.ForestWeights()])
def test_automatic_settings_need_a_fit(weighting):
    with pytest.raises(ValueError, match="fit"):
        weighting.weights(X, AT)


def test_forest_finds_the_column_that_sets_the_spread():
    rng = np.random.default_rng(1)
    rows = rng.uniform(-1, 1, size=(3000, 12))
    Y = rng.normal(size=(3000, 2)) * np.where(rows[:, [7]] > 0, 5, 1)
    at = np.zeros((2, 12))
    at[:, 7] = -0.5, 0.5
    weights = qt.ForestWeights().fit(rows, Y).weights(rows, at)
    share_wide = weights @ (rows[:, 7] > 0) / weights.sum(axis=1)
    assert share_wide == pytest.approx([0, 1], abs=0.05)
