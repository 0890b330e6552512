"""The columns of a study's table, and what readers are shown in place of their names."""

import pandas as pd

DEFAULT_METRIC, ORACLE = "matched_log_volume", "(oracle)"
LABELS = ("dataset", "n", "method", "split", "replication")
MEASURES = {
    "coverage": "Coverage",
    "matched_log_volume": "Log volume at matched coverage",
    "mean_log_volume": "Mean log volume",
    "mean_volume": "Mean volume",
    "empty_share": "Empty regions",
    "worst_slab_coverage": "Worst-slab coverage",
    "cluster_error": "Cluster error",
    "score": "Score",
    "truth_distance": "Distance from truth",
    "excess_log_volume": "Excess log volume",
    "fit_seconds": "Fit, seconds",
    "predict_seconds": "Prediction, seconds",
}
TRUTH_COLUMNS = ("truth_distance", "excess_log_volume")
COLUMNS = (
    *LABELS,
    *("level", "coverage", "coverage_lower", "coverage_upper"),
    *("matched_log_volume", "mean_log_volume", "mean_volume", "empty_share"),
    *("worst_slab_coverage", "cluster_error", "score", *TRUTH_COLUMNS),
    *("n_train", "n_test", "n_unused", "calibration_share"),
    *("fit_seconds", "predict_seconds", "status", "reason"),
)
# What a summary adds.
STATISTICS = {
    "rank": "Rank",
    "mean_rank": "Mean rank",
    "coverage_standard_error": "Standard error of coverage",
    "covers": "Reaches level",
    "difference": "Difference",
    "standard_error": "Standard error",
    "p_value": "p-value",
    "unadjusted_p_value": "Unadjusted p-value",
    "standard_error_of_mean": "Standard error of the mean",
    "n_splits": "Runs",
    "n_failed": "Failures",
}
HEADINGS = MEASURES | STATISTICS | {"dataset": "Data set", "n": "n"}


def heading(name: str) -> str:
    """Return a column's name in words."""
    return HEADINGS.get(name, name[:1].upper() + name[1:].replace("_", " "))


def contest_keys(table: pd.DataFrame) -> list[str]:
    """Return the columns within whose values methods are compared."""
    return [name for name in ("dataset", "n", "level") if name in table]


def is_entry(name: str) -> bool:
    """Tell whether a column is one entry of a metric that is an array, as ``error[0]`` is."""
    return "[" in name and name.endswith("]")


def metrics_of(table: pd.DataFrame) -> list[str]:
    """Return the columns that measure a method, the user's own included."""
    return [name for name in table if name in MEASURES or name not in COLUMNS]
