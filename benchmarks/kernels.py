"""Each hand-written kernel against a library's, end to end: python -m benchmarks.kernels

Compiled kernels cannot be swapped once they are built, so each substitute runs in a new process,
with a cache of its own. Seconds are processor time on one thread, the least of three runs.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neighbors import KDTree

import quantour as qt
from benchmarks.timing import one_thread, print_table


def use_blas():
    import numba

    from quantour_plugins.densities.stacked.network import product_kernel

    @numba.njit(nogil=True)
    def multiply(left, right, out, how):
        if how[1]:
            out += np.dot(left, right)
        elif how[0]:
            np.dot(left.T, right, out)
        else:
            np.dot(left, right, out)

    product_kernel.multiply = multiply


def use_libm():
    import numba

    from quantour import fast_math

    inlined = numba.njit(forceinline=True, fastmath=True)
    fast_math.exp32 = inlined(lambda x: np.exp(np.float32(x)))
    fast_math.log32 = inlined(lambda x: np.log(np.float32(x)))
    fast_math.rough_exp2 = inlined(lambda x: np.exp2(max(np.float32(x), np.float32(-100))))
    fast_math.exp64 = inlined(lambda x: np.exp(x))
    fast_math.log64 = inlined(lambda x: np.log(x))


def use_kd_trees():
    from quantour_plugins.weightings import index

    class Index:
        """SciPy's tree is the quicker for neighbours, and scikit-learn's for radii."""

        def __init__(self, X, metric):
            self.metric = metric[:, metric.any(axis=0)]
            self.points = (X @ self.metric).T
            self.balls = KDTree(self.points.T, leaf_size=256)

        @functools.cached_property
        def nearest(self):
            return cKDTree(self.points.T, leafsize=64, balanced_tree=False, compact_nodes=False)

        def kth_distances(self, at, k, least=0.0):
            distances = self.nearest.query(at @ self.metric, [min(k, self.nearest.n)])[0]
            return np.maximum(distances[:, 0] ** 2, least)

        def count(self, at, reach):
            return self.balls.query_radius(at @ self.metric, np.sqrt(reach), count_only=True)

        def within(self, at, reach):
            rows, distances = self.balls.query_radius(at @ self.metric, np.sqrt(reach), True)
            starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
            shares = (np.concatenate(distances) ** 2 / reach.repeat(np.diff(starts))).clip(max=1)
            arrays = shares, np.concatenate(rows, dtype=np.int32), starts
            return sparse.csr_array(arrays, shape=(len(at), self.points.shape[1]))

    index.Index = Index


def use_histogram_boosting():
    from quantour_plugins.densities.stacked.boosted import density

    class Booster:
        @classmethod
        def fit(cls, sample, fold, rng):
            self, train = cls(), sample.take(fold.train)
            self.trend = density.Trend.fit(train)
            settings = {"max_iter": 400, "max_depth": 4, "max_bins": 128, "learning_rate": 0.12}
            self.models = [
                HistGradientBoostingRegressor(early_stopping=True, **settings).fit(train.X, y)
                for y in (train.Y - self.trend.location(train.X)).T
            ]
            return self

        def location(self, X):
            return self.trend.location(X) + np.column_stack([m.predict(X) for m in self.models])

    density.Booster = Booster


def table(n, p):
    rng = np.random.default_rng(0)
    X, noise = rng.standard_normal((n, p)), rng.standard_normal((n, 3))
    return X, np.sin(X[:, :3] + X[:, -1:]) + 0.3 * np.exp(0.3 * X[:, :1]) * noise


def fit(density, n, p):
    X, Y = table(n, p)
    return lambda: qt.SuperlevelQuantile(density=density).fit(X, Y)


def ask(density, question):
    X, Y = table(2000, 3)
    model = qt.SuperlevelQuantile(density=density).fit(X, Y)
    if question == "quantiles":
        return lambda: model.predict_quantile(X, output=0, level=[0.1, 0.5, 0.9])
    return lambda: model.predict_region(X).contains(Y)


def local(weighting, n, p):
    X, Y = table(n, 3)
    model = qt.LocalQuantile(weighting=weighting).fit(X[:, :p], Y)
    return lambda: model.predict_region(X[:2000, :p])


def figure5():
    X, Y = map(np.asarray, qt.datasets.simulate("figure5", n=100_000, random_state=0))
    model = qt.LocalQuantile(level=0.5, weighting=qt.Epanechnikov(bandwidth=0.15))
    return lambda: model.fit(X, Y).predict_region(np.arange(-19, 20) / 10)


TASKS = {
    "Fit the stack, 4,000 rows": lambda: fit("stacked", 4000, 10),
    "Fit `boosted`, 4,000 rows": lambda: fit("boosted", 4000, 10),
    "Fit `gibbs`, 10,000 rows": lambda: fit("gibbs", 10_000, 3),
    "Fit `em`, 10,000 rows": lambda: fit("em", 10_000, 3),
    "Test 2,000 rows, `stacked`": lambda: ask("stacked", "contains"),
    "Quantiles at 2,000 rows, `stacked`": lambda: ask("stacked", "quantiles"),
    "Fig. 5: fit and 39 ellipses, 100,000 rows": figure5,
    "2,000 `knn` ellipsoids, 100,000 rows": lambda: local("knn", 100_000, 2),
    "2,000 `epanechnikov` ellipsoids, 100,000 rows": lambda: local("epanechnikov", 100_000, 3),
}
# For each kernel: the library's, how to put that in its place, and the positions of its tasks.
KERNELS = {
    "Matrix product": ("OpenBLAS", use_blas, [0]),
    "Exponentials and logarithms": ("the C library", use_libm, [0, 2, 3, 4, 5]),
    "Boosting": ("scikit-learn", use_histogram_boosting, [0, 1]),
    "Spatial index": ("SciPy, scikit-learn", use_kd_trees, [6, 7, 8]),
}


def seconds(position):
    task, times = list(TASKS.values())[position](), []
    with one_thread(), qt.ignore_extrapolation():
        for _ in range(3):
            start = time.process_time()
            task()
            times.append(time.process_time() - start)
    return min(times)


def rows():
    ours = [seconds(position) for position in range(len(TASKS))]
    for kernel, (library, _, positions) in KERNELS.items():
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-m", "benchmarks.kernels", kernel]
            times = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        for k, theirs in zip(positions, json.loads(times), strict=True):
            cells = f"{ours[k]:.3g}", f"{theirs:.3g}", f"{1 - ours[k] / theirs:.0%}"
            yield kernel, library, list(TASKS)[k], *cells


if __name__ == "__main__":
    if len(sys.argv) > 1:
        _, substitute, positions = KERNELS[sys.argv[1]]
        substitute()
        print(json.dumps([seconds(position) for position in positions]))
    else:
        print_table(["Kernel", "Library", "Task", "Ours, s", "Theirs, s", "Time saved"], rows())
