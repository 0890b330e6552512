"""``quantour compare``."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.base import clone

import quantour as qt
from quantour.cli.fitting import describe_responses, read_data, refusal
from quantour.cli.flags import Goal
from quantour.cli.messages import tell
from quantour.cli.methods import allow_rows, build, by_name, configure, owners_of
from quantour.cli.outputs import check_output
from quantour.files.variables import numbered_as
from quantour.files.writing import write_table
from quantour.studies.columns import MEASURES, TRUTH_COLUMNS

WRITERS: dict[str, Any] = {
    ".html": qt.Study.report,
    **dict.fromkeys((".csv", ".xlsx"), lambda study, path, **_: write_table([study.table], path)),
    ".tex": qt.Study.to_latex,
}


def compare(
    data: Path,
    output: Path | None,
    methods: list[str],
    goal: Goal,
    constraints: list[str],
    settings: dict[str, list[str]],
    metric: str,
    baseline: str | None,
    keep_rows: bool,
    options: dict[str, Any],
    **reading: Any,
) -> None:
    """Run a study on one data set, print its summary, and write it out if asked."""
    check_output(output, list(WRITERS), data)
    roles = reading["roles"]
    models = {name: by_name(name, goal, roles) for name in methods}
    for text in constraints:
        models[text] = build(goal, roles, constraints=re.split(r"\+(?=[^\d.])", text))
    models = {name: allow_rows(model, keep_rows) for name, model in _varied(models, settings)}
    qt.check_choice(metric, "--metric", [name for name in MEASURES if name not in TRUTH_COLUMNS])
    if baseline is not None:
        qt.check_choice(baseline, "--baseline", list(models))
    given = read_data(data, **reading)
    refused = {name: reason for name in models if (reason := refusal(models[name], given.Y))}
    for name, reason in refused.items():
        if name == baseline or len(refused) == len(models):
            raise ValueError(f"Could not run {name}: {reason}")
    for line in (
        *describe_responses(given.Y),
        *map("Could not run {}: {}".format, refused, refused.values()),
    ):
        tell(line)
    models = {name: model for name, model in models.items() if name not in refused}
    with numbered_as(given.Y.index):
        study = qt.compare(models, {data.stem: given}, **options)
    failed = study.table[study.table["status"] != "ok"]
    for row in failed.drop_duplicates("method").itertuples():
        if len(failed) == len(study.table):
            raise ValueError(f"No method could run. {row.method}: {row.reason}")
        tell(f"Could not run {row.method}: {row.reason}")
    shown = ["level", "rank", "method", "coverage", metric, "difference", "standard_error"]
    summary = study.summary(metric, baseline)[[*dict.fromkeys(shown), "p_value"]]
    print(summary.to_string(index=False, na_rep="", float_format="{:.3f}".format))
    if output:
        WRITERS[output.suffix.lower()](study, output, metric=metric, baseline=baseline)
        tell(f"Saved {output}.")


def _varied(models: dict[str, Any], settings: dict[str, list[str]]) -> Iterator[tuple[str, Any]]:
    """Yield a named copy of each model for each combination of the settings that it has."""
    for key in settings:
        if not any(owners_of(model, key) for model in models.values()):
            raise ValueError(f"--set {key}: none of {', '.join(models)} has that setting.")
    for name, model in models.items():
        keys = [key for key in settings if owners_of(model, key)]
        for values in itertools.product(*(settings[key] for key in keys)):
            chosen = dict(zip(keys, values, strict=True))
            words = [name, *(f"{key}={value}" for key, value in chosen.items())]
            yield " ".join(words), configure(clone(model), chosen, None)
