"""The regular steps that a series' times lie on, and the steps at which its rows start."""

import datetime
import math
import numbers
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from quantour.arrays import Indices

# Times that fill less than this share of a calendar are not on it.
SPARSEST = 0.05
DAY = pd.Timedelta(days=1)
# Only over so many weeks does a weekday's absence show a day off.
FEWEST_WEEKS = 3


class Steps(NamedTuple):
    """A calendar of n steps, and the one after them.

    Attributes
    ----------
    labels : index of length n + 1
    places : (n + 1,) array of int
        Each step's place among the series' times, or -1 for a gap.
    clock : index or None
        If the times are dates, the local times of the first steps at least, with their frequency.
    """

    labels: pd.Index
    places: Indices
    clock: pd.DatetimeIndex | None = None


def number_steps(times: pd.Index) -> Steps:
    """Return the steps of sorted, distinct numbers or durations."""
    usual = _usual_step(times)
    counts = np.asarray((times - times[0]) / usual)
    if (uneven := np.abs(counts - counts.round()) > 1e-3).any():
        raise _uneven(usual, times[uneven.argmax()])
    places = np.full(round(counts[-1]) + 2, -1)
    places[counts.round().astype(int)] = range(len(times))
    labels = pd.Index(times[0] + usual * np.arange(len(places)))
    return Steps(labels.where(places < 0, times[places]), places)


def period_steps(times: pd.PeriodIndex) -> Steps:
    """Return the steps of sorted, distinct periods."""
    labels = pd.period_range(times[0], times[-1] + 1, freq=times.freq)
    clock = pd.DatetimeIndex(labels.to_timestamp(), freq="infer")
    return Steps(labels, times.get_indexer(labels), clock)


def date_steps(
    times: pd.DatetimeIndex, clock: pd.DatetimeIndex, rule: pd.DateOffset | None, step: int
) -> Steps:
    """Return the steps of sorted, distinct dates, whose own frequency is `rule` if they have one.

    Steps follow the local clock if rows are whole days apart, and otherwise the time that passes.
    """
    if rule is None:
        try:
            rule = _infer_rule(clock.unique().sort_values())
        except ValueError:
            if times.tz is None:
                raise
            return _elapsed_steps(times, clock, _infer_rule(times.tz_convert(None)))
    length, on_clock = _length(rule), _clock_steps(times, clock, rule)
    fits_clock = np.isin(range(len(times)), on_clock.places) | clock.duplicated()
    if times.tz is None or (fits_clock.all() and not (length and step * length % DAY)):
        return on_clock
    elapsed = _elapsed_steps(times, clock, rule)
    return elapsed if times.isin(elapsed.labels).all() else on_clock


def first_origin(steps: Steps, earliest: int, step: int, start: object) -> int:
    """Return the first step from `earliest` at which a row starts."""
    clock = steps.clock
    length = None if clock is None else _length(clock.freq)
    in_a_day = DAY // length if length and DAY % length == pd.Timedelta(0) else 1
    if start is None and (in_a_day == 1 or step % in_a_day):
        return earliest
    if clock is None:
        raise ValueError("start is a time of day or a date, but series has no dates.")
    moment = _read_start(0 if start is None else start)
    if isinstance(moment, pd.Timedelta):
        moment, step = clock[0].normalize() + moment, math.gcd(step, in_a_day)
    elif moment.tz is not None:
        moment = moment.tz_convert(getattr(steps.labels, "tz", None) or moment.tz).tz_localize(None)
    if length:
        place = math.ceil((moment - clock[0]) / length)
    else:
        between = pd.date_range(*sorted([moment, clock[0]]), freq=clock.freq)
        place = (between < max(moment, clock[0])).sum() * (1 if moment > clock[0] else -1)
    return earliest + int(place - earliest) % step


