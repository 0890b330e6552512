import os
import subprocess
import sys

import attrs
import numpy as np
import pytest
from scipy.stats import chi2

import quantour as qt
from quantour_plugins.densities.stacked.network.density import network_features

LEVELS = [0.3, 0.9, 0.99]
SMALL = qt.DistilledDensity(teacher=qt.EMMixture(n_components=3), n_components=6, width=32)


def skewed(n, seed):
    """One positive response with a pile at 0, and one that has two modes where x is large."""
    rng = np.random.default_rng(seed)
    X, noise = rng.uniform(0, 2, (n, 2)), rng.normal(size=(n, 2))
    first = np.maximum(np.exp(0.5 * X[:, 0] + 0.5 * noise[:, 0]) - 1, 0)
    return X, np.c_[first, X[:, 1] * rng.choice([-2, 2], n) + 0.5 * noise.sum(axis=1)]


@pytest.fixture(scope="module")
def model():
    return qt.SuperlevelQuantile(level=LEVELS, density=SMALL).fit(*skewed(1500, 0))


@pytest.fixture(scope="module")
def rows():
    return skewed(30, 1)[0].clip(0.1, 1.9)


def by_cubature(region):
    density = attrs.evolve(region.predictive.density, readout_=None)
    return attrs.evolve(region, predictive=attrs.evolve(region.predictive, density=density))


def test_it_keeps_the_promises_of_a_density():
    qt.testing.check_density(SMALL)


@pytest.mark.parametrize("p", [0, 1])
def test_normal_rows_get_their_known_centiles_and_volumes(p):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (4000, 1)) * p, rng.normal(size=(4000, 3))
    X, Y = x if p else None, 3 * x + noise * [1, 2, 5]
    density = SMALL.with_params(teacher__n_components=1, effort=0.5)
    model = qt.SuperlevelQuantile(density=density, transform=None).fit(X, Y)
    errors = model.centile(X, Y) - chi2.cdf(np.square(noise).sum(axis=1), 3)
    assert np.abs(errors).mean() < 0.025
    ball = 4 / 3 * np.pi * chi2.ppf(0.9, 3) ** 1.5
    np.testing.assert_allclose(model.predict_region(X).volume(), 10 * ball, rtol=0.12)
    assert model.density_.divergence_ < 0.02


def test_the_plain_pass_is_the_network_that_was_trained(model, rows):
    student = model.density_.student_
    features = network_features(student.trend, student.hats, rows)
    plain, compiled = student.at(rows), student.network.components(features)
    np.testing.assert_allclose(plain.outputs.transpose(2, 0, 1), compiled, atol=1e-4)
    Z, mixtures = np.random.default_rng(0).normal(size=(len(rows), 5, 2)), plain.mixtures()
    np.testing.assert_allclose(plain.log_density(Z.T).T, mixtures.log_density(Z), atol=1e-3)
    for j in range(2):
        np.testing.assert_allclose(plain.cdf(j, Z[:, 0, j]), mixtures.cdf(j, Z[:, :1, j])[:, 0])


def test_learnt_regions_hold_their_share_of_draws_within_their_bounds(model, rows):
    region, draws = model.predict_region(rows), model.sample(rows, 20_000)
    inside = region.compute_margin(draws[None]) <= 0
    assert np.sqrt(np.square(inside.mean(axis=2).T - LEVELS).mean()) < 0.01
    lower, upper = (side[:, :, None] for side in region.bounds())
    assert ((draws >= lower) & (draws <= upper)).all(axis=3)[inside].mean() > 0.999
    reach = np.where(inside[..., None], draws, -np.inf).max(axis=2, keepdims=True)
    assert np.median((upper - reach) / (upper - lower)) < 0.02


def test_learnt_volumes_are_those_of_the_cubature(model, rows):
    region = model.predict_region(rows, level=[0.5, 0.9, 0.99, 0.99999])
    errors = region.log_volume() - by_cubature(region).log_volume()
    assert (np.abs(errors).mean(axis=1) < [0.02, 0.02, 0.02, 0.1]).all()


