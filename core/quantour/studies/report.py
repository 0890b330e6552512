"""A study as one HTML page."""

import base64
import io

import jinja2
import pandas as pd
from matplotlib.figure import Figure

import quantour
from quantour.studies.chart import plot_summary
from quantour.studies.export import display

HEADINGS = {
    "level": "Level",
    "rank": "Rank",
    "method": "Method",
    "coverage": "Coverage",
    "covers": "Reaches level",
    "mean_log_volume": "Mean log volume",
    "difference": "Against the first",
    "standard_error": "Standard error",
    "empty_share": "Empty regions",
    "worst_slab_coverage": "Worst slab",
    "cluster_error": "Cluster error",
    "truth_distance": "Distance from truth",
    "score": "Score",
    "fit_seconds": "Fit, seconds",
}


def render(table: pd.DataFrame, summary: pd.DataFrame, title: str) -> str:
    """Return the page, with its picture inside it."""
    figure, svg = Figure(), io.BytesIO()
    plot_summary(summary, figure=figure)
    figure.savefig(svg, format="svg", metadata={"Date": None})
    ranked = summary[summary["n_splits"] > 0].assign(level=summary["level"].map("{:g}".format))
    rankings = {
        dataset: rows.filter(HEADINGS).dropna(axis=1, how="all").rename(columns=HEADINGS)
        for dataset, rows in ranked.groupby("dataset")
    }
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html").render(
        title=title,
        version=quantour.__version__,
        picture=base64.b64encode(svg.getvalue()).decode(),
        rankings=rankings,
        table=table,
        display=display,
    )
