"""Rows with gaps, explanations, probabilities and effects, against the normal distribution."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

COVARIANCE = 0.3 * np.eye(4) + 0.7
GIVEN_REST = np.linalg.inv(COVARIANCE)[0, 0] ** -0.5
EM = qt.SuperlevelQuantile(density="em")


def draw(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"sex": rng.choice(["female", "male"], n), "age": rng.normal(size=n)})
    Y = rng.multivariate_normal(np.zeros(4), COVARIANCE, n) + 2 * (X[["sex"]] == "male").to_numpy()
    return X, pd.DataFrame(Y, columns=list("abcd"))


(X, Y), (X_NEW, Y_NEW) = draw(6000, 0), draw(2500, 1)
WOMAN = {"sex": ["female"], "age": [0.0]}
MODELS = {
    "plain": EM,
    "calibrated": qt.Conformal(EM),
    "rescaled": qt.Transformed(EM, transform="yeo-johnson"),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param].fit(X, Y)


def test_rows_with_gaps_are_flagged_at_the_levels_rate(model):
    gappy = Y_NEW.mask(np.random.default_rng(2).random(Y_NEW.shape) < 0.4)
    centiles, counts = model.centile(X_NEW, gappy), gappy.notna().sum(axis=1)
    np.testing.assert_array_equal(np.isnan(centiles), counts == 0)
    assert (centiles[counts.between(1, 3)] > 0.9).mean() == pytest.approx(0.1, abs=0.02)
    assert model.centile(WOMAN, [np.nan, 1, np.nan, np.nan]) == pytest.approx(0.683, abs=0.04)


@pytest.mark.parametrize(("shift", "share"), [(5, 0.9), (-5, 0.9), (300, 0.999)])
def test_the_shifted_response_is_named(model, shift, share):
    shifted = Y_NEW[100:500].assign(c=Y_NEW.c + shift * GIVEN_REST)
    account = model.explain(X_NEW[100:500], shifted)
    assert account.index.equals(shifted.index)
    right = (account.reason == "c") & (account.direction == ("high" if shift > 0 else "low"))
    assert right.mean() > share


def test_a_response_can_be_usual_alone_and_unusual_given_the_rest(model):
    account = model.explain(WOMAN, [1.0, -1.0, np.nan, np.nan]).iloc[0]
    assert account.a_centile == pytest.approx(stats.norm.cdf(1), abs=0.02)
    assert account.a_given_rest == pytest.approx(stats.norm.cdf(1.7 / 0.51**0.5), abs=0.005)
    assert account[["c_centile", "d_given_rest"]].isna().all()
    assert model.explain(WOMAN, [np.nan] * 4).isna().all(axis=None)


def test_responses_that_are_high_together_are_the_reason(model):
    account = model.explain(WOMAN, [3.5, 3.6, 3.5, 1.2]).iloc[0]
    assert (account.reason, account.direction) == ("b", "high")


def test_the_probability_of_a_box(model):
    truth = stats.multivariate_normal(cov=COVARIANCE[:2, :2], seed=0).cdf(
        [np.inf, 0.5], lower_limit=[-1, -np.inf]
    )
    assert model.probability(WOMAN, lower={"a": -1}, upper={"b": 0.5}) == pytest.approx(
        truth, abs=0.02
    )
    each = model.probability(X_NEW[:50], upper={"d": np.linspace(-1, 3, 50)})
    expected = stats.norm.cdf(np.linspace(-1, 3, 50) - 2 * (X_NEW.sex[:50] == "male"))
    np.testing.assert_allclose(each, expected, atol=0.05)
    assert model.probability(WOMAN, lower={"a": 1}, upper={"a": 0}) == 0
    with pytest.raises(ValueError, match="needs a limit"):
        model.probability(WOMAN)


def test_a_pile_has_its_probability_and_an_impossible_value_is_the_reason():
    model = EM.fit(Y.clip(lower=0))
    assert model.probability(upper={"a": 0}) == pytest.approx((Y.a <= 0).mean(), abs=0.03)
    assert model.probability(lower={"a": 0}) == pytest.approx(1, abs=1e-12)
    assert model.probability(upper={"a": -0.1}) == 0
    assert model.explain([1, -0.01, 4, 1]).iloc[0][:3].tolist() == [1, "b", "low"]


def test_the_effect_of_a_category():
    model = qt.SuperlevelQuantile(density=qt.GibbsMixture(n_components=2, n_burn=100, n_draws=50))
    model.fit(X[:1500], Y[:1500])
    effect = model.marginal_effect(X[:3], "sex", ("female", "male"), "a", level=[0.2, 0.8])
    frame = effect.to_frame()
    assert frame.columns.tolist() == [
        "level",
        "row",
        *X,
        "effect",
        "lower",
        "upper",
        "monte_carlo_error",
    ]
    assert frame.level.tolist() == [0.2] * 3 + [0.8] * 3
    np.testing.assert_allclose(frame.effect, 2, atol=0.15)
    assert ((frame.lower < frame.effect) & (frame.effect < frame.upper)).all()
    assert effect.plot().get_ylabel() == "change in a for sex from female to male"
    with pytest.raises(ValueError, match="'other'"):
        model.marginal_effect(X[:3], "sex", ("female", "other"), "a")
    with pytest.raises(ValueError, match=r"categories.*step=\(from, to\)"):
        model.marginal_effect(X[:3], "sex", 1, "a")


def test_an_ellipsoid_says_that_it_cannot_judge_gaps():
    with pytest.raises(ValueError, match="Ellipsoid cannot judge"):
        qt.EllipticalQuantile().fit(Y).predict_region().margin([1, np.nan, 0, 0], gaps=True)


@pytest.mark.parametrize("unit", [1, 0.1])
def test_the_probabilities_of_counts_are_poissons(unit):
    counts = np.random.default_rng(0).poisson(3, 4000)
    model = qt.SuperlevelQuantile(density="em").fit(unit * counts)
    lower, upper = np.array([0, 0, 0, 2, 2.2, 3]), np.array([0, 2, 2.7, 2, 2.8, 99])
    expected = stats.poisson.cdf(upper, 3) - stats.poisson.cdf(np.ceil(lower) - 1, 3)
    found = model.probability(None, {0: unit * lower}, {0: unit * upper})
    np.testing.assert_allclose(found, expected, atol=0.025)
