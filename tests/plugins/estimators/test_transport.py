import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import quantour as qt
from quantour_plugins.estimators.transport import matching

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
simulate = qt.datasets.simulate


@pytest.mark.parametrize("m", [1, 2, 5])
def test_the_targets_have_a_uniform_radius_and_direction(m):
    points = matching.ball_points(m, 512)
    radii = np.linalg.norm(points, axis=1)
    assert stats.kstest(radii, "uniform").statistic < 0.01
    directions = points / radii[:, None]
    assert directions.T @ directions / 512 == pytest.approx(np.eye(m) / m, abs=0.02)


def test_the_potentials_reproduce_the_least_squares_matching():
    Z = simulate("banana", 512, 0).Y
    targets, potentials = matching.match(Z, np.ones(512))
    partners = linear_sum_assignment(cdist(Z, targets, "sqeuclidean"))[1]
    gains = Z @ targets.T - potentials
    assert gains[np.arange(512), partners] == pytest.approx(gains.max(axis=1), abs=1e-7)


@pytest.mark.parametrize("name", ["figure1", "figure2"])
def test_the_regions_of_a_normal_sample_are_its_ellipses(name):
    data, new, levels = simulate(name, 3000, 0), simulate(name, 5000, 1).Y, [0.3, 0.6, 0.9]
    region = qt.TransportQuantile(level=levels).fit(data.Y).predict_region()
    truth = data.design.true_region(level=levels)
    assert (region.contains(new) != truth.contains(new)).mean(axis=1).max() < 0.04
    assert region.volume() == pytest.approx(truth.volume(), rel=0.08)
    qt.testing.check_region(region)


def test_the_regions_of_a_banana_are_bananas():
    Y = simulate("banana", random_state=0).Y
    region = qt.TransportQuantile().fit(Y).predict_region()
    assert region.contains([[-1.6, 2.6], [0, 0], [1.6, 2.6]]).all()
    assert not region.contains([[0, 2], [0, 3], [-1.5, 0], [1.5, 0]]).any()
    assert region.volume() < 0.7 * qt.EllipticalQuantile().fit(Y).predict_region().volume()
    qt.testing.check_region(region)


def test_regions_run_from_the_centre_outwards_and_not_from_the_mode():
    Y = np.random.default_rng(0).gamma(2, size=4000)
    region = qt.TransportQuantile(level=0.5).fit(Y).predict_region()
    assert np.ravel(region.bounds()) == pytest.approx(stats.gamma.ppf([0.25, 0.75], 2), abs=0.08)


def test_weights_choose_the_distribution():
    Y = np.random.default_rng(0).normal(size=(6000, 2)) * 2
    weights = np.exp(-(Y**2).sum(axis=1) * 3 / 8)
    region = qt.TransportQuantile().fit(Y, sample_weight=weights).predict_region()
    assert region.volume() == pytest.approx(np.pi * stats.chi2.ppf(0.9, 2), rel=0.08)


def test_place_and_size_follow_the_covariates():
    design = qt.datasets.Design(
        simulate("banana", 1).design.noise,
        covariates=lambda rng, n: rng.uniform(1, 3, (n, 1)),
        location=lambda X: 4 * X,
        scale=lambda X: X,
    )
    model, (X, Y) = (
        qt.TransportQuantile().fit(*simulate(design, 3000, 0)),
        simulate(design, 4000, 1),
    )
    coverage = qt.metrics.coverage_by(model.predict_region(X).contains(Y), X)["coverage"]
    assert coverage.tolist() == pytest.approx([0.9] * 5, abs=0.05)
    assert model.predict_region([2]).volume() < 1.5 * design.true_region([2]).volume()


def test_one_wild_row_changes_little():
    Y = simulate("banana", 1000, 0).Y
    clean = qt.TransportQuantile().fit(Y).predict_region().volume()
    Y[0] = 1e6, -1e5
    assert qt.TransportQuantile().fit(Y).predict_region().volume() == pytest.approx(clean, rel=0.2)


def test_each_rows_extreme_is_the_furthest_point_of_its_outline():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=400)
    Y = 5 * x[:, None] + rng.normal(size=(400, 2)) * (0.5 + x[:, None])
    regions = qt.TransportQuantile(level=[0.5, 0.9]).fit(x, Y).predict_region([0.2, 0.8])
    outlines = [[np.vstack(one.boundary()) @ [1, 2] for one in level] for level in regions]
    expected = [[heights.max() for heights in level] for level in outlines]
    np.testing.assert_allclose(regions.extreme([1, 2]) @ [1, 2], expected, atol=0.05)
