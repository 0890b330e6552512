"""The flags that several commands share, and their syntax."""

import contextlib
import csv
import functools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs
import rich_click as click

from quantour.files.settings import Condition, Dialect, Roles
from quantour.registry import register_files

COLUMNS, METHOD, FILE = "Rows and columns", "Method", "How the file is written"
LONG = "A long file of times and values"
PATH = click.Path(path_type=Path, readable=False)


@attrs.frozen
class Goal:
    """What the regions must do, whatever the method: the flags of the same names."""

    level: str
    calibrate: bool
    confidence: float | None
    band: bool
    sides: list[str]
    of: list[str]
    online: bool
    delay: int | None


def items(values: Sequence[str]) -> list[str]:
    """Split repeated flags at their commas; double quotes keep a comma inside a name.

    Examples
    --------
    >>> items(['a, "b, c"', "d"])
    ['a', 'b, c', 'd']
    """
    rows = csv.reader(values, skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def parts(values: Sequence[str]) -> list[str]:
    """Split flags as `items` does, except that what follows ``=`` is one part's argument.

    Examples
    --------
    >>> parts(["c4,fixed_center=1,2", "diagonal"])
    ['c4', 'fixed_center=1,2', 'diagonal']
    """
    found = []
    for names, sign, argument in (value.partition("=") for value in values):
        listed = items([names]) or [""] * bool(sign)
        found += listed[:-1] + [name + sign + argument for name in listed[-1:]]
    return found


def levels(text: str) -> float | list[float]:
    """Read ``--level`` as one probability or a list of different ones."""
    with contextlib.suppress(ValueError):
        values = list(dict.fromkeys(float(item) for item in items([text])))
        if values and all(0 < value < 1 for value in values):
            return values[0] if len(values) == 1 else values
    raise ValueError(f"--level must lie in the open range (0, 1), as in 0.5,0.9; got {text!r}.")


def assignments(values: Sequence[str]) -> dict[str, str]:
    """Read flags of the form NAME=VALUE."""
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"it takes NAME=VALUE; got {value!r}.")
    return {key.strip(): text.strip() for key, text in (value.split("=", 1) for value in values)}


def conditions(values: Sequence[str]) -> tuple[Condition, ...]:
    """Read flags such as ``age>=50`` and ``site=a,b``."""
    found = []
    for value in values:
        match = re.fullmatch("(.+?)(==|!=|<=|>=|=|<|>)(.*)", value)
        if not match or not items([match[3]]):
            raise click.BadParameter(f"it takes NAME=A,B, or one of != < <= > >=; got {value!r}.")
        found.append(Condition(match[1].strip(), match[2].replace("==", "="), items([match[3]])))
    return tuple(found)


def alternatives(values: Sequence[str]) -> dict[str, list[str]]:
    """Read flags of the form NAME=A,B. A comma inside square brackets belongs to its value.

    Examples
    --------
    >>> alternatives(["k=50,100", "k=[1,2]"])
    {'k': ['50', '100', '[1,2]']}
    """
    found: dict[str, list[str]] = {}
    for value in values:
        ((key, text),) = assignments([value]).items()
        found.setdefault(key, []).extend(map(str.strip, re.split(r",(?![^[]*\])", text)))
    return found


