"""Every question, through every wrapper, against a normal distribution in closed form."""

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quantour as qt

COVARIANCE = np.array([[1, 0.6, 0.2], [0.6, 1, -0.3], [0.2, -0.3, 1]])
SLOPES, CENTRE = np.array([0.5, 0, -0.3]), 50
TURN = stats.ortho_group.rvs(3, random_state=0) * [1, 2, 0.5]
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.uniform(-1, 1, 8000)})
NOISE = RNG.multivariate_normal(np.zeros(3), COVARIANCE, len(X))
Y = pd.DataFrame(CENTRE + X.to_numpy() * SLOPES + NOISE, columns=[*"abc"])
AT = pd.DataFrame({"x": [-0.3, 0.4]}, index=["p", "q"])
MEANS = CENTRE + AT.to_numpy() * SLOPES
OUTCOMES = pd.DataFrame(np.add(MEANS, [[1, -1, 0.2], [0.3, 0.5, -0.4]]), AT.index, Y.columns)


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Turned(qt.MappedWrapper):
    estimator: object = attrs.field(kw_only=False)
    level: object = None

    def forward(self, Y):
        return Y @ TURN

    def inverse(self, Z):
        return Z @ np.linalg.inv(TURN)


def normal():
    density = qt.EMMixture(n_components=1, covariates="linear")
    return qt.SuperlevelQuantile(density=density, transform=None, support=None)


def trend(X):
    return CENTRE + np.asarray(X) * SLOPES


MODELS = {
    "plain": normal,
    "conformal": lambda: qt.Conformal(make_pipeline(StandardScaler(), normal())),
    "band": lambda: qt.Band(normal()),
    "transformed": lambda: qt.Transformed(normal()),
    "around": lambda: qt.Around(trend, estimator=normal()),
    "around a wrapper": lambda: qt.Around(trend, estimator=qt.Conformal(normal())),
    "local": lambda: qt.LocalQuantile(estimator=normal(), weighting=qt.KNearest(k=2500)),
    "turned": lambda: Turned(normal()),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]().fit(X, Y)


def test_density_quantiles_draws_and_probabilities(model):
    law, errors = model.predict_distribution(AT), (OUTCOMES - MEANS).to_numpy()
    truth = stats.multivariate_normal(np.zeros(3), COVARIANCE)
    np.testing.assert_allclose(law.log_density(OUTCOMES), truth.logpdf(errors), atol=0.35)
    np.testing.assert_allclose(law.cdf(OUTCOMES), stats.norm.cdf(errors), atol=0.03)
    expected = stats.norm.ppf([[0.1], [0.8]], MEANS[:, 2])
    np.testing.assert_allclose(law.quantile("c", [0.1, 0.8]), expected, atol=0.08)
    np.testing.assert_allclose(law.sample(4000).mean(axis=1), MEANS, atol=0.1)
    below = law.probability(upper={name: OUTCOMES[name] for name in "abc"})
    np.testing.assert_allclose(below, truth.cdf(errors), atol=0.03)
    assert law.region([0.5, 0.9]).shape == (2, 2)
    np.testing.assert_allclose(
        law.centile(OUTCOMES)[1],
        stats.chi2.cdf(errors[1] @ np.linalg.solve(COVARIANCE, errors[1]), 3),
        atol=0.03,
    )


def test_marginals_and_conditionals(model):
    law = model.predict_distribution(AT).condition({"a": MEANS[:, 0] + [1, -2]}).marginal(["b"])
    truth = stats.norm(MEANS[:, 1] + 0.6 * np.array([1, -2]), 0.8)
    np.testing.assert_allclose(law.quantile("b", 0.8), truth.ppf(0.8), atol=0.12)
    np.testing.assert_allclose(law.log_density(truth.ppf([0.7, 0.3])), np.log(0.435), atol=0.1)


def test_explanations_are_in_the_users_responses(model):
    found, precision = model.explain(AT, OUTCOMES), np.linalg.inv(COVARIANCE)
    scores = (OUTCOMES - MEANS).to_numpy() @ precision / np.sqrt(precision.diagonal())
    np.testing.assert_allclose(found.filter(like="given_rest"), stats.norm.cdf(scores), atol=0.05)
    assert found.index.tolist() == ["p", "q"] and found.loc["p", "reason"] in ("a", "b")


def test_an_effect_goes_through_the_maps(model):
    effect = model.marginal_effect(AT, "x", step=0.2, output="a", level=0.5)
    np.testing.assert_allclose(effect.mean, 0.1, atol=0.05)


def test_mapped_regions_are_the_mapped_ellipsoids(tmp_path):
    qt.register(Turned)
    model = Turned(qt.EllipticalQuantile()).fit(Y[:500])
    qt.save(model.predict_region(), tmp_path / "region.qtr")
    region = qt.load(tmp_path / "region.qtr")
    # The ellipsoid is affine equivariant.
    plain = qt.EllipticalQuantile().fit(Y[:500]).predict_region()
    np.testing.assert_allclose(region.bounds(), plain.bounds(), atol=0.02)
    assert region.volume() == pytest.approx(plain.volume(), rel=0.02)
    assert (region.contains(Y[500:]) == plain.contains(Y[500:])).mean() > 0.999
    assert not hasattr(model, "explain")


def test_a_wrapper_that_declares_no_maps_inherits_no_question():
    @attrs.define(slots=False, eq=False, repr=False, kw_only=True)
    class Opaque(qt.Wrapper):
        estimator: object = "superlevel"
        level: object = None

        def fit_rows(self, rows):
            self.fit_inner(rows.with_responses(rows.values @ TURN))

    assert not any(hasattr(Opaque(), name) for name in ("explain", "centile", "predict_quantile"))


def test_unnamed_responses_keep_their_numbers():
    law = normal().fit(Y.to_numpy() * [1, 2, 3]).predict_distribution().marginal([2, 0])
    assert law.quantile(2) == pytest.approx(150, abs=0.2)
    with pytest.raises(ValueError, match="the columns are"):
        law.quantile(1)


@pytest.mark.parametrize(
    "rows", [[[0.2, 1]], [0.2, 1], pd.Series({"x": 0.2, "z": 1}), {"x": 0.2, "z": 1}]
)
def test_an_effect_takes_rows_in_any_form(rows):
    model = normal().fit(X.assign(z=np.arange(len(X)) % 2), Y)
    assert model.marginal_effect(rows, "x", output="a", level=0.5).mean == pytest.approx(
        0.5, abs=0.05
    )


def test_a_count_keeps_whole_quantiles_beside_a_transformed_response():
    rng = np.random.default_rng(0)
    outcomes = np.c_[rng.poisson(3.2, 2000), rng.lognormal(size=2000)]
    model = qt.Transformed(qt.SuperlevelQuantile(density="em"), transform={0: None, 1: "log"})
    levels = [0.25, 0.5, 0.7]
    found = model.fit(outcomes).predict_quantile(output=0, level=levels)
    np.testing.assert_array_equal(found, stats.poisson.ppf(levels, 3.2))


def test_a_given_value_beyond_the_draws_is_an_extrapolation():
    model = Turned(normal()).fit(X, Y)
    with pytest.warns(qt.ExtrapolationWarning):
        model.predict_quantile(AT, "b", given={"a": CENTRE + 8})
