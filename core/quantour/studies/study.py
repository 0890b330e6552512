"""The results of a comparison."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import pandas as pd

from quantour.files.atomic import replacing
from quantour.files.writing import csv_bytes
from quantour.studies import export
from quantour.studies.summary import summarise

File: TypeAlias = str | os.PathLike[str]


@attrs.frozen(eq=False, repr=False)
class Study:
    """What `compare` found.

    Attributes
    ----------
    table : data frame
        One row for each data set, method, split and level, with the measures of
        `metrics.evaluate` and timings. ``status`` is ``"ok"``, ``"refused"`` (the method cannot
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

    def summary(self, metric: str = "mean_log_volume", baseline: str | None = None) -> pd.DataFrame:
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

        Returns
        -------
        data frame
            With ``rank``, ``covers``, the paired ``difference`` in `metric`, its
            ``standard_error``, and a ``p_value`` that is adjusted for all of the summary's
            comparisons. ``standard_error_of_mean`` is that of `metric` itself.
        """
        return summarise(self.table, metric, baseline)

    def plot(
        self,
        ax: Any = None,
        *,
        x: str | None = None,
        metric: str = "mean_log_volume",
        baseline: str | None = None,
    ) -> Any:
        """Draw `metric`, or its difference from `baseline`; return the axes, or an array of them.

        It is drawn along `x`, which is ``"n"`` or ``"level"``. Without that, it is set against
        worst-slab coverage, or against coverage if there are no covariates.
        """
        from quantour.studies.chart import plot_summary

        methods = self.table["method"].unique().tolist()
        return plot_summary(self.summary(metric, baseline), methods, metric, baseline, x, ax)

    def report(
        self,
        path: File,
        title: str = "Comparison of quantile regions",
        *,
        metric: str = "mean_log_volume",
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
        metric: str | list[str] = "mean_log_volume",
        baseline: str | None = None,
    ) -> str:
        """Return a table for a journal, which needs booktabs; write it to `path` if given.

        Methods run down it, and data sets and sizes across. Coverage comes first and then `metric`,
        or just the metrics in a list, with standard errors in brackets. The first in rank is bold,
        and a star marks a difference from `baseline` whose adjusted p-value is under 0.05.
        With `columns`, it is those columns of the summary instead.
        """
        metrics = list(dict.fromkeys(["coverage", metric] if isinstance(metric, str) else metric))
        if not metrics:
            raise ValueError("metric is an empty list; name at least one.")
        if not columns:
            return _write(export.wide_latex(self.table, metrics, baseline), path)
        summary = self.summary(metrics[-1], baseline)
        if unknown := [name for name in columns if name not in summary]:
            raise ValueError(f"The summary has no columns {unknown}; it has {list(summary)}.")
        return _write(export.as_latex(export.readable(summary[columns])), path)

    def __repr__(self) -> str:
        names = ("method", "dataset", "replication" if "replication" in self.table else "split")
        counts = [f"{name}s={self.table[name].nunique()}" for name in names]
        return f"Study({', '.join(counts)}, failed_rows={(self.table['status'] != 'ok').sum()})"


def _write(text: str, path: File | None) -> str:
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode())
    return text
