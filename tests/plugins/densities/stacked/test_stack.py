import pickle

import attrs
import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour_plugins.densities.stacked import ShrunkenMixture, StackedDensity


@attrs.frozen(eq=False)
class Laplace(qt.Density):
    """A stranger's density: independent responses, blind to the covariates."""

    center_: np.ndarray = qt.learnt()
    scale_: np.ndarray = qt.learnt()

    def fit(self, X, Y, sample_weight):
        center = np.median(Y, axis=0)
        return Laplace(center_=center, scale_=np.abs(Y - center).mean(axis=0))

    def log_density(self, X, Y):
        return stats.laplace.logpdf(Y, self.center_, self.scale_).sum(axis=-1)

    def sample(self, X, size, rng):
        return rng.laplace(self.center_, self.scale_, (len(X), size, len(self.center_)))


def fit(X, Y, **settings):
    return StackedDensity(**settings).fit(X, Y, np.ones(len(Y)))


def banana(n, seed):
    rng = np.random.default_rng(seed)
    x, a, b = rng.standard_normal((3, n))
    return x[:, None], np.column_stack([a + np.tanh(x), 0.5 * a**2 + 0.3 * b])


@pytest.fixture(scope="module")
def density():
    return fit(*banana(700, 0), n_jobs=1)


AXIS = np.linspace(-14, 14, 701)
STEP = AXIS[1] - AXIS[0]
AT = np.array([[0.4]])


def heights(density):
    grid = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1)
    return np.exp(density.log_density(AT, grid.reshape(1, -1, 2))).reshape(grid.shape[:2])


def test_integrates_to_one_and_draws_from_itself(density):
    mass = heights(density) * STEP**2
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    draws = density.sample(AT, 50_000, np.random.default_rng(0))[0]
    np.testing.assert_allclose(
        draws.mean(axis=0), [mass.sum(1) @ AXIS, mass.sum(0) @ AXIS], atol=0.02
    )


def test_marginals_and_conditionals_match_the_integrated_joint(density):
    joint, points = heights(density), AXIS[None, :, None]
    marginal = np.exp(density.marginal([1]).log_density(AT, points)[0])
    np.testing.assert_allclose(marginal, joint.sum(axis=0) * STEP, atol=1e-3)
    given = density.condition([1])
    row, cut = np.array([[0.4, AXIS[390]]]), joint[:, 390] / joint[:, 390].sum() / STEP
    np.testing.assert_allclose(np.exp(given.log_density(row, points)[0]), cut, atol=1e-3)
    np.testing.assert_allclose(np.exp(given.at(row).log_density(points)[0]), cut, atol=1e-3)


def test_batching_workers_and_pickling_change_nothing(density):
    X, Y = banana(30, 1)
    expected = density.log_density(X, Y[:, None])
    alone = [density.log_density(X[[i]], Y[[i], None])[0] for i in range(30)]
    np.testing.assert_allclose(alone, expected, rtol=1e-9)
    again = pickle.loads(pickle.dumps(fit(*banana(700, 0), n_jobs=2)))
    np.testing.assert_array_equal(again.log_density(X, Y[:, None]), expected)


def test_a_far_query_has_a_proper_density(density):
    X = np.array([[-100.0], [1e12]])
    draws = density.sample(X, 10, np.random.default_rng(0))
    assert np.isfinite(density.log_density(X, draws)).all()


def test_repeated_rows_make_no_spikes(density):
    X, Y = banana(700, 0)
    tripled = fit(np.tile(X, (3, 1)), np.tile(Y, (3, 1)))
    np.testing.assert_allclose(
        tripled.log_density(X, Y[:, None]), density.log_density(X, Y[:, None])
    )


def test_far_modes_of_very_different_widths_are_each_resolved():
    rng = np.random.default_rng(0)
    noise, scale = rng.standard_normal((1600, 2)), np.resize([1, 1e-3], 1600)[:, None]
    Y, X = scale * noise + 500 * (scale < 1), np.empty((800, 0))
    truth = (stats.norm.logpdf(noise) - np.log(scale)).sum(axis=1) - np.log(2)
    found = fit(X, Y[:800]).log_density(X, Y[800:, None])[:, 0]
    assert np.abs((truth[800:] - found).reshape(-1, 2).mean(axis=0)).max() < 0.15