def test_volumes_that_jump_at_a_pile_are_measured():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (600, 2))
    Y = np.maximum(X[:, :1] - 0.8 + rng.normal(size=(600, 2)), 0)
    model = qt.SuperlevelQuantile(density=SMALL).fit(X, Y)
    assert "measured row by row" in model.summary()
    region = model.predict_region(X[:20])
    np.testing.assert_allclose(region.log_volume(), by_cubature(region).log_volume(), atol=0.01)


def test_regions_are_nested_even_far_from_the_data(model):
    with qt.ignore_extrapolation():
        region = model.predict_region([[1, 1], [-50, 80]], level=np.linspace(0.01, 0.999, 60))
    assert (np.diff(region.log_threshold, axis=0) < 0).all()
    assert (np.diff(region.log_volume(), axis=0) > 0).all()


def test_the_contour_is_where_the_density_meets_its_threshold(model):
    X, Y = skewed(300, 2)
    X, Y = X[Y[:, 0] > 0.1].clip(0.1, 1.9), Y[Y[:, 0] > 0.1]
    region = model.predict_region(X)
    assert (region.contains(Y) == (model.log_density(X, Y) >= region.log_threshold)).all()


def test_wild_outcomes_are_outside_and_gaps_are_judged(model):
    Y = [[-1, 0], [1, 1e300], [1e200, -1e200], [np.nan, 2], [np.nan, 30]]
    assert model.predict_region(np.ones((5, 2))).contains(Y)[-1].tolist() == [0, 0, 0, 1, 0]


def test_a_guessed_limit_yields_as_it_does_for_the_cubature():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (600, 1))
    Y = np.c_[3 * X[:, 0] - 2.2, X] + 0.3 * rng.normal(size=(600, 2))
    model = qt.SuperlevelQuantile(density=SMALL, transform=None).fit(X, np.abs(Y))
    assert model.limits_.guessed[0, 0]
    X, Y = np.array([[0.0], [1.0]]), np.array([[-1.0, 0.3], [-0.01, 1.0]])
    with qt.ignore_extrapolation():
        region, own = model.predict_region(X), model.predict_distribution(X).cdf(Y)
    margins = region.margin(Y)
    assert margins[0] < 100 and margins[1] > 1e200
    np.testing.assert_allclose(margins, by_cubature(region).margin(Y), rtol=0.3, atol=0.5)
    np.testing.assert_allclose(model.judge(X, Y).own_centiles, own, atol=1e-9)


def test_a_loaded_model_compiles_nothing(model, rows, tmp_path):
    qt.save(model, tmp_path / "model.qtr")
    script = (
        "import quantour as qt; model = qt.load('model.qtr'); rows = [[1, 1], [0.5, 0.5]]\n"
        "region = model.predict_region(rows); region.contains(rows), model.centile(rows, rows)\n"
        "print(region.volume()[1, 0])"
    )
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", script]
    volume = float(subprocess.check_output(command, cwd=tmp_path, env=settings))
    assert volume == pytest.approx(model.predict_region([[1, 1]]).volume()[1, 0])
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_teacher_that_holds_rows_leaves_none(tmp_path):
    X, Y = skewed(200, 0)
    model = qt.SuperlevelQuantile(density=SMALL.with_params(teacher="kde", effort=0.3)).fit(X, Y)
    assert not model.density_.holds_rows
    qt.save(model, tmp_path / "model.qtr")


def test_many_responses_keep_the_single_t():
    Y = np.random.default_rng(0).normal(size=(60, 20))
    (member,) = qt.SuperlevelQuantile(density="distilled").fit(Y).density_.members_
    assert type(member) is qt.ShrunkenStudent


@pytest.mark.parametrize("setting", [{"effort": 0}, {"width": 0}, {"n_components": 1.5}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        qt.SuperlevelQuantile(density=SMALL.with_params(**setting)).fit(*skewed(50, 0))
