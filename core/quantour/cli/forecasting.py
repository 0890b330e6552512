"""``quantour backtest`` and ``quantour update``, for rows in time order."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

import quantour as qt
from quantour.cli.answers import rounded_table
from quantour.cli.fitting import (
    complete_rows,
    describe_delay,
    describe_responses,
    model_and_data,
    up_to_last_outcome,
)
from quantour.cli.flags import Goal
from quantour.cli.messages import tell
from quantour.cli.outputs import PICTURES, TABLE, check_output, save_figure
from quantour.cli.saved import OnlineModel, SavedModel
from quantour.files.formats import open_table
from quantour.files.settings import Dialect
from quantour.files.spreadsheet import check_sheet
from quantour.files.variables import numbered_as
from quantour.files.writing import write_table

WINDOW = 90
EXCEEDANCES = (
    "Misses at {level:.15g}: {exceedances:,} of {n:,} rows that do not overlap, for "
    "{expected:.1f} expected. p-values: Kupiec {kupiec:.3f}, independence {independence:.3f}, "
    "Christoffersen {christoffersen:.3f}."
)


def backtest(goal: Goal, history: int | None, output: Path | None, **given: Any) -> None:
    """Fit to the first rows, issue the others' regions in turn, and report how they did."""
    check_output(output, [*PICTURES, ".xlsx", TABLE], given["data"])
    model, data = model_and_data(goal=attrs.evolve(goal, online=True), **given)
    X, Y = data
    start = len(Y) // 3 if history is None else history
    if not 0 < start < len(Y):
        raise ValueError(f"--history {start} must leave some of the {len(Y):,} rows to test on.")
    if output and output.suffix.lower() == ".xlsx":
        check_sheet(len(Y) - start)
    rows = qt.Rows.read(X, Y, data.sample_weight, data.groups, gaps=True)
    old, new = rows.take(slice(start)), rows.take(slice(start, None))
    with qt.ignore_extrapolation():
        with numbered_as(old.Y.index):
            model.fit(old.X, old.Y, old.weights if old.weighted else None, old.groups)
        assert isinstance(model, OnlineModel)
        with numbered_as(new.Y.index):
            region = model.backtest(new.X, new.Y)
    table = region.to_frame(new.Y).drop(columns="extrapolated").set_axis(new.Y.index)
    print(f"Fitted to the first {start:,} rows, and tested on the next {len(new):,}, one by one.")
    print(*describe_responses(Y), describe_delay(model), sep="\n")
    print("\n".join(_report(region, table, band=goal.band or bool(goal.sides or goal.of))))
    # The row before is another series's, if several share their dates.
    if not model.series_columns_:
        tests = qt.metrics.exceedance_tests(region.contains(new.Y), region.level, model.delay_)
        print("\n".join(EXCEEDANCES.format(**line) for line in tests.to_dict("records")))
    if output is not None:
        labels = [*model.covariates_.dates, *model.series_columns_]
        dates = new.X[labels] if labels else new.Y[[]]
        _write(output, region, pd.concat([dates, new.Y, rounded_table(table)], axis=1), list(Y))


def update(
    path: Path, data: Path, dialect: Dialect, drop_missing: bool, **names: list[str]
) -> None:
    """Take the file's new rows into a saved model, which is replaced whole or not at all."""
    saved = SavedModel.load(path, **names)
    if not isinstance(model := saved.estimator, OnlineModel) or model.last_date_ is None:
        raise ValueError(
            f"{path} cannot tell the rows that it has seen from new ones. Fit it with --online, "
            "and name a column of dates in --x."
        )
    with open_table(data, columns := saved.x + saved.y, dialect) as table:
        text = table.all_text(columns)
    rows = table.read_all(text, saved.readers(dialect), saved.y).dropna(how="all")
    known = up_to_last_outcome(rows, saved.y)
    fresh, predictions = pd.Series(False, known.index), list(saved.predictions)
    if len(known):
        with numbered_as(known.index):
            fresh[:] = model.is_new(saved.query(known), known[saved.y].to_numpy())
        needed = known[fresh | known[predictions].notna().all(axis=1)]
        known = complete_rows(needed, predictions, data, drop_missing)
    new = known[fresh[known.index]]
    if len(new):
        with numbered_as(new.index), qt.ignore_extrapolation():
            model.update(saved.query(new), new[saved.y].to_numpy())
        qt.save(model, path, keep_rows=True)
    elif len(known):
        _require_seen(model, saved.query(known[-1:]), known[saved.y][-1:].to_numpy(), path)
    counts = {"were not new": (~fresh).sum(), "await outcomes": len(rows) - len(fresh)}
    others = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    tell(f"Took in {len(new):,} of {len(rows):,} rows{others}. {path} is at {model.last_date_}.")


def _require_seen(model: OnlineModel, X: pd.DataFrame, Y: qt.Matrix, path: Path) -> None:
    """Refuse an old row that was never seen: after one mistyped year, no row is ever new."""
    try:
        with suppress(qt.RepeatedRowError), qt.ignore_extrapolation():
            model.update(X, Y)
    except qt.RowOrderError as error:
        raise ValueError(
            f"The file's last row is unknown to {path}, but before its last date, "
            f"{model.last_date_}. If that date was mistyped, fit the model again."
        ) from error


def _report(region: qt.Region, table: pd.DataFrame, band: bool) -> list[str]:
    lines, region = [], region.batched()
    widths = np.subtract(*region.bounds()[::-1])
    sizes = np.exp(region.log_volume().mean(axis=1) / widths.shape[2])
    for level, name, width, size in zip(
        region.level, table.filter(regex="^inside"), widths, sizes, strict=True
    ):
        inside = table[name].dropna().astype(float)
        line = f"At level {level:.15g}, coverage was {inside.mean():.3f}"
        if len(inside) > WINDOW:
            line += f", and {inside.rolling(WINDOW).mean().min():.3f} in the worst {WINDOW} rows"
        if not band:
            line += f"; the typical volume was that of a cube with sides of {size:.4g}"
        elif np.isfinite(width).any():
            line += f"; the mean width was {width[np.isfinite(width)].mean():.4g}"
        lines.append(f"{line}.")
    return lines


def _write(output: Path, region: qt.Region, table: pd.DataFrame, responses: list[str]) -> None:
    if output.suffix.lower() not in PICTURES:
        write_table([table], output)
    else:
        import matplotlib.pyplot as plt

        plt.switch_backend("Agg")
        dates = qt.row_dates(table.iloc[:, :1]).values()
        outcomes = table[responses].set_axis(next(iter(dates), table.index))
        qt.plots.plot_rolling_coverage(region, outcomes, min(WINDOW, 1 + len(table) // 4))
        save_figure(plt.gcf(), output)
    tell(f"Saved {output}.")
