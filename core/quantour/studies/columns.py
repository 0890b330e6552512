"""The columns of a study's table, and what readers are shown in place of their names."""

import pandas as pd

LABELS = ("dataset", "n", "method", "split", "replication")
MEASURES = {
    "coverage": "Coverage",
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
    *("mean_log_volume", "mean_volume", "empty_share"),
    *("worst_slab_coverage", "cluster_error", "score", *TRUTH_COLUMNS),
    *("n_train", "n_test", "calibration_share"),
    *("fit_seconds", "predict_seconds", "status", "reason"),
)
# What a summary adds.
STATISTICS = {
    "rank": "Rank",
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


def metrics_of(table: pd.DataFrame) -> list[str]:
    """Return the columns that measure a method, the user's own included."""
    return [name for name in table if name in MEASURES or name not in COLUMNS]
