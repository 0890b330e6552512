"""``quantour compare``."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from quantour.cli import outputs
from quantour.cli.fitting import arguments
from quantour.cli.messages import tell
from quantour.datasets import Dataset
from quantour.files.atomic import replacing
from quantour.files.spreadsheet import sheet_writer
from quantour.files.variables import Roles, numbered_as
from quantour.studies import Study
from quantour.studies import compare as run_study

SHOWN = ["level", "rank", "method", "coverage", "mean_log_volume", "difference", "standard_error"]


def _to_workbook(study: Study, path: Path) -> None:
    with replacing(path) as stream, sheet_writer(stream) as add_rows:
        add_rows(study.table)


WRITERS: dict[str, Callable[[Study, Path], object]] = {
    ".html": Study.report,
    ".csv": Study.to_csv,
    ".xlsx": _to_workbook,
    ".tex": Study.to_latex,
}


def output_kind(output: Path | None) -> str:
    """Return the kind of file that the name asks for."""
    return outputs.kind_by_suffix(output, tuple(WRITERS)) if output else outputs.TABLE


def compare(
    models: dict[str, Any],
    name: str,
    frame: pd.DataFrame,
    roles: Roles,
    output: Path | None,
    options: dict[str, Any],
) -> None:
    """Run a study on one data set, print its summary, and write it out if asked."""
    X, Y, weights, groups = arguments(frame, roles)
    with numbered_as(frame.index):
        study = run_study(
            models, {name: Dataset(X, Y, sample_weight=weights, groups=groups)}, **options
        )
    failed = study.table[study.table["status"] != "ok"].drop_duplicates("method")
    reasons = [f"{row.method}: {row.reason}" for row in failed.itertuples()]
    if (study.table["status"] != "ok").all():
        raise ValueError(f"No method could run. {reasons[0]}")
    for reason in reasons:
        tell(f"Could not run {reason}")
    print(study.summary()[SHOWN].to_string(index=False, na_rep="", float_format="{:.3f}".format))
    if output:
        WRITERS[output.suffix.lower()](study, output)
        tell(f"Saved {output}.")
