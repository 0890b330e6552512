import contextlib
import warnings

import attrs
import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import quantour as qt

RNG = np.random.default_rng(0)
Y = RNG.gamma(4, size=(150, 3)) @ [[1, 0.3, 0], [0, 0.6, 0.2], [0.1, 0, 1.5]] - [3, 3, 5]
S, U = np.array([1.0, 0.5, 2.0]), np.array([1.0, -2.0, 0.5])


@attrs.frozen
class AxisRatio(qt.Constraint):
    n_auxiliary = 1

    def cones(self, A, b, t):
        return [qt.PSD(A - t[0] * np.eye(len(A))), qt.PSD(2 * t[0] * np.eye(len(A)) - A)]


@attrs.frozen
class Custom(qt.Constraint):
    write: object

    def cones(self, A, b):
        return [self.write(A, b)]


def fit(constraints, solver="auto", data=Y):
    return qt.EllipticalQuantile(level=0.8, constraints=constraints, solver=solver).fit(data)


def reference(write, c4=False):
    """Solve the problem as the paper states it, on the raw data."""
    A, b, c = cp.Variable((3, 3), symmetric=True), cp.Variable(3), cp.Variable()
    r = cp.sum(cp.multiply(Y @ A, Y), axis=1) + Y @ b - c
    scale = cp.tr_inv(A) <= 3 if c4 else cp.log_det(A) >= 0
    added = write(A, b)
    problem = cp.Problem(cp.Minimize(cp.mean(cp.maximum(0.8 * r, -0.2 * r))), [scale, *added])
    with warnings.catch_warnings(action="ignore"):
        problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    return problem.value, scale.dual_value, [cone.dual_value for cone in added]


OFF_DIAGONAL = np.triu_indices(3, 1)
CASES = {
    "none": ([], lambda A, b: []),
    "zero_center": (["zero_center"], lambda A, b: [b == 0]),
    "fixed_center": ([qt.FixedCenter(S)], lambda A, b: [b + 2 * A @ S == 0]),
    "orthogonal_b": ([qt.OrthogonalB(U)], lambda A, b: [U @ b == 0]),
    "diagonal": (["diagonal"], lambda A, b: [A[OFF_DIAGONAL] == 0]),
    "spherical": (["spherical"], lambda A, b: [A[0, 0] * np.eye(3) == A]),
    "redundant": (["spherical", "diagonal"], lambda A, b: [A[0, 0] * np.eye(3) == A]),
    "three": (
        ["diagonal", qt.FixedCenter(S), qt.OrthogonalB(U)],
        lambda A, b: [A[OFF_DIAGONAL] == 0, b + 2 * A @ S == 0, U @ b == 0],
    ),
}


@pytest.mark.parametrize("scale", ["c3", "c4"])
@pytest.mark.parametrize("case", CASES)
def test_built_in_constraints_on_every_solver(case, scale):
    constraints, write = CASES[case]
    objective, multiplier, duals = reference(write, scale == "c4")
    for solver in ("native", "clarabel", "scs"):
        model = fit([scale, *constraints], solver)
        assert_allclose(model.objective_, objective, rtol=1e-4 if solver == "scs" else 2e-6)
        found, slack = model.solution_.multipliers, 0.05 if solver == "scs" else 1e-4
        assert_allclose(found[scale], multiplier, rtol=1e-3)
        if case in ("zero_center", "fixed_center", "orthogonal_b"):
            assert_allclose(found[case], duals[0], atol=slack)
        if case == "diagonal":
            assert_allclose(2 * found[case][OFF_DIAGONAL], duals[0], atol=slack)


def test_the_region_obeys_its_constraints():
    region = fit(["diagonal", qt.FixedCenter(S)]).predict_region()
    assert_allclose(region.center, S)
    assert_allclose(region.matrix[OFF_DIAGONAL], 0, atol=1e-12)
    assert_allclose(np.trace(np.linalg.inv(fit(["c2", "c4"]).predict_region().matrix)), 3)


