"""The commands' arguments. Each imports its work when it runs, so that ``--help`` is quick."""

from pathlib import Path
from typing import Annotated

import typer

import quantour as qt
from quantour.cli import flags, outputs
from quantour.cli.flags import METHOD, List, flag, items
from quantour.files.dialect import Dialect
from quantour.registry import register_files

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Name = str | None


def _print_version(asked: bool) -> None:
    if asked:
        print(f"quantour {qt.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Given these covariates, which set of joint outcomes has probability 0.9?"""


@app.command()
@flags.reads_tables
def fit(
    data: flags.Data,
    y: flags.Y,
    output: Annotated[Path | None, flag("--output -o", "FILE", None, "Save the model.")] = None,
    x: flags.X = None,
    categorical: flags.Categorical = None,
    weights: flags.Weights = None,
    groups: flags.Groups = None,
    drop_missing: flags.DropMissing = False,
    level: flags.Level = "0.9",
    method: Annotated[
        Name, flag("--method", "NAME", METHOD, "An estimator; superlevel by default.")
    ] = None,
    density: Annotated[
        Name, flag("--density", "NAME", METHOD, "For superlevel sets; stacked by default.")
    ] = None,
    constraints: Annotated[
        List, flag("--constraints", "A,B", METHOD, "For ellipsoids: c4,fixed_center=0,1 and so on.")
    ] = None,
    solver: Annotated[Name, flag("--solver", "NAME", METHOD, "For check-loss methods.")] = None,
    weighting: Annotated[
        Name, flag("--weighting", "NAME", METHOD, "Fit locally, with these weights.")
    ] = None,
    settings: Annotated[
        List, flag("--set", "NAME=VALUE", METHOD, "Any other setting, such as weighting.k=200.")
    ] = None,
    transform: Annotated[
        Name, flag("--transform", "NAME", METHOD, "Fit on this scale: log, logit or asinh.")
    ] = None,
    calibrate: flags.Calibrate = True,
    keep_rows: flags.KeepRows = False,
    seed: flags.Seed = 0,
    *,
    dialect: Dialect,
) -> None:
    """Fit regions to a file, and report their size."""
    from quantour.cli import fitting, methods
    from quantour.files.variables import Roles

    outputs.check_output(output, outputs.MODEL, data)
    roles = Roles(items(y), items(x), items(categorical), weights, groups)
    parts = {"density": density, "constraints": flags.parts(constraints), "solver": solver}
    model = methods.build(method, flags.levels(level), weighting, parts, calibrate, transform)
    model = methods.configure(model, flags.assignments(settings, "--set"), seed)
    rows = fitting.read_rows(data, roles, dialect, drop_missing)
    fitting.fit(methods.allow_rows(model, keep_rows), rows, roles, output, keep_rows)


@app.command()
@flags.reads_tables
def predict(
    model: flags.Model,
    data: Annotated[
        Path | None, typer.Argument(help="The new rows; a model without covariates needs none.")
    ] = None,
    output: Annotated[
        Path | None,
        flag(
            "--output -o",
            "FILE",
            None,
            "A .csv, .tsv or .xlsx file; CSV on standard output by default.",
        ),
    ] = None,
    y: flags.OtherY = None,
    x: flags.OtherX = None,
    drop_missing: flags.IdleDropMissing = False,
    *,
    dialect: Dialect,
) -> None:
    """Write each row with its region's bounds and volume, and whether it is inside."""
    from quantour.cli import predicting
    from quantour.cli.saved import SavedModel

    outputs.check_output(output, predicting.output_kind(output), model, data)
    predicting.predict(SavedModel.load(model, items(y), items(x)), data, dialect, output)


@app.command()
@flags.reads_tables
def plot(
    model: flags.Model,
    output: Annotated[Path, flag("--output -o", "FILE", None, "A .png, .svg or .pdf file.")],
    data: Annotated[Path | None, typer.Argument(help="Rows to draw under the regions.")] = None,
    at: Annotated[
        List, flag("--at", "NAME=A,B", None, "A covariate's values; typical by default.")
    ] = None,
    y: flags.OtherY = None,
    x: flags.OtherX = None,
    drop_missing: flags.DropMissing = False,
    *,
    dialect: Dialect,
) -> None:
    """Draw a model's regions, at a few values of a covariate if it has any."""
    from quantour.cli import plotting
    from quantour.cli.saved import SavedModel

    outputs.check_output(output, outputs.kind_by_suffix(output, plotting.FORMATS), model, data)
    saved = SavedModel.load(model, items(y), items(x))
    plotting.plot(saved, data, dialect, drop_missing, flags.assignments(at, "--at"), output)


@app.command()
@flags.reads_tables
def compare(
    data: flags.Data,
    y: flags.Y,
    output: Annotated[
        Path | None,
        flag("--output -o", "FILE", None, "A report (.html) or a table (.csv, .xlsx, .tex)."),
    ] = None,
    x: flags.X = None,
    categorical: flags.Categorical = None,
    weights: flags.Weights = None,
    groups: flags.Groups = None,
    drop_missing: flags.DropMissing = False,
    level: flags.Level = "0.9",
    method: Annotated[
        List,
        flag(
            "--methods --method",
            "A,B",
            METHOD,
            "Estimators, densities or weightings; stacked, elliptical and box by default.",
        ),
    ] = None,
    splits: Annotated[int, flag("--splits", "N", METHOD, "How many held-out splits.")] = 5,
    calibrate: flags.Calibrate = True,
    keep_rows: flags.KeepRows = False,
    seed: flags.Seed = 0,
    jobs: Annotated[int, flag("--jobs", "N", None, "How many fits to run at once.")] = 1,
    cache: Annotated[Path | None, flag("--cache", "FOLDER", None, "Resume from here.")] = None,
    *,
    dialect: Dialect,
) -> None:
    """Compare methods on held-out rows of a file."""
    from quantour.cli import comparing, fitting, methods
    from quantour.files.variables import Roles

    outputs.check_output(output, comparing.output_kind(output), data)
    roles = Roles(items(y), items(x), items(categorical), weights, groups)
    names = items(method) or ["stacked", "elliptical", "box"]
    models = {
        name: methods.allow_rows(methods.by_name(name, flags.levels(level), calibrate), keep_rows)
        for name in names
    }
    rows = fitting.read_rows(data, roles, dialect, drop_missing)
    options = {"n_splits": splits, "n_jobs": jobs, "cache": cache, "random_state": seed}
    comparing.compare(models, data.stem, rows, roles, output, options)


@app.command()
def plugins(plugin: flags.Plugins = None) -> None:
    """List the registered parts, by kind and name, and where each comes from."""
    register_files(plugin)
    parts = sorted((part for part in qt.components() if part.kind != "value"), key=lambda p: p[:2])
    lines = [("kind", "name", "class", "plugin")]
    lines += [(part.kind, part.name, part.cls.__name__, part.plugin) for part in parts]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
