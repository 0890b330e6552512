"""Running independent tasks on threads, or on the joblib backend that the user has set up."""

import functools
import numbers
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
import numpy as np
from joblib.parallel import ThreadingBackend, get_active_backend

Task = TypeVar("Task")
Result = TypeVar("Result")

THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")

_worker = threading.local()
_NEVER = np.zeros(1, dtype=bool)
_cores = functools.cache(joblib.cpu_count)


def worker_count(n_jobs: int | None = None) -> int:
    """Return the number of workers that `n_jobs` stands for.

    ``None`` means what ``joblib.parallel_config`` says, or else every core, within
    ``OMP_NUM_THREADS`` and ``NUMBA_NUM_THREADS``; inside another worker it means one. Negative
    numbers count back from all cores, as in joblib.
    """
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    # Asked to prefer threads, joblib forgets the n_jobs that was configured.
    backend, configured = get_active_backend(prefer="threads")[0], get_active_backend()[1]
    if n_jobs is not None:
        return int(backend.effective_n_jobs(n_jobs))
    if hasattr(_worker, "stop") or backend.nesting_level:
        return 1
    if configured is not None or backend.default_n_jobs != 1:
        return int(backend.effective_n_jobs(configured or backend.default_n_jobs))
    limits = (os.environ.get(name, "") for name in THREAD_LIMITS)
    return max(1, min([_cores(), *(int(limit) for limit in limits if limit.isdigit())]))


def parallel_map(
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None = None
) -> list[Result]:
    """Apply `function` to each task, and return the results in order.

    Tasks run on threads, so they should spend their time in compiled code. Inside
    ``joblib.parallel_config(backend=...)`` they go to that backend, so they must also pickle, and
    return their results instead of writing them into shared arrays.
    """
    tasks = list(tasks)
    workers = min(worker_count(n_jobs), len(tasks))
    if workers <= 1:
        return [function(task) for task in tasks]
    if not isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
        return list(joblib.Parallel(workers)(joblib.delayed(function)(task) for task in tasks))
    return _on_threads(function, tasks, workers)


def run_stoppable(kernel: Callable[..., None], *arguments: Any, brief: bool) -> None:
    """Call ``kernel(*arguments, stop)``, which should return soon after ``stop[0]`` turns true.

    Python sees Ctrl-C only in the main thread and outside compiled code, so a kernel that is not
    `brief` runs on another thread.
    """
    if not brief and threading.current_thread() is threading.main_thread():
        _on_threads(lambda _: run_stoppable(kernel, *arguments, brief=True), [None], 1)
        return
    kernel(*arguments, getattr(_worker, "stop", _NEVER))
    raise_if_stopped()


def raise_if_stopped() -> None:
    """End a task on a worker thread once nobody waits for it, as after Ctrl-C."""
    if getattr(_worker, "stop", _NEVER)[0]:
        raise CancelledError


def _on_threads(
    function: Callable[[Task], Result], tasks: list[Task], workers: int
) -> list[Result]:
    # joblib polls its threads every 10 ms, which is longer than many whole fits.
    stop = np.zeros(1, dtype=bool)
    pool = ThreadPoolExecutor(workers, initializer=lambda: setattr(_worker, "stop", stop))
    try:
        return list(pool.map(function, tasks))
    finally:
        stop[0] = True
        pool.shutdown(cancel_futures=True)
