"""One method on one split of one data set."""

import contextlib
import time
from typing import Any, TypeAlias

import attrs
import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from quantour.arrays import Mask, Vector
from quantour.datasets.truth import Design
from quantour.holdout import models
from quantour.holdout.rows import Rows
from quantour.metrics import coverage, mean_log_volume
from quantour.metrics.evaluation import Outcomes

Records: TypeAlias = list[dict[str, Any]]
"""Rows of the study's table, one for each level, holding only JSON values."""

TRUTH_COLUMNS = ("truth_distance", "excess_log_volume")
COLUMNS = (
    *("level", "coverage", "coverage_lower", "coverage_upper"),
    *("mean_log_volume", "mean_volume", "empty_share"),
    *("worst_slab_coverage", "cluster_error", "score", *TRUTH_COLUMNS),
    *("n_train", "n_test", "fit_seconds", "predict_seconds", "status", "reason"),
)


@attrs.frozen(eq=False)
class Trial:
    """Everything that decides one result, and all that a worker needs to compute it."""

    model: Any
    rows: Rows
    train: Mask
    test: Mask
    level: Any
    seed: int
    design: Design | None

    def run(self) -> Records:
        """Fit and measure on one thread, so that timings compare and workers do not compete."""
        try:
            with threadpool_limits(1), joblib.parallel_config(backend="sequential", n_jobs=1):
                return self._measure()
        except ValueError as error:
            return self.without_result("refused", str(error) or type(error).__name__)
        except Exception as error:
            return self.without_result("failed", f"{type(error).__name__}: {error}")

    def without_result(self, status: str, reason: str) -> Records:
        """Return the rows that say why there are no measures."""
        levels = self.level
        if levels is None:
            with contextlib.suppress(ValueError):
                levels = models.level_of(self.model)
        levels = np.array(levels, dtype=float).ravel()
        return self._records({"level": levels}, status=status, reason=reason)

    def _measure(self) -> Records:
        model = models.fresh_copy(self.model, self.seed, self.level)
        train, started = self.rows.take(self.train), time.perf_counter()
        models.fit_model(model, train)
        seconds = time.perf_counter() - started
        outcomes = Outcomes.of(model, self.rows.take(self.test))
        measures = outcomes.measures()
        if self.design is not None:
            measures |= _against_truth(outcomes, self.design)
        timings = {"fit_seconds": seconds, "predict_seconds": outcomes.seconds}
        return self._records(measures, status="ok", reason="", **timings)

    def _records(self, measures: dict[str, Vector], **shared: Any) -> Records:
        shared |= {"n_train": int(self.train.sum()), "n_test": int(self.test.sum())}
        return pd.DataFrame(measures).assign(**shared).to_dict("records")


def _against_truth(outcomes: Outcomes, design: Design) -> dict[str, Vector]:
    """Return the probability of the symmetric difference, and the log ratio of the volumes."""
    rows = outcomes.rows
    truth = design.true_region(rows.X, outcomes.levels)
    least = np.broadcast_to(truth.batched().log_volume(), outcomes.log_volume.shape)
    return {
        "truth_distance": coverage(truth.contains(rows.values) != outcomes.inside, rows.weights),
        "excess_log_volume": mean_log_volume(outcomes.log_volume - least, rows.weights),
    }
