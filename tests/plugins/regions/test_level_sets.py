import attrs
import numpy as np
import pytest
from scipy import special, stats

import quantour as qt
from quantour.mixtures import FixedMixture, MixtureDraws
from quantour.predictive.predictive import Predictive
from quantour.transforms.transform import Transform

KINDS = [qt.SuperlevelSet, qt.GridCells]


@attrs.frozen
class Ring(qt.Density):
    """A density with the three required methods only: its radius is N(3, 0.3²)."""

    def fit(self, X, Y, sample_weight):
        return self

    def log_density(self, X, Y):
        radius = np.linalg.norm(Y, axis=-1).clip(0.5)
        return stats.norm.logpdf(radius, 3, 0.3) - np.log(2 * np.pi * radius)

    def sample(self, X, size, rng):
        points = rng.normal(3, 0.3, (len(X), size)) * np.exp(2j * np.pi * rng.random(size))
        return np.stack([points.real, points.imag], axis=-1)


@attrs.frozen
class Square(Ring):
    def log_density(self, X, Y):
        return np.where((np.abs(Y - 0.5) <= 0.5).all(axis=-1), 0.0, -np.inf)

    def sample(self, X, size, rng):
        return rng.random((len(X), size, 2))


def normals(means, scales):
    M, m = np.shape(means)
    covariances = np.multiply.outer(np.square(scales), np.eye(m))[None]
    arrays = np.full((1, M), 1 / M), np.array([means], float), np.zeros((1, M, m, 0)), covariances
    return FixedMixture(draws_=MixtureDraws(*arrays))


def region_of(kind, density, m, level, transform="none"):
    predictive = Predictive(density, Transform.learn([transform] * m, np.ones((1, m))))
    return kind(predictive, np.array(special.logit(level)), np.zeros(0), level=level)


def area(curve):
    x, y = (curve - curve[0]).T
    return abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


@pytest.mark.parametrize("m", [1, 2, 3, 10])
def test_a_normal_gives_balls(m):
    levels = np.array([0.95, 0.001, 0.5, 0.999])
    region = region_of(qt.SuperlevelSet, normals(np.zeros((1, m)), [1]), m, levels)
    radii = stats.chi.ppf(levels, m)
    volumes = radii**m * np.pi ** (m / 2) / special.gamma(m / 2 + 1)
    np.testing.assert_allclose(region.volume(), volumes, rtol=0.01, atol=1e-4)
    np.testing.assert_allclose(region.bounds()[1], np.tile(radii, (m, 1)).T, rtol=0.01, atol=0.003)


