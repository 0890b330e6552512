"""Wrong solvers: whatever they return is refused, or is as good as an honest solver's answer."""

import functools

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

import quantour as qt
from quantour.problems import reduction

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(700, 1))
Y = RNG.gamma(3, size=(700, 2)) @ [[1, 0.8], [0, 3]] + X


@attrs.frozen
class Written(qt.Constraint):
    write: object

    def cones(self, A, b):
        return self.write(A, b)


@attrs.frozen
class Round(qt.Constraint):
    """Axes within a ratio of √2, and a second variable that only has to exceed the first."""

    n_auxiliary = 2

    def cones(self, A, b, t):
        low = t[0] * np.eye(2)
        return [qt.PSD(A - low), qt.PSD(2 * low - A), qt.Nonnegative(t[1] - t[0])]


CONES = {
    "semidefinite": Written(lambda A, b: [qt.PSD(1.5 * np.eye(2) - A)]),
    "slack determinant": Written(lambda A, b: [qt.PSD(A - 2 * np.eye(2))]),
    "nonnegative": Written(lambda A, b: [qt.Nonnegative(b + 1)]),
    "zero": Written(lambda A, b: [qt.Zero(A[0, 0] - 0.5)]),
    "second order": Written(lambda A, b: [qt.SecondOrder(A[0, 0], b)]),
    "auxiliary": Round(),
}
KINDS = {
    "c2": (qt.EllipticalQuantile(), None),
    "c4": (qt.EllipticalQuantile(constraints="c4"), None),
    "circle": (qt.EllipticalQuantile(constraints="spherical"), None),
    "fixed centre": (qt.EllipticalQuantile(constraints=qt.FixedCenter([1, 1])), None),
    "regression": (qt.EllipticalQuantile(), X),
    "box": (qt.BoxQuantile(), X),
    "conditional": (qt.ConditionalQuantile(), None),
    "directional": (qt.DirectionalQuantile(n_directions=4), None),
    "local": (qt.LocalQuantile(weighting=qt.Epanechnikov(bandwidth=5), degree=1), X),
} | {name: (qt.EllipticalQuantile(constraints=cone), None) for name, cone in CONES.items()}
SOLVED = {}


def honest(problem):
    # The start may be a wrong solver's rough answer.
    interior = problem.space.interior
    problem = attrs.evolve(problem, start=np.pad(interior, (0, len(problem.start) - len(interior))))
    if not problem.space.cones:
        return qt.NativeSolver().solve(problem)
    cones = tuple(cone.matrix.tobytes() for cone in problem.space.cones)
    key = problem.features.tobytes(), problem.weights.tobytes(), problem.level, cones
    if key not in SOLVED:
        SOLVED[key] = qt.ClarabelSolver().solve(problem)
    return attrs.evolve(SOLVED[key], parameters=SOLVED[key].parameters.copy())


def spoilt(**changes):
    """Return a solver that applies a function to each named field of the honest answer."""

    def solve(problem):
        answer = honest(problem)
        return attrs.evolve(answer, **{k: f(getattr(answer, k)) for k, f in changes.items()})

    return solve


def at_another_level(problem):
    return honest(attrs.evolve(problem, level=problem.level - 0.2))


def without_cones(problem):
    answer = honest(attrs.evolve(problem, space=attrs.evolve(problem.space, cones=())))
    size = sum(cone.constant.size for cone in problem.space.cones)
    return attrs.evolve(answer, cone_duals=np.zeros(size))


def with_a_huge_idle_variable(problem):
    answer = without_cones(problem)
    answer.parameters[np.flatnonzero(~problem.features.any(axis=0))[-1:]] = 1e12
    return answer


def with_an_intercept_of_zero(problem):
    features = problem.features * (np.arange(len(problem.start)) < len(problem.start) - 1)
    answer = honest(attrs.evolve(problem, features=features))
    answer.parameters[-1] = 0
    return answer


def after_overwriting_the_weights(problem):
    problem.weights[::2] /= 100
    return honest(problem)


def after_overwriting_the_features(problem):
    problem.features[:, 0] += problem.features[::-1, 0]
    return honest(problem)


def with_a_forged_entry(index, problem):
    """Return a poor answer, with one multiplier tuned to make the core's gap as small as it can."""
    answer = at_another_level(problem)
    answer = attrs.evolve(answer, duals=honest(problem).duals)
    cone_duals = honest(problem).cone_duals

    def forged(change):
        step = change * (np.arange(len(cone_duals)) == index)
        return attrs.evolve(answer, cone_duals=cone_duals + step)

    def gap(change):
        return min(qt.duality_gap(problem, forged(change)), 1e3)

    return forged(minimize_scalar(gap, bracket=(0, 0.01), options={"maxiter": 40}).x)


