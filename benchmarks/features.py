"""Time incomplete responses, the regression densities, checks of fit, totals and exports.

    python -m benchmarks.features [TASK ...] [--sizes 200x2 200000x2] [--through frames]

Sizes are rows × responses, with two covariates. Each cell is a process of its own, on one thread,
and gives seconds and peak memory. Questions are asked of every row, of a fit to at most 2,000.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks import commands
from benchmarks.operations import simulate
from benchmarks.timing import one_thread, print_table

SIZES = ["200x2", "20000x2", "200000x2", "2000x10", "2000x100"]
FITTED_ROWS, PATIENCE = 2000, 150
DENSITIES = "additive", "linear", "distilled"


def reported(Y):
    """Return the responses with a tenth of the first censored, and a tenth of the second empty."""
    table = pd.DataFrame(Y).astype(object)
    limit = np.quantile(table.iloc[:, 0].astype(float), 0.1).round(2)
    table.iloc[(table.iloc[:, 0] < limit).to_numpy(), 0] = f"<{limit}"
    table.iloc[::10, 1] = None
    return table if isinstance(Y, pd.DataFrame) else table.to_numpy()


def superlevel(density="gibbs"):
    return qt.SuperlevelQuantile(density=density)


def fitted(model, X, Y):
    return model.fit(X[:FITTED_ROWS], Y[:FITTED_ROWS])


def asking(model, question):
    return lambda X, Y: partial(question, fitted(model, X, Y), X, Y)


def export(model, *_):
    with tempfile.TemporaryDirectory() as folder:
        for name in "model.onnx", "model.html":
            qt.export(model, Path(folder, name))


def mean_effect(model, X, _):
    feature = X.columns[0] if isinstance(X, pd.DataFrame) else 0
    return model.marginal_effect(X, feature, step=0.1, output=0, level=0.5).average()


TASKS = {
    **{f"fit {d}": lambda X, Y, d=d: partial(superlevel(d).fit, X, Y) for d in DENSITIES},
    "fit incomplete": lambda X, Y: partial(superlevel().fit, X, reported(Y)),
    **{f"centile {d}": asking(superlevel(d), lambda m, X, Y: m.centile(X, Y)) for d in DENSITIES},
    "centile incomplete": lambda X, Y: partial(fitted(superlevel(), X, Y).centile, X, reported(Y)),
    "diagnose": asking(superlevel("additive"), qt.diagnose),
    "total": asking(qt.Band(superlevel("linear"), of="sum"), lambda m, X, _: m.predict_region(X)),
    "mean effect": asking(superlevel("linear"), mean_effect),
    "export": asking(qt.EllipticalQuantile(), export),
}
COMMANDS = {
    **{f"fit {d}": f"fit data.csv COLUMNS --density {d} -o {d}.qtr" for d in DENSITIES},
    "fit incomplete": "fit reported.csv COLUMNS --density gibbs -o gibbs.qtr",
    "predict distilled": "predict distilled.qtr data.csv -o out.csv",
    "predict incomplete": "predict gibbs.qtr reported.csv -o out.csv",
    "diagnose": "diagnose additive.qtr data.csv",
    "total": "fit data.csv COLUMNS --density linear --of sum -o total.qtr",
    "export": "export distilled.qtr -o model.html",
}


def tables(size):
    n, m = map(int, size.split("x"))
    X, Y = map(pd.DataFrame, simulate(n, m, 2))
    return X.add_prefix("x"), Y.add_prefix("y").round(4)


def measure(task, size, through):
    warnings.simplefilter("ignore")
    data = [table if through == "frames" else table.to_numpy() for table in tables(size)]
    with one_thread():
        call, start = TASKS[task](*data), time.process_time()
        call()
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{seconds:.2f} s, {peak / 1e3:,.0f} MB"


def cell(*arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(measure, arguments).get(PATIENCE)
        except multiprocessing.TimeoutError:
            return f"over {PATIENCE} s"
        except ValueError as error:
            return f"refused: {error}"


def command_row(size, tasks):
    X, Y = tables(size)
    columns = f"--y {','.join(Y)} --x {','.join(X)}"
    with tempfile.TemporaryDirectory() as folder:
        X.join(Y).to_csv(Path(folder, "data.csv"), index=False)
        X.join(reported(Y)).to_csv(Path(folder, "reported.csv"), index=False)
        lines = [COMMANDS[task].replace("COLUMNS", columns) for task in tasks]
        return [size, *(commands.measure(line, folder) for line in lines)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    parser.add_argument("--through", choices=["arrays", "frames", "command"], default="arrays")
    options = parser.parse_args()
    if options.through == "command":
        tasks = options.tasks or list(COMMANDS)
        print_table(["Size", *tasks], (command_row(size, tasks) for size in options.sizes))
        return

    def row(task):
        measure(task, SIZES[0], options.through)  # Loads the kernels, for every process after it.
        return [task, *(cell(task, size, options.through) for size in options.sizes)]

    print_table(["Task", *options.sizes], map(row, options.tasks or TASKS))


if __name__ == "__main__":
    main()
