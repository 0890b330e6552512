"""Time each command as a new process, with its peak memory.

python -m benchmarks.commands [--rows 200 100000] [--flags "--method elliptical"] [--format csv]

`--forecasts M` times the commands for M responses with predictions, in time order, instead.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.operations import problem, simulate
from benchmarks.timing import print_table

COLUMNS = "--y u,v,w --x a,b,group"
WRITERS = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}


def table(n):
    frame = pd.DataFrame(np.hstack(simulate(n, 3, 2)).round(4), columns=list("abuvw"))
    return frame.assign(group=np.array(["north", "south", "east"])[np.arange(n) % 3])


def measure(line, folder):
    command = [Path(sys.executable).with_name("quantour"), *shlex.split(line)]
    started = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"quantour {line} failed.")
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1e3:,.0f} MB"


def forecasts(n, options, folder):
    m = options.forecasts
    _, X, Y = problem("online", n + 1, m, 0, frames=True)
    frame = X.join(Y).round(4).rename_axis("day")
    frame[:-1].to_csv(Path(folder, "data.csv"))
    frame[-1:].to_csv(Path(folder, "next.csv"))
    columns = f"--y {','.join(Y)} --predictions {','.join(X)}"
    lines = [
        f"fit data.csv {columns} --band -o fixed.qtr",
        "predict fixed.qtr data.csv -o limits.csv",
        f"fit data.csv {columns} --x day --online -o daily.qtr",
        "update daily.qtr next.csv",
        f"backtest data.csv {columns} --x day --history {max(n - 2000, n // 2)} -o coverage.png",
    ]
    return f"{n:,}", *(measure(line, folder) for line in lines)


def row(n, options, folder):
    data = f"data.{options.format}"
    getattr(table(n), WRITERS[options.format])(Path(folder, data), index=False)
    lines = [
        f"fit {data} {COLUMNS} {options.flags} -o model.qtr",
        f"predict model.qtr {data} -o regions.csv",
        f"plot model.qtr {data} -o regions.png",
        f"compare {data} {COLUMNS} --methods elliptical,box -o study.html",
    ]
    return f"{n:,}", *(measure(line, folder) for line in lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 10_000, 100_000])
    parser.add_argument("--flags", default="", help="further flags of fit")
    parser.add_argument("--format", choices=WRITERS, default="csv")
    parser.add_argument("--forecasts", type=int, metavar="M")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        timer, header = row, ["fit", "predict", "plot", "compare"]
        if options.forecasts:
            timer, header = (
                forecasts,
                ["fit --band", "predict", "fit --online", "update", "backtest"],
            )
        timer(3000, options, folder)  # Compiles.
        print_table(["rows", *header], (timer(n, options, folder) for n in options.rows))
