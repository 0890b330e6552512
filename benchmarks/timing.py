"""The timer that the benchmarks share. Run each as ``python -m benchmarks.NAME``."""

import contextlib
import statistics
import time

import joblib
from threadpoolctl import threadpool_limits


@contextlib.contextmanager
def one_thread():
    """Hold BLAS, OpenMP and quantour's own workers to one thread."""
    with threadpool_limits(1), joblib.parallel_config(backend="sequential"):
        yield


def median_seconds(function, budget=1.0, warm_up=True):
    """Return the median time of as many calls as fit in `budget` seconds, at least one."""
    if warm_up:
        function()
    times, deadline = [], time.perf_counter() + budget
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def side_by_side(ours, theirs):
    """Format two times in seconds, and their ratio."""
    cells = (ours * 1e3, theirs * 1e3, theirs / ours)
    ours, theirs, ratio = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in cells)
    return f"{ours} ms", f"{theirs} ms", f"{ratio}×"
