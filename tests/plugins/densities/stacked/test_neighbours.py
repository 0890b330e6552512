import joblib
import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour_plugins.densities.stacked import NeighbourDensity
from quantour_plugins.densities.stacked.neighbours import density, time_axis
from quantour_plugins.densities.stacked.neighbours.index import LeafIndex
from quantour_plugins.densities.stacked.neighbours.kriging import Kriging
from quantour_plugins.densities.stacked.neighbours.time_axis import find_time_axis


def test_search_agrees_with_counting_shared_leaves():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((60, 2)), rng.uniform(0.5, 1.5, 60)
    units = np.arange(60) // 2
    sample = qt.Sample(X, X, weights, (0, 1), units)
    index, first = LeafIndex().grow(X, np.sin(X), sample, (5, 1, 0.6), rng)
    index, second = index.grow(X, np.sin(X), sample, (5, 1, 1.0), rng)
    own, leaves = np.hstack([first, second]), index.leaves(X)
    assert ((own < 0).sum(axis=1) == 10).all()
    # The search samples any larger leaf.
    own[np.bincount(leaves.ravel())[leaves] > index.largest_leaf] = -1
    weights[50:] = 0
    found = index.search(own, units, units, weights, X, 1)
    for i in range(60):
        shared = (leaves == own[i]) * (weights > 0)[:, None]
        shared[units == units[i]] = 0
        shared = shared[:, shared.any(axis=0)]
        shares = weights * (shared / shared.sum(axis=0)).sum(axis=1)
        np.testing.assert_allclose(found.means[i], shares @ X / shares.sum())
        assert found.rows[i, 0] == shares.argmax()


def slow_kriging(parameters, query, points, values):
    """The mean and variance given the 32 points that covary most with the query."""
    rates, variances, both = (
        parameters[:9].reshape(3, 3),
        parameters[9:],
        np.vstack([points, query]),
    )
    r = np.sqrt(np.square(both[:, None] - both).astype(float) @ rates.T)
    K = (np.exp(-r) * (1 + r * [1, 0, 1])) @ variances[:3] + variances[3]
    K += variances[4] * np.eye(len(K))
    near = np.argsort(-K[-1, :-1])[:32]
    beta = np.linalg.solve(K[np.ix_(near, near)], K[-1, near])
    return beta @ values[near], K[-1, -1] - beta @ K[-1, near]


@pytest.mark.parametrize("count", [0, 5, 80])
def test_kriging_and_its_gradient_match_the_textbook(count):
    rng = np.random.default_rng(0)
    points, values = rng.standard_normal((81, 3), np.float32), rng.standard_normal(81)
    parameters, candidates = rng.uniform(0.1, 1, 14), np.full((1, 96), -1)
    candidates[0, :count] = np.arange(count)
    process = Kriging(parameters[:9].reshape(3, 3), parameters[9:])
    moments, influence, gradient = process.predict(
        points[80:], points, values, candidates, values[80:]
    )
    data = points[80], points[:count], values[:count]
    np.testing.assert_allclose(moments[0, :2], slow_kriging(parameters, *data), atol=1e-4)
    assert influence[0, :count] @ values[:count] == pytest.approx(moments[0, 0])

    def score(parameters):
        mean, variance = slow_kriging(parameters, *data)
        return stats.t.logpdf(values[80], 4, mean, np.sqrt(variance))

    slopes = [(score(parameters + h) - score(parameters - h)) / 2e-6 for h in 1e-6 * np.eye(14)]
    np.testing.assert_allclose(gradient, slopes, atol=1e-4)


def test_a_date_is_found_only_if_its_rows_err_alike():
    rng = np.random.default_rng(0)
    day, noise = rng.integers(500, size=2000), rng.standard_normal((2000, 2))
    X = np.column_stack([rng.standard_normal(2000), day, day % 2])
    assert find_time_axis(X, noise, rng) is None
    assert find_time_axis(X, noise + 0.6 * rng.standard_normal((500, 2))[day], rng).column == 1


def test_sites_learn_from_each_other_on_the_same_day(monkeypatch):
    rng = np.random.default_rng(0)
    day, others = rng.integers(400, size=3000), rng.standard_normal((3000, 4))
    X = np.column_stack([day, others])
    Y = (
        rng.standard_normal((400, 1))[day]
        + others[:, :1] ** 2
        + 0.3 * rng.standard_normal((3000, 1))
    )

    def score():
        rows = qt.Sample(X[:2400], Y[:2400], np.ones(2400), (0,), groups=np.arange(2400))
        density = NeighbourDensity().fit_sample(rows)
        return density.log_density(X[2400:], Y[2400:, None]).mean()

    found = score()
    monkeypatch.setattr(time_axis, "CRITICAL_Z", np.inf)
    assert found > score() + 0.2


def test_a_rugged_surface_is_interpolated_nearly_to_its_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 2))
    Y = np.sin(7 * X[:, :1]) * np.cos(7 * X[:, 1:]) + 0.02 * rng.standard_normal((2000, 1))
    density = NeighbourDensity().fit(X[:1500], Y[:1500], np.ones(1500))
    found = density.log_density(X[1500:], Y[1500:, None]).mean()
    assert found > -stats.norm(scale=0.02).entropy() - 0.35


def test_a_long_table_gives_the_same_density_for_any_workers_and_batches():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(2100, 2)).astype(float)
    Y, fits = np.sin(X) + rng.standard_normal((2100, 2)), []
    for n_jobs in (1, 2):
        with joblib.parallel_config(n_jobs=n_jobs):
            fits.append(NeighbourDensity(n_trees=24).fit(X, Y, np.ones(2100)))
    one, two = (fit.log_density(X[:40], Y[:40, None]) for fit in fits)
    np.testing.assert_array_equal(one, two)
    alone = [fits[0].log_density(X[[i]], Y[[i], None])[0] for i in range(40)]
    np.testing.assert_allclose(alone, one, rtol=1e-9)


def test_a_fold_of_few_groups_holds_a_bounded_number_of_examples(monkeypatch):
    rng, sizes, fit = np.random.default_rng(0), [], density._fit

    def measured(effort, examples, fold, rng):
        sizes.append(examples.features[fold.train].size)
        assert len(examples.features) == len(fold.train) + len(fold.held_out)
        return fit(effort, examples, fold, rng)

    monkeypatch.setattr(density, "MOST_FEATURES", 50_000)
    monkeypatch.setattr(density, "_fit", measured)
    X, Y = rng.normal(size=(2, 400, 2))
    qt.SuperlevelQuantile(density=NeighbourDensity(n_trees=12)).fit(
        X, X + Y, None, np.arange(400) // 8
    )
    assert 45_000 < max(sizes) <= 50_000
