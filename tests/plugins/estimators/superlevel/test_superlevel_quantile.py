import copy
import pickle

import attrs
import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import quantour as qt
from quantour.transforms.maps import MAPS
from quantour.transforms.transform import Transform

SHORT = qt.GibbsMixture(n_components=3, n_burn=200, n_draws=100, thin=2)
LEVELS = np.array([0.8, 0.2, 0.5])
AT = pd.DataFrame({"x": [-1.0, 0.0, 0.5, 1.0]})


@attrs.frozen(eq=False)
class Plain(qt.Density):
    """Independent normals, with none of the optional methods."""

    def fit(self, X, Y, sample_weight):
        return self

    def log_density(self, X, Y):
        return stats.norm.logpdf(Y).sum(axis=-1)

    def sample(self, X, size, rng):
        return rng.normal(size=(len(X), size, 2))


def linear(n=4000):
    """a = 2x + e1, b = a + e2, c = e3."""
    x, *noise = np.random.default_rng(0).normal(size=(4, n))
    a = 2 * x + noise[0]
    return pd.DataFrame({"x": x}), pd.DataFrame({"a": a, "b": a + noise[1], "c": noise[2]})


@pytest.fixture(scope="module")
def model():
    return qt.SuperlevelQuantile(level=LEVELS, density=SHORT).fit(*linear())


def test_marginal_and_conditional_regions_match_the_normal(model):
    region = model.predict_region(AT, outputs=["b"], given={"a": 2 * AT.x + 1}, level=0.9)
    expected = 2 * AT.x.to_numpy() + 1 + np.array([[-1.645], [1.645]])
    np.testing.assert_allclose(np.squeeze(region.bounds()), expected, atol=0.1)
    pair = model.predict_region(AT, outputs=["c", "b"], level=0.95)
    assert pair.names == ("c", "b")
    np.testing.assert_allclose(pair.volume(), 18.82 * np.sqrt(2), rtol=0.06)


def test_quantiles_and_effects_match_the_normal(model):
    expected = stats.norm.ppf(LEVELS[:, None], 2 * AT.x, np.sqrt(2))
    np.testing.assert_allclose(model.predict_quantile(AT, output="b"), expected, atol=0.1)
    effect = model.marginal_effect(AT, feature="x", step=0.5, output="b")
    lower, upper = effect.interval(0.9)
    assert effect.mean.shape == (3, 4)
    np.testing.assert_allclose(effect.mean, 1, atol=0.04)
    np.testing.assert_allclose(upper - lower, 2 * 1.645 * 0.5 * np.sqrt(2 / 4000), rtol=0.3)
    held = model.marginal_effect(AT, feature="x", step=0.5, output="b", given={"a": 0})
    np.testing.assert_allclose(held.mean, 0, atol=0.05)
    assert len(effect.plot(Figure().subplots()).collections) == 3


def test_centiles_densities_and_draws_agree_with_the_regions(model):
    X, Y = (frame[:500] for frame in linear())
    inside = model.predict_region(X).contains(Y)
    np.testing.assert_array_equal(inside, model.centile(X, Y) <= LEVELS[:, None])
    thresholds = model.predict_region(X).log_threshold
    np.testing.assert_array_equal(inside, model.log_density(X, Y) >= thresholds)
    held = model.predict_region(AT)[:, 0].contains(model.sample(AT[:1], 200_000)[0])
    np.testing.assert_allclose(held.mean(axis=1), LEVELS, atol=0.005)


def test_results_do_not_depend_on_batching_or_saving(model, tmp_path):
    whole = model.predict_region(AT).volume()
    np.testing.assert_array_equal(model.predict_region(AT[2:3]).volume(), whole[:, 2:3])
    qt.save(model, tmp_path / "model.qtr")
    np.testing.assert_array_equal(
        qt.load(tmp_path / "model.qtr").predict_region(AT).volume(), whole
    )


@pytest.mark.parametrize("level_set", ["auto", "grid"])
def test_repeated_rows_get_what_each_gets_alone_from_any_workers(model, level_set):
    model = pickle.loads(pickle.dumps(model)).set_params(level_set=level_set, n_jobs=2)
    X, Y = (frame[:60] for frame in linear())
    X = X.iloc[np.r_[:40, [3] * 5, [7, 9] * 7, 0]]

    def answers(rows):
        region = model.predict_region(X[rows])
        each = region.margin(Y[rows]), region.volume(), region.bounds()[1][..., 0]
        return [*each, model.predict_quantile(X[rows], output="b")]

    alone = np.concatenate([answers(slice(i, i + 1)) for i in range(60)], axis=-1)
    np.testing.assert_allclose(answers(slice(None)), alone, rtol=1e-12)
    with joblib.parallel_config(backend="loky"):
        np.testing.assert_allclose(answers(slice(None)), alone, rtol=1e-12)


def test_copies_of_a_row_get_their_own_draws(model):
    draws = model.sample(AT.iloc[[0, 3] * 2000], outputs="a")[:, 0, 0].reshape(-1, 2)
    np.testing.assert_allclose([draws.mean(axis=0), draws.std(axis=0)], [[-2, 2], [1, 1]], atol=0.1)


