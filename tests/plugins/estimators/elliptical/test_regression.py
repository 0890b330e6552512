import warnings

import attrs
import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")


def simulate(n, spread, trend=lambda x: x * [2, -1], seed=0, p=1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (n, p))
    return X, trend(X[:, :1]) + spread(X[:, :1]) * rng.normal(size=(n, 2)) @ [[1, 0.5], [0, 1]]


def convex_form(x, Y, weights=None, equalities=lambda g, G: []):
    A, g, G, c = cp.Variable((2, 2), PSD=True), cp.Variable(2), cp.Variable(2), cp.Variable(3)
    r = cp.sum(cp.multiply(Y @ A, Y), axis=1) + Y @ g + (Y * x) @ G - x ** [0, 1, 2] @ c
    weights = np.ones(len(Y)) if weights is None else weights
    loss = cp.Minimize(weights / weights.sum() @ cp.maximum(0.8 * r, -0.2 * r))
    problem = cp.Problem(loss, [cp.log_det(A) >= 0, *equalities(g, G)])
    with warnings.catch_warnings(action="ignore"):
        problem.solve("CLARABEL")
    center = -np.linalg.solve(A.value, g.value) / 2
    return problem.value, center, c.value[0] + center @ A.value @ center


@pytest.mark.parametrize("solver", ["native", "clarabel", "scs"])
def test_the_convex_form_on_every_solver(solver):
    x, Y = simulate(400, lambda x: 1 + x / 2)
    for constraints, equalities in [
        ("c2", lambda g, G: []),
        (qt.OrthogonalB([1, 1]), lambda g, G: [cp.sum(g) == 0, cp.sum(G) == 0]),
    ]:
        model = qt.EllipticalQuantile(level=0.8, constraints=constraints, solver=solver).fit(x, Y)
        objective, center, kappa = convex_form(x, Y, equalities=equalities)
        assert_allclose(model.objective_, objective, rtol=1e-4 if solver == "scs" else 1e-6)
        assert_allclose(model.predict_region([0.0]).center[0], center, atol=5e-3)
        assert_allclose(model.predict_region([0.0]).kappa[0], kappa, rtol=2e-2)


@pytest.mark.parametrize(
    ("spread", "p"),
    [(lambda x: np.exp(5 * x), 1), (lambda x: 0.03 + x, 1), (lambda x: np.exp(3 * x), 15)],
)
def test_a_spread_that_varies_widely_is_covered_everywhere(spread, p):
    model = qt.EllipticalQuantile(level=[0.5, 0.9]).fit(*simulate(6000, spread, p=p))
    X, Y = simulate(40_000, spread, seed=1, p=p)
    region = model.predict_region(X)
    assert region.kappa.min() > 0
    inside = region.contains(Y)[:, X[:, 0].argsort()].reshape(2, 5, -1).mean(axis=-1)
    assert np.abs(inside - [[0.5], [0.9]]).max() < 0.05
    truth = -2 * np.pi * np.log([[0.5], [0.1]]) * spread(X[:, 0]) ** 2
    assert np.abs(np.log(region.volume() / truth).mean(axis=1)).max() < 0.1


@pytest.mark.parametrize("features", [SplineTransformer(n_knots=6), PolynomialFeatures(7)])
def test_after_dependent_features_in_a_pipeline(features):
    def trend(x):
        return 3 * np.sin(6 * x + [0, 1])

    x, Y = simulate(5000, lambda x: 0.5 + x / 2, trend)
    model = make_pipeline(features, qt.EllipticalQuantile()).fit(x, Y)
    grid = np.linspace(0.05, 0.95, 10)[:, None]
    assert_allclose(qt.predict_region(model, grid).center, trend(grid), atol=0.3)
    assert_allclose(qt.predict_region(model, x).contains(Y).mean(), 0.9, atol=0.01)


def test_a_steep_trend_changes_nothing_but_the_centre():
    x, Y = simulate(500, lambda x: 1 + x)
    flat, steep = (qt.EllipticalQuantile().fit(x, Y + s * x).predict_region(x) for s in (0, 1e5))
    assert_allclose(steep.kappa, flat.kappa, rtol=1e-4)


def test_windows_match_separate_models():
    x, Y = simulate(600, lambda x: 1 + x)
    at = np.array([[0.3], [0.6]])
    weights = (1 - ((at - x.T) / 0.35) ** 2).clip(0)
    sample, windows = qt.Sample(x, Y, np.ones(600), (0, 1)), scipy.sparse.csr_array(weights)
    model, level = qt.EllipticalQuantile(level=0.8), np.array([0.8])
    constant, linear = (model.fit_local(sample, windows, at, level, degree) for degree in (0, 1))
    looped = qt.Estimator.fit_local(model, sample, windows, at, level)
    assert_allclose(constant.kappa, looped.kappa, rtol=1e-5)
    for i in range(2):
        _, center, kappa = convex_form(x - at[i], Y, weights[i])
        assert_allclose(linear.center[0, i], center, atol=2e-3)
        assert_allclose(linear.kappa[0, i], kappa, rtol=2e-3)


def test_refusals():
    @attrs.frozen
    class Positive(qt.Constraint):
        def cones(self, A, b):
            return [qt.Nonnegative(b)]

    x, Y = simulate(100, lambda x: 1 + x)
    with pytest.raises(ValueError, match="'Positive' is an inequality on b"):
        qt.EllipticalQuantile(constraints=Positive()).fit(x, Y)
    with pytest.raises(ValueError, match="Y column 1 is collinear with X"):
        qt.EllipticalQuantile().fit(x, np.column_stack([Y[:, 0], 3 * x]))


def test_a_category_of_one_row_does_not_take_over_the_fit():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 4000)
    X, Y = np.c_[x, np.arange(4000) == 0], np.exp(x)[:, None] * rng.normal(size=(4000, 2))
    with_it, without = (qt.EllipticalQuantile().fit(columns, Y) for columns in (X, x))
    np.testing.assert_allclose(with_it.objective_, without.objective_, rtol=0.05)
    ratios = with_it.predict_region(X).volume() / without.predict_region(x).volume()
    np.testing.assert_allclose(ratios[1:], 1, rtol=0.05)


def test_a_response_may_follow_the_gap_between_two_close_covariates():
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 1e8, 1000), rng.exponential(300, 1000)
    X, noise = np.column_stack([start, start + duration]), rng.normal(size=(1000, 2))
    Y = np.column_stack([duration + 20 * noise[:, 0], noise[:, 1]])
    apart = np.column_stack([start, duration])
    close, expected = (qt.EllipticalQuantile().fit(each, Y).objective_ for each in (X, apart))
    assert_allclose(close, expected, rtol=1e-4)
    with pytest.raises(ValueError, match="Y column 0 is collinear with X"):
        qt.EllipticalQuantile().fit(X, np.column_stack([duration, noise[:, 1]]))
