"""A study as one HTML page."""

import base64
import io

import jinja2
import pandas as pd
from matplotlib.figure import Figure

import quantour
from quantour.studies.chart import plot_study
from quantour.studies.columns import MEASURES, heading, metrics_of
from quantour.studies.export import display, readable
from quantour.studies.summary import summarise, with_oracle

FIRST = ["n", "level", "rank", "method", "coverage", "coverage_standard_error", "covers"]
TEST = ["difference", "standard_error", "p_value"]
FURTHER = ["mean_log_volume", "empty_share", "worst_slab_coverage", "cluster_error"]
FURTHER += ["truth_distance", "score", "fit_seconds"]


def render(table: pd.DataFrame, title: str, metric: str, baseline: str | None) -> str:
    """Return the page, with its pictures inside it."""
    summary = with_oracle(summarise(table, metric, baseline))
    along = "n" in table and table.groupby("dataset")["n"].nunique().max() > 1
    views = [(metric, baseline, "n" if along else None)]
    if along and metric != "coverage":
        views.append(("coverage", None, "n"))
    pictures = []
    for view in views:
        figure, svg = Figure(), io.BytesIO()
        plot_study(table, *view, figure=figure)
        figure.savefig(svg, format="svg", metadata={"Date": None})
        pictures.append(base64.b64encode(svg.getvalue()).decode())
    own = [name for name in metrics_of(table) if name not in MEASURES]
    shown = summary.filter(dict.fromkeys([*FIRST, metric, *TEST, *own, *FURTHER]))
    rankings = {
        dataset: readable(rows.dropna(axis=1, how="all"))
        for dataset, rows in shown[summary["n_splits"] > 0].groupby(summary["dataset"])
    }
    mean_ranks = summary[["level", "method", "mean_rank"]].dropna().drop_duplicates()
    mean_ranks = mean_ranks.sort_values(["level", "mean_rank"])
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html").render(
        title=title,
        version=quantour.__version__,
        pictures=pictures,
        mean_ranks=readable(mean_ranks) if table["dataset"].nunique() > 1 else None,
        metric=heading(metric).lower(),
        baseline="the method ranked first" if baseline is None else baseline,
        rankings=rankings,
        table=table,
        splits=table[table["replication"].isna()] if "replication" in table else table,
        display=display,
    )
