"""``quantour fit``."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import quantour as qt
from quantour.cli.locking import locked
from quantour.cli.messages import tell
from quantour.cli.methods import allow_rows, build, configure, layers_of
from quantour.cli.outputs import MODEL, check_output
from quantour.cli.saved import OnlineModel
from quantour.datasets import Dataset
from quantour.files.atomic import STANDARD_OUTPUT, is_open_as
from quantour.files.settings import Dialect, Roles
from quantour.files.variables import (
    at_limits,
    count_cells,
    find_limits,
    name_gaps,
    numbered_as,
    read_training,
    renumber,
)
from quantour.holdout.models import predict_quietly
from quantour.inputs.censored import TAKES_THEM, read_outcomes
from quantour.predictive import Limits

# Enough for a median size, without predicting for a million rows.
REPORTED_ROWS = 2000
REMEDY = "The default method of `quantour fit` takes gaps and limits"


def fit(output: Path | None, **given: Any) -> None:
    """Fit, save and report."""
    check_output(output, [MODEL], given["data"])
    model, data = model_and_data(**given)
    (X, Y), online = data, given["goal"].online
    with numbered_as(Y.index), qt.ignore_extrapolation():
        model.fit(
            X, Y, data.sample_weight, **{} if data.groups is None else {"groups": data.groups}
        )
    rows = qt.Rows.read(X, Y, data.sample_weight, gaps=True)
    lines = [_describe_data(model, len(Y), given["dialect"]), *describe_responses(Y)]
    lines.append(_describe_guarantee(model))
    chosen = qt.random_stream(0).permutation(np.flatnonzero(rows.weights))[:REPORTED_ROWS]
    chosen = np.flatnonzero(rows.weights)[-1:] if online else chosen
    typical = "" if X is None else "last row's " if online else "median "
    with numbered_as(Y.index[chosen]):
        lines += _describe_sizes(model, rows.take(chosen), typical)
        lines += _describe_support(model, rows.take(chosen[: REPORTED_ROWS // 10]))
    lines += _describe_gain(model, online)
    # The fit and the calibration have seen every row, so their coverage would show nothing.
    check = "backtest" if online else "compare"
    lines.append(f"To measure coverage on independent rows, run `quantour {check}`.")
    if output is not None:
        with locked(output):
            qt.save(model, output, given["keep_rows"])
    taken = output is not None and is_open_as(output, STANDARD_OUTPUT)
    print("\n".join(lines), file=sys.stderr if taken else sys.stdout)
    tell(f"Saved {output}." if output else "Nothing was saved; give -o model.qtr to keep it.")


def model_and_data(
    data: Path,
    roles: Roles,
    dialect: Dialect,
    drop_missing: bool,
    settings: dict[str, str],
    seed: int,
    keep_rows: bool,
    **method: Any,
) -> tuple[qt.Estimator, Dataset]:
    """Return what the flags describe. A model is refused before the file is read."""
    model = allow_rows(configure(build(roles=roles, **method), settings, seed), keep_rows)
    model.check_size(len(roles.y), bool(roles.covariates))
    found = read_data(data, roles, dialect, drop_missing, method["goal"].online)
    if reason := refusal(model, found.Y):
        raise ValueError(reason)
    return model, found


def refusal(model: qt.Estimator, Y: pd.DataFrame) -> str:
    """Say why a model cannot be fitted to these gaps and limits; "" if it can."""
    try:
        if not (outcomes := read_outcomes(Y)[0]).complete:
            model.check_incomplete(outcomes)
    except qt.RowError as error:
        gaps = outcomes.gaps[error.rows].any(axis=1).all()
        remedy = REMEDY + ", and --drop-missing drops such rows" * bool(gaps)
        return renumber(str(error), Y.index).replace(TAKES_THEM, remedy)
    return ""


def read_data(
    path: Path, roles: Roles, dialect: Dialect, drop_missing: bool, online: bool = False
) -> Dataset:
    """Return the used columns, in the rows that have a response, and their weight and group.

    Rows in time order may lack outcomes, and those at the end that do are still to come.
    """
    frame, required = read_training(path, roles, dialect), roles.required
    answered = frame[roles.y].notna().any(axis=1)
    if online and frame[roles.y].notna().all(axis=1).any():
        frame = up_to_last_outcome(frame, roles.y)
    elif online or drop_missing or not answered.any():
        required = list(dict.fromkeys(roles.y + required))
    elif not answered.all():
        tell(f"Left out, with no response: {name_gaps(frame.loc[~answered, roles.y])}.")
        frame = frame[answered]
    frame = complete_rows(frame, required, path, drop_missing)
    if gaps := name_gaps(frame[roles.x]):
        tell(f"Missing covariates are imputed: {gaps}.")
    if limits := count_cells(find_limits(frame[roles.covariates])):
        tell(f"Censored covariates count as their limits: {limits}.")
    X, Y = at_limits(frame[roles.covariates]) if roles.covariates else None, frame[roles.y]
    return Dataset(X, Y, sample_weight=frame.get(roles.weights), groups=frame.get(roles.groups))


def up_to_last_outcome(frame: pd.DataFrame, responses: list[str]) -> pd.DataFrame:
    """Drop the rows after the last that has all its outcomes, as their forecasts may yet change."""
    return frame[frame[responses].notna().all(axis=1)[::-1].cummax()[::-1]]


def complete_rows(frame: pd.DataFrame, required: list[str], path: Path, drop: bool) -> pd.DataFrame:
    """Name the rows that lack a required value, and drop them if the user has said so."""
    gaps, complete = name_gaps(frame[required]), frame.dropna(subset=required)
    if not len(complete):
        raise ValueError(f"Every row of {path} has a missing value: {gaps}.")
    if gaps and not drop:
        raise ValueError(f"{path} has missing values in {gaps}. Fill them, or give --drop-missing.")
    if gaps:
        tell(f"Dropped for missing values: {gaps}.")
    return complete


def describe_responses(Y: pd.DataFrame) -> list[str]:
    """Count the responses that are not exact."""
    counts = {"Censored": count_cells(find_limits(Y)), "Missing": count_cells(Y.isna())}
    return [f"{kind} responses in these rows: {count}." for kind, count in counts.items() if count]


def describe_delay(model: OnlineModel) -> str:
    """Say which outcomes an online model may use, and why."""
    unit = "date" if model.series_columns_ else "row"
    when = f"by the next {unit}" if model.delay_ == 1 else f"{model.delay_} {unit}s later"
    source = " The rows suggest so; if not, give --delay." * (model.delay == "auto")
    return f"A row's outcomes count as known {when}.{source}"


def _describe_data(model: qt.Estimator, n_rows: int, dialect: Dialect) -> str:
    layers = [layer for layer in layers_of(model) if not isinstance(layer, qt.Conformal)]
    method = " ".join(qt.name_of(layer) for layer in layers)
    for layer in layers:
        for kind in ("density", "weighting"):
            if part := getattr(layer, kind, None):
                method += f", {qt.name_of(part) if isinstance(part, qt.Part) else part} {kind}"
    covariates = model.covariates_
    kinds = dict.fromkeys(covariates.dates, " (dates)")
    for name, labels in zip(covariates.names, covariates.categories, strict=True):
        if labels is not None:
            kinds[name] = f" ({sum(map(bool, labels))} labels)" if labels else " (not used)"
    given = [f"{name}{kinds.get(name, '')}" for name in covariates.names]
    chosen = " and".join(f" {condition}" for condition in dialect.where)
    return (
        f"Regions for {', '.join(map(str, model.names_))}"
        f"{' given ' + ', '.join(given) if given else ''}, from {n_rows:,} rows"
        f"{chosen and ' with'}{chosen} ({method})."
    )


def _describe_guarantee(model: qt.Estimator) -> str:
    if isinstance(model, OnlineModel):
        daily = "it has no dates to update by"
        if model.last_date_:
            daily = f"`quantour update` takes in rows after {model.last_date_}"
        return f"Online: coverage tends to the level over time; {daily}.\n{describe_delay(model)}"
    if not isinstance(model, qt.Conformal):
        furthest = model.furthest_level()
        far = f" The rows support levels only up to {furthest}." * (furthest < 1)
        return f"Not calibrated: coverage of new rows may differ from the level.{far}"
    held = sum(len(scores.weights) for scores in model.scores_)
    return f"Calibrated on {held:,} held-out rows. Coverage of new rows: {model.guarantee_}."


def _describe_sizes(model: qt.Estimator, rows: qt.Rows, typical: str) -> Iterator[str]:
    def median(values: qt.Array) -> str:
        return _figure(qt.weighted_quantile(values + np.zeros(len(rows)), rows.weights, 0.5))

    region = predict_quietly(model, rows.X).batched()
    if not any(qt.name_of(layer) == "band" for layer in layers_of(model)):
        size = {1: "length", 2: "area"}.get(len(rows.names), "volume")
        for level, volumes in zip(region.level, region.volume(), strict=True):
            yield f"At level {level:.15g}, the {typical}{size} is {median(volumes)}."
        return
    width = max(len(str(name)) for name in region.names)
    for level, lowers, uppers in zip(region.level, *region.bounds(), strict=True):
        yield f"At level {level:.15g}, the {typical}limits are:"
        for name, lower, upper in zip(region.names, lowers.T, uppers.T, strict=True):
            words = f"{median(lower)} to {median(upper)}".replace("-inf to", "up to")
            yield f"  {name:{width}}  {words.replace('to inf', 'or more')}"


def _describe_support(model: qt.Estimator, rows: qt.Rows) -> list[str]:
    """Name the limits, other than 0, that cut regions short: one may be the sample's accident."""
    limits = vars([*qt.layers(model)][-1]).get("limits_")
    ends = limits.ends if isinstance(limits, Limits) else np.zeros(1)
    if not (odd := np.isfinite(ends) & (ends != 0)).any():
        return []
    if (region := predict_quietly(model, rows.X)).aggregate:
        return []
    corners = np.array(region.batched().bounds())
    sides, columns = np.nonzero(odd & (corners == ends[:, None, None]).any(axis=(1, 2)))
    stops = [(rows.names[j], ends[side, j]) for side, j in zip(sides, columns, strict=True)]
    if isinstance(model, OnlineModel):
        return [f"Regions stop at {y} = {end:g}, until an outcome passes it." for y, end in stops]
    return [
        f"Regions stop at {y} = {end:g}. If values beyond it are possible, "
        f"give --set 'support={json.dumps({y: None})}', or state the limits there."
        for y, end in stops
    ]


def _describe_gain(model: qt.Estimator, online: bool) -> list[str]:
    """Say what rows the model holds, and what a density that was denied them would gain."""
    held = "its last rows, outcomes included" if online else "no training rows"
    density = vars([*qt.layers(model)][-1]).get("density_")
    if getattr(density, "keep_rows", True):
        return [f"The model holds {held}."] * online
    saving = 1 - 1 / getattr(density, "gain_of_rows_", 1)
    gain = f"about {saving:.0%} smaller" if saving > 0.02 else "no smaller"
    return [f"The model holds {held}. With --keep-rows, regions would be {gain}."]


def _figure(value: qt.Array) -> str:
    rounded = float(f"{value:.4g}")
    return f"{rounded:,.0f}" if 1e3 <= rounded < 1e12 else f"{rounded:g}"
