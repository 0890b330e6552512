import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import quantour as qt
from benchmarks.peer import check_loss, cvxpy_ellipsoid

LEVELS = [0.02, 0.3, 0.9, 0.99]


def skewed(seed, n=300, m=2):
    rng = np.random.default_rng(seed)
    return rng.gamma(3, size=(n, m)) @ rng.normal(size=(m, m)) + rng.normal(size=m)


def fit(Y, level=0.7, weights=None, **settings):
    return qt.EllipticalQuantile(level=level, **settings).fit(Y, sample_weight=weights)


def residuals(region, Y):
    offsets = Y - region.center
    return np.einsum("ni,ij,nj->n", offsets, region.matrix, offsets) - region.kappa


@pytest.mark.parametrize("m", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_objective_matches_an_independent_model(m, weighted):
    Y = skewed(m, m=m)
    weights = np.random.default_rng(0).lognormal(size=len(Y)) if weighted else None
    tight = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}
    reference = [cvxpy_ellipsoid(Y, level, weights, **tight) for level in LEVELS]
    for solver, tolerance in [("native", 1e-7), ("clarabel", 1e-6), ("scs", 1e-4)]:
        model = fit(Y, LEVELS, weights, solver=solver)
        assert_allclose(model.objective_, reference, rtol=tolerance)
        assert model.solution_.solver == solver
        assert (model.solution_.gap <= tolerance).all()


@pytest.mark.parametrize("seed", range(6))
def test_optimality_conditions(seed):
    m, level = 1 + seed % 3, np.random.default_rng(seed).uniform(0.05, 0.95)
    Y = skewed(seed, m=m)
    model = fit(Y, level)
    region = model.predict_region()
    r = residuals(region, Y)
    assert_allclose(np.linalg.det(region.matrix), 1)
    assert_allclose(check_loss(r, None, level), model.objective_)
    on = np.abs(r) < 1e-6 * model.objective_
    inside = ~on & (r < 0)
    assert inside.sum() <= len(Y) * level <= inside.sum() + on.sum()
    assert m + 1 <= on.sum() <= m * (m + 3) // 2 + (m == 1)
    assert (region.contains(Y) == inside | on).all()
    # Some duals of the contour's rows must give Σv = 0, Σvy = 0 and Σvyy' = (L/m) A⁻¹.
    F = np.column_stack([np.ones(len(Y)), Y, (Y[:, :, None] * Y[:, None]).reshape(len(Y), -1)])
    normal = model.solution_.multipliers["c2"] / m * np.linalg.inv(region.matrix)
    target = len(Y) * np.r_[np.zeros(1 + m), normal.ravel()] - (level - inside[~on]) @ F[~on]
    duals = optimize.lsq_linear(F[on].T, target, (level - 1, level), method="bvls").x
    assert_allclose(duals @ F[on], target, atol=1e-6 * np.abs(F).sum(axis=0).max())


@pytest.mark.parametrize("seed", range(4))
def test_affine_equivariance(seed):
    rng, Y = np.random.default_rng(seed), skewed(seed, m=3)
    M, shift = rng.normal(size=(3, 3)), 100 * rng.normal(size=3)
    before, after = fit(Y).predict_region(), fit(Y @ M + shift).predict_region()
    assert_allclose(after.margin(Y @ M + shift), before.margin(Y), atol=1e-4, rtol=1e-4)
    assert_allclose(after.volume(), before.volume() * abs(np.linalg.det(M)), rtol=1e-5)


@pytest.mark.parametrize("constraints", ["c4", "spherical"])
def test_rounder_fits_are_equivariant_under_similarities_only(constraints):
    Y, turn = skewed(0), 1e5 * stats.ortho_group.rvs(2, random_state=0)
    before = fit(Y, constraints=constraints).predict_region().margin(Y)
    for moved, same in [(Y @ turn + 7, True), (Y * [1, 9], False)]:
        after = fit(moved, constraints=constraints).predict_region().margin(moved)
        assert np.allclose(after, before, atol=1e-4, rtol=1e-4) == same


def test_the_determinant_forms_agree_and_differ_in_their_multipliers():
    Y = skewed(1, m=3)
    c2 = fit(Y)
    assert_allclose(c2.solution_.multipliers["c2"], c2.objective_)
    for name in ("c1", "c3"):
        other = fit(Y, constraints=name)
        assert_allclose(other.predict_region().matrix, c2.predict_region().matrix)
        assert_allclose(other.solution_.multipliers[name], c2.objective_ / 3)


