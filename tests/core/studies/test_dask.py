"""Studies, chains and local fits on a real cluster of two processes, on loopback."""

import os
from pathlib import Path

import attrs
import joblib
import numpy as np
import pandas as pd
import pytest

import quantour as qt
from tests.core.balls import BallQuantile

distributed = pytest.importorskip("distributed")

TIMINGS = ["fit_seconds", "predict_seconds"]
PLUGIN = """
import attrs, quantour as qt

@attrs.frozen
class Round(qt.Constraint):
    def cones(self, A, b):
        return [qt.Zero(A[0, 0] - A[1, 1]), qt.Zero(A[0, 1])]

@qt.hookimpl
def quantour_components():
    return {"round": Round}
"""


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Doomed(BallQuantile):
    """Logs its fits in `folder`, and kills the process that runs the third."""

    folder: str = ""

    def fit_arrays(self, sample, levels):
        for count in range(100):
            try:
                Path(self.folder, str(count)).touch(exist_ok=False)
                break
            except FileExistsError:
                continue
        if count == 2:
            os._exit(1)
        super().fit_arrays(sample, levels)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "round_parts.py").write_text(PLUGIN)
    info = site / "round_parts-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: round-parts\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[quantour]\nround_parts = round_parts\n")
    # This process lists its plugins first, so that only the workers have the new one.
    qt.resolve("c2", qt.Constraint)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": site}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        with (
            distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            distributed.Client(cluster) as client,
        ):
            yield client


def measures(methods):
    data = {"waves": qt.datasets.simulate("figure5", n=300, random_state=0)}
    return qt.compare(methods, data, n_splits=4).table.drop(columns=TIMINGS)


def on_cluster(client, compute):
    """Return the result, having checked that the workers had a part in it."""
    with joblib.parallel_config("dask", n_jobs=-1), distributed.get_task_stream(client) as stream:
        result = compute()
    assert stream.data
    return result


def test_a_study_uses_a_plugin_that_the_workers_have(client):
    def methods(constraint):
        ellipse = qt.EllipticalQuantile(constraints=constraint)
        return {"round": ellipse, "calibrated": qt.Conformal(qt.EllipticalQuantile())}

    found, expected = (
        on_cluster(client, lambda: measures(methods("round"))),
        measures(methods("spherical")),
    )
    pd.testing.assert_frame_equal(found[4:], expected[4:], check_exact=True)
    assert found["mean_log_volume"].tolist() == pytest.approx(expected["mean_log_volume"], abs=1e-4)


def test_chains_give_the_same_posterior(client):
    Y = qt.datasets.simulate("bimodal", n=300, random_state=0).Y

    def heights():
        density = qt.GibbsMixture(n_burn=50, n_draws=20, n_chains=2, random_state=0)
        return qt.SuperlevelQuantile(density=density, random_state=0).fit(Y).log_density(None, Y)

    np.testing.assert_array_equal(on_cluster(client, heights), heights())


def test_local_fits_give_the_same_regions(client):
    X, Y = qt.datasets.simulate("figure5", n=6000, random_state=0)
    model = qt.LocalQuantile(estimator=qt.EllipticalQuantile(), weighting=qt.KNearest(k=200))
    model.fit(X, Y)

    def margins():
        return model.predict_region(X[:2000]).margin(Y[:2000])

    np.testing.assert_array_equal(on_cluster(client, margins), margins())


def test_a_study_outlives_a_worker_that_is_killed_midway(client, tmp_path):
    found = on_cluster(client, lambda: measures({"ball": Doomed(folder=str(tmp_path))}))
    assert len(list(tmp_path.iterdir())) > 4
    pd.testing.assert_frame_equal(found, measures({"ball": BallQuantile()}), check_exact=True)
