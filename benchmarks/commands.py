"""Time each command as a new process, with its peak memory.

python -m benchmarks.commands [--rows 200 100000] [--flags "--method elliptical"] [--format csv]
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

from benchmarks.operations import simulate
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
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        row(3000, options, folder)  # Compiles.
        rows = (row(n, options, folder) for n in options.rows)
        print_table(["rows", "fit", "predict", "plot", "compare"], rows)
