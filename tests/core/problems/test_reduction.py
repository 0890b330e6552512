import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import quantour as qt
from quantour.problems import reduction
from quantour.problems.conditioning_kernel import condition

N = 20_000
RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=(N, 2))
RADII = (NORMAL**2).sum(axis=1)
CASES = {
    "sorted by radius": (NORMAL[RADII.argsort()], None),
    "periodic": (NORMAL + 9 * (np.arange(N)[:, None] % 16 == 0), None),
    "heavy tails": (RNG.standard_cauchy((N, 2)), None),
    "point mass": (NORMAL * (RNG.random((N, 1)) > 0.6), None),
    "rounded": (NORMAL.round(), None),
    "uneven weights": (NORMAL, RNG.lognormal(0, 5, N)),
    "a few heavy rows": (NORMAL, np.where(np.arange(N) % 2000 == 7, 1e5, 1.0)),
    "weights on the far rows": (NORMAL, np.exp(RADII)),
}


@attrs.frozen
class Watched(qt.NativeSolver):
    sizes: list = attrs.field(factory=list)

    def solve_many(self, batch):
        self.sizes.append(len(batch.weights))
        return super().solve_many(batch)


@pytest.mark.parametrize("case", CASES)
def test_reduction_gives_the_unreduced_optimum(case, monkeypatch):
    Y, weights = CASES[case]
    model = qt.EllipticalQuantile(level=[0.001, 0.1, 0.5, 0.95, 0.999])
    reduced = model.fit(Y, sample_weight=weights).objective_
    monkeypatch.setattr(reduction, "FEWEST_ROWS", np.inf)
    assert_allclose(reduced, model.fit(Y, sample_weight=weights).objective_, rtol=1e-7)


def test_a_band_that_is_far_too_narrow_is_repaired(monkeypatch):
    solver = Watched()
    expected = qt.EllipticalQuantile(solver=solver).fit(NORMAL).objective_
    assert sum(solver.sizes) < N / 2
    monkeypatch.setattr(reduction, "BAND", 0.1)
    solver = Watched()
    assert_allclose(qt.EllipticalQuantile(solver=solver).fit(NORMAL).objective_, expected)
    assert len(solver.sizes) > 2


@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_quantile_regression_matches_a_linear_programme(solver):
    n = 4000
    X = np.column_stack([NORMAL[:n], NORMAL[:n].sum(axis=1), np.arange(n) % 1000 == 3])
    y, weights = X[:, 0] + RNG.standard_t(2, n), RNG.uniform(0.1, 2, n)
    F, levels = np.column_stack([np.ones(n), X]), np.array([0.05, 0.5])
    coefficients, solution = qt.quantile_regression(X, y, weights, levels, solver)
    for level, beta, objective in zip(levels, coefficients, solution.objective, strict=True):
        limits = weights[:, None] * [level - 1, level]
        best = -linprog(-y, A_eq=F.T, b_eq=np.zeros(5), bounds=limits).fun / weights.sum()
        r = y - F @ beta
        assert_allclose(objective, best, rtol=1e-7)
        assert_allclose(np.average(r * (level - (r < 0)), weights=weights), best, rtol=1e-6)
        assert np.average(r <= 0, weights=weights) >= level


def test_a_perfect_linear_fit_is_an_answer():
    coefficients, _ = qt.quantile_regression(NORMAL, NORMAL @ [1, 2], np.ones(N), np.array([0.3]))
    assert_allclose(coefficients, [[0, 1, 2]], atol=1e-9)


def test_dependent_features_do_not_defeat_the_reduction():
    X = np.column_stack([RNG.uniform(size=(N, 3)), RNG.random(N) < 0.5])  # A dummy is its square.
    solver = Watched()
    qt.EllipticalQuantile(solver=solver).fit(X, NORMAL + X[:, :2])
    assert max(solver.sizes) < N / 3


@pytest.mark.parametrize("case", ["sorted by radius", "rounded", "uneven weights", "heavy tails"])
def test_many_levels_give_the_separate_fits_from_fewer_rows(case):
    (Y, weights), together, apart = CASES[case], Watched(), Watched()
    levels = np.random.default_rng(0).permutation([0.5, 0.5, *np.arange(1, 40) / 40])

    def objective(level, solver):
        model = qt.EllipticalQuantile(level=level, solver=solver)
        return model.fit(Y, sample_weight=weights).objective_

    assert_allclose(objective(levels, together), [objective(x, apart) for x in levels], rtol=1e-8)
    assert case != "sorted by radius" or sum(together.sizes) < 0.7 * sum(apart.sizes)


def test_a_heap_of_ties_on_the_contour_is_merged():
    Y, solver = np.abs(NORMAL) * (np.arange(N)[:, None] % 2), Watched()
    weights = np.r_[N / 2, np.ones(N // 2)]
    distinct = qt.EllipticalQuantile(level=0.5).fit(np.r_[Y[:1], Y[1::2]], sample_weight=weights)
    assert_allclose(
        qt.EllipticalQuantile(level=0.5, solver=solver).fit(Y).objective_, distinct.objective_
    )
    assert max(solver.sizes) < N / 2


@pytest.mark.parametrize("seed", range(30))
def test_a_dependence_spread_thinly_over_many_features_is_found(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(30, 500))
    features[:2] = rng.normal(size=(2, 28)) * np.geomspace(1e-6, 1, 28) @ features[2:]
    features = np.vstack([rng.normal(size=500), rng.permutation(features)])
    weights, starts, changes = np.ones(500), np.eye(1, 31), np.zeros((1, 31, 31))
    condition(features, weights, np.array([0, 500]), 1, starts, changes)
    kept = features[features.any(axis=1)]
    assert len(kept) == 29
    assert np.linalg.cond(kept) < 1e3


def test_a_level_that_fails_from_its_neighbours_guess_starts_afresh():
    @attrs.frozen
    class ColdOnly(qt.NativeSolver):
        def solve_many(self, batch):
            answer = super().solve_many(batch)
            answer.parameters[batch.starts[:, -1] != 0] = np.nan
            return answer

    model = qt.EllipticalQuantile(level=np.arange(1, 20) / 20)
    expected = model.fit(NORMAL[:300]).objective_
    model.set_params(solver=ColdOnly())
    assert_allclose(model.fit(NORMAL[:300]).objective_, expected, rtol=1e-6)


def test_a_repair_sees_fewer_rows_and_gives_the_unreduced_optimum(monkeypatch):
    X, solver = np.random.default_rng(1).normal(size=(N, 8)), Watched()
    reduced = qt.EllipticalQuantile(level=0.5, solver=solver).fit(X, NORMAL).objective_
    _, first, *repairs = solver.sizes
    assert repairs and max(repairs) < first / 2
    monkeypatch.setattr(reduction, "FEWEST_ROWS", np.inf)
    assert_allclose(reduced, qt.EllipticalQuantile(level=0.5).fit(X, NORMAL).objective_, rtol=1e-7)