def test_weights_are_repeats():
    Y, counts = skewed(2), np.random.default_rng(0).integers(0, 4, 300)
    assert_allclose(fit(Y, LEVELS, counts).objective_, fit(Y.repeat(counts, 0), LEVELS).objective_)


def test_one_response_gives_the_interval_that_a_search_finds():
    y = skewed(3, n=40, m=1)[:, 0]
    ends = [(a, b) for a in y for b in y if a < b]
    best = min(ends, key=lambda e: check_loss((y - e[0]) * (y - e[1]), None, 0.71))
    assert_allclose(fit(y, 0.71).predict_region().boundary(), [best], rtol=1e-6)


def test_normal_data_give_the_chi_squared_ellipsoid():
    covariance = np.array([[4, 1.2], [1.2, 1]])
    Y = np.random.default_rng(0).multivariate_normal([3, -1], covariance, 200_000)
    region = fit(Y, 0.9).predict_region()
    assert_allclose(region.center, [3, -1], atol=0.03)
    shape = np.linalg.inv(region.matrix) * region.kappa
    assert_allclose(shape, covariance * stats.chi2.ppf(0.9, 2), rtol=0.03)


def test_twenty_responses():
    Y = skewed(0, n=700, m=20)
    assert 0.7 <= fit(Y).predict_region().contains(Y).mean() <= 0.7 + 231 / 700


@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize("n", [60, 30_000])
def test_degenerate_quadrics_are_refused_by_column(solver, n):
    a, b, c = np.random.default_rng(0).normal(size=(3, n))
    with pytest.raises(ValueError, match=r"'sign' takes only two values"):
        fit({"a": a, "sign": np.sign(a + b), "c": c}, solver=solver)
    with pytest.raises(ValueError, match=r"quadric in Y columns \['a', 'square'\]"):
        fit({"a": a, "c": c, "square": a**2}, solver=solver)


def test_a_hyperbola_and_a_rare_third_value_are_not_degenerate():
    x = np.random.default_rng(0).normal(size=3000)
    cross = np.column_stack([x * (np.arange(3000) % 2), x * (1 - np.arange(3000) % 2)])
    assert_allclose(fit(cross).objective_, cvxpy_ellipsoid(cross, 0.7), rtol=1e-6)
    rare = np.column_stack([x, np.arange(3000) % 2 + 2.0 * (np.arange(3000) == 1234)])
    assert fit(rare).predict_region().contains(rare).mean() >= 0.7


def test_limits():
    with pytest.raises(ValueError, match="limit for an ellipsoid is 50"):
        fit(np.ones((5, 51)))
    with pytest.raises(ValueError, match="5 distinct rows.*at least 6"):
        fit(np.tile(skewed(0, n=5), (4, 1)))


@pytest.mark.parametrize("ratio", [1e6, 1e10])
@pytest.mark.parametrize("level", [0.1, 0.9])
def test_c4_is_solved_when_the_responses_differ_vastly_in_scale(ratio, level):
    for seed in range(12):
        Y = skewed(seed, n=100, m=4) * np.geomspace(1, ratio, 4)
        model = fit(Y, level, constraints="c4")
        region = model.predict_region()
        errors = residuals(region, Y)
        assert_allclose(np.mean(errors * (level - (errors < 0))), model.objective_, rtol=1e-3)
        # No worse than the affine equivariant shape, and than the largest response alone.
        other = fit(Y, level)
        spent = np.trace(np.linalg.inv(other.predict_region().matrix)) / 4
        assert model.objective_ <= other.objective_ * spent
        assert model.objective_ <= fit(Y[:, -1], level).objective_ / 4 * (1 + 100 * ratio**-0.33)


def test_a_frame_of_floats_is_not_copied():
    Y = skewed(0, n=200_000)
    frame, peaks, objectives = pd.DataFrame(Y, copy=True), [], []
    fit(frame)
    for table in Y, frame, frame.iloc[:, ::-1]:
        tracemalloc.start()
        objectives.append(fit(table).objective_)
        peaks.append(tracemalloc.get_traced_memory()[1] / Y.nbytes)
        tracemalloc.stop()
    assert max(peaks) < peaks[0] + 0.2
    assert_allclose(objectives, objectives[0], rtol=1e-9)
