"""Averages over splits, with paired differences and ranks."""

from typing import Any

import numpy as np
import pandas as pd

from quantour.inputs.settings import check_choice

# Whether more (-1) or less (+1) is better.
DIRECTIONS = {
    "mean_log_volume": 1,
    "score": -1,
    "worst_slab_coverage": -1,
    "cluster_error": 1,
    "truth_distance": 1,
    "fit_seconds": 1,
}
AVERAGED = (
    *("coverage", "mean_log_volume", "empty_share", "worst_slab_coverage", "cluster_error"),
    *("score", "truth_distance", "excess_log_volume"),
)
TIMINGS = ("fit_seconds", "predict_seconds")
# Coverage this many standard errors below the level is no accident.
SHORTFALL = 2.5


def summarise(table: pd.DataFrame, metric: str, baseline: str | None) -> pd.DataFrame:
    """Return one row for each data set, level and method; see `Study.summary`."""
    check_choice(metric, "metric", [name for name in DIRECTIONS if name in table])
    if baseline is not None:
        check_choice(baseline, "baseline", table["method"].unique().tolist())
    table = table.drop_duplicates(["dataset", "level", "method", "split"])
    contests = table.groupby(["dataset", "level"], sort=False, dropna=False)
    summary = pd.concat([_contest(rows, metric, baseline) for _, rows in contests])
    first = ["dataset", "level", "method", "rank", "coverage", "covers", "mean_log_volume"]
    first += ["difference", "standard_error"]
    return summary[first + [name for name in summary if name not in first]].reset_index(drop=True)


def _contest(rows: pd.DataFrame, metric: str, baseline: str | None) -> pd.DataFrame:
    """Rank the methods on one data set at one level."""
    methods = rows.groupby("method", sort=False)
    result = pd.DataFrame([_method(own) for _, own in methods])
    loss = DIRECTIONS[metric] * result[metric]
    # A region that misses its level, or its hard splits, is small for the wrong reason.
    merit = pd.DataFrame({"a": result["n_failed"] > 0, "b": ~result["covers"], "c": loss})
    places = merit.groupby(list(merit)).ngroup()
    result["rank"] = places.rank(method="min").astype("Int64")
    result = result.sort_values("rank", kind="stable")
    values = rows.pivot(index="split", columns="method", values=metric)
    reference = values.get(result["method"].iloc[0] if baseline is None else baseline, np.nan)
    gaps = values[result["method"]].sub(reference, axis=0)
    with np.errstate(invalid="ignore"):
        result["difference"] = gaps.mean().to_numpy()
        result["standard_error"] = np.sqrt(gaps.var() * _overlap(rows, gaps.count())).to_numpy()
    return result


def _method(rows: pd.DataFrame) -> dict[str, Any]:
    done = rows[rows["status"] == "ok"]
    record = {name: rows[name].iloc[0] for name in ("dataset", "level", "method")}
    with np.errstate(invalid="ignore"):
        record |= {name: done[name].mean() for name in AVERAGED if name in rows}
    # The median leaves out the first fit in each process, which loads and compiles code.
    record |= {name: done[name].median() if len(done) else np.nan for name in TIMINGS}
    # The width of the interval carries the effective size; the fit is about as noisy as the test.
    noise = (done["coverage_upper"] - done["coverage_lower"]).mean() / (2 * 1.96)
    error = noise * np.sqrt(2 * _overlap(rows, max(len(done), 1)))
    record["covers"] = bool(record["coverage"] >= record["level"] - SHORTFALL * error)
    return record | {"n_splits": len(done), "n_failed": len(rows) - len(done)}


def _overlap(rows: pd.DataFrame, n_splits: Any) -> Any:
    """Return the variance of a mean over splits that share rows, as a share of one split's.

    This is Nadeau and Bengio's correction: 1 / n_splits + n_test / n_train.
    """
    return 1 / n_splits + rows["n_test"].mean() / rows["n_train"].mean()
