"""``quantour predict``."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from quantour.cli.fitting import complete_rows
from quantour.cli.messages import tell
from quantour.cli.saved import SavedModel
from quantour.files.atomic import replacing
from quantour.files.dialect import Dialect
from quantour.files.formats import READERS
from quantour.files.table import Table
from quantour.files.variables import name_gaps
from quantour.files.writing import csv_bytes
from quantour.inputs.query import ignore_extrapolation
from quantour.runtime.batches import batches

REGIONS_AT_ONCE = 2**15
# Superlevel sets remember this many rows' thresholds from one question to the next.
DENSITY_ROWS = 2**12


def predict(
    model: SavedModel, data: Path | None, dialect: Dialect, drop_missing: bool, output: Path | None
) -> None:
    """Write the rows of `data` with what the model says of each, a chunk at a time."""
    suffix = output.suffix.lower() if output else ""
    if suffix in READERS:
        raise ValueError(f"-o {output}: predictions are written as CSV, so end the name in .csv.")
    # Where commas are decimal, spreadsheets expect semicolons between cells.
    sep = "\t" if suffix == ".tsv" else ";" if dialect.decimal == "," else ","
    if data is None and model.x:
        raise ValueError(f"Give a file of new rows with the columns {model.x}.")
    if data is None:
        frames = iter([_answers(model, pd.DataFrame(index=[0]), None)])
    else:
        frames = _annotated(model, Table(data, model.x + model.y, dialect), drop_missing)
    with replacing(output) if output else contextlib.nullcontext(sys.stdout.buffer) as stream:
        for count, frame in enumerate(frames):
            stream.write(csv_bytes(frame, sep, dialect.decimal, header=not count))
        stream.flush()


def _annotated(model: SavedModel, table: Table, drop_missing: bool) -> Iterator[pd.DataFrame]:
    """Yield the input's cells, as they came, beside the answers."""
    absent = [name for name in model.y if not table.has(name)]
    if absent and (len(absent) < len(model.y) or not model.x):
        tell(f"{table.path} lacks the responses {absent}, so `inside` is left out.")
    n_rows = n_extrapolated = 0
    cost = model.estimator.level_.size
    if hasattr(model.estimator, "centile"):
        cost = max(cost, REGIONS_AT_ONCE // DENSITY_ROWS)
    for chunk in table.chunks():
        X = model.covariates(table, chunk)
        X = complete_rows(X, table.path, drop_missing)
        Y = None if absent else model.responses(table, chunk.loc[X.index])
        if Y is not None and (gaps := name_gaps(Y)):
            tell(f"`inside` is left empty for missing responses: {gaps}.")
        for rows in batches(len(X), cost, REGIONS_AT_ONCE):
            answers = _answers(model, X[rows], None if Y is None else Y[rows])
            n_rows += len(answers)
            n_extrapolated += answers["extrapolated"].sum()
            answers = answers.rename(columns=lambda name: _unused(name, table))
            cells = chunk.loc[answers.index].set_axis(table.header, axis=1)
            yield pd.concat([cells, answers], axis=1)
    if not n_rows:
        raise ValueError(f"Every row of {table.path} has a missing covariate.")
    if n_extrapolated:
        tell(f"{n_extrapolated:,} of {n_rows:,} rows lie outside the training data (extrapolated).")


def _answers(model: SavedModel, X: pd.DataFrame, Y: pd.DataFrame | None) -> pd.DataFrame:
    region = model.regions(X)
    (lower, upper), volume = region.bounds(), region.volume()
    tags = [f"_{level}" if len(region) > 1 else "" for level in region.level.tolist()]
    columns: dict[str, np.ndarray] = {}
    for i, tag in enumerate(tags):
        for j, name in enumerate(model.y):
            columns[f"{name}_lower{tag}"] = lower[i, ..., j]
            columns[f"{name}_upper{tag}"] = upper[i, ..., j]
        columns[f"volume{tag}"] = volume[i]
    columns["extrapolated"] = region.extrapolated
    answers = pd.DataFrame({k: np.broadcast_to(v, len(X)) for k, v in columns.items()}, X.index)
    if Y is None:
        return answers
    # A row without all its responses is tested at 0, and its answers are then blanked.
    known, points = Y.notna().all(axis=1), Y.fillna(0).to_numpy()
    inside = region.contains(points).T
    verdicts = pd.DataFrame(inside, X.index, [f"inside{tag}" for tag in tags], dtype="boolean")
    if hasattr(model.estimator, "centile"):
        with ignore_extrapolation():
            verdicts["centile"] = model.estimator.centile(model.query(X), points)
    return answers.join(verdicts[known])


def _unused(name: str, table: Table) -> str:
    return _unused(f"region_{name}", table) if table.has(name) else name
