import pickle

import attrs
import numpy as np
import pytest
from scipy import stats

import quantour as qt

simulate = qt.datasets.simulate


@pytest.mark.parametrize("name", qt.datasets.DESIGNS)
def test_true_regions_hold_their_level_within_their_bounds(name):
    data = simulate(name, n=20000, random_state=1)
    region = data.design.true_region(data.X, [0.9, 0.3])
    inside = region.contains(data.Y)
    assert inside.mean(axis=1) == pytest.approx([0.9, 0.3], abs=0.012)
    lower, upper = region[0].bounds()
    assert ((lower <= data.Y) & (upper >= data.Y)).all(axis=1)[inside[0]].all()
    assert len(pickle.dumps(data.design)) < 100_000
    assert np.array_equal(simulate(name, 1, 5).Y, simulate(name, 1, 5).Y)


def test_true_volumes_match_closed_forms():
    def volume(name, X=None):
        return simulate(name, n=1).design.true_region(X, 0.8).volume()

    disc, ball = np.pi * stats.chi2.ppf(0.8, 2), 4 / 3 * np.pi * np.sqrt(0.9 * 0.15**2)
    assert volume("figure1") == pytest.approx(2 * disc, rel=0.01)
    assert volume("banana") == pytest.approx(0.4 * disc, rel=0.01)
    assert volume("figure3") == pytest.approx(8 * (0.8 * 166 - 28) / 138, rel=0.01)
    assert volume("figure5", [0, 1]) == pytest.approx(disc / 4 * np.array([1, 16]), rel=0.01)
    assert volume("student") == pytest.approx(ball * (3 * stats.f.ppf(0.8, 3, 5)) ** 1.5, rel=0.02)
    assert volume("heteroscedastic", [[2]]) == pytest.approx(
        ball * (np.e**2 * stats.chi2.ppf(0.8, 3)) ** 1.5, rel=0.01
    )


@pytest.mark.parametrize("name", ["lognormal", "mixture", "bimodal", "figure4"])
def test_true_volumes_match_counting(name):
    region = simulate(name, n=1).design.true_region(level=0.9)
    lower, upper = region.bounds()
    points = np.random.default_rng(0).uniform(lower, upper, (200_000, len(lower)))
    counted = region.contains(points).mean() * np.prod(upper - lower)
    assert region.volume() == pytest.approx(counted, rel=0.02)
    assert [region.expand(t).volume() for t in (-np.inf, np.inf)] == [0, np.inf]


def test_the_papers_counts_are_exact():
    Y = simulate("figure3", random_state=0).Y
    assert (len(Y), np.equal(Y, [0, 2]).all(axis=1).sum()) == (166, 28)


def test_an_unknown_design_lists_the_known_ones():
    with pytest.raises(ValueError, match="'banana'; got 'apple'"):
        simulate("apple")


def test_a_copy_sent_to_a_worker_reuses_the_draws_and_a_changed_design_does_not():
    design = qt.datasets.simulate("figure1").design
    assert pickle.loads(pickle.dumps(design)).ranked_draws() is design.ranked_draws()
    standard = attrs.evolve(design, noise=stats.multivariate_normal([0, 0]))
    assert standard.true_region(level=0.95).volume() == pytest.approx(18.8, rel=0.01)


@pytest.mark.parametrize(
    ("scale", "root"),
    [
        (lambda X: X, [[2, 0], [0, 2]]),
        (lambda X: X ** [1, 2], [[2, 0], [0, 4]]),
        (lambda X: np.eye(2) + X[:, :, None] * [[0, 0], [-1, 1]], [[1, 0], [-2, 3]]),
    ],
)
def test_scale_and_shape_vary_with_x(scale, root):
    noise, covariance = stats.multivariate_normal([0, 0]), np.inner(root, root)
    design = qt.datasets.Design(noise, 20000, lambda _, n: np.full((n, 1), 2), scale=scale)
    Y = simulate(design, random_state=0).Y
    assert np.cov(Y.T) == pytest.approx(covariance, rel=0.04, abs=0.15)
    ellipse = qt.Ellipsoid([0, 0], np.linalg.inv(covariance), stats.chi2.ppf(0.9, 2))
    region = design.true_region([1, 2])
    assert (region[1].contains(Y) != ellipse.contains(Y)).mean() < 0.003
    assert region[1].volume() == pytest.approx(ellipse.volume(), rel=0.01)
    assert (region[1].bounds()[1] >= ellipse.bounds()[1]).all()
