import os
import threading

import joblib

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
