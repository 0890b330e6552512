"""A study as one HTML page."""

import base64
import io

import jinja2
import pandas as pd
from matplotlib.figure import Figure

import quantour
from quantour.studies.chart import plot_summary
from quantour.studies.columns import MEASURES, heading, metrics_of
from quantour.studies.export import display, readable
from quantour.studies.summary import summarise

FIRST = ["n", "level", "rank", "method", "coverage", "covers"]
TEST = ["difference", "standard_error", "p_value"]
FURTHER = ["mean_log_volume", "empty_share", "worst_slab_coverage", "cluster_error"]
FURTHER += ["truth_distance", "score", "fit_seconds"]


def render(table: pd.DataFrame, title: str, metric: str, baseline: str | None) -> str:
    """Return the page, with its pictures inside it."""
    summary, methods = summarise(table, metric, baseline), table["method"].unique().tolist()
    along = "n" in table and table.groupby("dataset")["n"].nunique().max() > 1
    views = [(summary, methods, metric, baseline, "n" if along else None)]
    if along and metric != "coverage":
        views.append((summarise(table, "coverage", None), methods, "coverage", None, "n"))
    pictures = []
    for view in views:
        figure, svg = Figure(), io.BytesIO()
        plot_summary(*view, figure=figure)
        figure.savefig(svg, format="svg", metadata={"Date": None})
        pictures.append(base64.b64encode(svg.getvalue()).decode())
    own = [name for name in metrics_of(table) if name not in MEASURES]
    shown = summary.filter(dict.fromkeys([*FIRST, metric, *TEST, *own, *FURTHER]))
    rankings = {
        dataset: readable(rows.dropna(axis=1, how="all"))
        for dataset, rows in shown[summary["n_splits"] > 0].groupby(summary["dataset"])
    }
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html").render(
        title=title,
        version=quantour.__version__,
        pictures=pictures,
        along=along,
        metric=heading(metric).lower(),
        baseline="the method ranked first" if baseline is None else baseline,
        rankings=rankings,
        table=table,
        splits=table[table["replication"].isna()] if "replication" in table else table,
        display=display,
    )
