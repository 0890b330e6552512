import errno
import gc
import os
import pickle
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest

import quantour as qt
from quantour.fast_math import exp64
from quantour.kernels import short_loops, unowned

CALLEE = """
import quantour as qt

@qt.compiled
def inner():
    return {}
"""
CALLER = """
import quantour as qt
from . import callee

@qt.compiled
def outer():
    return callee.inner()
"""


def test_the_disk_cache_is_reused_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "kernels"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def value_and_cache_hits(value):
        (package / "callee.py").write_text(CALLEE.format(value))
        script = "from kernels.caller import outer as f\n"
        script += "print(f(), len(f.dispatcher.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [value_and_cache_hits(v) for v in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_change_to_the_shared_kernels_renames_every_kernels_cache(tmp_path):
    copy = shutil.copytree(qt.__path__[0], tmp_path / "quantour")
    script = "import quantour as qt; print(qt.compiled(lambda: 0).py_func.__qualname__)"
    command = [sys.executable, "-B", "-c", script]
    before = subprocess.check_output(command, cwd=tmp_path)
    assert subprocess.check_output(command, cwd=tmp_path) == before
    with (copy / "kernels.py").open("a") as file:
        file.write("\n")
    assert subprocess.check_output(command, cwd=tmp_path) != before


def test_a_kernel_runs_where_no_folder_can_be_written(monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(os, "makedirs", refuse)

    @qt.compiled
    def double(x):
        return 2 * x

    assert double(2) == 4
    assert double.dispatcher.signatures
    assert double.dispatcher.stats.cache_path is None


def test_garbage_is_collected_again_after_a_kernel_fails_to_compile():
    with pytest.raises(numba.TypingError):
        qt.compiled(lambda x: x.nothing)(1)
    assert gc.isenabled()


def test_the_process_that_compiles_a_fit_gets_the_same_bits_as_later_ones(tmp_path):
    script = (
        "import numpy as np, quantour as qt\n"
        "Y = np.random.default_rng(0).normal(size=(1500, 3))\n"
        "model = qt.EllipticalQuantile(level=[0.2, 0.5, 0.9]).fit(Y)\n"
        "print(model.predict_region().matrix.tolist())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in "12"]
    assert runs[0] == runs[1]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: old[: len(old) // 2],
        lambda old: old[:200] + bytes(100) + old[300:],
    ],
)
def test_a_damaged_cache_is_compiled_again_and_replaced(suffix, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def value_and_cache_hits():
        kernel = qt.compiled(lambda x: 2 * x)
        return kernel(2), len(kernel.dispatcher.stats.cache_hits)

    assert value_and_cache_hits() == (4, 0)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [value_and_cache_hits() for _ in range(2)] == [(4, 0), (4, 1)]


def test_a_kernel_runs_when_its_cache_cannot_be_saved(tmp_path, monkeypatch):
    def refuse(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "replace", refuse)
    assert qt.compiled(lambda x: 2 * x)(2) == 4


def test_plain_numba_functions_call_kernels_and_are_called_by_them():
    inner, outer = numba.njit(lambda x: x + 1), numba.njit(lambda x: exp64(x))
    assert qt.compiled(lambda x: 2 * inner(x))(1.0) == 4
    assert outer(1.0) == pytest.approx(np.e)


def test_a_kernel_goes_to_another_process():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(4))"
    sent = pickle.dumps(qt.compiled(lambda n: n + 1))
    assert subprocess.check_output([sys.executable, "-c", script], input=sent).strip() == b"5"


def test_unowned_views_share_their_memory_and_leave_its_owner_as_it_was():
    @qt.compiled
    def fill(arguments):
        rng, (values, count) = unowned(arguments)
        for i in range(count):
            values[i:][0] = rng.random()

    rng, values = np.random.default_rng(0), np.zeros(3)
    fill((rng, (values, 1)))
    references = sys.getrefcount(values), sys.getrefcount(rng)
    fill((rng, (values, 3)))
    assert (sys.getrefcount(values), sys.getrefcount(rng)) == references
    assert values.tolist() == np.random.default_rng(0).random(4)[1:].tolist()


def test_short_loops_are_not_vectorised():
    def double(x):
        short_loops()
        for i in range(len(x)):
            x[i] *= 2

    kernel, x = numba.njit(double), np.arange(40.0)
    kernel(x)
    assert x.tolist() == list(range(0, 80, 2))
    assert "x double>" not in kernel.inspect_llvm(kernel.signatures[0])
