"""One method on one split of a data set, or one replication of a design."""

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs
import joblib
import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from quantour.arrays import Vector
from quantour.calibration.shares import calibration_share
from quantour.datasets.dataset import Dataset
from quantour.datasets.truth import Design
from quantour.holdout import models
from quantour.inputs.query import accept_new_labels, ignore_extrapolation
from quantour.metrics import coverage, mean_log_volume
from quantour.metrics.evaluation import Outcomes
from quantour.studies.sources import Replication, Split

Records: TypeAlias = list[dict[str, Any]]
"""Rows of the study's table, one for each level, holding only JSON values."""


@attrs.frozen(eq=False)
class Trial:
    """Everything that decides one result, and all that a worker needs to compute it."""

    model: Any
    source: Split | Replication
    level: Any
    seed: int
    metrics: dict[str, Callable[[Any, Dataset], Any]]

    def run(self) -> Records:
        """Fit and measure on one thread, so that timings compare and workers do not compete."""
        pools = _thread_pools(len(sys.modules))
        try:
            with pools.limit(limits=1), joblib.parallel_config(backend="sequential", n_jobs=1):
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
        return _records({"level": levels}, status=status, reason=reason)

    def _measure(self) -> Records:
        model = models.fresh_copy(self.model, self.seed, self.level)
        (train, test), design = self.source.draw(), self.source.design
        started = time.perf_counter()
        models.fit_model(model, train)
        seconds = time.perf_counter() - started
        outcomes = Outcomes.of(model, test, keep_regions=True)
        measures, faults = outcomes.measures(), []
        measures["matched_log_volume"] = outcomes.matched_log_volume()
        if design is not None:
            measures |= _against_truth(outcomes, design)
        weights = test.weights if test.weighted else None
        data = Dataset(test.X, test.Y, sample_weight=weights, groups=test.groups, design=design)
        for name, metric in self.metrics.items():
            # A metric may not apply to every method, as a centre's error does not to a box.
            try:
                with ignore_extrapolation(), accept_new_labels():
                    measures |= _columns(name, metric(model, data), len(outcomes.levels))
            except Exception as error:
                faults.append(f"The metric {name!r} raised {type(error).__name__}: {error}")
        timings = {"fit_seconds": seconds, "predict_seconds": outcomes.seconds}
        share = 0 if models.is_online(model) else calibration_share(model, train)
        measures["calibration_share"] = np.full(len(outcomes.levels), share, dtype=float)
        return _records(measures, status="ok", reason=" ".join(faults), **timings)


@functools.lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Find the libraries' pools again only after an import: it costs as much as a small fit."""
    return ThreadpoolController()


def _columns(name: str, value: Any, n_levels: int) -> dict[str, Vector]:
    """Return a metric at each level; of an array, its length and each of its entries."""
    labels = list(value.keys()) if isinstance(value, Mapping | pd.Series) else []
    values = np.transpose([value[label] for label in labels]) if labels else np.asarray(value)
    if values.dtype.kind not in "biuf" or not values.size:
        raise ValueError("it must return a number, an array or a dictionary of numbers.")
    by_level = values.ndim > bool(labels) and len(values) == n_levels
    values = np.tile(values.astype(float).ravel(), 1 if by_level else n_levels)
    values = values.reshape(n_levels, -1)
    if values.shape[1] == 1 and not labels:
        return {name: values[:, 0]}
    entries = zip(labels or range(values.shape[1]), values.T, strict=True)
    columns = {f"{name}[{label}]": column for label, column in entries}
    return {name: np.linalg.norm(values, axis=1)} | columns


def _records(measures: dict[str, Vector], **shared: Any) -> Records:
    lines = np.column_stack(list(measures.values())).tolist()
    return [dict(zip(measures, line, strict=True)) | shared for line in lines]


def _against_truth(outcomes: Outcomes, design: Design) -> dict[str, Vector]:
    """Return the probability of the symmetric difference, and the log ratio of the volumes."""
    rows = outcomes.rows
    truth = design.true_region(rows.X, outcomes.levels)
    least = np.broadcast_to(truth.batched().log_volume(), outcomes.log_volume.shape)
    return {
        "truth_distance": coverage(truth.contains(rows.values) != outcomes.inside, rows.weights),
        "excess_log_volume": mean_log_volume(outcomes.log_volume - least, rows.weights),
    }
