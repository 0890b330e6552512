"""``quantour predict``."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from quantour.cli.answers import INSIDE, answer_what_can_be, answers
from quantour.cli.messages import tell
from quantour.cli.outputs import TABLE, check_output
from quantour.cli.saved import SavedModel
from quantour.files.compression import inner_suffix
from quantour.files.formats import READERS, open_table
from quantour.files.header import find_column
from quantour.files.number_formats import shown
from quantour.files.settings import Dialect
from quantour.files.spreadsheet import check_sheet, with_numbers
from quantour.files.table import TOO_MANY, Chunk, Table
from quantour.files.variables import find_limits, name_gaps
from quantour.files.writing import write_table

Results = Iterator[tuple[Chunk, pd.DataFrame]]


def predict(
    path: Path,
    data: Path | None,
    dialect: Dialect,
    output: Path | None,
    explain: bool,
    **names: list[str],
) -> None:
    """Write the rows of `data` with what the model says of each, a chunk at a time."""
    as_workbook = output is not None and output.suffix.lower() == ".xlsx"
    if output and not as_workbook and inner_suffix(output) in READERS:
        raise ValueError(f"-o {output}: end the name in .csv, .tsv or .xlsx.")
    check_output(output, [".xlsx", TABLE], path, data)
    model = SavedModel.load(path, **names)
    if explain and not hasattr(model.estimator, "explain"):
        raise ValueError("--explain needs a model with a density, such as the default.")
    if data is None and model.x:
        raise ValueError(f"Give a file of new rows with the columns {model.x}.")
    if data is None:
        return write_table([answers(model, pd.DataFrame(index=[0]))], output, dialect.mark)
    with open_table(data, model.x + model.y, dialect, model.y) as table:
        chunks = table.chunks(model.x, strict=False)
        results = _results(model, table, _one_sheet(chunks) if as_workbook else chunks, explain)
        pieces = (_joined(table, *pair, as_workbook) for pair in _aligned(results))
        # The decimal mark is known once some numbers have been read.
        return write_table(itertools.chain([next(pieces)], pieces), output, table.mark)


def _one_sheet(chunks: Iterable[Chunk]) -> list[Chunk]:
    """Read ahead, so that too many rows are refused before any is answered."""
    read, n_rows = [], 0
    for chunk in chunks:
        read.append(chunk)
        check_sheet(n_rows := n_rows + len(chunk.cells))
    return read


def _results(model: SavedModel, table: Table, chunks: Iterable[Chunk], explain: bool) -> Results:
    """Yield each chunk with a line of results for every row, and then count the rows of note."""
    absent = [name for name in model.y if not find_column(table.header, name)]
    readers, n_rows, n_bad, first = model.readers(table.dialect), 0, 0, ""
    notes: collections.Counter[str] = collections.Counter()
    for chunk in chunks:
        if not n_rows and absent and (len(absent) < len(model.y) or not model.x):
            tell(f"{table.path} lacks the responses {absent}, so `inside` is left out.")
        problems = _uneven_rows(table, chunk, model.x)
        text = table.text(chunk, model.x if absent else model.x + model.y)
        rows, faults = table.read(text.drop(list(problems)), readers)
        problems |= {row: f"column {name!r}: {fault}." for row, name, fault in faults[::-1]}
        found, refused = answer_what_can_be(model, rows[~rows.index.isin(problems)], explain)
        problems, rows = problems | refused, rows.loc[found.index]
        n_rows, n_bad = n_rows + len(text), n_bad + len(problems)
        notes.update(_notes(model, rows, found) if len(found) else {})
        if problems and not first:
            first = f"row {min(problems)}, {problems[min(problems)]}"
        yield chunk, found.reindex(text.index).assign(problem=pd.Series(problems, dtype=object))
    if n_bad == n_rows:
        raise ValueError(f"No row of {table.path} could be used; the first is {first}")
    column = _unused("problem", table)
    notes[f"have no results; the column `{column}` says why. The first is {first}"] = n_bad
    for note, count in (+notes).items():
        tell(f"{count:,} of {n_rows:,} rows {note}")


def _notes(model: SavedModel, rows: pd.DataFrame, found: pd.DataFrame) -> dict[str, int]:
    """Count the rows of which each remark holds."""
    limits = find_limits(rows.drop(columns=list(model.labels)))
    notes = {
        "have a censored covariate, which counts as its limit.": limits.filter(model.x)
        .any(axis=1)
        .sum(),
        "lack a covariate, which was imputed.": rows[model.x].isna().any(axis=1).sum(),
        "lie outside the training data (extrapolated).": found["extrapolated"].sum(),
    }
    for name, inside in found.filter(regex=INSIDE).items():
        partial = rows[model.y].isna().any(axis=1) & inside.notna()
        notes["lack a response, and are judged on those that they have."] = partial.sum()
        censored = limits[model.y].any(axis=1) & inside.notna()
        notes["have a censored response, and are inside if any value that it allows is."] = (
            censored.sum()
        )
        notes[f"are outside their region (`{name}` is false)."] = (~inside).sum()
    unjudged = found.filter(regex=INSIDE).isna().any(axis=1)
    if gaps := name_gaps(rows[unjudged].filter(model.y).sort_index()):
        tell(f"`inside` is left empty for missing responses: {gaps}.")
    return notes


def _aligned(results: Results) -> Results:
    """Give every chunk the same columns; one in which no row could be answered has none."""
    waiting, blank = [], None
    for pair in results:
        waiting.append(pair)
        blank = pair[1][:0] if "extrapolated" in pair[1] else blank
        while waiting and blank is not None:
            chunk, found = waiting.pop(0)
            yield chunk, found.reindex(columns=blank.columns).astype(blank.dtypes)


def _uneven_rows(table: Table, chunk: Chunk, covariates: list[str]) -> dict[int, str]:
    """Say what is wrong with each. A short row may have lost any cell, so that is no mere gap."""
    problems = dict.fromkeys(chunk.long, f"it {TOO_MANY}")
    for name in covariates:
        position = table.position(name)
        for row, length in chunk.short.items():
            if length <= position and row in chunk.cells.index:
                problems.setdefault(row, f"it has too few cells to reach column {name!r}.")
    return problems


def _joined(table: Table, chunk: Chunk, results: pd.DataFrame, as_workbook: bool) -> pd.DataFrame:
    """Return the input's cells as they came, and then the results."""
    if chunk.originals is None:
        cells = chunk.cells.apply(with_numbers, mark=table.mark) if as_workbook else chunk.cells
    else:
        cells = chunk.originals.loc[results.index]
        cells = cells if as_workbook else cells.map(shown, mark=table.mark)
    results = results.rename(columns=lambda name: _unused(name, table))
    return pd.concat([cells.set_axis(table.header, axis=1), results], axis=1)


def _unused(name: str, table: Table) -> str:
    return _unused(f"region_{name}", table) if find_column(table.header, name) else name