@pytest.mark.parametrize(("n", "p", "m"), [(10, 1, 1), (40, 50, 2), (150, 3, 10)])
def test_awkward_shapes(n, p, m):
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal((n + 200, p)), rng.standard_normal((n + 200, m))
    X[:, 0] = np.arange(n + 200) == 0
    found = fit(X[:n], Y[:n]).log_density(X[n:], Y[n:, None])
    assert found.mean() > -m * (stats.norm.entropy() + 0.5)


def test_a_strangers_member_gets_the_share_that_it_earns():
    rng = np.random.default_rng(0)
    Y, X = (
        np.vstack([rng.laplace(size=(1400, 3)), rng.normal(size=(1400, 3)) @ np.tri(3)]),
        np.empty((2800, 0)),
    )
    density = fit(X, Y, members=[Laplace(), ShrunkenMixture(1)])
    shares = np.linspace(0, 1, 101)
    first, second = (np.exp(member.log_density(X, Y[:, None])) for member in density.members_)
    best = shares[np.log(shares * first + (1 - shares) * second).sum(axis=0).argmax()]
    assert density.weights_[0] == pytest.approx(best, abs=0.05)
    draws = density.sample(X[:1], 40_000, rng)
    # Under its own draws, any other density over this one has mean 1.
    other = density.members_[1].log_density(X[:1], draws)
    assert np.exp(other - density.log_density(X[:1], draws)).mean() == pytest.approx(1, abs=0.02)
    with pytest.raises(ValueError, match="Laplace has no marginal"):
        density.marginal([0])


class Broken(Laplace):
    def fit(self, X, Y, sample_weight):
        return Laplace(center_=np.zeros(2), scale_=np.full(2, np.nan))


@pytest.mark.parametrize(
    ("members", "rows", "message"),
    [
        ([], 50, "members is empty"),
        (["nope"], 50, "no density named 'nope'"),
        ([Broken()], 50, "Broken gave NaN"),
        ("auto", 9, "9 distinct rows.*at least 10"),
    ],
)
def test_refusals(members, rows, message):
    with pytest.raises(ValueError, match=message):
        fit(*banana(rows, 0), members=members)


def test_calibrated_regions_are_near_the_smallest_possible_and_survive_saving(tmp_path):
    (X, Y), (X_new, Y_new) = banana(3000, 0), banana(1000, 1)
    estimator = qt.SuperlevelQuantile(level=0.9, density="stacked")
    model = qt.Conformal(estimator=estimator, random_state=0).fit(X, Y)
    qt.save(model, tmp_path / "model.qtr")
    with qt.ignore_extrapolation():
        region = qt.load(tmp_path / "model.qtr").predict_region(X_new)
    assert region.contains(Y_new).mean() == pytest.approx(0.9, abs=0.035)
    # Bending a disc of normal draws keeps its area.
    smallest = 0.3 * np.pi * stats.chi2.ppf(0.9, 2)
    assert region[:50].volume().mean() == pytest.approx(smallest, rel=0.15)
    np.testing.assert_allclose(region[:3].volume(), model.predict_region(X_new[:3]).volume())


def test_exact_zeros_are_covered_with_little_room_below_them_and_no_spike():
    Y = np.random.default_rng(0).normal(size=(6000, 2))
    Y[:, 0] = Y[:, 0].clip(0)
    model = qt.SuperlevelQuantile(level=0.9, density="stacked").fit(Y[:2000])
    region = model.predict_region()
    assert region.contains(Y[2000:]).mean() == pytest.approx(0.9, abs=0.03)
    assert region.contains([[0, 0], [0.5, 0], [-0.2, 0]]).tolist() == [True, True, False]
    # The neighbours' density is 0.16, and a component on the tie would reach thousands.
    assert model.log_density(Y).max() < np.log(10)
    box = np.random.default_rng(1).uniform(-4, 4, (200_000, 2))
    assert region.volume() == pytest.approx(64 * region.contains(box).mean(), rel=0.05)
