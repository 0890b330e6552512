"""What ten times the rows or queries cost: python -m benchmarks.scaling [FAMILY ...]"""

import sys
import tracemalloc
from functools import partial

import quantour as qt
from benchmarks.operations import FAMILIES, holds, problem
from benchmarks.timing import median_seconds, one_thread, print_table

ROWS, QUERIES = (10_000, 100_000), (2000, 20_000)


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def growth(tasks):
    small, large = (median_seconds(task, 0.3, warm_up=False) for task in tasks)
    return f"{1e3 * large:,.0f} ms", f"{large / small:.1f}×"


def row(name):
    model, X, Y = problem(name, ROWS[-1], 3, 2)

    def test(n):
        return holds(model, X[:n], Y[:n])

    model.fit(X[: ROWS[0]], Y[: ROWS[0]])
    test(100)
    tests = [partial(test, n) for n in QUERIES]
    queries, memory = growth(tests), " and ".join(f"{peak_megabytes(t):,.0f}" for t in tests)
    return name, *growth(partial(model.fit, X[:n], Y[:n]) for n in ROWS), *queries, memory


if __name__ == "__main__":
    header = ["family", f"fit, {ROWS[1]:,} rows", "growth", f"{QUERIES[1]:,} tests", "growth"]
    with one_thread(), qt.ignore_extrapolation():
        print_table([*header, "tests' peak MB"], map(row, sys.argv[1:] or FAMILIES))
