import os
import signal
import threading
import time

import joblib
import pytest

import quantour as qt


def test_tasks_share_threads_and_do_not_nest():
    meeting = threading.Barrier(2, timeout=10)

    def task(i):
        meeting.wait()
        return i, qt.worker_count()

    assert qt.parallel_map(task, range(4), n_jobs=2) == [(i, 1) for i in range(4)]


def test_the_users_backend_and_thread_limit_are_obeyed(monkeypatch):
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert os.getpid() not in qt.parallel_map(lambda _: os.getpid(), range(2))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert qt.worker_count() == 1


@pytest.mark.parametrize("backend", [{}, {"backend": "threading"}])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_configured_number_of_jobs_is_obeyed(monkeypatch, backend, n_jobs):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with joblib.parallel_config(n_jobs=n_jobs, **backend):
        assert qt.worker_count() == n_jobs


@pytest.mark.skipif(os.name == "nt", reason="there is no signal for one thread")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_tells_a_running_kernel_to_stop(n_jobs):
    told, once = [], threading.Lock()

    def kernel(stop):
        if once.acquire(blocking=False):
            time.sleep(0.2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        deadline = time.monotonic() + 10
        while not stop[0] and time.monotonic() < deadline:
            time.sleep(0.01)
        told.append(bool(stop[0]))

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            qt.parallel_map(lambda _: qt.Solver.run_stoppable(kernel, brief=False), "ab", n_jobs)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert told == [True] * n_jobs
