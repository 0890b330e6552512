import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import GridSearchCV

import quantour as qt
from tests.core.balls import BallQuantile

metrics = qt.metrics


@pytest.mark.parametrize("hits", [0, 1, 37, 50])
def test_the_interval_is_clopper_pearsons(hits):
    expected = stats.binomtest(hits, 50).proportion_ci(0.9)
    found = metrics.coverage_interval(np.arange(50) < hits, np.full(50, 1e12), confidence=0.9)
    assert found == pytest.approx(tuple(expected))


def test_uneven_weights_widen_the_interval():
    inside, weights = np.arange(400) % 2 == 0, np.repeat([1, 0], 200)
    assert metrics.coverage_interval(inside, weights) == metrics.coverage_interval(inside[:200])


def test_sizes_leave_out_empty_and_weightless_regions():
    sizes, weights = [[0, np.log(4), -np.inf, np.inf], [-np.inf] * 4], [1, 2, 1, 0]
    assert metrics.mean_log_volume(sizes, weights) == pytest.approx([np.log(4) * 2 / 3, -np.inf])
    assert metrics.mean_volume(sizes, weights) == pytest.approx([9 / 4, 0])
    assert metrics.empty_share(sizes, weights).tolist() == [0.25, 1]


def test_bins_hold_equal_weight_and_keep_ties_together():
    x = np.arange(10.0)
    table = metrics.coverage_by(x < 3, x, [4, 2, *[1] * 6, 0, 0], n_bins=2)
    assert table[["bin", "n"]].values.tolist() == [["0 to 1", 2], ["2 to 7", 6]]
    assert table["coverage"].tolist() == pytest.approx([1, 1 / 6])
    tied = metrics.coverage_by(np.array([x < 9, x < 1]), x // 9)
    assert tied["coverage"].tolist() == pytest.approx([1, 0, 1 / 9, 0])


def test_the_worst_slab_is_found_along_any_direction_in_any_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 3))
    poor = X[:, 0] - X[:, 1] > stats.norm.ppf(0.7) * np.sqrt(2)
    inside = rng.random((2, 8000)) < [np.where(poor, 0.5, 0.99), np.full(8000, 0.9)]
    found = metrics.worst_slab_coverage(inside, X * [1e-6, 1e6, 1] + [0, 0, 1e9])
    assert found == pytest.approx([0.5, 0.9], abs=0.04)


def test_the_worst_slab_is_unbiased_when_coverage_is_even():
    rng = np.random.default_rng(0)
    found = [
        metrics.worst_slab_coverage(rng.random(300) < 0.9, rng.normal(size=(300, 4)), None, 0.2, 50)
        for _ in range(100)
    ]
    assert np.mean(found) == pytest.approx(0.9, abs=0.02)


def test_conditional_measures_read_categories_and_weights():
    X = pd.DataFrame({"kind": np.tile(["a", "b", "c", "c"], 500)})
    inside = (X["kind"] != "b").to_numpy()
    assert metrics.worst_slab_coverage(inside, X) == 0
    assert metrics.worst_slab_coverage(inside, X, inside * 1.0) == 1
    assert metrics.cluster_error(inside, X, 0.9) == pytest.approx(
        np.sqrt(0.75 * 0.01 + 0.25 * 0.81)
    )
    assert metrics.cluster_error(inside, X, 0.9, inside * 1.0) == pytest.approx(0.1)


@pytest.mark.parametrize("with_covariate", [False, True])
def test_with_one_response_the_score_is_winklers(with_covariate):
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=3000), rng.random(3000)
    X = rng.normal(size=(3000, 1)) if with_covariate else None
    model = BallQuantile(level=0.8).fit(X, y)
    lower, upper = (bound[..., 0] for bound in model.predict_region(X).bounds())
    winkler = upper - lower + 2 / 0.2 * ((lower - y).clip(0) + (y - upper).clip(0))
    assert model.score(X, y, weights) == pytest.approx(
        -np.log(np.average(winkler, weights=weights))
    )


def test_neither_a_tiny_nor_a_huge_region_wins_a_search():
    Y = np.random.default_rng(0).normal(size=(4000, 2))
    stretches = [-1, 1e-9, 0.5, 0.85, 1, 1.2, 2, 1e9]
    search = GridSearchCV(BallQuantile(), {"stretch": stretches}, cv=2).fit(Y)
    assert search.best_params_ == {"stretch": 1}
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_evaluate_agrees_with_the_regions_across_batches(monkeypatch):
    monkeypatch.setattr("quantour.holdout.models.ROWS_AT_ONCE", 64)
    X, Y = qt.datasets.simulate("figure5", n=500, random_state=0)
    model = BallQuantile(level=[0.9, 0.5]).fit(X, Y)
    table, region = metrics.evaluate(model, X, Y), model.predict_region(X)
    assert table["coverage"].tolist() == region.contains(Y).mean(axis=1).tolist()
    assert table["mean_volume"].tolist() == pytest.approx(np.pi * model.radius_**2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.coverage([0.3, 0.9]), "Booleans"),
        (lambda: metrics.coverage([True, False], [1, -1]), "negative at row 1"),
        (lambda: metrics.mean_volume([np.nan]), "log_volume"),
        (lambda: metrics.coverage_by([True, False], [1, np.nan]), "row 1"),
        (lambda: metrics.worst_slab_coverage([True] * 3, np.eye(2)), "2 rows but inside has 3"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_columns_that_the_model_does_not_read_leave_the_measures_alone():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=list("abuv"))
    model = BallQuantile().fit(table[["a", "b"]], table[["u", "v"]])
    expected = metrics.evaluate(model, table[["a", "b"]], table[["u", "v"]])
    pd.testing.assert_frame_equal(metrics.evaluate(model, table.iloc[:, ::-1], table), expected)
