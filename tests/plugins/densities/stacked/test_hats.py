import numpy as np
import pytest
from scipy.interpolate import BSpline

import quantour as qt
from quantour_plugins.densities.stacked.network.hats import HEIGHT, MOST_HATS, Hats


def test_hats_are_linear_b_splines_that_stay_level_beyond_the_data():
    rng = np.random.default_rng(0)
    Z = np.column_stack([rng.integers(2, size=101), rng.normal(size=101), np.arange(101) % 3])
    queries, expected = rng.normal(0, 2, (200, 3)), []
    for j, knots in (1, np.quantile(Z[:, 1], np.linspace(0, 1, 5))), (2, np.arange(3.0)):
        inside = queries[:, j].clip(knots[0], knots[-1])
        expected.append(BSpline.design_matrix(inside, np.pad(knots, 1, "edge"), 1).toarray())
    assert Hats.fit(Z, 5)(queries) / HEIGHT == pytest.approx(np.hstack(expected), abs=1e-4)


@pytest.mark.parametrize(("p", "count"), [(0, 0), (3, 30), (48, MOST_HATS), (100, 0)])
def test_a_wide_table_gets_fewer_hats(p, count):
    Z = np.random.default_rng(0).normal(size=(50, p))
    assert Hats.fit(Z, 10)(Z).shape == (50, count)


def test_a_network_finds_the_effects_of_numbered_sites():
    rng = np.random.default_rng(0)
    X, effects = rng.integers(8, size=(1600, 6)), rng.normal(size=(6, 8, 2))
    Y = effects[np.arange(6), X].sum(axis=1) + 0.3 * rng.normal(size=(1600, 2))
    X = X.astype(float)

    def loss(n_knots):
        density = qt.NetworkDensity(sparsity=1.0, n_knots=n_knots).fit(
            X[:800], Y[:800], np.ones(800)
        )
        return -density.log_density(X[800:], Y[800:, None]).mean() - np.log(2 * np.pi * np.e * 0.09)

    assert loss(16) < 0.6 < 1.5 < loss(0)
