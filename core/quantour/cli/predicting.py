"""``quantour predict``."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import attrs
import pandas as pd

from quantour.cli import outputs
from quantour.cli.answers import answer_what_can_be, answers
from quantour.cli.messages import tell
from quantour.cli.saved import SavedModel
from quantour.files.atomic import replacing
from quantour.files.chunks import Chunk
from quantour.files.compression import inner_name, through_compression
from quantour.files.dialect import Dialect
from quantour.files.formats import READERS
from quantour.files.number_formats import shown
from quantour.files.spreadsheet import sheet_writer, with_numbers
from quantour.files.table import TOO_MANY, Table, open_table
from quantour.files.variables import name_gaps
from quantour.files.writing import csv_bytes

Writer = Callable[[pd.DataFrame, str], None]
"""Takes rows of the output, and the decimal mark of the input."""


def output_kind(output: Path | None) -> str:
    """Return the kind of file that the name asks for."""
    if output and output.suffix.lower() == ".xlsx":
        return outputs.WORKBOOK
    if output and inner_name(output).suffix.lower() in READERS:
        raise ValueError(f"-o {output}: end the name in .csv, .tsv or .xlsx.")
    return outputs.TABLE


def predict(model: SavedModel, data: Path | None, dialect: Dialect, output: Path | None) -> None:
    """Write the rows of `data` with what the model says of each, a chunk at a time."""
    if data is None and model.x:
        raise ValueError(f"Give a file of new rows with the columns {model.x}.")
    if data is None:
        with _writer(output) as write:
            write(answers(model, pd.DataFrame(index=[0])), dialect.mark)
        return
    as_workbook, tally = output_kind(output) == outputs.WORKBOOK, Tally()
    with open_table(data, model.x + model.y, dialect) as table, _writer(output) as write:
        for chunk, results in _results(model, table, tally):
            cells = _as_they_came(chunk, table.dialect.mark, as_workbook)
            results = results.rename(columns=lambda name: _unused(name, table))
            both = pd.concat([cells.set_axis(table.header, axis=1), results], axis=1)
            write(both, table.dialect.mark)
        if tally.n_bad == tally.n_rows:
            raise ValueError(f"No row of {data} could be used; the first is {tally.first_problem}")
    tally.report(_unused("problem", table))


@attrs.define
class Tally:
    """How many rows there were of each sort."""

    n_rows: int = 0
    n_bad: int = 0
    n_with_gaps: int = 0
    n_extrapolated: int = 0
    first_problem: str = ""

    def add(self, results: pd.DataFrame, X: pd.DataFrame) -> None:
        """Count a chunk's results, and the gaps in the covariates of its answered rows."""
        problems = results["problem"].dropna()
        self.n_rows += len(results)
        self.n_bad += len(problems)
        self.n_with_gaps += X.isna().any(axis=1).sum()
        self.n_extrapolated += results["extrapolated"].sum()
        if len(problems) and not self.first_problem:
            self.first_problem = f"row {problems.index[0]}, {problems.iloc[0]}"

    def report(self, problem_column: str) -> None:
        """Say it on standard error."""
        notes = {
            "lack a covariate, which was imputed.": self.n_with_gaps,
            "lie outside the training data (extrapolated).": self.n_extrapolated,
            f"have no results; the column `{problem_column}` says why. The first is "
            f"{self.first_problem}": self.n_bad,
        }
        for note, count in notes.items():
            if count:
                tell(f"{count:,} of {self.n_rows:,} rows {note}")


def _results(model: SavedModel, table: Table, tally: Tally) -> Iterator[tuple[Chunk, pd.DataFrame]]:
    """Yield each chunk with a line of results for every one of its rows."""
    absent = [name for name in model.y if not table.has(name)]
    for name in model.x:
        table.position(name)
    if absent and (len(absent) < len(model.y) or not model.x):
        tell(f"{table.path} lacks the responses {absent}, so `inside` is left out.")
    for chunk in table.chunks():
        rows, unreadable = _read(model, table, chunk, model.x if absent else model.x + model.y)
        found, refused = answer_what_can_be(model, rows)
        if not absent and (gaps := name_gaps(rows.loc[found.index, model.y])):
            tell(f"`inside` is left empty for missing responses: {gaps}.")
        results = found.reindex(chunk.cells.index).assign(problem=_first_of([unreadable, refused]))
        tally.add(results, rows.loc[found.index, model.x])
        yield chunk, results


def _read(
    model: SavedModel, table: Table, chunk: Chunk, names: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the rows that can be read, and what is wrong with the others."""
    problems = [pd.Series(f"it {TOO_MANY}", table.long_rows(chunk))]
    if chunk.lengths is not None:
        # Such a row may have lost a cell anywhere, so it is not taken for one with a gap.
        for name in model.x:
            short = chunk.lengths.index[chunk.lengths <= table.position(name)]
            problems.append(pd.Series(f"it has too few cells to reach column {name!r}.", short))
    text, columns = table.text(chunk, names).drop(_first_of(problems).index), {}
    for name, reader in model.readers(table, text).items():
        columns[name], bad = reader(text[name])
        problems.append(f"column {name!r}: " + bad.astype(object))
    first = _first_of(problems)
    return pd.DataFrame(columns, text.index).drop(first.index, errors="ignore"), first


def _first_of(problems: Iterable[pd.Series]) -> pd.Series:
    """Return one problem for each row that has any."""
    joined = pd.concat([each.astype(object) for each in problems])
    return joined[~joined.index.duplicated()]


def _as_they_came(chunk: Chunk, mark: str, as_workbook: bool) -> pd.DataFrame:
    if chunk.originals is not None:
        return chunk.originals if as_workbook else chunk.originals.map(shown, mark=mark)
    return chunk.cells.apply(with_numbers, mark=mark) if as_workbook else chunk.cells


@contextlib.contextmanager
def _writer(output: Path | None) -> Iterator[Writer]:
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if output_kind(output) == outputs.WORKBOOK:
            add_rows = stack.enter_context(sheet_writer(stream))
            yield lambda rows, mark: add_rows(rows)
            return
        plain = stack.enter_context(through_compression(stream, output, "wb")) if output else stream
        tabbed = output is not None and inner_name(output).suffix.lower() == ".tsv"
        first_mark = None

        def write(rows: pd.DataFrame, mark: str) -> None:
            nonlocal first_mark
            header, first_mark = first_mark is None, first_mark or mark
            # Where commas are decimal, spreadsheets expect semicolons between cells.
            sep = "\t" if tabbed else ";" if first_mark == "," else ","
            plain.write(csv_bytes(rows, sep, first_mark, header))

        yield write
        stream.flush()


def _unused(name: str, table: Table) -> str:
    return _unused(f"region_{name}", table) if table.has(name) else name
