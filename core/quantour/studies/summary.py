"""Averages over splits or replications, with ranks and paired tests."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from quantour.arrays import Vector
from quantour.inputs.settings import check_choice
from quantour.studies.columns import MEASURES, ORACLE, contest_keys, is_entry, metrics_of

TIMINGS = ("fit_seconds", "predict_seconds")
HIGHER_IS_BETTER = ("score", "worst_slab_coverage")
SIZES = ("mean_log_volume", "mean_volume", "excess_log_volume")
# Measures of the test rows' outcomes, whose noise is mostly that of those rows.
OF_OUTCOMES = ("coverage", "worst_slab_coverage", "cluster_error", "score", "matched_log_volume")
# Coverage may fall short by this many standard errors, but always by the first share of
# √(level (1 − level)) and never by more than the second: 0.01 and 0.05 at level 0.9.
SHORTFALL, TOLERANCE = 2.5, (1 / 30, 1 / 6)


def summarise(table: pd.DataFrame, metric: str, baseline: str | None) -> pd.DataFrame:
    """Return one row for each data set, sample size, level and method; see `Study.summary`."""
    check_choice(metric, "metric", metrics_of(table))
    if baseline is not None:
        check_choice(baseline, "baseline", table["method"].unique().tolist())
    keys = contest_keys(table)
    table = table.drop_duplicates([*keys, "method", "split"])
    contests = table.groupby(keys, sort=False, dropna=False)
    with np.errstate(invalid="ignore", divide="ignore"):
        results = [_contest(rows, metric, baseline) for _, rows in contests]
    summary = pd.concat(results, ignore_index=True).assign(p_value=np.nan)
    for _, rows in summary.groupby("dataset"):
        counts = rows.groupby(keys)["unadjusted_p_value"].count()
        # A baseline that the data chose stands for a comparison of every pair.
        n_tests = (counts * (counts + 1) // 2 if baseline is None else counts).sum()
        summary.loc[rows.index, "p_value"] = _holm(rows["unadjusted_p_value"], n_tests)
    places = summary.astype({"rank": float}).groupby(keys)["rank"].rank(na_option="bottom")
    summary["mean_rank"] = places.groupby([summary["level"], summary["method"]]).transform("mean")
    first = [*keys, "method", "rank", "mean_rank", "coverage", "coverage_standard_error", "covers"]
    first += [metric, "difference", "standard_error", "p_value"]
    return summary[list(dict.fromkeys([*first, *summary]))]


def with_oracle(summary: pd.DataFrame) -> pd.DataFrame:
    """Add an unranked row for the true smallest region, to each contest where that is known."""
    if "excess_log_volume" not in summary:
        return summary
    keys, least = contest_keys(summary), summary["mean_log_volume"] - summary["excess_log_volume"]
    pieces = []
    for _, rows in summary.groupby(keys, sort=False, dropna=False):
        pieces.append(rows)
        if len(sizes := least[rows.index].dropna()):
            truth = dict.fromkeys(["mean_log_volume", "matched_log_volume"], sizes.median())
            truth |= dict.fromkeys(["excess_log_volume", "truth_distance", "n_failed"], 0)
            truth |= {"method": ORACLE, "coverage": rows["level"].iloc[0], "covers": True}
            pieces.append(rows[[*keys, "n_splits"]][:1].assign(**truth))
    return pd.concat(pieces, ignore_index=True)


def errors(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the bias and the RMSE of each entry of a metric; see `Study.errors`."""
    check_choice(metric, "metric", metrics_of(table))
    entries = [name for name in table if is_entry(name) and name.startswith(f"{metric}[")]
    keys, records = [*contest_keys(table), "method"], []
    for labels, rows in table.dropna(subset=metric).groupby(keys, sort=False):
        values = rows[entries or [metric]].dropna(axis=1, how="all")
        found = {
            "bias": values.mean(),
            "standard_error": _standard_errors(values, _overlap(rows, metric)),
            "standard_deviation": values.std(),
            "rmse": np.sqrt((values**2).mean()),
        }
        names = dict(zip(keys, labels, strict=True)) | {"entry": values.columns}
        records.append(pd.DataFrame(names | found))
    if not records:
        raise ValueError(f"The metric {metric!r} has no values; see table['reason'].")
    return pd.concat(records, ignore_index=True)


