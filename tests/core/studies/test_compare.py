import os

import attrs
import joblib
import numpy as np
import pandas as pd
import pytest

import quantour as qt
from tests.core.balls import BallQuantile

TIMINGS = ["fit_seconds", "predict_seconds"]
SEEN = []


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Watched(BallQuantile):
    def fit_arrays(self, sample, levels):
        SEEN.append(sample.Y[:, 0])
        super().fit_arrays(sample, levels)


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Broken(BallQuantile):
    fatal: bool = False

    def fit_arrays(self, sample, levels):
        if self.fatal:
            os._exit(1)
        raise ZeroDivisionError("no luck")


@pytest.fixture
def data():
    SEEN.clear()
    return qt.datasets.simulate("figure5", n=240, random_state=0)


def test_the_table_is_tidy_and_measures_the_held_out_rows(data):
    methods = {"plain": Watched(), "narrow": Watched(stretch=0.5)}
    table = qt.compare(methods, {"waves": tuple(data)}, level=[0.9, 0.5], n_splits=2).table
    assert len(table.drop_duplicates(["method", "split", "level"])) == len(table) == 8
    assert np.array_equal(SEEN[:2], SEEN[2:])
    assert not np.array_equal(SEEN[0], SEEN[1])
    train = np.isin(data.Y[:, 0], SEEN[1])
    model = BallQuantile(level=[0.9, 0.5]).fit(data.X[train], data.Y[train])
    expected = qt.metrics.evaluate(model, data.X[~train], data.Y[~train])
    pd.testing.assert_frame_equal(table[2:4][expected.columns].reset_index(drop=True), expected)
    assert (table[TIMINGS] > 0).all(axis=None)
    assert not hasattr(methods["plain"], "radius_")


def test_groups_stay_whole_through_the_study_and_calibration(data):
    groups = np.arange(240) % 80
    grouped = qt.datasets.Dataset(*data, groups=groups)
    qt.compare({"ball": qt.Conformal(Watched())}, {"homes": grouped}, split="grouped")
    assert [set(np.bincount(groups[np.isin(data.Y[:, 0], y)])) for y in SEEN] == [{0, 3}] * 5


def test_forward_splits_train_on_the_past(data):
    table = qt.compare({"ball": Watched()}, {"series": data}, split="forward", n_splits=3).table
    assert [y.tolist() for y in SEEN] == [data.Y[:end, 0].tolist() for end in (60, 120, 180)]
    assert table["n_test"].tolist() == [60] * 3


def test_n_thins_the_training_rows_by_whole_groups_or_to_the_latest(data):
    groups = np.arange(240) % 80
    given = {"homes": qt.datasets.Dataset(*data, groups=groups)}
    table = qt.compare({"ball": Watched()}, given, n=[30, 90, 999], n_splits=1).table
    assert table[["n", "n_train", "n_test"]].values.tolist() == [[n, n, 60] for n in (30, 90, 180)]
    assert set(SEEN[0]) < set(SEEN[1]) < set(SEEN[2])
    assert set(np.bincount(groups[np.isin(data.Y[:, 0], SEEN[0])])) == {0, 3}
    qt.compare({"ball": Watched()}, {"series": data}, split="forward", n_splits=2, n=50)
    assert SEEN[-1].tolist() == data.Y[110:160, 0].tolist()


def test_weights_reach_the_fit_and_the_measures():
    Y = np.random.default_rng(0).normal(size=(4000, 2)) * np.tile([1, 30], 2000)[:, None]
    data = qt.datasets.Dataset(None, Y, sample_weight=np.tile([1, 1e-9], 2000))
    row = qt.compare({"ball": BallQuantile()}, {"survey": data}).summary().iloc[0]
    assert row["coverage"] == pytest.approx(0.9, abs=0.03)
    assert row["mean_log_volume"] == pytest.approx(np.log(np.pi * 4.605), abs=0.1)


