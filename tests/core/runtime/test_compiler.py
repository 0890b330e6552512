"""Our shortcuts must give what Python gives, and leave Numba as they found it."""

import pickle
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import quantour as qt
from quantour.fast_math import exp64
from quantour.runtime import compiled as settings


class Pair(NamedTuple):
    left: np.ndarray
    right: np.ndarray


def walk(A, low, high, step):
    seen, last = 0.0, -7
    for i in range(low, high):
        if i == 1:
            continue
        for last in range(np.uint8(3)):
            seen = 0.5 * seen + A[i, -1, last] + A[-2, i][np.uint64(last)]
            if last > i:
                break
        high -= 1
        A[i, 0, -i] = i + 0.75
    for i in range(high, low, step):
        seen += i**2 + (i / 3) ** 2 + (i / 2) ** 3
    return seen, last


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
def test_loops_and_indices_mean_what_they_do_in_python(layout):
    kernel = qt.compiled(fastmath=False)(walk)
    for bounds in (-3, 4, -1), (2, 2, 1), (3, -1, 2), (0, 3, -2):
        ours, pythons = (layout(np.arange(120).reshape(4, 5, 6)) for _ in "12")
        assert kernel(ours, *bounds) == walk(pythons, *bounds)
        np.testing.assert_array_equal(ours, pythons)
    with pytest.raises(ValueError, match="must not be zero"):
        kernel(ours, 0, 1, 0)


@qt.compiled
def pick(pair, spare, which):
    if which == 2:
        spare = np.ones(3)
    return pair.left if which == 0 else pair.right[1:] if which == 1 else spare


@qt.compiled
def pick_each(given):
    pair = Pair(given, np.full(4, 2.0))
    return pick(pair, given, 0), pick(pair, given, 1), pick(pair, given, 2), pick(pair, given, 3)


def test_arrays_that_pass_through_a_callee_are_freed_once_and_not_too_soon():
    given = np.arange(3.0)
    pick_each(given)
    _nrt_python.memsys_enable_stats()
    try:
        before, references = rtsys.get_allocation_stats(), sys.getrefcount(given)
        picked = pick_each(given)
        assert [part.tolist() for part in picked] == [[0, 1, 2], [2, 2, 2], [1, 1, 1], [0, 1, 2]]
        held = rtsys.get_allocation_stats()
        del picked
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert after.mi_free - held.mi_free == 2
    assert after.mi_alloc - before.mi_alloc == after.mi_free - before.mi_free
    assert sys.getrefcount(given) == references


def guarded(x, n):
    if n:
        doubled = 2 * x
    try:
        first = x[1:]
        if n > 1:
            raise ValueError
        first = first[1:]
    except Exception:
        n += 10
    return n + first[0] + (doubled[1] if n % 10 else 0)


def test_variables_that_only_some_paths_set():
    kernel, x = qt.compiled(guarded), np.arange(4.0)
    assert [kernel(x, n) for n in range(3)] == [guarded(x, n) for n in range(3)]


def test_bounds_are_checked_on_request():
    with pytest.raises(IndexError):
        qt.compiled(boundscheck=True)(lambda x: x[len(x)])(np.zeros(2))


@qt.compiled
def field(values, position):
    return values[position]


def test_a_callee_may_need_its_argument_to_be_a_constant():
    kernel = qt.compiled(lambda x: (field(x, 0) + field(x, 1), field((1.5, True), 1)))
    assert kernel(np.array([2.0, 3.0])) == (5.0, True)


def test_comprehensions_and_whole_arrays_compile():
    kernel = qt.compiled(lambda x: np.array([2 * value for value in x]) * x + 1)
    assert kernel(np.arange(3.0)).tolist() == [1, 3, 9]


def test_plain_numba_functions_call_kernels_and_are_called_by_them():
    inner = numba.njit(lambda x: np.zeros(2).sum() + x)
    outer = numba.njit(lambda x: exp64(x) + np.zeros(2).sum())
    assert qt.compiled(lambda x: inner(x) + 1)(1.0) == 2
    assert (inner(1.0), outer(1.0)) == (1, pytest.approx(np.e))
    assert numba.types.BaseFunction.get_call_type.__module__.startswith("numba")


def test_an_untested_numba_compiles_in_its_own_way(monkeypatch):
    monkeypatch.setattr(settings, "NEWEST_NUMBA", (0, 0))
    kernel = qt.compiled(vectorise=False)(lambda x: x + 1)
    assert type(kernel).__module__.startswith("numba")
    assert kernel(1) == 2


def test_a_ufunc_that_a_kernel_compiled_can_be_called_from_python():
    double = numba.vectorize(lambda x: 2 * x)
    assert qt.compiled(lambda x: double(x))(1.5) == 3
    assert double(np.array([1.5])).tolist() == [3]


@qt.compiled
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def test_a_kernel_calls_itself_and_goes_to_another_process():
    assert qt.compiled(lambda n: factorial(n) + 1)(4) == 25
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(4))"
    sent = pickle.dumps(qt.compiled(lambda n: n + 1))
    assert subprocess.check_output([sys.executable, "-c", script], input=sent).strip() == b"5"
