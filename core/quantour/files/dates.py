"""From text cells to dates. The order of day and month is never guessed."""

import re

import pandas as pd

from quantour.files.cells import MAX_NUMBERED_LABELS, Parsed, is_missing
from quantour.files.settings import Dialect
from quantour.inputs.dates import compact_dates

# Fewer numbers may look like 20240131 by chance.
FEWEST_COMPACT = 5
TIME = "(?:[ T][0-9]{1,2}[:.][0-9]{2}.*)?"
ZONED = "[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:. ]+(?:Z|[-+][0-9:]{2,5})"
YEAR_MONTH = "[0-9]{4}-(?:0[1-9]|1[0-2])"
ISO = f"[0-9]{{4}}[-/][0-9]{{1,2}}[-/][0-9]{{1,2}}{TIME}|{YEAR_MONTH}"
IN_FIGURES = "|".join(
    f"(?:[0-9]{{4}}|[0-3]?[0-9]){mark}[0-3]?[0-9]{mark}[0-9]{{1,4}}" for mark in ("-", "/", r"\.")
)
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
IN_WORDS = (
    f"(?:[a-zA-Z]+,? )?(?:[0-3]?[0-9][-. ]*{MONTH}|{MONTH} [0-3]?[0-9](?:st|nd|rd|th)?)"
    "[-, ]+[0-9]{2,4}"
)


def holds_dates(cells: pd.Series, dialect: Dialect) -> bool:
    """Tell whether a tidy column is meant as dates, even if some cannot be read as such."""
    values = cells.drop_duplicates()
    values = values[~is_missing(values)]
    dated = values.str.fullmatch(f"(?:{IN_FIGURES}){TIME}")
    if dialect.date_format:
        dated |= _parse(values, dialect.date_format).notna()
    if len(values) > MAX_NUMBERED_LABELS:
        # A few of these serve as labels: seasons such as 2010-11, or the waves of a survey.
        dated |= values.str.fullmatch(f"(?:{YEAR_MONTH}|{IN_WORDS}{TIME})")
    compact = len(values) >= FEWEST_COMPACT and _compact(values) is not None
    return compact or bool(2 * dated.sum() > len(values))


def to_dates(cells: pd.Series, dialect: Dialect) -> Parsed:
    """Read a tidy column of dates in the stated format, or else with the year first."""
    values = _parse(cells.where(cells.str.fullmatch(f"(?:{ISO})")), "ISO8601")
    zoned = cells.where(cells.str.fullmatch(ZONED))
    if dialect.date_format:
        stated = _parse(cells, dialect.date_format)
        values = stated.fillna(values)
        if re.search("%[zZ]", dialect.date_format):
            zoned = zoned.mask(
                stated.notna(),
                cells[stated.notna()].map(
                    lambda cell: pd.to_datetime(cell, format=dialect.date_format).isoformat()
                ),
            )
    elif (compact := _compact(cells[values.isna() & ~is_missing(cells)])) is not None:
        values = values.fillna(compact)
    bad = cells[values.isna() & ~is_missing(cells) & (cells != "NaT")]
    if zoned.notna().any():
        # A time keeps its offset, which tells the local clock.
        values = values.astype(str).astype(object).mask(zoned.notna(), zoned).where(values.notna())
    why = (
        f"is not a date of the form {dialect.date_format or 'YYYY-MM-DD'}; correct it, or give "
        "its --date-format, such as %d/%m/%Y or %m/%d/%Y"
    )
    return Parsed(values, dict.fromkeys(bad, why))


def _compact(cells: pd.Series) -> pd.Series | None:
    dates = compact_dates(cells.to_numpy(object))
    return None if dates is None else pd.Series(dates.as_unit("us"), cells.index)


def _parse(cells: pd.Series, form: str) -> pd.Series:
    try:
        dates = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
    except ValueError as error:
        raise ValueError(f"--date-format {form!r} cannot be used: {error}.") from None
    return dates.dt.tz_localize(None).astype("datetime64[us]")
