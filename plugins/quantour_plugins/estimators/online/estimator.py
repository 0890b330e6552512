"""Regions that keep their coverage as the world drifts."""

import collections
import copy
import functools
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
from sklearn.base import BaseEstimator, clone

import quantour as qt
from quantour_plugins.estimators.forecaster import Forecaster, Sequential
from quantour_plugins.estimators.online.dates import Calendar, RowKey
from quantour_plugins.estimators.online.delay import find_delay, numeric_columns
from quantour_plugins.estimators.online.fixed import FixedForecaster
from quantour_plugins.estimators.online.pending import PendingRow
from quantour_plugins.estimators.online.tracker import Tracker
from quantour_plugins.estimators.online.upgrades import with_forecaster

FEWEST_ROWS = 30
# The latest rows without an outcome are kept for this many to come late.
AWAITED = 30
# An outcome that has come so many times in a row is that of a stuck meter or an idle plant.
STUCK = 10


class Batch(NamedTuple):
    """Some rows: what the forecaster made of `X`, the outcomes, and the dates and series."""

    prepared: object
    Y: qt.Matrix
    keys: list[RowKey]


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Online(qt.Wrapper):
    """Regions for rows in time order, which widen after a miss and narrow after a hit.

    On any sequence whose scores span a range b, the coverage of T outcomes is within
    (b + step · delay) / (step · T) of the level. Around `Around` with its default estimator, and a
    `Band` of that, the errors' bias, scale and shape follow the latest outcomes too.

    The model holds its last rows, outcomes included, and so does its file.

    Parameters
    ----------
    estimator : estimator, its registered name, or a pipeline that ends in one
    level : float or list of floats, optional
        The estimator's own by default. Several are nested.
    delay : "auto" or int
        Row t's region uses the outcomes up to row t − delay. Later ones wait their turn. "auto"
        finds it from rows whose horizons overlap; state it if outcomes are late for another reason.
        Where several series share the dates, it counts dates.

    Attributes
    ----------
    estimator_ : estimator
        As it stands for the next row.
    delay_ : int
    tracker_ : Tracker
        The thresholds, and their ``step``.
    last_date_ : pandas.Timestamp or None
        That of the latest row, if `X` has a date column or an index of dates.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> F = rng.uniform(0, 10, (1500, 4))
    >>> Y = F + rng.normal(size=F.shape) * np.linspace(1, 9, 1500)[:, None]
    >>> model = Online(qt.Around()).fit(F[:300], Y[:300])
    >>> print(model.backtest(F[300:], Y[300:]).contains(Y[300:]).mean().round(1))
    0.9
    """

    calibrates = True

    reads_covariates = False
    state_version = 2

    estimator: Any = attrs.field(default="around", kw_only=False)
    level: Any = None
    delay: int | str = "auto"
    estimator_: Any = qt.fitted()
    delay_: int = qt.fitted()
    forecaster_: Forecaster[Any, Any] = qt.fitted()
    tracker_: Tracker = qt.fitted()
    calendar_: Calendar = qt.fitted()
    waiting_: tuple[PendingRow, ...] = qt.fitted()
    overdue_: tuple[PendingRow, ...] = qt.fitted()
    last_outcome_: qt.Vector = qt.fitted()
    repeats_: int = qt.fitted()
    state_shapes = (
        "estimator_: m, forecaster_: m, tracker_: L, waiting_: [_] L m, overdue_: [_] L m, "
        "last_outcome_: m"
    )

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return with_forecaster(state) if "names_" in state else state

    @property
    def transparent(self) -> bool:
        """Tracking changes the regions alone."""
        return True

    @property
    def last_date_(self) -> Any:
        """The date of the latest row, or None without dates."""
        return self.calendar_.last

    @property
    def series_columns_(self) -> tuple[str | int | None, ...]:
        """The columns that tell apart series which share their dates; None is the index."""
        return self.calendar_.labels

    def check_incomplete(self, outcomes: qt.Censored) -> None:
        outcomes.refuse(outcomes.censored, "Online takes only exact values and gaps")

    def read_rows(self, X: Any, Y: Any, sample_weight: Any, groups: Any) -> qt.Rows:
        rows = qt.Rows.read(X, Y, sample_weight, groups, gaps=True)
        self.check_incomplete(rows.outcomes)
        self.check_size(len(rows.names), rows.X is not None)
        self.check_rows(rows)
        self.calendar_ = Calendar.start(X, Y)
        return rows

    def fit_rows(self, rows: qt.Rows) -> None:
        """Fit the estimator, and start the thresholds from the later rows, out of sample."""
        keys = self.calendar_.read(rows.X, rows.Y, None, len(rows))
        self.delay_, per_date = self._delay(rows, keys), _rows_by_date(keys)
        lag = self.delay_ * max(per_date)
        model, forecaster = _in_time_order(self.unfitted(), rows.names, lag)
        training, first, first_scored = forecaster.split(rows, _complete_rows(rows, lag), lag)
        self.fit_inner(training, model)
        levels, later = self.level_.ravel(), rows.take(slice(first, None))
        self.forecaster_, later = forecaster.start(self.estimator_, levels, later)
        margins = self._replay(later, keys[-len(later) :])
        margins = margins[first_scored - len(rows) : 1 - lag or None]
        self.tracker_ = Tracker.start(margins[~np.isnan(margins)], levels, float(np.mean(per_date)))
        self.waiting_, self.overdue_ = (
            tuple(attrs.evolve(row, thresholds=self.tracker_.thresholds) for row in pending)
            for pending in (self.waiting_, self.overdue_)
        )

    def predict_region(self, X: Any = None, level: Any = None) -> qt.Region:  # type: ignore[override]
        """Return the regions of the rows that come next, in order, before any of their outcomes.

        Only the fitted levels are tracked. Any other `level` is interpolated from recent scores.
        """
        return self._regions(X, None, level).take(row=0 if X is None else slice(None))

    def reweighted(self, *_: Any, **__: Any) -> Self:
        raise ValueError(
            "Online follows rows in time, so they cannot be resampled. Bootstrap its estimator, "
            "with blocks of rows as groups."
        )

    def update(self, X: Any = None, Y: Any = None) -> Self:
        """Take in the next rows with their outcomes, which may be NaN, and return the model.

        With dates, a row whose outcome was missing may be given again when that is known.

        Raises
        ------
        RepeatedRowError, RowOrderError
            If dates show that rows are given twice, or out of order. The model is unchanged.
        """
        model, batch = copy.copy(self), self._read(*qt.split_arguments(X, Y))
        for _ in model._advance(batch, self._awaited(batch.keys, batch.Y)):
            pass
        self.__dict__ = dict(vars(model))
        return self

    def backtest(self, X: Any = None, Y: Any = None, level: Any = None) -> qt.Region:
        """Return the regions that predicting and updating row by row would give, on a copy."""
        return self._regions(*qt.split_arguments(X, Y), level)

    def is_new(self, X: Any = None, Y: Any = None) -> qt.Mask:
        """Tell which rows are later than `last_date_`, or bring an outcome that is awaited."""
        self.require_fitted()
        X, Y = qt.split_arguments(X, Y)
        values = qt.check_numbers(Y, "Y", self.names_, gaps=True)[0]
        keys = self.calendar_.read(X, Y, self.covariates_.names or None, len(values))
        awaited = self._awaited(keys, values)
        return np.array([key in awaited or self.calendar_.is_new(key) for key in keys])

    @qt.passed_on
    def centile(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return the smallest level whose `predict_region` holds the responses of each row."""
        model = copy.copy(self)
        rows = model._advance(self._read(*qt.split_arguments(X, Y)), learn=False)
        return np.array([model.tracker_.centile(row.margin) for row in rows])

    def summary_lines(self) -> dict[str, str]:
        delay = f"{self.delay_}{', from the rows' * (self.delay == 'auto')}"
        lines = {"delay": delay, "last date": str(self.last_date_ or "none")}
        return lines | super().summary_lines()

    def _delay(self, rows: qt.Rows, keys: list[RowKey]) -> int:
        if self.delay != "auto":
            return qt.check_count(self.delay, "delay, unless it is 'auto',")
        order = np.argsort([key.series for key in keys], kind="stable")
        covariates = [column[order] for column in numeric_columns(rows.X)]
        return find_delay(rows.values[order], rows.names, covariates, self.last_date_ is not None)

    def _replay(self, rows: qt.Rows, keys: list[RowKey]) -> qt.Vector:
        """Go through past rows, which teaches the forecaster, and return their margins."""
        self.waiting_, self.overdue_ = (), ()
        self.last_outcome_, self.repeats_ = np.full(len(self.names_), np.nan), 0
        # These thresholds are dropped afterwards.
        self.tracker_ = Tracker.start(np.zeros(1), self.level_.ravel())
        calendar, self.calendar_ = self.calendar_, self.calendar_.emptied()
        prepared = self.forecaster_.read(self.estimator_, rows.X, rows.values)[0]
        issued = self._advance(Batch(prepared, rows.values, keys))
        margins = np.array([row.margin if self.repeats_ < STUCK else np.nan for row in issued])
        self.calendar_ = calendar
        return margins

    def _read(self, X: Any, Y: Any) -> Batch:
        self.require_fitted()
        qt.check_aligned(X=X, Y=Y)
        values = None if Y is None else qt.check_numbers(Y, "Y", self.names_, gaps=True)[0]
        prepared, n = self.forecaster_.read(self.estimator_, X, values)
        values = np.full((n, len(self.names_)), np.nan) if values is None else values
        qt.check_lengths("Y", len(values), "X", n)
        return Batch(prepared, values, self.calendar_.read(X, Y, self.covariates_.names or None, n))

    def _regions(self, X: Any, Y: Any, level: Any) -> qt.Region:
        model, batch, thresholds, arrays = copy.copy(self), self._read(X, Y), [], []
        levels = self.level_ if level is None else qt.check_level(level)
        for row in model._advance(batch, learn=Y is not None):
            arrays.append(model.forecaster_.region_arrays(row.forecast))
            thresholds.append(
                row.thresholds if level is None else model.tracker_.thresholds_at(levels.ravel())
            )
        stacked = map(np.array, zip(*arrays, strict=True))
        region = self.forecaster_.regions(
            batch.prepared, levels.ravel(), np.transpose(thresholds), *stacked
        )
        return region.named(self.names_).take(slice(None) if levels.ndim else 0)

    def _awaited(self, keys: list[RowKey], values: qt.Matrix) -> set[RowKey]:
        """Return the rows that are not yet learnt from, and gain a response here."""
        pairs = zip(keys, np.isnan(values).sum(axis=1), strict=True)
        gaps = {key: count for key, count in pairs if not np.isnan(key.date)}
        rows = (row for row in self.waiting_ + self.overdue_ if row.key in gaps)
        return {row.key for row in rows if gaps[row.key] < np.isnan(row.outcome).sum()}

    def _advance(
        self, batch: Batch, awaited: Collection[RowKey] = (), learn: bool = True
    ) -> Iterator[PendingRow]:
        """Forecast each row in turn, and take in its outcome if `learn`.

        Yields each new row, while the model stands as it did for that row.
        """
        if learn:
            self.calendar_.require_order(batch.keys, awaited)
        for i, key in enumerate(batch.keys):
            if key in awaited:
                self._take_late_outcome(batch, i)
                continue
            known = self.calendar_.known_by(key.date, self.delay_)
            self._learn_oldest(sum(row.date <= known for row in self.waiting_))
            forecast = self.forecaster_.forecast(batch.prepared, i)
            yield (row := self._observe(batch, i, self.tracker_.thresholds, forecast))
            self.waiting_ += (row if learn else attrs.evolve(row, margin=np.nan),)
            self.calendar_ = self.calendar_.after(key)
            if not self.calendar_.labels:
                self._learn_oldest(len(self.waiting_) + 1 - self.delay_)
        self.estimator_ = self.forecaster_.updated(self.estimator_)

    def _observe(
        self, batch: Batch, i: int, thresholds: qt.Vector, forecast: qt.Part
    ) -> PendingRow:
        outcome = batch.Y[i].copy()
        margin, forecast = self.forecaster_.observe(batch.prepared, i, forecast, outcome)
        return PendingRow(*batch.keys[i], thresholds, forecast, outcome, float(margin))

    def _learn_oldest(self, count: int) -> None:
        for _ in range(count):
            row, self.waiting_ = self.waiting_[0], self.waiting_[1:]
            self._learn(row)

    def _learn(self, row: PendingRow) -> None:
        if np.isnan(row.margin):
            self.overdue_ = (*self.overdue_, *[row] * (not np.isnan(row.date)))[-AWAITED:]
            return
        repeated = np.array_equal(row.outcome, self.last_outcome_, equal_nan=True)
        self.repeats_, self.last_outcome_ = self.repeats_ + 1 if repeated else 0, row.outcome
        # More such hits would only narrow the regions for the day on which the run ends.
        if self.repeats_ < STUCK or (row.margin > row.thresholds).any():
            self.tracker_ = self.tracker_.learn(row.margin, row.thresholds)
            self.forecaster_ = self.forecaster_.update(row.forecast, row.outcome)

    def _take_late_outcome(self, batch: Batch, i: int) -> None:
        """Give an earlier row its outcome, to be judged against the regions issued then."""
        key, observe = batch.keys[i], functools.partial(self._observe, batch, i)
        self.waiting_ = tuple(
            observe(row.thresholds, row.forecast) if row.key == key else row
            for row in self.waiting_
        )
        for row in [row for row in self.overdue_ if row.key == key]:
            self.overdue_ = tuple(other for other in self.overdue_ if other is not row)
            self._learn(observe(row.thresholds, row.forecast))


def _complete_rows(rows: qt.Rows, lag: int) -> qt.Indices:
    """Return the rows whose outcomes are all known by the next one."""
    known = np.flatnonzero(~np.isnan(rows.values[: max(len(rows) + 1 - lag, 0)]).any(axis=1))
    if len(known) < FEWEST_ROWS:
        held = f", besides the last {lag - 1} that the delay holds back"
        raise ValueError(
            f"Online needs {FEWEST_ROWS} rows with all their outcomes"
            f"{held * (lag > 1)}, but there are {len(known)}."
        )
    return known


def _rows_by_date(keys: list[RowKey]) -> list[int]:
    counts = collections.Counter(key.date for key in keys if not np.isnan(key.date))
    return list(counts.values()) or [1]


def _in_time_order(model: Any, names: qt.Names, lag: int) -> tuple[Any, Forecaster[Any, Any]]:
    """Return what to fit, in which no layer looks ahead, and what then follows the outcomes."""
    model = clone(model, safe=False)
    settings = model.get_params() if isinstance(model, BaseEstimator) else {}
    for layer in model, *settings.values():
        if isinstance(layer, Sequential):
            layer.set_delay(lag)
    own = model.forecaster(names) if isinstance(model, Sequential) else None
    return own or (model, FixedForecaster())
