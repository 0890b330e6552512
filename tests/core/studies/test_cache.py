import subprocess
import sys
import types

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import quantour as qt
from quantour.studies.fingerprint import fingerprint
from tests.core.balls import Ball, BallQuantile

Y = np.random.default_rng(0).normal(size=(100, 2))
FITS = []

NOTEBOOK = """
import attrs
from tests.core.balls import BallQuantile

SETTINGS = {"factor": 2}

def widen(radius):
    return radius * SETTINGS["factor"] + 0

@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Mine(BallQuantile):
    power = 1

    def fit_arrays(self, sample, levels):
        super().fit_arrays(sample, levels)
        self.radius_ = widen(self.radius_) ** self.power / 1
"""


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Counted(BallQuantile):
    def fit_arrays(self, sample, levels):
        FITS.append(len(sample.Y))
        if len(FITS) == 3:
            raise KeyboardInterrupt
        super().fit_arrays(sample, levels)


def volumes(method, cache, data=Y, **options):
    study = qt.compare({"method": method}, {"data": data}, n_splits=1, cache=cache, **options)
    return study.table["mean_log_volume"].tolist()


def test_an_interrupted_study_resumes_and_a_damaged_file_is_redone(tmp_path):
    def run():
        return qt.compare({"ball": Counted()}, {"data": Y}, cache=tmp_path / "new").table

    FITS.clear()
    with pytest.raises(KeyboardInterrupt):
        run()
    resumed = run()
    assert len(FITS) == 3 + 3
    pd.testing.assert_frame_equal(run(), resumed)
    assert len(FITS) == 6
    next((tmp_path / "new").iterdir()).write_text('{"key": ')
    assert run()["score"].tolist() == resumed["score"].tolist()
    assert len(FITS) == 7


@pytest.mark.parametrize(
    "change",
    [
        {"method": BallQuantile(stretch=1 + 1e-9)},
        {"data": Y * np.where(np.arange(100) == 50, 9, 1)[:, None]},
        {"data": qt.datasets.Dataset(None, Y, sample_weight=np.arange(1, 101))},
        {"level": 0.5},
        {"random_state": 1},
        {"test_size": 0.5},
    ],
)
def test_a_change_of_data_or_settings_is_computed_afresh(tmp_path, change):
    before, arguments = volumes(BallQuantile(), tmp_path), {"method": BallQuantile()} | change
    assert volumes(cache=tmp_path, **arguments) == volumes(cache=None, **arguments) != before


@pytest.mark.parametrize(
    ("old", "new"),
    [("/ 1", "/ 3"), ("+ 0", "+ 1"), (": 2}", ": 3}"), ("power = 1", "power = 2")],
)
def test_a_change_of_code_in_a_notebook_is_computed_afresh(tmp_path, old, new):
    def define(source):
        cell = {"__name__": "__main__"}
        exec(source, cell)
        return cell["Mine"]()

    before = volumes(define(NOTEBOOK), tmp_path)
    assert volumes(define(NOTEBOOK), tmp_path) == before
    assert len(list(tmp_path.iterdir())) == 1
    assert volumes(define(NOTEBOOK.replace(old, new)), tmp_path) != before


def test_a_change_to_the_region_that_a_method_returns_is_noticed(tmp_path, monkeypatch):
    volumes(BallQuantile(), tmp_path)
    monkeypatch.setattr(Ball, "compute_log_volume", lambda self: np.zeros(self.shape))
    assert volumes(BallQuantile(), tmp_path) == [0]


def test_functions_in_pipelines_named_parts_and_lazy_imports_count(tmp_path, monkeypatch):
    def pipeline(k):
        return make_pipeline(FunctionTransformer(lambda X: X**k), BallQuantile())

    assert fingerprint(pipeline(2)) == fingerprint(pipeline(2)) != fingerprint(pipeline(3))

    def lazy():
        import my_tuning

        return my_tuning.WIDTH

    part = type("Lazy", (qt.Part,), {"width": lazy})
    hook = qt.hookimpl(lambda: {"lazy_part": part})
    plugin = types.ModuleType("lazy_plugin")
    plugin.quantour_components = hook
    monkeypatch.setattr("quantour.registry._catalogue", lambda found=[]: found)
    qt.register(plugin)
    (tmp_path / "my_tuning.py").write_text("WIDTH = 1")
    monkeypatch.syspath_prepend(tmp_path)
    before = fingerprint({"weighting": "lazy_part"})
    (tmp_path / "my_tuning.py").write_text("WIDTH = 2")
    assert fingerprint({"weighting": "lazy_part"}) != before


def test_another_process_finds_the_same_keys(pytestconfig):
    script = """
import quantour as qt
from quantour.studies.fingerprint import fingerprint
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from tests.core.balls import BallQuantile
model = make_pipeline(SplineTransformer(), qt.Conformal(BallQuantile()))
data = [qt.datasets.simulate(name, 9, 0) for name in qt.datasets.DESIGNS]
key = fingerprint([model, data, qt.datasets.penguins(), {"a", "b", "c"}])
"""
    command = [sys.executable, "-c", script + "print(key)"]
    other = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, check=True)
    here = {}
    exec(script, here)
    assert other.stdout.decode().strip() == here["key"]
