import sys
import threading
import time
import warnings

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose

import quantour as qt

Y = np.random.default_rng(0).gamma(3, size=(200, 2))
UNLICENSED = qt.MosekSolver().decline(None)


@attrs.frozen
class Cheat(qt.Solver):
    """Returns the native answer with one parameter spoilt, and its true duals."""

    index: int
    error: float

    def solve(self, problem):
        answer = qt.NativeSolver().solve(problem)
        answer.parameters[self.index] += self.error
        return answer


@pytest.mark.parametrize("constraints", ["c2", "c4"])
@pytest.mark.parametrize("index", [0, 1, 3, 5])
def test_a_wrong_answer_is_never_returned(constraints, index):
    model = qt.EllipticalQuantile(constraints=constraints, solver=Cheat(index, 0.0))
    assert model.fit(Y).solution_.gap < 1e-8
    for error in (0.02, np.nan):
        with pytest.raises(qt.SolverError, match="'Cheat'.*duality gap"):
            model.set_params(solver__error=error).fit(Y)


@pytest.mark.parametrize("constraints", ["c2", "c4", ["c2", "zero_center"], ["c4", "diagonal"]])
def test_the_gap_bounds_the_true_error_at_every_iteration(constraints):
    @attrs.frozen
    class Unfinished(qt.NativeSolver):
        accuracy = np.inf

    best = qt.EllipticalQuantile(constraints=constraints).fit(Y).objective_
    for limit in range(1, 12):
        solver = Unfinished(max_iterations=limit)
        model = qt.EllipticalQuantile(constraints=constraints, solver=solver).fit(Y)
        assert model.solution_.gap >= 1 - best / model.objective_ - 1e-12


@pytest.mark.parametrize(
    "solver",
    [
        qt.NativeSolver(max_iterations=2),
        qt.ClarabelSolver({"max_iter": 1}),
        qt.SCSSolver({"max_iters": 3}),
    ],
)
def test_an_iteration_limit_is_an_error(solver):
    with pytest.raises(qt.SolverError):
        qt.EllipticalQuantile(solver=solver).fit(Y)


@pytest.mark.skipif(not UNLICENSED, reason="MOSEK has a licence")
def test_mosek_without_a_licence_names_the_free_solvers():
    with pytest.raises(ValueError, match="'mosek'.*licence.*'native', 'clarabel' and 'scs'"):
        qt.EllipticalQuantile(solver="mosek").fit(Y)


@pytest.mark.skipif(not UNLICENSED, reason="MOSEK has a licence")
def test_the_model_reaches_mosek_itself(monkeypatch):
    mosek = pytest.importorskip("mosek")
    monkeypatch.setattr(qt.MosekSolver, "decline", lambda self, space: None)
    for constraints in ("c2", "c4"):
        with pytest.raises(mosek.Error, match="license"):
            qt.EllipticalQuantile(solver="mosek", constraints=constraints).fit(Y)


def test_mosek_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "mosek", None)
    with pytest.raises(ValueError, match=r"quantour\[mosek\]"):
        qt.EllipticalQuantile(solver="mosek").fit(Y)


@pytest.mark.skipif(bool(UNLICENSED), reason="MOSEK has no licence")
@pytest.mark.parametrize("constraints", ["c2", "c4", "spherical", "diagonal", "zero_center"])
def test_mosek_agrees_with_the_native_solver(constraints):
    model = qt.EllipticalQuantile(level=[0.02, 0.5, 0.99], constraints=constraints)
    expected = model.fit(Y).objective_
    assert_allclose(model.set_params(solver="mosek").fit(Y).objective_, expected, rtol=1e-6)


def test_the_native_kernel_heeds_the_request_to_stop():
    class Stopped(qt.NativeSolver):
        @staticmethod
        def run_stoppable(kernel, *arguments, brief):
            kernel(*arguments, np.ones(1, dtype=bool))

    with pytest.raises(qt.SolverError):
        qt.EllipticalQuantile(solver=Stopped()).fit(Y)


def test_ctrl_c_that_scs_caught_is_passed_on(monkeypatch):
    import scs

    def interrupted(*args, solve=scs.solve, **options):
        result = solve(*args, **options)
        result["info"]["status_val"] = scs.SIGINT
        return result

    monkeypatch.setattr(scs, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        qt.EllipticalQuantile(solver="scs").fit(Y)


def test_a_panic_in_clarabel_is_a_failed_solve(monkeypatch):
    def panic(*args):
        raise type("PanicException", (BaseException,), {})("Eigval error")

    monkeypatch.setattr("clarabel.DefaultSolver", panic)
    with pytest.raises(qt.SolverError):
        qt.EllipticalQuantile(solver="clarabel").fit(Y)


def test_solves_on_threads_leave_the_warning_filters_alone():
    def fit(level):
        wide = np.random.default_rng(0).normal(size=(60, 5))
        return qt.EllipticalQuantile(level=level, solver="clarabel").fit(wide).objective_

    levels = np.linspace(0.5, 0.8, 12)
    expected = fit(levels)
    warnings.simplefilter("error")
    filters = list(warnings.filters)
    assert_allclose(qt.parallel_map(fit, levels, n_jobs=4), expected)
    assert warnings.filters == filters


def test_a_batch_on_a_thread_ends_once_nobody_waits_for_it():
    started, solved = threading.Event(), []

    class Slow(qt.Solver):
        def solve(self, problem):
            started.set()
            time.sleep(0.1)
            solved.append(problem)
            return qt.NativeSolver().solve(problem)

    def task(fails):
        if fails:
            started.wait(30)
            raise KeyboardInterrupt
        qt.EllipticalQuantile(level=np.linspace(0.1, 0.9, 50), solver=Slow()).fit(Y)

    with pytest.raises(KeyboardInterrupt):
        qt.parallel_map(task, [True, False], n_jobs=2)
    assert 1 <= len(solved) < 50
