"""A workbook's cell as its number format shows it."""

import datetime
import functools
import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, NamedTuple

from quantour.files.numbers import SIGN

# Quoted or escaped text, a colour or locale in brackets, padding, or a run of one code.
TOKEN = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].|AM/PM|(?<=s)\.0+|([ymdhs])\1*|.', re.IGNORECASE)
# Each reader's computer shows these in its own way, so ISO 8601 stands for them.
LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
CODES = ("yy", "yyyy", "mm", "mmm", "mmmm", "mmmmm", "dd", "ddd", "dddd", "hh", "ss", "am/pm")
STRFTIME = {code: f"%{letter}" for code, letter in zip(CODES, "yYmbBbdaAHSp", strict=True)}


class Formatted(NamedTuple):
    """A cell's value and its number format."""

    value: Any
    code: str = "General"


def shown(cell: Formatted, mark: str = ".") -> str:
    """Return a code, a percentage or a date as it is shown, and any other number in full.

    Examples
    --------
    >>> day = datetime.datetime(2024, 1, 31)
    >>> [shown(Formatted(*cell)) for cell in [(7, "000"), (0.12, "0%"), (day, "d mmm yy")]]
    ['007', '12%', '31 Jan 24']
    """
    value, code = cell
    if isinstance(value, datetime.date | datetime.time) and code != "General":
        return _date(value, _tokens(LOCAL_DATES.get(code, code)))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        clock = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}"
        return f"{clock}:{seconds:02}" if "s" in code else clock
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    tokens = _tokens(code)
    if "%" in tokens:
        places = "".join(tokens).partition(".")[2].count("0")
        percent = (Decimal(repr(value)) * 100).scaleb(places).to_integral_value(ROUND_HALF_UP)
        return f"{percent.scaleb(-places):.{places}f}%".replace(".", mark)
    if value >= 0 and value % 1 == 0 and tokens.count("0") > 1 and not set(tokens) & set(".,#?eE"):
        digits = str(int(value)).zfill(tokens.count("0"))
        n_first = len(digits) - tokens.count("0") + 1
        pieces = iter([digits[:n_first], *digits[n_first:]])
        return "".join(next(pieces) if token == "0" else _literal(token) for token in tokens)
    return sign_shown(code) + in_full(value, mark)


def sign_shown(code: str) -> str:
    """Return the sign with which a format shows its number as a limit, if it does.

    Examples
    --------
    >>> sign_shown('"< "0.0'), sign_shown('[<3]"low";0.0')
    ('<', '')
    """
    found = re.match(SIGN, re.sub(r'["\\]', "", code))
    return found[0].strip() if found else ""


def in_full(value: float, mark: str) -> str:
    """Return a number with all its digits."""
    return str(int(value) if value % 1 == 0 else value).replace(".", mark)


@functools.cache
def _tokens(code: str) -> tuple[str, ...]:
    """Split the first section of a format; the others are for negative numbers, zero and text."""
    tokens = [match[0] for match in TOKEN.finditer(code)] + [";"]
    return tuple(tokens[: tokens.index(";")])


def _literal(token: str) -> str:
    return "" if token[0] in "[_*" else token[1:] if token[0] == "\\" else token.strip('"')


def _date(value: datetime.date | datetime.time, tokens: tuple[str, ...]) -> str:
    units = [token[0].lower() for token in tokens if token[0] in "ymdhsYMDHS"]
    table = STRFTIME | ({"hh": "%I"} if "AM/PM" in map(str.upper, tokens) else {})
    pieces, n_units = [], 0
    for token in tokens:
        code = token.lower()
        form = table.get(code * 2 if len(code) == 1 else code)
        # An "m" is minutes after hours or before seconds, and otherwise the month.
        if form == "%m" and ("h" in units[:n_units][-1:] or "s" in units[n_units + 1 :][:1]):
            form = "%M"
        n_units += code[0] in "ymdhs"
        if form:
            pieces.append(value.strftime(form).removeprefix("0" * (len(code) == 1)))
        else:
            fraction = value.strftime(".%f")[: len(code)]
            pieces.append(fraction if code.startswith(".0") else _literal(token))
    return "".join(pieces)
