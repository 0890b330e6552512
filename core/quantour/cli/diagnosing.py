"""``quantour diagnose``."""

from pathlib import Path

import matplotlib.pyplot as plt

import quantour as qt
from quantour.cli.messages import tell
from quantour.cli.outputs import PICTURES, TABLE, check_output, save_figure
from quantour.cli.saved import SavedModel
from quantour.files.formats import open_table
from quantour.files.settings import Dialect
from quantour.files.variables import numbered_as
from quantour.files.writing import write_table


def diagnose(
    path: Path, data: Path, dialect: Dialect, by: list[str], output: Path | None, **names: list[str]
) -> None:
    """Print where a saved model is off on a file's rows, and write its table or its picture."""
    check_output(output, [*PICTURES, ".xlsx", TABLE], path, data)
    model = SavedModel.load(path, **names)
    with open_table(data, columns := model.x + model.y, dialect, model.y) as table:
        text = table.all_text(columns)
    rows = table.read_all(text, model.readers(dialect), model.y)
    positions = [qt.column_position(name, tuple(model.x), "--by") for name in by]
    with numbered_as(rows.index):
        Y = rows[model.y].to_numpy()
        checks = qt.diagnose(model.estimator, model.query(rows), Y, positions or None)
    overall = checks.table[checks.table["band"] == ""].drop(
        columns=["covariate", "band", "problem"]
    )
    print(overall.to_string(index=False, float_format="{:.3f}".format))
    print("\n".join(checks.problems) or "No problem was found.")
    if output and output.suffix.lower() in PICTURES:
        plt.switch_backend("Agg")
        save_figure(checks.plot()[0, 0].figure, output)
    elif output:
        write_table([checks.table], output)
    if output:
        tell(f"Saved {output}.")