@pytest.mark.parametrize("kind", KINDS)
def test_far_modes_give_two_intervals(kind):
    region = region_of(kind, normals([[0], [300]], [1, 1]), 1, 0.95)
    np.testing.assert_allclose(region.boundary(), [[-1.96, 1.96], [298.04, 301.96]], atol=0.02)
    assert region.volume() == pytest.approx(7.84, rel=0.005)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tight_far_cluster_is_a_piece_of_the_right_size(kind):
    region = region_of(kind, normals([[0, 0], [300, 300]], [1, 1e-3]), 2, 0.9)
    # The tight cluster is whole, so the wide one holds 0.8 of its own probability.
    wide = stats.chi2.ppf(0.8, 2)
    expected = np.pi * np.array([1e-6 * (wide + 2 * np.log(1e6)), wide])
    areas = sorted(map(area, region.boundary()))
    np.testing.assert_allclose(areas, expected, rtol=0.02 if kind is qt.SuperlevelSet else 0.25)
    assert region.volume() == pytest.approx(expected.sum(), rel=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_a_plain_density_gives_a_ring_with_its_hole(kind):
    region = region_of(kind, Ring(), 2, 0.9)
    draws = Ring().sample(np.zeros((1, 0)), 100_000, np.random.default_rng(1))[0]
    assert region.contains(draws).mean() == pytest.approx(0.9, abs=0.005)
    hole, outer = sorted(map(area, region.boundary()))[-2:]
    assert outer - hole == pytest.approx(region.volume(), rel=0.02)
    assert region.volume() == pytest.approx(2 * np.pi * 3 * 0.6 * 1.645, rel=0.03)
    np.testing.assert_allclose(np.abs(region.bounds()), 3 + 0.3 * 1.645, rtol=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_a_surface_lies_on_the_contour(kind):
    vertices = region_of(kind, normals([[0, 0, 0], [50, 0, 0]], [1, 1]), 3, 0.8).boundary().vertices
    assert (vertices[:, 0] > 25).mean() == pytest.approx(0.5, abs=0.1)
    vertices[vertices[:, 0] > 25, 0] -= 50
    assert np.median(np.linalg.norm(vertices, axis=1)) == pytest.approx(stats.chi.ppf(0.8, 3), 0.03)


@pytest.mark.parametrize("transform", ["none", "log", "asinh"])
@pytest.mark.parametrize("seed", range(3))
def test_bounds_are_those_of_a_fine_search(seed, transform):
    rng, levels = np.random.default_rng(seed), np.array([0.9, 0.1, 0.5, 0.99])
    roots = 0.3 * rng.normal(size=(1, 6, 2, 3))
    arrays = rng.dirichlet([3] * 6, 1), rng.normal(size=(1, 6, 2)), np.zeros((1, 6, 2, 0))
    scale = Transform((transform,) * 2, np.array([[0, 1, 0, 1, 1]] * 2, float))
    predictive = Predictive(FixedMixture(draws_=MixtureDraws(*arrays, roots @ roots.mT)), scale)
    region = qt.SuperlevelSet(predictive, special.logit(levels), np.zeros(0), level=levels)
    Z = np.mgrid[-6:6:600j, -6:6:600j].reshape(2, -1).T
    found = np.array([(Z[at].min(0), Z[at].max(0)) for at in region.contains(scale.inverse(Z))])
    beyond = (scale.forward(np.stack(region.bounds(), axis=1)) - found) * [[-1], [1]]
    assert beyond.min() >= 0
    assert beyond.max() < 0.06


def test_bounds_hold_a_piece_that_only_the_jacobian_raises():
    arrays = np.array([[1 - 1e-7, 1e-7]]), np.zeros((1, 2, 1)), np.zeros((1, 2, 1, 0))
    density = FixedMixture(draws_=MixtureDraws(*arrays, np.array([1.0, 100]).reshape(1, 2, 1, 1)))
    scale = Transform(("asinh",), np.array([[0, 1, 0, 20, 0.5]]))
    region = qt.SuperlevelSet(Predictive(density, scale), np.array(12.0), np.zeros(0), level=0.9)
    assert region.contains([0]).all()
    assert region.bounds()[0] < 0


@pytest.mark.parametrize("m", [1, 2, 3, 4])
@pytest.mark.parametrize("spreads", [(1, 1), (1, 0.001)], ids=["overlapping", "with spikes"])
def test_rows_of_many_components_hold_their_levels_and_lie_within_their_bounds(m, spreads):
    rng, levels, X = np.random.default_rng(m), np.array([0.2, 0.5, 0.9, 0.99]), np.eye(6)[:, :2]
    roots = rng.normal(size=(1, 60, m, m + 8)) * np.repeat(spreads, [55, 5])[:, None, None] / 3
    means, slopes = 0.6 * rng.normal(size=(1, 60, m)), 0.3 * rng.normal(size=(1, 60, m, 2))
    draws = MixtureDraws(rng.dirichlet([3] * 60, 1), means, slopes, roots @ roots.mT, [], [0, 1])
    density, scale = FixedMixture(draws_=draws), Transform.learn(["none"] * m, np.ones((1, m)))
    errors = []
    for x, Y in zip(X[:3], density.sample(X[:3], 100_000, rng), strict=True):
        region = qt.SuperlevelSet(
            Predictive(density, scale), special.logit(levels), x, level=levels
        )
        inside, (lower, upper) = region.contains(Y), region.bounds()
        errors.append(inside.mean(axis=1) - levels)
        assert (inside & ((lower[:, None] > Y) | (upper[:, None] < Y)).any(axis=2)).mean(
            axis=1
        ).max() < 1e-4
        sizes = np.exp(-density.log_density(x[None], Y[None])) * inside
        np.testing.assert_allclose(region.volume()[2], sizes[2].mean(), rtol=0.05)
    squares = np.square(errors)
    assert squares[:, :3].mean() < 0.005**2
    assert squares[:, 3].mean() < 0.0015**2


def test_a_flat_density_gives_its_support():
    region = region_of(qt.SuperlevelSet, Square(), 2, 0.9)
    np.testing.assert_allclose(region.bounds(), [[0, 0], [1, 1]], atol=0.01)
    assert region.volume() == pytest.approx(1, rel=0.01)


def test_the_grid_reports_the_probability_that_it_achieves():
    region = attrs.evolve(region_of(qt.GridCells, normals([[0, 0]], [1]), 2, 0.5), n_grid=8)
    held = region.contains(np.random.default_rng(0).normal(size=(200_000, 2))).mean()
    assert region.probability > 0.501
    assert region.probability == pytest.approx(held, abs=0.004)


@pytest.mark.parametrize("kind", KINDS)
def test_the_margin_rises_beyond_the_draws_and_expansion_follows_it(kind):
    region = region_of(kind, normals([[0, 0]], [1]), 2, 0.9)
    margins = region.margin([[0, r] for r in (1, 3, 8, 20, 1000)])
    assert (np.diff(margins) > 0).all()
    grown = region.expand(margins[3])
    assert grown.bounds()[1][1] == pytest.approx(20, rel=0.01)
    assert grown.volume() == pytest.approx(400 * (4 if kind is qt.GridCells else np.pi), rel=0.03)
    assert [region.expand(t).volume() for t in (-np.inf, np.inf)] == [0, np.inf]


@pytest.mark.parametrize("kind", KINDS)
def test_regions_use_the_density_in_the_users_units(kind):
    region = region_of(kind, normals([[0]], [1]), 1, 0.5, transform="log")
    (ends,) = region.boundary()
    assert np.diff(stats.lognorm.cdf(ends, 1)) == pytest.approx(0.5, abs=0.002)
    assert np.divide(*stats.lognorm.pdf(ends, 1)) == pytest.approx(1, abs=0.01)
    assert not region.contains([0, -1]).any()


def test_an_even_grid_takes_the_likeliest_of_equal_cells():
    Y = np.exp(np.random.default_rng(0).normal(0, 0.5, (500, 2)))
    model = qt.SuperlevelQuantile(
        density="em", transform="log", support=None, level_set="even_grid", n_grid=12
    ).fit(Y)
    lines = [np.linspace(*model.predict_quantile(None, j, [1e-4, 1 - 1e-4]), 13) for j in (0, 1)]
    shares = np.histogram2d(*model.sample(size=400_000).T, lines)[0].ravel() / 400_000
    order = np.argsort(-shares)
    taken = np.isin(np.arange(144), order[: np.searchsorted(shares[order].cumsum(), 0.8) + 1])
    centers = np.stack(np.meshgrid(*[(a[1:] + a[:-1]) / 2 for a in lines], indexing="ij"), axis=-1)
    region = model.predict_region(level=0.8)
    assert region.contains(centers.reshape(-1, 2)).tolist() == taken.tolist()
    cell = np.prod([a[1] - a[0] for a in lines])
    assert region.volume() == pytest.approx(taken.sum() * cell, rel=1e-3)