def test_the_distance_from_the_truth_is_the_probability_between_the_contours():
    from scipy.stats import multivariate_normal

    data = qt.datasets.simulate(qt.datasets.Design(multivariate_normal([0, 0])), 20000, 0)
    methods = qt.grid(BallQuantile(), stretch=[1, 0.5])
    table = qt.compare(methods, {"normal": data}, n_splits=1).table
    assert table["truth_distance"].tolist() == pytest.approx([0, 0.1**0.25 - 0.1], abs=0.02)
    assert table["excess_log_volume"].tolist() == pytest.approx([0, np.log(0.25)], abs=0.04)


def test_what_cannot_run_is_a_row_with_its_reason(data):
    methods = {"a": Broken(), "b": qt.Conformal(BallQuantile(level=0.999)), "c": BallQuantile()}
    table = qt.compare(methods, {"waves": data}, n_splits=1).table
    assert table["status"].tolist() == ["failed", "refused", "ok"]
    assert table["level"].tolist() == [0.9, 0.999, 0.9]
    assert table["reason"][0] == "ZeroDivisionError: no luck"
    assert "at least 999" in table["reason"][1]


def test_results_are_the_same_on_any_backend_and_survive_a_crash(data):
    methods = {"ball": qt.Conformal(BallQuantile())}

    def run(methods, **options):
        return qt.compare(methods, {"waves": data}, n_splits=2, **options).table.drop(
            columns=TIMINGS
        )

    expected = run(methods)
    with joblib.parallel_config(backend="threading"):
        pd.testing.assert_frame_equal(run(methods, n_jobs=2), expected, check_exact=True)
    table = run(methods | {"crash": Broken(fatal=True)}, n_jobs=2)
    pd.testing.assert_frame_equal(table[:2], expected, check_exact=True)
    assert table["reason"][2:].str.startswith("TerminatedWorkerError").tolist() == [True, True]


def test_grid_names_independent_copies():
    methods = qt.grid(qt.Conformal(BallQuantile()), estimator__stretch=[1, 2], level=[[0.5, 0.9]])
    assert list(methods) == [f"estimator__stretch={k}, level=0.5+0.9" for k in (1, 2)]
    assert [method.estimator.stretch for method in methods.values()] == [1, 2]
    with pytest.raises(ValueError, match="stretch must be a list"):
        qt.grid(BallQuantile(), stretch=2)
    with pytest.raises(ValueError, match="strech"):
        qt.grid(BallQuantile(), strech=[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": {}}, "methods must be a dictionary"),
        ({"methods": {"class": BallQuantile}}, "does not predict regions"),
        ({"datasets": {"gaps": ([1, 2, 3], [1, "?", 3])}}, "'gaps': Y column 0 .* row 1"),
        ({"datasets": {"short": ([1, 2], [1, 2, 3])}}, "2 rows but Y has 3"),
        ({"level": 90}, r"\(0, 1\)"),
        ({"split": "grouped"}, "groups="),
        ({"split": "forward", "test_size": 0.5}, "change n_splits or test_size"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_badly_posed_study_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        qt.compare(**{"methods": {"ball": BallQuantile()}, "datasets": {"waves": data}} | options)


def test_on_two_clusters_only_superlevel_sets_are_both_valid_and_small():
    methods = {
        "directional": qt.DirectionalQuantile(n_directions=20),
        "ellipse": qt.EllipticalQuantile(),
        "superlevel": qt.SuperlevelQuantile(density="em"),
    }
    data = {"clusters": qt.datasets.simulate("bimodal", n=4000, random_state=0)}
    summary = qt.compare(methods, data, level=0.8, n_splits=2).summary()
    assert summary["method"].tolist() == ["superlevel", "ellipse", "directional"]
    assert summary["covers"].tolist() == [True, True, False]
    assert summary["excess_log_volume"][0] < 0.1 < np.log(2) < summary["excess_log_volume"][1]
