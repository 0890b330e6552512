"""``quantour compare``."""

from pathlib import Path
from typing import Any

import quantour as qt
from quantour.cli.fitting import read_data
from quantour.cli.flags import Goal
from quantour.cli.messages import tell
from quantour.cli.methods import allow_rows, by_name
from quantour.cli.outputs import check_output
from quantour.files.variables import numbered_as
from quantour.files.writing import write_table

SHOWN = ["level", "rank", "method", "coverage", "mean_log_volume", "difference", "standard_error"]
WRITERS: dict[str, Any] = {
    ".html": qt.Study.report,
    **dict.fromkeys((".csv", ".xlsx"), lambda study, path: write_table([study.table], path)),
    ".tex": qt.Study.to_latex,
}


def compare(
    data: Path,
    output: Path | None,
    methods: list[str],
    goal: Goal,
    keep_rows: bool,
    options: dict[str, Any],
    **reading: Any,
) -> None:
    """Run a study on one data set, print its summary, and write it out if asked."""
    check_output(output, list(WRITERS), data)
    roles = reading["roles"]
    models = {name: allow_rows(by_name(name, goal, roles), keep_rows) for name in methods}
    given = read_data(data, **reading)
    with numbered_as(given.Y.index):
        study = qt.compare(models, {data.stem: given}, **options)
    failed = study.table[study.table["status"] != "ok"]
    for row in failed.drop_duplicates("method").itertuples():
        if len(failed) == len(study.table):
            raise ValueError(f"No method could run. {row.method}: {row.reason}")
        tell(f"Could not run {row.method}: {row.reason}")
    print(study.summary()[SHOWN].to_string(index=False, na_rep="", float_format="{:.3f}".format))
    if output:
        WRITERS[output.suffix.lower()](study, output)
        tell(f"Saved {output}.")
