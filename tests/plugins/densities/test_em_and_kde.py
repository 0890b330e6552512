import numpy as np
import pytest
from scipy import stats

import quantour as qt


@pytest.mark.parametrize("density", [qt.EMMixture(), qt.KernelDensity()])
def test_weights_and_linear_covariates_recover_the_truth(density):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.integers(2, size=3000)])
    Y = (X @ [1, 5] + rng.normal(size=3000))[:, None]
    # Tilting a normal by exp(e / 2) moves its mean by a half.
    weights = np.exp((Y[:, 0] - X @ [1, 5]) / 2)
    fitted = density.with_params(random_state=0).fit(X, Y, weights / weights.mean())
    levels = np.array([0.1, 0.5, 0.9])
    quantiles = fitted.at(np.array([[0.0, 0], [0.5, 1]])).quantile(0, levels, 0)
    np.testing.assert_allclose(quantiles, stats.norm.ppf(levels, [[0.5], [6]]), atol=0.2)


@pytest.mark.parametrize(
    "density", [qt.EMMixture(n_components=0), qt.KernelDensity(bandwidth=-1)], ids=["em", "kde"]
)
def test_bad_settings_are_refused(density):
    with pytest.raises(ValueError, match="n_components|bandwidth"):
        qt.SuperlevelQuantile(density=density).fit(np.arange(50.0))


def test_three_rows_get_one_component():
    region = qt.SuperlevelQuantile(density="em", support=None).fit([0, 1, 3]).predict_region()
    assert region.volume() == pytest.approx(2 * 1.645 * np.std([0, 1, 3]), rel=0.01)