def _read_start(start: object) -> pd.Timedelta | pd.Timestamp:
    """Return a time of day as the time since midnight, and a date as such."""
    try:
        if isinstance(start, numbers.Real) and 0 <= float(start) < 24:
            return pd.Timedelta(hours=float(start))
        if isinstance(start, datetime.time) or re.fullmatch(r"\d\d?:\d\d(:\d\d)?", str(start)):
            moment = pd.Timestamp(f"2000-01-01 {start}")
            return moment - moment.normalize()
        return pd.Timestamp(pd.to_datetime(str(start), format="ISO8601"))
    except ValueError:
        raise ValueError(
            f"start must be a time of day, such as '06:00', or a date, such as '2024-01-01'; got "
            f"{start!r}."
        ) from None


def _elapsed_steps(times: pd.DatetimeIndex, clock: pd.DatetimeIndex, rule: pd.DateOffset) -> Steps:
    labels = _run(times, rule)
    return Steps(labels, times.get_indexer(labels), pd.date_range(clock[0], periods=2, freq=rule))


def _clock_steps(times: pd.DatetimeIndex, clock: pd.DatetimeIndex, rule: pd.DateOffset) -> Steps:
    """Read an hour that comes twice the first time, and one that is skipped as the next."""
    grid = _run(clock, rule)
    if times.tz is None:
        labels = grid
    elif times.tz_localize(None).equals(clock):
        labels = grid.tz_localize(times.tz, np.full(len(grid), True), pd.Timedelta(hours=1))
    else:
        offsets = pd.Series(clock - times.tz_localize(None), clock)[~clock.duplicated()]
        labels = (grid - offsets.sort_index().reindex(grid, method="ffill").array).tz_localize(
            "UTC"
        )
    return Steps(labels, times.get_indexer(labels), grid)


def _run(dates: pd.DatetimeIndex, rule: pd.DateOffset) -> pd.DatetimeIndex:
    """Return the dates of a rule from the first of these to the one after the last."""
    return pd.date_range(dates.min(), dates.max() + rule, freq=rule, unit=dates.unit)


def _length(rule: pd.DateOffset) -> pd.Timedelta | None:
    """Return the time from one step to the next, if that is under a day and never varies."""
    length = pd.Timedelta(rule) if isinstance(rule, pd.offsets.Tick) else DAY
    return length if length < DAY else None


def _infer_rule(dates: pd.DatetimeIndex) -> pd.DateOffset:
    """Return the frequency of the shortest regular run that holds these dates."""
    usual = _usual_step(dates)
    days, months = (round(usual / pd.Timedelta(days=length)) for length in (1, 30.44))
    rules: list[object] = [usual]
    if 0 < days < 5:
        rules.append("B")
        if dates[-1] - dates[0] >= 7 * FEWEST_WEEKS * DAY:
            rules.append(pd.offsets.CDay(weekmask=np.isin(range(7), dates.day_of_week).tolist()))
    if months:
        rules += [pd.DateOffset(months=months), *(f"{months}{end}" for end in ("ME", "BME", "BMS"))]
    runs = (pd.date_range(dates[0], dates[-1], freq=rule, unit=dates.unit) for rule in rules)
    if not (fitting := [run for run in runs if dates.isin(run).all()]):
        raise _uneven(usual, dates[1:][np.diff(dates) != usual][0])
    return min(fitting, key=len).freq


def _usual_step(times: pd.Index) -> pd.Timedelta | float:
    if len(times) < 2:
        raise ValueError("series has 1 step, too few for its lags and its horizon.")
    gaps = pd.Series(times).diff()[1:]
    # Fractions differ in their last digits.
    usual = (gaps.astype(np.float32) if times.dtype.kind == "f" else gaps).mode()[0]
    usual = gaps[np.isclose(gaps / usual, 1, 1e-3)].mean() if times.dtype.kind == "f" else usual
    if (times[-1] - times[0]) / usual * SPARSEST > len(times):
        raise ValueError(
            f"series is mostly gaps: it runs from {times[0]} to {times[-1]} in steps of {usual}."
        )
    return int(usual) if times.dtype.kind in "iu" else usual


def _uneven(usual: object, time: object) -> ValueError:
    return ValueError(
        f"The times of series are not evenly spaced: most are {usual} apart, but not {time}. "
        "Resample them, or drop the times."
    )
