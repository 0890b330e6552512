import numpy as np
from scipy import stats

from quantour_plugins.densities.stacked.weights import stacking_weights

RNG = np.random.default_rng(0)
Y = np.r_[RNG.normal(-2, 1, 1500), RNG.normal(2, 1, 3500)]
SCORES = stats.norm([-2, 2, 0, 30], [1, 1, 3, 1]).logpdf(Y[:, None])


def test_recovers_the_true_shares_and_drops_the_rest():
    shares = stacking_weights(SCORES, np.ones(5000))
    np.testing.assert_allclose(shares[:2], [0.3, 0.7], atol=0.03)
    assert not shares[2:].any()


def test_follows_the_rows_weights():
    shares = stacking_weights(SCORES, np.repeat([7.0, 3.0], [1500, 3500]))
    np.testing.assert_allclose(shares[:2], 0.5, atol=0.01)


def test_rows_that_no_member_allows_change_nothing():
    scores = np.vstack([SCORES, np.full((3, 4), -np.inf)])
    np.testing.assert_allclose(
        stacking_weights(scores, np.ones(5003)),
        stacking_weights(SCORES, np.ones(5000)),
        atol=1e-4,
    )


def test_a_broad_member_earns_nothing_from_a_few_outliers():
    y = np.r_[stats.norm.ppf(np.linspace(0.001, 0.999, 990)), np.full(10, 30)]
    scores = stats.norm(0, [1, 30]).logpdf(y[:, None])
    assert stacking_weights(scores, np.ones(1000))[1] == 0