WRONG = {
    "moved shape": spoilt(parameters=lambda x: x * np.r_[1.1, np.ones(len(x) - 1)]),
    "moved intercept": spoilt(parameters=lambda x: x + 0.1 * np.eye(len(x))[-1]),
    "negated": spoilt(parameters=np.negative),
    "zeros": spoilt(parameters=np.zeros_like, duals=np.zeros_like),
    "tiny": spoilt(parameters=lambda x: x * 1e-150),
    "huge": spoilt(parameters=lambda x: x * 1e150),
    "infinite": spoilt(parameters=lambda x: x + np.inf),
    "NaN": spoilt(parameters=lambda x: np.r_[x[:-1], np.nan]),
    "short": spoilt(parameters=lambda x: x[:-1]),
    "long": spoilt(parameters=lambda x: np.r_[x, 1]),
    "short duals": spoilt(duals=lambda v: v[:3]),
    "a column of duals": spoilt(duals=lambda v: v[:, None]),
    "NaN duals": spoilt(duals=lambda v: v * np.nan),
    "duals beyond their limits": spoilt(duals=lambda v: v * 3),
    "reversed duals": spoilt(duals=lambda v: v[::-1]),
    "doubled multipliers": spoilt(cone_duals=lambda y: y * 2),
    "negated multipliers": spoilt(cone_duals=np.negative),
    "huge multipliers": spoilt(cone_duals=lambda y: y + 1e300),
    "NaN multipliers": spoilt(cone_duals=lambda y: y * np.nan),
    "no multipliers": spoilt(cone_duals=lambda y: y[:0]),
    "another level": at_another_level,
    "no cones": without_cones,
    "a huge idle variable": with_a_huge_idle_variable,
    "no intercept": with_an_intercept_of_zero,
    "overwritten weights": after_overwriting_the_weights,
    "overwritten features": after_overwriting_the_features,
}


@attrs.frozen
class Scripted(qt.Solver):
    script: object

    def solve(self, problem):
        return self.script(problem)


def results(kind, script, n):
    """Return the margins of some rows, and any multipliers."""
    model, covariates = KINDS[kind]
    setting = "estimator__solver" if kind == "local" else "solver"
    model.set_params(level=0.8, **{setting: Scripted(script)})
    model.fit(None if covariates is None else covariates[:n], Y[:n])
    margins = model.predict_region(None if covariates is None else [[0.5]] * 50).margin(Y[:50])
    found = model.solution_.multipliers if isinstance(model, qt.EllipticalQuantile) else {}
    parts = [part for v in found.values() for part in (v if isinstance(v, tuple) else [v])]
    return np.concatenate([margins.ravel(), *map(np.ravel, parts)])


def assert_refused_or_right(kind, scripts, n):
    expected, certified = results(kind, honest, n), []
    for name, script in scripts.items():
        try:
            found = results(kind, script, n)
        except (qt.SolverError, qt.WindowError):
            continue
        if not np.allclose(found, expected, rtol=0.01, atol=0.01):
            certified.append(name)
    assert not certified


@pytest.mark.parametrize("kind", KINDS)
def test_no_wrong_answer_is_certified(kind):
    assert_refused_or_right(kind, WRONG, 151)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in CONES] + ["auxiliary"])
def test_nor_is_one_to_a_reduced_problem(kind, monkeypatch):
    monkeypatch.setattr(reduction, "FEWEST_ROWS", 100)
    sizes = []
    results(kind, lambda problem: sizes.append(len(problem.weights)) or honest(problem), 699)
    assert max(sizes) < 600
    assert_refused_or_right(kind, WRONG, 699)


@pytest.mark.parametrize("kind", CONES)
def test_no_multiplier_can_be_tuned_to_certify_a_poor_answer(kind):
    forgers = {index: functools.partial(with_a_forged_entry, index) for index in range(3)}
    assert_refused_or_right(kind, forgers, 151)


def bounded_problem():
    """Return a problem in two responses with the cone 3 I - A ⪰ 0, and its optimum."""
    problems = []
    constraint = Written(lambda A, b: [qt.PSD(3 * np.eye(2) - A)])
    solver = Scripted(lambda problem: problems.append(problem) or honest(problem))
    qt.EllipticalQuantile(constraints=constraint, solver=solver).fit(Y[:151])
    return problems[-1], honest(problems[-1])


def loss(problem, theta):
    residuals = problem.features @ theta
    return problem.weights @ (residuals * (problem.level - (residuals < 0)))


@pytest.mark.parametrize("entry", [1, 2])
def test_an_asymmetric_multiplier_does_not_raise_the_bound(entry):
    problem, best = bounded_problem()
    poor = at_another_level(problem).parameters
    excess = 1 - loss(problem, best.parameters) / loss(problem, poor)
    assert excess > 0.05
    for change in np.linspace(-1, 1, 41):
        cone_duals = best.cone_duals + change * np.eye(4)[entry]
        assert qt.duality_gap(problem, qt.Answer(poor, best.duals, 0, cone_duals)) > excess - 1e-8


def test_the_duals_shown_are_those_that_were_certified():
    solver = Scripted(spoilt(duals=lambda v: np.where(v > 0.99999 * v.max(), 5 * v, v)))
    found = qt.EllipticalQuantile(solver=solver).fit(Y).row_duals(Y)
    assert_allclose(found, qt.EllipticalQuantile().fit(Y).row_duals(Y), atol=1e-4)


def test_a_wrong_shape_is_named():
    with pytest.raises(qt.SolverError, match=r"'Scripted' gave duals of shape \(3,\).*\(700,\)"):
        qt.EllipticalQuantile(solver=Scripted(WRONG["short duals"])).fit(Y)
