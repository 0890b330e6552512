"""The results of a comparison."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import pandas as pd

from quantour.files.atomic import replacing
from quantour.files.writing import csv_bytes
from quantour.studies import export
from quantour.studies.columns import DEFAULT_METRIC
from quantour.studies.summary import errors, summarise, with_oracle

File: TypeAlias = str | os.PathLike[str]


@attrs.frozen(eq=False, repr=False)
class Study:
    """What `compare` found.

    Attributes
    ----------
    table : data frame
        One row for each data set, method, split and level, with the measures of
        `metrics.evaluate`, timings, and ``matched_log_volume``: the mean log volume once the
        regions are grown or shrunk to hold exactly the level of the test rows.
        ``status`` is ``"ok"``, ``"refused"`` (the method cannot
        run on these data) or ``"failed"``, and ``reason`` says why. Simulated data add
        ``truth_distance``, the probability that a row is in just one of the region and the true
        one, and ``excess_log_volume``. Designs add ``n`` and ``replication``, and each of your
        metrics has a column.

    Examples
    --------
    >>> import quantour as qt
    >>> data = {"banana": qt.datasets.simulate("banana", n=400, random_state=0)}
    >>> qt.compare({"ellipse": qt.EllipticalQuantile()}, data, n_splits=3).table["split"].tolist()
    [0, 1, 2]
    """

    table: pd.DataFrame

    def summary(
        self, metric: str = DEFAULT_METRIC, baseline: str | None = None, oracle: bool = False
    ) -> pd.DataFrame:
        """Average the runs, and rank the methods on each data set at each size and level.

        Methods that fail on some run rank after the others. On the built-in measures, so do those
        that cover too little.

        Parameters
        ----------
        metric : str
            The column to rank by, built in or your own. Less is better, except in ``"score"``,
            ``"worst_slab_coverage"``, and ``"coverage"``, which should be near the level.
        baseline : str, optional
            The method to subtract, run by run; by default the one ranked first.
        oracle : bool
            Whether to add a row for the true smallest region of simulated data.

        Returns
        -------
        data frame
            With ``rank``, ``covers``, the paired ``difference`` in `metric`, its
            ``standard_error``, and a ``p_value`` that is adjusted for all comparisons on that data
            set. ``standard_error_of_mean`` is that of `metric` itself, and ``mean_rank`` averages
            over the data sets and sizes.
        """
        summary = summarise(self.table, metric, baseline)
        return with_oracle(summary) if oracle else summary

    def errors(self, metric: str) -> pd.DataFrame:
        """Return the ``bias`` and ``rmse`` of a metric that returns estimates less their truth.

        There is a row for each data set, size, level, method and ``entry`` of the metric.
        ``standard_error`` is that of the bias, and ``standard_deviation`` that of the estimates.
        """
        return errors(self.table, metric)

    def plot(
        self,
        ax: Any = None,
        *,
        x: str | None = None,
        metric: str = DEFAULT_METRIC,
        baseline: str | None = None,
        math: bool = False,
    ) -> Any:
        """Draw `metric`, or its difference from `baseline`; return the axes, or an array of them.

        It is drawn along `x`, which is ``"n"`` or ``"level"``. Without that, it is set against
        worst-slab coverage, or against coverage if there are no covariates. Along `x`, a method
        that misses the level has a hollow marker. With `math`, text between dollar signs is
        mathematics.
        """
        from quantour.studies.chart import plot_study

        return plot_study(self.table, metric, baseline, x, ax, math=math)

    def report(
        self,
        path: File,
        title: str = "Comparison of quantile regions",
        *,
        metric: str = DEFAULT_METRIC,
        baseline: str | None = None,
    ) -> Path:
        """Write one HTML page that needs no other file, and return its path."""
        from quantour.studies.report import render

        _write(render(self.table, title, metric, baseline), path)
        return Path(path)

    def to_csv(self, path: File | None = None, summary: bool = False) -> str:
        """Return the table, or its summary, as CSV; write it to `path` if given."""
        return _write(csv_bytes(self.summary() if summary else self.table).decode(), path)

    def to_latex(
        self,
        path: File | None = None,
        columns: list[str] | None = None,
        *,
        metric: str | list[str] = DEFAULT_METRIC,
        baseline: str | None = None,
        math: bool = False,
    ) -> str:
        """Return a table for a journal, which needs booktabs; write it to `path` if given.

        Methods run down it, and data sets and sizes across. Coverage comes first and then `metric`,
        or just the metrics in a list, with standard errors in brackets. The first in rank is bold,
        a dagger marks a method that misses the level, and a star a difference from `baseline` whose
        adjusted p-value is under 0.05. With `columns`, it is those columns of the summary instead.
        With `math`, text between dollar signs in a name is left as it is.
        """
        metrics = list(dict.fromkeys(["coverage", metric] if isinstance(metric, str) else metric))
        if not metrics:
            raise ValueError("metric is an empty list; name at least one.")
        if not columns:
            return _write(export.wide_latex(self.table, metrics, baseline, math), path)
        summary = self.summary(metrics[-1], baseline)
        if unknown := [name for name in columns if name not in summary]:
            raise ValueError(f"The summary has no columns {unknown}; it has {list(summary)}.")
        return _write(export.as_latex(export.readable(summary[columns]), math), path)

    def __repr__(self) -> str:
        names = ("method", "dataset", "replication" if "replication" in self.table else "split")
        counts = [f"{name}s={self.table[name].nunique()}" for name in names]
        return f"Study({', '.join(counts)}, failed_rows={(self.table['status'] != 'ok').sum()})"


def _write(text: str, path: File | None) -> str:
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode())
    return text
