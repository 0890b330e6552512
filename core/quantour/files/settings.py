"""What a user says about a file: how it is written, and which columns play which part."""

import codecs
from typing import NamedTuple

import attrs


def _separator(sep: str | None) -> str | None:
    return "\t" if sep in ("tab", r"\t") else sep


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown; try cp1252 or utf-16.") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


class Condition(NamedTuple):
    """What a row's cell in one column must be, such as ``age>=50`` or ``site=a,b``."""

    name: str
    sign: str
    values: list[str]

    def __str__(self) -> str:
        return self.name + self.sign + ",".join(self.values)


@attrs.frozen
class Dialect:
    """The settings behind the flags of the same names. What is None, the file decides."""

    sep: str | None = attrs.field(default=None, converter=_separator)
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = attrs.field(default=None, converter=attrs.converters.optional(_codec))
    sheet: str | None = None
    date_format: str | None = None
    quotes: bool | None = None
    no_totals: bool = False
    where: tuple[Condition, ...] = ()

    def __attrs_post_init__(self) -> None:
        for flag, mark in (("--sep", self.sep), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum()):
                raise ValueError(f"{flag} must be one character, such as ','; got {mark!r}.")
        if self.thousands and self.thousands == self.decimal:
            raise ValueError("--thousands and --decimal must differ.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(f"--date-format is written like %d/%m/%Y; got {self.date_format!r}.")

    @property
    def stated_mark(self) -> str | None:
        """The decimal mark, if the flags leave only one."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")

    @property
    def mark(self) -> str:
        """The decimal mark."""
        return self.stated_mark or "."


@attrs.frozen
class Roles:
    """Which columns play which part; the settings behind the flags of the same names."""

    y: list[str]
    x: list[str]
    categorical: list[str]
    weights: str | None = None
    groups: str | None = None
    predictions: list[str] = attrs.Factory(list)

    def __attrs_post_init__(self) -> None:
        modelled = [name.casefold() for name in self.y + self.covariates]
        for name in self.y + self.covariates:
            if modelled.count(name.casefold()) > 1:
                raise ValueError(
                    f"The column {name!r} is given twice in --y, --x and --predictions."
                )
        for name in self.categorical:
            if name not in self.x:
                raise ValueError(f"--categorical {name!r} is not one of --x {self.x}.")
        if not self.y:
            raise ValueError("--y needs the name of at least one column.")
        if self.predictions and len(self.predictions) != len(self.y):
            raise ValueError(f"--predictions needs one column for each of --y {self.y}, in order.")

    @property
    def covariates(self) -> list[str]:
        """The columns of X."""
        return [name for name in self.x if name not in self.predictions] + self.predictions

    @property
    def required(self) -> list[str]:
        """The columns that may have no gaps."""
        others = [name for name in (self.weights, self.groups) if name]
        return list(dict.fromkeys(self.predictions + others))

    @property
    def names(self) -> list[str]:
        """Every column that is used."""
        return list(dict.fromkeys(self.y + self.x + self.required))
