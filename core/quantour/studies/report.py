"""A study as one HTML page."""

import base64
import html
import io
import string
from collections.abc import Iterator
from importlib import resources

import pandas as pd
from matplotlib.figure import Figure

import quantour
from quantour.studies.chart import plot_summary
from quantour.studies.export import as_html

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
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    counts = {"method": "method", "dataset": "data set", "split": "split"}
    return string.Template(template).substitute(
        title=html.escape(title),
        scope=", ".join(_count(table[name].nunique(), noun) for name, noun in counts.items()),
        version=quantour.__version__,
        picture=_picture(summary),
        sections="\n".join(_sections(table, summary)),
        table=as_html(table.drop(columns="reason")),
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _picture(summary: pd.DataFrame) -> str:
    figure, svg = Figure(), io.BytesIO()
    plot_summary(summary, figure=figure)
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()


def _sections(table: pd.DataFrame, summary: pd.DataFrame) -> Iterator[str]:
    for dataset, rows in table.groupby("dataset", sort=False):
        yield f"<h2>{html.escape(dataset)}</h2>"
        sizes = f"{rows['n_train'].mean():,.0f} training and {rows['n_test'].mean():,.0f} test rows"
        yield f'<p class="note">{sizes} in the average split.</p>'
        ranked = summary[(summary["dataset"] == dataset) & (summary["n_splits"] > 0)]
        if len(ranked):
            shown = ranked.filter(HEADINGS).dropna(axis=1, how="all").rename(columns=HEADINGS)
            shown = shown.assign(Level=shown["Level"].map("{:g}".format))
            yield f'<div class="scroll">{as_html(shown)}</div>'
        failures = rows[rows["status"] != "ok"].groupby(["method", "status", "reason"], sort=False)
        for (method, status, reason), splits in failures["split"].nunique().items():
            verb = "could not run" if status == "refused" else status
            yield (
                f'<p class="failure"><b>{html.escape(method)}</b> {verb} on '
                f"{_count(splits, 'split')}: {html.escape(reason)}</p>"
            )