def literal(text: str) -> Any:
    """Read a setting as JSON, as Python's True, False or None, or else as a word."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def flag(usage: str, panel: str | None, text: str, split: Any = None, **settings: Any) -> Any:
    """Declare a flag as its help shows it. If a function splits its values, it may be repeated."""
    names = [word for word in usage.split() if word.startswith("-")]
    settings |= {"metavar": usage.split()[-1]} if usage.split() != names else {"is_flag": True}
    if split:
        settings |= {"multiple": True, "callback": lambda _, __, values: split(values)}
    return click.option(*names, panel=panel, help=text, show_default=True, **settings)


def output(text: str, **settings: Any) -> Any:
    """Declare ``-o``."""
    return flag("--output -o FILE", None, text, type=PATH, **settings)


def together(*flags: Any) -> Callable[[Any], Any]:
    """Declare several flags and arguments at once."""
    return lambda command: functools.reduce(lambda so_far, add: add(so_far), flags[::-1], command)


def gathered(cls: Any, *flags: Any) -> Callable[[Any], Any]:
    """Declare the flags that fill the fields of a class. The command gets the instance."""

    def gather(command: Any) -> Any:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            instance = cls(**{field.name: values.pop(field.name) for field in attrs.fields(cls)})
            command(**values, **{cls.__name__.lower(): instance})

        return run

    return together(*flags, gather)


def _from_a_long_file(command: Any) -> Any:
    """Give a command the roles of the rows that are cut from a long file, if it is one."""

    @functools.wraps(command)
    def run(**values: Any) -> None:
        names = ("time", "horizon", "step", "lags", "start", "series")
        given = {name: values.pop(name) for name in names}
        if any(value is not None for value in given.values()):
            from quantour.files.long import wide_roles

            values |= {"roles": wide_roles(values["roles"], **given), "drop_missing": True}
        command(**values)

    return run


drop_missing = flag("--drop-missing", COLUMNS, "Drop rows with a gap in anything but a covariate.")
plugin = flag(
    "--plugin FILE",
    None,
    "Run a Python file that registers parts.",
    register_files,
    type=PATH,
    expose_value=False,
)
training = together(
    click.argument("data", type=PATH, help="A CSV, TSV, Excel or Parquet file."),
    gathered(
        Roles,
        flag("--y A,B", COLUMNS, "The responses.", items, required=True),
        flag("--x A,B", COLUMNS, "The covariates: numbers, labels or dates.", items),
        flag("--categorical A,B", COLUMNS, "Covariates whose numbers are labels.", items),
        flag("--weights A", COLUMNS, "Survey weights."),
        flag("--groups A", COLUMNS, "Rows that share a value are never split up."),
        flag("--predictions A,B", COLUMNS, "Your own model's, in the order of --y.", items),
    ),
    flag("--time A", LONG, "The column of times."),
    flag("--horizon N", LONG, "How many steps ahead each row's outcomes go.", type=int),
    flag("--step N", LONG, "The steps between rows; by default the horizon.", type=int),
    flag("--lags N", LONG, "Past values in a row; the horizon, or 0 with predictions.", type=int),
    flag("--start TIME", LONG, "When a row starts, such as 06:00; by default midnight."),
    flag("--series A", LONG, "The column that names each of several series."),
    _from_a_long_file,
    drop_missing,
    plugin,
    gathered(
        Goal,
        flag("--level P,Q", METHOD, "The probability inside each region.", default="0.9"),
        flag("--calibrate/--no-calibrate", METHOD, "Guarantee coverage on new rows.", default=True),
        flag("--confidence P", METHOD, "Cover the level with this probability.", type=float),
        flag("--band", METHOD, "Give limits for each response, which hold all at once."),
        flag("--sides A=SIDE", METHOD, "A band's limits: upper, lower or both.", items),
        flag("--of WHAT", METHOD, "Limits for the sum, mean, max or min, or for A=2,B=-1.", items),
        flag("--online", METHOD, "For rows in time order: follow the latest outcomes."),
        flag("--delay N", METHOD, "Rows until an outcome is known, if not as they show.", type=int),
    ),
    flag("--keep-rows", METHOD, "Let the stack hold training rows, for smaller regions."),
    flag("--seed N", METHOD, "The same seed gives the same result.", default=0),
)
saved_model = together(
    click.argument("path", metavar="MODEL", type=PATH, help="From `quantour fit` or qt.save."),
    flag("--y A,B", COLUMNS, "The responses, if the model knows them by other names.", items),
    flag("--x A,B", COLUMNS, "The covariates, if the model knows them by other names.", items),
    plugin,
)
dialect = gathered(
    Dialect,
    flag("--where A=VALUE", COLUMNS, "Use only these rows; also != < <= > >=.", conditions),
    flag("--sep CHAR", FILE, "Between cells; by default the header shows which."),
    flag("--decimal CHAR", FILE, "Where the numbers do not show it.", type=click.Choice(".,")),
    flag("--thousands CHAR", FILE, "The mark between thousands."),
    flag("--encoding NAME", FILE, "Such as cp1252; by default UTF-8, or a byte-order mark's."),
    flag("--sheet NAME", FILE, "The sheet of a workbook."),
    flag("--date-format FORMAT", FILE, "Such as %d/%m/%Y, unless dates start with the year."),
    flag("--quotes/--no-quotes", FILE, "Whether quotes enclose cells.", default=None),
    flag("--no-totals", FILE, "Every row is an observation, even if it looks like a summary."),
)
