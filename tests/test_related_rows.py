"""Copies and groups, through every split that a fit makes."""

import numpy as np
import pytest

import quantour as qt
from tests.core.balls import BallQuantile

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
# That of the 90% region of a standard normal pair.
AREA = 14.47


def linear(n, seed, p=3):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, p))
    return X, 3 * X[:, :1] + rng.normal(size=(n, 2))


@pytest.mark.parametrize(
    "copies", [3, np.random.default_rng(3).integers(1, 5, 300)], ids=["3", "1-4"]
)
@pytest.mark.parametrize("calibrated", [False, True])
def test_copied_rows_are_not_memorised(copies, calibrated):
    (X, Y), (X_new, Y_new), rows = linear(300, 0), linear(400, 1), np.arange(300).repeat(copies)
    model = qt.SuperlevelQuantile(density="stacked")
    model = qt.Conformal(model) if calibrated else model
    region = model.fit(X[rows], Y[rows]).predict_region(X_new)
    assert region.contains(Y_new).mean() > 0.82
    assert 0.6 < np.median(region.volume()) / AREA < 1.7


@pytest.mark.parametrize("density", ["stacked", "neighbours", "kde"])
def test_groups_reach_the_folds_of_a_density(density):
    (X, Y), (X_new, Y_new), groups = linear(150, 0), linear(400, 1), np.arange(600) // 4
    X, Y = (v[groups] + np.random.default_rng(2).normal(0, 0.01, v[groups].shape) for v in (X, Y))
    model = qt.SuperlevelQuantile(density=density).fit(X, Y, groups=groups)
    assert model.predict_region(X_new).contains(Y_new).mean() > 0.75


def test_effects_are_smooth_although_households_repeat():
    rng, household = np.random.default_rng(0), np.arange(2400) // 4
    income = rng.uniform(0, 10, 600)
    Y = (income[:, None] + rng.normal(0, 3, (600, 2)))[household] + rng.normal(size=(2400, 2))
    model = qt.SuperlevelQuantile(density="stacked").fit(income[household], Y)
    effect = model.marginal_effect(np.linspace(1, 8, 40), step=1, output=0, level=0.5).mean
    assert np.abs(effect - 1).max() < 0.8


def test_equal_group_weights_cover_a_row_of_a_new_group():
    def draw(n_groups, rng):
        """Large groups are calm, and small ones wild."""
        large = rng.random(n_groups) < 0.5
        groups = np.arange(n_groups).repeat(np.where(large, 20, 2))
        centres = rng.normal(size=(n_groups, 1)) * np.where(large, 1, 4)[:, None]
        return centres[groups] + rng.normal(0, 0.3, (len(groups), 1)), groups

    rng = np.random.default_rng(0)
    fitted, (Y_new, groups_new) = BallQuantile().fit(draw(50, rng)[0]), draw(3000, rng)
    firsts = Y_new[np.unique(groups_new, return_index=True)[1]]

    def coverage(group_weights):
        model = qt.Conformal(fitted, prefit=True, level=0.8, group_weights=group_weights)
        fits = (model.fit(Y, groups=g) for Y, g in (draw(30, rng) for _ in range(100)))
        return np.mean([fit.predict_region().contains(firsts).mean() for fit in fits])

    assert coverage("size") < 0.76 < 0.79 < coverage("equal") < 0.86


def test_a_coverage_interval_counts_groups():
    hits, groups = [], np.arange(30).repeat(60)
    for seed in range(200):
        inside = (np.random.default_rng(seed).random(30) < 0.7)[groups]
        lower, upper = qt.metrics.coverage_interval(inside, groups=groups)
        hits.append(lower <= 0.7 <= upper)
    assert np.mean(hits) > 0.92


def test_a_stack_is_saved_with_its_rows_only_on_request(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "m.qtr"
    X = rng.uniform(size=(900, 2))
    Y = np.sin(14 * X + 9 * X[:, ::-1]) + rng.normal(0, 0.02, (900, 2))
    kept, bare = (
        qt.SuperlevelQuantile(density=qt.StackedDensity(keep_rows=keep)).fit(X, Y)
        for keep in (True, False)
    )
    for holder in kept, kept.predict_region(X[:2], given={0: 0.1}):
        with pytest.raises(ValueError, match="keep_rows"):
            qt.save(holder, path)
    qt.save(kept, path, keep_rows=True)
    assert kept.covariate_transform_.forward(X)[5].tobytes() in path.read_bytes()
    qt.save(bare, path)
    assert bare.covariate_transform_.forward(X)[5].tobytes() not in path.read_bytes()
    ratio = np.median(
        bare.predict_region(X[:99] + 0.01).volume() / kept.predict_region(X[:99] + 0.01).volume()
    )
    assert 1 < np.log(ratio) == pytest.approx(np.log(bare.density_.gain_of_rows_), rel=0.25)
    with pytest.raises(ValueError, match="KernelDensity consists of the training rows"):
        qt.StackedDensity(members=["kde"], keep_rows=False).fit(X, Y, np.ones(900))


def test_a_covariate_of_whole_groups_has_a_sound_effect():
    rng, school = np.random.default_rng(0), np.arange(2400) // 60
    X = np.column_stack([rng.normal(size=40)[school], rng.normal(size=2400)])
    Y = X.sum(axis=1) + rng.normal(0, 0.5, 40)[school] + rng.normal(size=2400)
    model = qt.SuperlevelQuantile().fit(X, Y, groups=school)
    at = np.column_stack([np.linspace(-1, 1, 9), np.zeros(9)])
    assert model.marginal_effect(at, 0, step=0.25, level=0.5).mean == pytest.approx(0.25, abs=0.08)