def test_a_regions_answers_do_not_depend_on_what_it_was_asked_before(model):
    X, Y = AT.iloc[[0, 1, 2, 1, 0]] + 0.01, linear()[1][:5]
    questions = [
        lambda region: region.bounds(),
        lambda region: region.expand(1).volume(),
        lambda region: region[::-1].margin(Y),
        lambda region: region.volume(),
    ]
    fresh = [question(copy.deepcopy(model).predict_region(X)) for question in questions]
    region = model.predict_region(X)
    for question, expected in zip(questions, fresh, strict=True):
        np.testing.assert_allclose(question(region), expected, rtol=1e-12)


def test_a_given_value_outside_the_data_is_flagged(model):
    with pytest.warns(qt.ExtrapolationWarning):
        region = model.predict_region(AT[:2], given={"a": [0, 300]})
    assert region.extrapolated.tolist() == [False, True]
    assert np.isfinite(region.volume()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["z"]}, "'z'"),
        ({"outputs": ["a"], "given": {"a": 1}}, "both"),
        ({"given": {"a": np.inf}}, "infinity"),
        ({"given": {"a": [1, 2]}}, "2 values"),
        ({"level": 95}, r"\(0, 1\)"),
    ],
)
def test_bad_requests_are_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.predict_region(AT, **options)


@pytest.mark.parametrize("density", [SHORT, "em", "kde"], ids=["gibbs", "em", "kde"])
def test_true_coverage_of_clusters_of_very_different_spread(density):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=(56_000, 1))
    Y = 8 * group + np.where(group, 1e-3, 1) * rng.normal(size=(56_000, 2))
    region = qt.SuperlevelQuantile(level=LEVELS, density=density).fit(Y[:6000]).predict_region()
    np.testing.assert_allclose(region.contains(Y[6000:]).mean(axis=1), LEVELS, atol=0.02)


@pytest.mark.parametrize("density", [SHORT, "em", "kde"], ids=["gibbs", "em", "kde"])
@pytest.mark.parametrize("flaw", ["rounding", "point mass", "zeros", "copies"])
def test_ties_make_no_spikes(density, flaw):
    Y = np.random.default_rng(0).normal(size=(1500, 2))
    Y = {
        "rounding": Y.round(),
        "point mass": np.where(np.arange(1500)[:, None] < 450, 0.5, Y),
        "zeros": Y.clip(0),
        "copies": Y[:150].repeat(10, axis=0),
    }[flaw]
    # The untied normal peaks at 0.16, and a component on a tie would reach thousands.
    assert qt.SuperlevelQuantile(density=density).fit(Y).log_density(Y).max() < np.log(3)


def test_auto_bends_only_what_gains_and_is_equivariant():
    X, Y = (frame.to_numpy(copy=True) for frame in linear(2000))
    Y[:, 2] = np.exp(Y[:, 2])
    clean = qt.SuperlevelQuantile(density="em").fit(X, Y)
    assert clean.transform_.maps + clean.covariate_transform_.maps == (
        "none",
        "none",
        "asinh",
        "none",
    )
    scales, offsets = np.array([1e-6, 1, 1e6]), np.array([0, 1e9, 0])
    moved = qt.SuperlevelQuantile(density="em").fit(1e4 * X, Y * scales + offsets)
    expected = clean.centile(X[:50], Y[:50])
    np.testing.assert_allclose(
        moved.centile(1e4 * X[:50], Y[:50] * scales + offsets), expected, atol=2e-3
    )


@pytest.mark.parametrize("name", MAPS)
def test_each_transform_inverts_and_knows_its_jacobian(name):
    Y = np.random.default_rng(0).beta(2, 8, size=(300, 1))
    transform = Transform.learn([name], Y)
    transform, Z = transform.standardised(transform.forward(Y), np.ones(300))
    np.testing.assert_allclose(transform.inverse(Z), Y)
    slopes = (transform.inverse(Z + 1e-6) - transform.inverse(Z - 1e-6))[:, 0] / 2e-6
    np.testing.assert_allclose(transform.log_stretch(Z), np.log(slopes), atol=1e-6)


def test_a_log_of_negative_values_and_a_huge_grid_are_refused():
    with pytest.raises(ValueError, match="'b'.*log"):
        qt.SuperlevelQuantile(transform=[None, "log", None]).fit(*linear())
    Y = np.random.default_rng(0).normal(size=(100, 7))
    with pytest.raises(ValueError, match="5e7"):
        qt.SuperlevelQuantile(density="em", level_set="grid").fit(Y).predict_region()


def test_a_plain_density_serves_as_far_as_its_methods_allow():
    X, Y = linear()
    Y = Y[["a", "c"]]
    model = qt.SuperlevelQuantile(level=0.95, density=Plain(), transform=None).fit(X, Y)
    np.testing.assert_allclose(model.predict_region(AT).volume(), 18.82 * Y.std().prod(), rtol=0.03)
    np.testing.assert_allclose(model.predict_quantile(AT, output="c"), 1.645, atol=0.06)
    with pytest.raises(ValueError, match="Plain has no marginal"):
        model.predict_region(AT, outputs=["a"])
    with pytest.raises(ValueError, match="Plain has no posterior_draws"):
        model.marginal_effect(AT, output="a").interval()


def test_one_mistyped_row_bends_no_response():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 1))
    Y = [65, 170] + X * [10, 6] + rng.normal(size=(100, 2)) * [2, 5]
    Y[0] = Y[0, ::-1]
    assert qt.SuperlevelQuantile(density="em").fit(X, Y).transform_.maps == ("none", "none")
