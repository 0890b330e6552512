"""What a second core gains: python -m benchmarks.cores"""

from functools import partial

import joblib
from threadpoolctl import threadpool_limits

import quantour as qt
from benchmarks.operations import simulate
from benchmarks.timing import median_seconds, print_table


def tasks():
    X, Y = simulate(20_000, 3, 2)
    x, y = X[:2000], Y[:2000]
    chains = qt.GibbsMixture(n_components=5, n_burn=1000, n_draws=250, thin=4, random_state=0)
    mixture, local = qt.SuperlevelQuantile(density=chains), qt.LocalQuantile(degree=1).fit(X, Y)
    yield "two Gibbs chains, 20,000 rows", partial(mixture.fit, X, Y)
    yield "2,000 superlevel sets, tested", lambda: mixture.predict_region(x).contains(y)
    yield "their bounds", lambda: mixture.predict_region(x).bounds()
    yield "2,000 local linear ellipsoids", partial(local.predict_region, x)
    directional = qt.DirectionalQuantile().fit(X, Y)
    yield "20,000 polytopes' volumes", lambda: directional.predict_region(X).volume()


def rows():
    for name, task in tasks():
        seconds = []
        for workers in (1, 2):
            backend = "sequential" if workers == 1 else "threading"
            with joblib.parallel_config(backend=backend, n_jobs=workers):
                seconds.append(median_seconds(task, 1.5, warm_up=workers == 1))
        yield name, *(f"{s:.2f} s" for s in seconds), f"{seconds[0] / seconds[1]:.2f}×"


if __name__ == "__main__":
    with threadpool_limits(1):
        print_table(["task", "one core", "two", "gain"], rows())
