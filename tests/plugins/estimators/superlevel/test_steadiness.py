"""The data make the automatic choices, far levels are honoured, and effects know their error."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quantour as qt


def rows(n, bend, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, 1))
    return x, x + bend * np.sin(3 * x) + 0.3 * rng.normal(size=(n, 2))


@pytest.mark.parametrize("density", ["gibbs", "em", "kde"])
@pytest.mark.parametrize("bend", [0, 1])
def test_covariates_are_joint_only_if_held_out_rows_gain(density, bend):
    model = qt.SuperlevelQuantile(density=density, transform=None).fit(*rows(400, bend))
    assert len(model.density_.draws_.joint) == bend


def test_no_choice_depends_on_the_seed():
    x, Y = rows(200, 0.25)
    fits = [qt.SuperlevelQuantile(random_state=s).fit(np.exp(x), np.exp(Y / 3)) for s in range(3)]
    for fit in fits[1:]:
        for name in "transform_", "covariate_transform_":
            assert np.array_equal(getattr(fit, name).parameters, getattr(fits[0], name).parameters)
        assert fit.density_.draws_.joint == fits[0].density_.draws_.joint


def test_the_monte_carlo_error_is_about_the_spread_between_seeds():
    x, Y = rows(200, 0)
    density = qt.GibbsMixture(n_burn=100, n_draws=50, n_chains=4, covariates="linear")
    fits = (qt.SuperlevelQuantile(density=density, random_state=s).fit(x, Y) for s in range(12))
    effects = pd.concat(fit.marginal_effect([0.0], output=0, level=0.5).to_frame() for fit in fits)
    assert 0.4 < effects["effect"].std() / effects["monte_carlo_error"].mean() < 2


def test_the_summary_names_the_columns_that_were_left_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20, 9))).add_prefix("term")
    y = 5 * X["term0"] + rng.normal(size=20)
    lines = qt.SuperlevelQuantile(density="em").fit(X, y).summary().splitlines()
    used, unused = (next(s for s in lines if word in s) for word in ("covariates", "left out"))
    assert "term0" in used and "term8" in unused and "term8" not in used
    whole = qt.SuperlevelQuantile(density="em", select_covariates=False).fit(X, y)
    assert len(whole.covariates_.sources) == 9 and "left out" not in whole.summary()


def test_far_levels_are_honoured_or_refused():
    Y = np.random.default_rng(0).normal(size=(5000, 2))
    normal = qt.SuperlevelQuantile(density=qt.EMMixture(n_components=1), transform=None)
    upper = qt.Band(normal, level=1 - 1e-6).fit(Y).predict_region().bounds()[1]
    np.testing.assert_allclose(upper, stats.norm.isf(1e-6 / 4), rtol=0.04)
    with pytest.raises(ValueError, match="level must be between"):
        normal.set_params(level_set="global").fit(Y).predict_region(level=1 - 1e-7)


def test_a_prior_centre_and_scale_matrix_pull_a_small_sample():
    Y, X = np.random.default_rng(0).normal(size=(12, 2)), np.empty((12, 0))
    firm = {"center_variance": 1e-6, "shrinkage_rate": 1e6, "degrees": 500}
    prior = qt.MixturePrior(center=[2, -2], scale=[[500, 400], [400, 500]], **firm)
    draws = qt.GibbsMixture(n_components=1, prior=prior).fit(X, Y, np.ones(12)).draws_
    centre = (draws.intercepts.mean(axis=(0, 1)) - Y.mean(axis=0)) / Y.std(axis=0)
    np.testing.assert_allclose(centre, [2, -2], atol=0.1)
    (a, b), (_, c) = draws.covariances.mean(axis=(0, 1))
    assert 0.55 < b / np.sqrt(a * c) < 0.8
    with pytest.raises(ValueError, match="needs a center_variance"):
        qt.GibbsMixture(prior=qt.MixturePrior(center=1)).fit(X, Y, np.ones(12))
