"""The commands' arguments. Each imports its work when it runs, so that ``--help`` is quick."""

from pathlib import Path
from typing import Any

import rich_click as click

import quantour as qt
from quantour.cli import flags
from quantour.cli.flags import METHOD, PATH, assignments, flag, items

RIVALS = "stacked,elliptical,box"


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="quantour", message="quantour %(version)s")
def app() -> None:
    """Given these covariates, which set of joint outcomes has probability 0.9?"""


@app.command()
@flags.training
@flags.output("Save the model.")
@flag("--method NAME", METHOD, "An estimator; superlevel by default.")
@flag("--density NAME", METHOD, "For superlevel sets; stacked by default.")
@flag("--constraints A,B", METHOD, "For ellipsoids: c4,fixed_center=0,1 and so on.", flags.parts)
@flag("--solver NAME", METHOD, "For check-loss methods.")
@flag("--weighting NAME", METHOD, "Fit locally, with these weights.")
@flag("--transform NAME", METHOD, "Fit on this scale: log, logit or asinh.")
@flag("--set NAME=VALUE", METHOD, "Any other setting, such as weighting.k=200.", assignments)
@flags.dialect
def fit(**given: Any) -> None:
    """Fit regions to a file, and report their size."""
    from quantour.cli import fitting

    fitting.fit(settings=given.pop("set"), **given)


@app.command()
@flags.saved_model
@click.argument("data", type=PATH, required=False, help="The new rows, if there are covariates.")
@flags.output("A .csv, .tsv or .xlsx file; CSV on standard output by default.")
@flag("--explain", None, "Add each response's centile, and a reason for every row.")
@flag("--drop-missing", None, "Rows with gaps are answered.", hidden=True, expose_value=False)
@flags.dialect
def predict(**given: Any) -> None:
    """Write each row with its region's bounds and volume, whether it is inside, and why not."""
    from quantour.cli import predicting

    predicting.predict(**given)


@app.command()
@flags.saved_model
@click.argument("data", type=PATH, required=False, help="Rows to draw under the regions.")
@flags.output("A .png, .svg or .pdf file.", required=True)
@flag("--at NAME=A,B", None, "A covariate's values; typical by default.", assignments)
@flag("--row N", None, "Draw this row's case; its number is a spreadsheet's.", type=int)
@flag("--fan", None, "Draw the responses side by side, as steps ahead.")
@flag("--drop-missing", None, "Rows with gaps are drawn.", hidden=True, expose_value=False)
@flags.dialect
def plot(**given: Any) -> None:
    """Draw a model's regions, at a few values of a covariate, or one row's case."""
    from quantour.cli import plotting

    plotting.plot(**given)


@app.command()
@flags.saved_model
@click.argument("data", type=PATH, help="Rows that the model was not fitted to.")
@flags.output("Worm plots (.png, .svg, .pdf), or the table of checks (.csv, .xlsx).")
@flag("--by A,B", None, "The covariates to cut the rows by; all by default.", items)
@flags.dialect
def diagnose(**given: Any) -> None:
    """Say where a model's centiles are off, overall and in bands of each covariate."""
    from quantour.cli import diagnosing

    diagnosing.diagnose(**given)


@app.command()
@flags.training
@flags.output("A report (.html) or a table (.csv, .xlsx, .tex).")
@flag(
    "--methods --method A,B",
    METHOD,
    f"Estimators, densities, weightings. [default: {RIVALS}]",
    items,
)
@flag("--constraints A,B", METHOD, "An ellipsoid for each: c2,c4+diagonal.", flags.parts)
@flag("--set NAME=A,B", METHOD, "A method for each value of a setting.", flags.alternatives)
@flag("--metric NAME", METHOD, "The column to rank by.", default="matched_log_volume")
@flag("--baseline NAME", METHOD, "The method to test against; the best by default.")
@flag("--splits N", METHOD, "How many held-out splits.", default=5)
@flag("--jobs N", None, "How many fits to run at once.", default=1)
@flag("--cache FOLDER", None, "Resume from here.")
@flags.dialect
def compare(splits: int, jobs: int, cache: str | None, seed: int, **given: Any) -> None:
    """Compare methods on held-out rows of a file."""
    from quantour.cli import comparing

    options = {"n_splits": splits, "n_jobs": jobs, "cache": cache, "random_state": seed}
    methods = given.pop("methods") or ([] if given["constraints"] else items([RIVALS]))
    comparing.compare(methods=methods, settings=given.pop("set"), options=options, **given)


@app.command()
@flags.training
@flags.output("Each row's limits (.csv, .xlsx), or coverage over time (.png, .svg, .pdf).")
@flag("--history N", None, "The rows to start from; a third by default.", type=int)
@flag("--method NAME", METHOD, "An estimator, if not the default for forecasts.")
@flag("--set NAME=VALUE", METHOD, "Any other setting.", assignments)
@flags.dialect
def backtest(**given: Any) -> None:
    """Issue regions for past rows one by one, with no look ahead, and report how they did."""
    from quantour.cli import forecasting

    forecasting.backtest(settings=given.pop("set"), **given)


@app.command()
@flags.saved_model
@click.argument("data", type=PATH, help="Forecasts and outcomes; old rows are passed over.")
@flags.drop_missing
@flags.dialect
def update(**given: Any) -> None:
    """Bring a model from `fit --online` up to date. It is safe to interrupt, or to run twice."""
    from quantour.cli import forecasting, locking

    with locking.locked(given["path"]):
        forecasting.update(**given)


@app.command()
@click.argument("path", metavar="MODEL", type=PATH, help="A distilled or elliptical model.")
@flags.output("An ONNX model (.onnx), or a calculator that works offline (.html).", required=True)
@flags.plugin
def export(path: Path, output: Path) -> None:
    """Write a model in a form that needs no Python."""
    from quantour.cli.messages import tell
    from quantour.cli.outputs import check_output

    check_output(output, [".onnx", ".html"], path)
    qt.export(qt.load(path), output)
    tell(f"Saved {output}.")


@app.command()
@flags.plugin
def plugins() -> None:
    """List the registered parts, by kind and name, and where each comes from."""
    parts = sorted((part for part in qt.components() if part.kind != "value"), key=lambda p: p[:2])
    lines = [("kind", "name", "class", "plugin")]
    lines += [(part.kind, part.name, part.cls.__name__, part.plugin) for part in parts]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
