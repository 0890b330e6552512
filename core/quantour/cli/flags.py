"""The flags that several commands share, and their syntax."""

import csv
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import attrs
from typer import Argument, Option

from quantour.files.dialect import Dialect
from quantour.registry import register_files

COLUMNS, METHOD, FILE = "Columns", "Method", "How the file is written"


def flag(name: str, metavar: str | None, panel: str | None, text: str) -> Any:
    """Declare an option."""
    return Option(*name.split(), metavar=metavar, rich_help_panel=panel, help=text)


Data = Annotated[Path, Argument(help="A CSV, TSV, Excel or Parquet file.")]
Model = Annotated[Path, Argument(help="A model file, from `quantour fit` or qt.save.")]
List = list[str] | None

Y = Annotated[list[str], flag("--y", "A,B", COLUMNS, "The responses.")]
X = Annotated[List, flag("--x", "A,B", COLUMNS, "The covariates: numbers, labels or dates.")]
Categorical = Annotated[
    List, flag("--categorical", "A,B", COLUMNS, "Covariates whose numbers are labels.")
]
Weights = Annotated[str | None, flag("--weights", "A", COLUMNS, "Survey weights.")]
Groups = Annotated[
    str | None, flag("--groups", "A", COLUMNS, "Rows that share a value are never split up.")
]
OtherY = Annotated[
    List, flag("--y", "A,B", COLUMNS, "The responses, if the model knows them by other names.")
]
OtherX = Annotated[
    List, flag("--x", "A,B", COLUMNS, "The covariates, if the model knows them by other names.")
]
DropMissing = Annotated[
    bool,
    flag("--drop-missing", None, COLUMNS, "Leave out rows that lack a response, weight or group."),
]
# Accepted for the scripts that give it: `predict` answers rows that have gaps.
IdleDropMissing = Annotated[bool, Option("--drop-missing", hidden=True)]

Level = Annotated[str, flag("--level", "P,Q", METHOD, "The probability inside each region.")]
Calibrate = Annotated[
    bool, flag("--calibrate/--no-calibrate", None, METHOD, "Guarantee coverage by held-out rows.")
]
KeepRows = Annotated[
    bool,
    flag("--keep-rows", None, METHOD, "Let the stack hold training rows, for smaller regions."),
]
Seed = Annotated[int, flag("--seed", "N", METHOD, "The same seed gives the same result.")]
Plugins = Annotated[
    list[Path] | None, flag("--plugin", "FILE", None, "Run a Python file that registers parts.")
]

DIALECT = {
    "sep": ("CHAR", "Between cells; by default the header shows which."),
    "decimal": ("CHAR", "The decimal mark, '.' or ',', where the numbers do not show it."),
    "thousands": ("CHAR", "The mark between thousands."),
    "encoding": ("NAME", "Such as cp1252; UTF-8, or what a byte-order mark says, by default."),
    "sheet": ("NAME", "The sheet of a workbook."),
    "date_format": ("FORMAT", "Such as %d/%m/%Y, for dates that do not start with the year."),
    "quotes": (None, "Whether quotes enclose cells; by default, unless they enclose rows."),
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a flag for each field of a `Dialect`, in place of ``dialect``, and --plugin."""

    def run(plugin: Plugins, **values: Any) -> None:
        register_files(plugin)
        dialect = Dialect(**{name: values.pop(name) for name in DIALECT})
        command(**values, dialect=dialect)

    parameters = dict(inspect.signature(command).parameters)
    template = parameters.pop("dialect")
    parameters["plugin"] = template.replace(name="plugin", default=None, annotation=Plugins)
    for field in attrs.fields(Dialect):
        metavar, text = DIALECT[field.name]
        name = field.name.replace("_", "-")
        names = f"--{name}" if metavar else f"--{name}/--no-{name}"
        option: Any = Annotated[field.type, flag(names, metavar, FILE, text)]
        parameters[field.name] = template.replace(
            name=field.name, default=field.default, annotation=option
        )
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {name: each.annotation for name, each in parameters.items()}
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    return run


def items(values: List) -> list[str]:
    """Split repeated flags at their commas; double quotes keep a comma inside a name.

    Examples
    --------
    >>> items(['a, "b, c"', "d"])
    ['a', 'b, c', 'd']
    """
    rows = csv.reader(values or (), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def parts(values: List) -> list[str]:
    """Split flags as `items` does, except that what follows ``=`` is one part's argument.

    Examples
    --------
    >>> parts(["c4,fixed_center=1,2", "diagonal"])
    ['c4', 'fixed_center=1,2', 'diagonal']
    """
    found = []
    for names, sign, argument in (value.partition("=") for value in values or ()):
        listed = items([names]) or [""] * bool(sign)
        found += listed[:-1] + [name + sign + argument for name in listed[-1:]]
    return found


def levels(text: str) -> float | list[float]:
    """Read ``--level`` as one probability or a list of different ones."""
    try:
        values = list(dict.fromkeys(float(item) for item in items([text])))
    except ValueError:
        values = []
    if not values or not all(0 < value < 1 for value in values):
        raise ValueError(
            f"--level must lie in the open range (0, 1), as in 0.9 or 0.5,0.9; got {text!r}."
        )
    return values[0] if len(values) == 1 else values


def assignments(values: List, name: str) -> dict[str, str]:
    """Read flags of the form NAME=VALUE."""
    for value in values or ():
        if "=" not in value:
            raise ValueError(f"{name} takes NAME=VALUE; got {value!r}.")
    pairs = (value.split("=", 1) for value in values or ())
    return {key.strip(): text.strip() for key, text in pairs}


def literal(text: str) -> Any:
    """Read a setting as JSON, as Python's True, False or None, or else as a word."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