def test_constraints_hold_in_any_units():
    scales, offset = np.array([1e-6, 1, 1e6]), np.array([0, 1e9, 0])
    for before, after in [
        ("diagonal",) * 2,
        (qt.FixedCenter(S), qt.FixedCenter(S * scales + offset)),
    ]:
        moved = fit(after, data=Y * scales + offset).predict_region().margin(Y * scales + offset)
        assert_allclose(moved, fit(before).predict_region().margin(Y), atol=1e-4, rtol=1e-4)
    assert_allclose(fit("spherical", data=Y * scales).predict_region().matrix, np.eye(3), atol=1e-9)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize(
    ("constraint", "write"),
    [
        (Custom(lambda A, b: qt.Nonnegative(b[:2])), lambda A, b: [b[:2] >= 0]),
        (Custom(lambda A, b: qt.Zero(A[0, 0] - 2)), lambda A, b: [A[0, 0] == 2]),
        (Custom(lambda A, b: qt.PSD(A - 2 * np.eye(3))), lambda A, b: [A >> 2 * np.eye(3)]),
        (
            Custom(lambda A, b: qt.Nonnegative(3.01 - A.trace())),
            lambda A, b: [cp.trace(A) <= 3.01],
        ),
    ],
)
def test_further_cones_and_their_multipliers(constraint, write, solver):
    objective, multiplier, duals = reference(write)
    model = fit(["c3", constraint], solver)
    assert_allclose(model.objective_, objective, rtol=1e-4)
    assert_allclose(model.solution_.multipliers["Custom"], duals[0], rtol=1e-2, atol=2e-3)
    assert_allclose(model.solution_.multipliers["c3"], multiplier, rtol=1e-2, atol=2e-3)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_a_second_order_cone_and_its_multipliers(solver):
    objective, _, duals = reference(lambda A, b: [cp.SOC(A[0, 0] / 10 + 0.1, b - U)])
    constraint = Custom(lambda A, b: qt.SecondOrder(A[0, 0] / 10 + 0.1, b - U))
    model = fit(constraint, solver)
    assert_allclose(model.objective_, objective, rtol=1e-4)
    assert_allclose(model.solution_.multipliers["Custom"], np.append(*duals[0]), atol=5e-3)


@attrs.frozen
class SmallB(qt.Constraint):
    def n_auxiliary(self, m):
        return m

    def cones(self, A, b, t):
        return [qt.Nonnegative(t - b), qt.Nonnegative(t + b), qt.Nonnegative(0.2 - t.sum())]


def test_the_auxiliary_variables_may_be_as_many_as_the_responses():
    objective = reference(lambda A, b: [cp.norm1(b) <= 0.2])[0]
    assert_allclose(fit(SmallB()).objective_, objective, rtol=1e-5)
    qt.testing.check_constraint(SmallB(), n_outputs=2)


def test_a_matrix_may_be_fixed_on_purpose():
    matrix = np.diag([2, 1, 0.5])
    region = fit(Custom(lambda A, b: qt.Zero(A - matrix))).predict_region()
    assert_allclose(region.matrix, matrix, atol=1e-6)


def test_auxiliary_variables_bound_the_axis_ratio():
    model = fit(AxisRatio())
    objective = reference(lambda A, b: [cp.lambda_max(A) <= 2 * cp.lambda_min(A)])[0]
    assert model.solution_.solver == "clarabel"
    assert_allclose(model.objective_, objective, rtol=1e-5)
    for data in (Y, Y * [1, 1000, 0.1]):
        roots = np.linalg.eigvalsh(fit(AxisRatio(), data=data).predict_region().matrix)
        assert_allclose(roots[-1] / roots[0], 2, rtol=1e-3)


