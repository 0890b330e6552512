"""A density that asks for the responses as they are."""

import attrs
import numpy as np
import pytest
from scipy import stats

import quantour as qt

MEAN, COVARIANCE = np.array([100.0, -50]), np.array([[100.0, 10], [10, 4]])


@attrs.frozen(eq=False)
class Gammas(qt.Density):
    own_scale = True
    seen_: qt.Matrix = qt.learnt()

    def fit(self, X, Y, sample_weight):
        return attrs.evolve(self, seen_=Y)

    def log_density(self, X, Y):
        return stats.gamma.logpdf(Y, 3, scale=self.seen_.mean(axis=0) / 3).sum(axis=-1)

    def sample(self, X, size, rng):
        return rng.gamma(3, self.seen_.mean(axis=0) / 3, (len(X), size, self.seen_.shape[1]))


@pytest.mark.parametrize("scales", [(1, 1), (1e-7, 1e-7), (1e7, 1e-3)])
@pytest.mark.parametrize("covariate", [False, True])
def test_its_answers_are_those_of_the_family(scales, covariate):
    rng = np.random.default_rng(0)
    x, Y = (
        rng.normal(size=500) if covariate else None,
        rng.gamma(3, size=(500, 2)).round(1) * scales,
    )
    model, at = qt.SuperlevelQuantile(density=Gammas()).fit(x, Y), [0.0] if covariate else None
    np.testing.assert_array_equal(model.density_.seen_, Y)
    law = stats.gamma(3, scale=Y.mean(axis=0) / 3)
    assert model.predict_quantile(at, 0, 0.9) / law.ppf(0.9)[0] == pytest.approx(1, abs=0.02)
    draws = law.rvs((200_000, 2), random_state=0)
    logs = law.logpdf(draws).sum(axis=1)
    inside, region = logs > np.quantile(logs, 0.1), model.predict_region(at)
    assert region.volume() / np.mean(inside / np.exp(logs)) == pytest.approx(1, abs=0.03)
    lower, upper = np.reshape(region.bounds(), (2, 2)) / scales
    assert upper == pytest.approx(draws[inside].max(axis=0) / scales, rel=0.02)
    assert lower == pytest.approx(draws[inside].min(axis=0) / scales, abs=0.03)


@attrs.frozen(eq=False)
class Normal(qt.mixtures.MixtureDensity):
    own_scale = True

    def fit(self, X, Y, sample_weight):
        return self

    def components(self, X):
        return qt.mixtures.RowMixtures(
            np.ones((len(X), 1)),
            np.tile(MEAN, (len(X), 1, 1)),
            np.tile(COVARIANCE, (len(X), 1, 1, 1)),
        )


def test_marginals_and_conditionals_are_on_that_scale_too():
    Y = np.random.default_rng(0).multivariate_normal(MEAN, COVARIANCE, 300)
    model = qt.SuperlevelQuantile(density=Normal(), support=None).fit(Y)
    assert model.predict_quantile(None, 1, 0.5, {0: 120}) == pytest.approx(-48, abs=0.05)
    bounds = model.predict_region(outputs=[1], level=0.9545).bounds()
    assert np.ravel(bounds) == pytest.approx([-54, -46], abs=0.1)


def test_a_named_transform_applies_and_a_stack_refuses():
    Y = 1 + np.random.default_rng(0).gamma(3, size=(200, 2))
    model = qt.SuperlevelQuantile(density=Gammas(), transform="log").fit(Y)
    np.testing.assert_allclose(model.density_.seen_, np.log(Y))
    with pytest.raises(ValueError, match="its own scale"):
        qt.SuperlevelQuantile(density=qt.StackedDensity(members=[Gammas()])).fit(Y)
