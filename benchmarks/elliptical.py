"""Elliptical quantiles: many levels, many rows, many columns, and the races of `__main__`.

python -m benchmarks.elliptical [levels] [scale] [wide]
"""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.peer import cvxpy_ellipsoid
from benchmarks.timing import median_seconds, one_thread, print_table, side_by_side

LEVEL = 0.9


def sample(n, m):
    rng = np.random.default_rng(n + m)
    return rng.normal(size=(n, m)) @ rng.normal(size=(m, m)) + rng.normal(size=m)


def fit(Y, level=LEVEL, **settings):
    return qt.EllipticalQuantile(level=level, **settings).fit(Y)


def against_cvxpy():
    cvxpy_ellipsoid(sample(100, 2), LEVEL)
    for n, m in [(1000, 2), (10_000, 2), (100_000, 2), (10_000, 5), (10_000, 10)]:
        Y = sample(n, m)
        theirs = median_seconds(partial(cvxpy_ellipsoid, Y, LEVEL), warm_up=False)
        yield f"Ellipsoid, {n:,} × {m}", median_seconds(partial(fit, Y), 0.3), theirs


def against_quantreg():
    script = Path(__file__).with_name("spherical.R")
    with tempfile.NamedTemporaryFile() as file:
        for n in [100_000, 1_000_000]:
            Y = sample(n, 2)
            Y.tofile(file.name)
            output = subprocess.check_output(["Rscript", script, file.name, str(n), str(LEVEL)])
            theirs, objective = map(float, output.split())
            spherical = partial(fit, Y, constraints="spherical")
            np.testing.assert_allclose(spherical().objective_, objective, rtol=1e-9)
            yield f"Sphere, {n:,} × 2", median_seconds(spherical, 0.5), theirs


def levels():
    def rows(levels):
        for n in [1000, 100_000]:
            Y = sample(n, 2)
            apart = median_seconds(lambda Y=Y: [fit(Y, level) for level in levels], 0.3)
            yield f"{n:,}", *side_by_side(median_seconds(partial(fit, Y, levels), 0.3), apart)

    print_table(["rows", "99 levels at once", "one by one", "ratio"], rows(np.arange(1, 100) / 100))


def scale():
    def rows():
        for n, form in [(10**6, np.asarray), (10**7, np.asarray), (10**7, pd.DataFrame)]:
            Y = form(sample(n, 2))
            seconds = median_seconds(partial(fit, Y))
            tracemalloc.start()
            fit(Y)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            label = f"{n:,}, {type(Y).__name__}"
            yield label, f"{seconds * 1e3:,.0f} ms", f"{peak / (16 * n):.1f}× the input"

    print_table(["rows", "time", "extra memory"], rows())


def wide():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 50))
    even = X @ rng.normal(size=(50, 10)) / 3 + rng.normal(size=(len(X), 10))
    uneven = even + rng.standard_t(4, size=even.shape) * np.exp(X[:, :1] / 3)
    fit(sample(10_000, 2))

    def row(name, Y):
        seconds = median_seconds(partial(qt.EllipticalQuantile(level=LEVEL).fit, X, Y), 0, False)
        return name, f"{seconds:.1f} s"

    print_table(["noise", "time"], map(row, ["even", "uneven"], [even, uneven]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in [levels, scale, wide]}
    with one_thread():
        for name in sys.argv[1:] or parts:
            parts[name]()
            print()