@pytest.mark.parametrize(
    ("constraints", "solver", "message"),
    [
        (["zero_center", qt.FixedCenter(S)], "auto", "'zero_center', 'fixed_center'.*contradict"),
        (["spherical", qt.FixedCenter(S), qt.OrthogonalB(U)], "scs", "spherical.*contradict"),
        ([qt.FixedCenter(S), qt.OrthogonalB(S)], "auto", "orthogonal_b.*contradict"),
        (Custom(lambda A, b: qt.Nonnegative(-A[0, 0] - 1)), "auto", "Custom.*contradict"),
        (Custom(lambda A, b: qt.Zero(A.trace() - 3)), "auto", "'Custom'.*'c2'.*only one matrix"),
        (["c4", Custom(lambda A, b: qt.PSD(np.eye(3) - A))], "scs", "'c4'.*only one matrix"),
        (AxisRatio(), "native", "'native'.*'AxisRatio' needs a PSD cone"),
        (Custom(lambda A, b: qt.Zero(b @ b)), "auto", "not affine"),
        (Custom(lambda A, b: qt.Zero(abs(b))), "auto", "not affine"),
        (Custom(lambda A, b: qt.Zero(np.linalg.inv(A))), "auto", "not affine"),
        (Custom(lambda A, b: b), "auto", "list of cones"),
        (qt.FixedCenter([0, 0]), "auto", "2 entries, but Y has 3"),
        ("fixed_center", "auto", r"pass FixedCenter\(...\)"),
        ("c5", "auto", "no constraint named 'c5'.*c1, c2"),
    ],
)
def test_refusals(constraints, solver, message):
    with pytest.raises(ValueError, match=message):
        fit(constraints, solver)


def test_constraints_that_compare_equal_are_not_confused():
    @attrs.frozen
    class Centre(qt.Constraint):
        s: np.ndarray = attrs.field(eq=False)

        def cones(self, A, b):
            return [qt.Zero(b + 2 * A @ self.s)]

    for s in (S, U, tuple(S), tuple(U)):
        region = qt.EllipticalQuantile(constraints=Centre(s)).fit(Y).predict_region()
        assert_allclose(region.center, s)


def test_a_cone_without_entries_asks_nothing():
    ordered = Custom(lambda A, b: qt.Nonnegative(np.diff(A.diagonal())))
    free = qt.EllipticalQuantile().fit(Y[:, 0])
    assert qt.EllipticalQuantile(constraints=ordered).fit(Y[:, 0]).objective_ == free.objective_


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_a_huge_constant_is_contradictory_only_if_another_opposes_it(solver):
    def fit(*limits):
        bounds = Custom(lambda A, b: qt.Nonnegative([sign * A[0, 0] - c for sign, c in limits]))
        return qt.EllipticalQuantile(constraints=bounds, solver=solver).fit(Y)

    # The determinant is slack, so the loss is proportional to the constant. A solver may give up,
    # but must not call the constraint contradictory.
    slope = fit((1, 1e3)).objective_ / 1e3
    for constant in (1e6, 1e9):
        with contextlib.suppress(qt.SolverError):
            assert_allclose(fit((1, constant)).objective_, slope * constant, rtol=1e-3)
    with pytest.raises(ValueError, match="contradict"):
        fit((1, 1e6), (-1, -5e5))


def test_a_large_constant_does_not_blur_the_slopes():
    constraint = Custom(lambda A, b: qt.Zero(0.3 * b[0] - 1e15))
    (cone,) = qt.ConstraintSystem.read(constraint, 1).cones
    assert_allclose(cone.matrix, [[0, 0.3]], rtol=1e-14)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_a_cone_holds_where_it_keeps_a_far_from_the_shape_of_the_data(solver):
    # The loss is proportional to the wide response's entry, which is least at diag(3/2, 3/4).
    model = qt.EllipticalQuantile(constraints=["c4", AxisRatio()], solver=solver)
    matrix = model.fit(Y[:, :2] * [1e-6, 1e6]).predict_region().matrix
    assert_allclose(matrix.diagonal(), [1.5, 0.75], rtol=1e-3)
