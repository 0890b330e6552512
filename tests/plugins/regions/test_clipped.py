import numpy as np
import pytest

import quantour as qt


def ball(m, lower):
    ends = np.array([np.pad(lower, (0, m - len(lower)), constant_values=-np.inf), [np.inf] * m])
    whole = qt.Ellipsoid(np.zeros((1, m)), np.eye(m), 1, level=0.9)
    return qt.ClippedEllipsoid.of(whole, ends), whole


def solar(n, m=24):
    """Return forecasts of a day's output, and outcomes that are often 0 in the morning."""
    rng = np.random.default_rng(0)
    F = np.linspace(0.2, 30, m) * rng.uniform(0.5, 1.5, (n, 1))
    return F, (F + rng.normal(size=(n, m)) + rng.normal(size=(n, 1))).clip(0)


@pytest.mark.parametrize(("m", "cut"), [(2, 1), (3, 3), (24, 1), (24, 20), (100, 80)])
def test_each_limit_through_the_centre_halves_the_volume(m, cut):
    part, whole = ball(m, np.zeros(cut))
    assert part.log_volume() - whole.log_volume() == pytest.approx(-cut * np.log(2), abs=0.02)


def test_the_share_of_a_tilted_ellipsoid_is_that_of_even_points():
    rng, m = np.random.default_rng(0), 20
    root = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(range(m), range(m))))
    whole = qt.Ellipsoid(np.full((1, m), 0.5), np.linalg.inv(root @ root.T), 4, level=0.9)
    part = qt.ClippedEllipsoid.of(whole, np.array([[0] * m, [1.5] * m]))
    normal = rng.normal(size=(100_000, m + 2))
    even = 0.5 + 2 * (normal[:, :m] / np.linalg.norm(normal, axis=1)[:, None]) @ root.T
    shares = (part.volume() / whole.volume())[0], part[0].contains(even).mean()
    assert shares[0] ** (1 / m) == pytest.approx(shares[1] ** (1 / m), rel=0.015)


@pytest.mark.parametrize("m", [2, 24])
def test_the_extreme_slides_along_a_limit(m):
    part, aim = ball(m, [-0.6])[0], np.pad([-1, 1], (0, m - 2))
    assert part.extreme(aim)[0] == pytest.approx(np.pad([-0.6, 0.8], (0, m - 2)), abs=0.01)


@pytest.mark.parametrize("band", [False, True])
@pytest.mark.parametrize("online", [False, True])
def test_paths_that_are_never_negative_get_no_negative_bounds(online, band):
    (F, Y), model = solar(1000), qt.Band(qt.Around()) if band else qt.Around()
    model = (qt.Online if online else qt.Conformal)(model).fit(F[:500], Y[:500])
    with qt.ignore_extrapolation():
        region = model.backtest(F[500:], Y[500:]) if online else model.predict_region(F[500:])
    assert region.bounds()[0].min() == 0
    assert region.contains(Y[500:]).mean() == pytest.approx(0.9, abs=0.05)
    assert not region.contains(Y[500:] - 0.01 * (Y[500:] == 0))[(Y[500:] == 0).any(axis=1)].any()


@pytest.mark.parametrize("band", [False, True])
def test_online_gives_up_a_limit_that_winter_disproves(band):
    F = np.linspace(30, -30, 900)[:, None] + np.linspace(0, 8, 6)
    Y = F + np.random.default_rng(0).normal(size=F.shape)
    model = qt.Online(qt.Band(qt.Around()) if band else qt.Around()).fit(F[:300], Y[:300])
    inside = model.backtest(F[300:], Y[300:]).contains(Y[300:])
    assert inside[(Y[300:] < 0).any(axis=1)].mean() == pytest.approx(0.9, abs=0.03)
