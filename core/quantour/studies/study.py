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
        one, and ``excess_log_volume``.

    Examples
    --------
    >>> import quantour as qt
    >>> data = {"banana": qt.datasets.simulate("banana", n=400, random_state=0)}
    >>> qt.compare({"ellipse": qt.EllipticalQuantile()}, data, n_splits=3).table["split"].tolist()
    [0, 1, 2]
    """

    table: pd.DataFrame

    def summary(self, metric: str = "mean_log_volume", baseline: str | None = None) -> pd.DataFrame:
        """Average over the splits, and rank the methods on each data set at each level.

        Methods that fail on some split, or clearly cover too little, rank after the others.

        Parameters
        ----------
        metric : str
            The column to rank by: ``"mean_log_volume"``, ``"score"``, ``"worst_slab_coverage"``,
            ``"cluster_error"``, ``"truth_distance"`` or ``"fit_seconds"``.
        baseline : str, optional
            The method to subtract, split by split; by default the one ranked first.

        Returns
        -------
        data frame
            With ``rank``, ``covers``, the paired ``difference`` in `metric`, and its
            ``standard_error``, which allows for the overlap between splits.
        """
        return summarise(self.table, metric, baseline)

    def plot(self, ax: Any = None) -> Any:
        """Draw size against worst-slab coverage, or against coverage if there are no covariates.

        There is a panel for each data set and level. Return its axes, or an array if several.
        """
        from quantour.studies.chart import plot_summary

        return plot_summary(self.summary(), ax)

    def report(self, path: File, title: str = "Comparison of quantile regions") -> Path:
        """Write one HTML page that needs no other file, and return its path."""
        from quantour.studies.report import render

        _write(render(self.table, self.summary(), title), path)
        return Path(path)

    def to_csv(self, path: File | None = None, summary: bool = False) -> str:
        """Return the table, or its summary, as CSV; write it to `path` if given."""
        return _write(csv_bytes(self.summary() if summary else self.table).decode(), path)

    def to_latex(self, path: File | None = None, columns: list[str] | None = None) -> str:
        """Return the summary's main columns, or the given ones, as LaTeX; write it to `path`."""
        summary = self.summary()
        unknown = [name for name in columns or () if name not in summary]
        if unknown:
            raise ValueError(f"The summary has no columns {unknown}; it has {list(summary)}.")
        chosen = summary[columns] if columns else summary.loc[:, :"standard_error"]  # type: ignore[misc]
        return _write(export.as_latex(chosen), path)

    def __repr__(self) -> str:
        counts = [
            f"{name}s={self.table[name].nunique()}" for name in ("method", "dataset", "split")
        ]
        return f"Study({', '.join(counts)}, failed_rows={(self.table['status'] != 'ok').sum()})"


def _write(text: str, path: File | None) -> str:
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode())
    return text