def _contest(rows: pd.DataFrame, metric: str, baseline: str | None) -> pd.DataFrame:
    """Rank the methods on one data set at one size and level."""
    result = pd.DataFrame([_method(own) for _, own in rows.groupby("method", sort=False)])
    result = result.assign(rank=_ranks(result, metric)).sort_values("rank", kind="stable")
    values = rows.pivot(index="split", columns="method", values=metric)[result["method"]]
    baseline = result["method"].iloc[0] if baseline is None else baseline
    gaps = values.sub(values.get(baseline, np.nan), axis=0)
    overlaps = pd.Series({name: _overlap(own, metric) for name, own in rows.groupby("method")})
    overlaps = overlaps[result["method"]]
    difference = gaps.mean().to_numpy()
    error = _standard_errors(gaps, overlaps.clip(lower=overlaps.get(baseline)))
    t = np.where((difference == 0) & (error == 0), 0, np.abs(difference) / error)
    p_values = 2 * special.stdtr(gaps.count().to_numpy() - 1, -t)
    return result.assign(
        difference=difference,
        standard_error=error,
        unadjusted_p_value=np.where(result["method"] == baseline, np.nan, p_values),
        standard_error_of_mean=_standard_errors(values, overlaps),
    )


def _ranks(result: pd.DataFrame, metric: str) -> pd.Series:
    shortfall, loss = result["level"] - result["coverage"], result[metric]
    if metric == "coverage":
        loss = shortfall.abs()
    elif is_entry(metric):
        loss = loss.abs()
    # A region that misses its level, or its hard splits, is small for the wrong reason.
    missed = ~result["covers"] * (shortfall if metric in SIZES else metric in MEASURES)
    merit = pd.DataFrame({"failed": result["n_failed"] > 0, "missed": missed})
    merit["loss"] = -loss if metric in HIGHER_IS_BETTER else loss
    return merit.groupby(list(merit)).ngroup().rank(method="min").astype("Int64")


def _method(rows: pd.DataFrame) -> dict[str, Any]:
    done = rows[rows["status"] == "ok"]
    record = {name: rows[name].iloc[0] for name in (*contest_keys(rows), "method")}
    record |= done[metrics_of(rows)].mean().to_dict()
    # The median leaves out the first fit in each process, which loads and compiles code.
    record |= {name: done[name].median() if len(done) else np.nan for name in TIMINGS}
    # The width of the interval carries the effective size; the fit is about as noisy as the test.
    noise = (done["coverage_upper"] - done["coverage_lower"]).mean() / (2 * 1.96)
    error = noise * np.sqrt(2 * (1 / max(len(done), 1) + _overlap(rows, "coverage")))
    if _independent(rows):
        error = np.fmax(error, done["coverage"].sem())
    level = record["level"]
    allowed = np.clip(SHORTFALL * error, *np.multiply(TOLERANCE, np.sqrt(level * (1 - level))))
    record["covers"] = bool(record["coverage"] >= level - allowed)
    shared = _overlap(rows, "coverage")
    record["coverage_standard_error"] = _standard_errors(done[["coverage"]], shared).item()
    return record | {"n_splits": len(done), "n_failed": len(rows) - len(done)}


def _independent(rows: pd.DataFrame) -> bool:
    return "replication" in rows and bool(rows["replication"].notna().all())


def _standard_errors(values: pd.DataFrame, overlaps: pd.Series | float) -> Vector:
    return np.sqrt(values.var() * (1 / values.count() + overlaps)).to_numpy()


def _overlap(rows: pd.DataFrame, metric: str) -> float:
    """Return the variance that one method's splits share, relative to that between them.

    If a result rests on a share f of the table, it is f / (1 - f). Nadeau and Bengio take f to be
    the test rows' share, but a region's size rests on the rows that fitted or calibrated it.
    """
    if _independent(rows):
        return 0
    train, test = rows["n_train"].mean(), rows["n_test"].mean()
    used = 0 if metric in OF_OUTCOMES else train
    if metric in SIZES and "calibration_share" in rows:
        used *= rows["calibration_share"][rows["status"] == "ok"].fillna(1).mean()
    most = np.fmax(used, test)
    return most / (train + test + np.mean(rows.get("n_unused", 0)) - most)


def _holm(p_values: pd.Series, n_tests: int) -> pd.Series:
    """Adjust by Holm's method; any tests beyond those given count as having p-values of 1."""
    ordered = p_values.dropna().sort_values()
    return (ordered * (n_tests - np.arange(len(ordered)))).cummax().clip(upper=1)
