"""Regions that keep their coverage as the world drifts."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import attrs
import numpy as np
from sklearn.base import BaseEstimator, clone

import quantour as qt
from quantour_plugins.estimators.around import Around
from quantour_plugins.estimators.band import Band, read_sides
from quantour_plugins.estimators.online.dates import Calendar
from quantour_plugins.estimators.online.errors import FilteredErrors
from quantour_plugins.estimators.online.issuers import FilteredIssuer, FixedIssuer, Issued
from quantour_plugins.estimators.online.tracker import Tracker

# The share of the history that starts the threshold, with a fixed estimator and with the filter.
HELD_OUT, FILTERED = 0.25, 0.5
FEWEST_ROWS = 30
# The filter has forgotten any rows before these, and a threshold needs no more to start from.
MOST_FILTERED, MOST_HELD_OUT = 4000, 2000
# The latest rows without an outcome are kept for this many to come late.
AWAITED = 30


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Online(qt.Wrapper):
    """Regions for rows in time order, which widen after a miss and narrow after a hit.

    On any sequence whose scores span a range b, the coverage of T outcomes is within
    (b + step · delay) / (step · T) of the level. Around `Around` with its default estimator, and a
    `Band` of that, the errors' bias, scale and shape follow the latest outcomes too.

    Parameters
    ----------
    estimator : estimator, its registered name, or a pipeline that ends in one
    level : float or list of floats, optional
        The estimator's own by default. Several are nested.
    delay : int
        Row t's region uses the outcomes up to row t − delay. Later ones wait their turn.

    Attributes
    ----------
    estimator_ : estimator
        As it stands for the next row.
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

    estimator: Any = attrs.field(default="around", kw_only=False)
    level: Any = None
    delay: int = 1
    estimator_: Any = qt.fitted()
    delay_: int = qt.fitted()
    sides_: tuple[str, ...] = qt.fitted()
    tracker_: Tracker = qt.fitted()
    calendar_: Calendar = qt.fitted()
    waiting_: tuple[Issued, ...] = qt.fitted()
    overdue_: tuple[Issued, ...] = qt.fitted()
    state_shapes = "estimator_: m, tracker_: L, waiting_: [_] L m, overdue_: [_] L m"

    @property
    def transparent(self) -> bool:
        """Tracking changes the regions alone."""
        return True

    @property
    def last_date_(self) -> Any:
        """The date of the latest row, or None without dates."""
        return self.calendar_.last

    def unfitted(self) -> Any:
        model = super().unfitted()
        around = model.unfitted() if type(model) is Band else model
        if type(around) is Around and around.estimator is None:
            level = next((m.level for m in (model, around) if m.level is not None), 0.9)
            model = attrs.evolve(around, estimator=FilteredErrors(), level=level)
        return _in_time_order(model, self.delay)

    def read_rows(self, X: Any, Y: Any, sample_weight: Any, groups: Any) -> qt.Rows:
        rows = qt.Rows.read(X, Y, sample_weight, groups, gaps=True)
        self.check_rows(rows)
        self.calendar_ = Calendar.start(X, Y)
        return rows

    def fit_rows(self, rows: qt.Rows) -> None:
        """Fit the estimator, and start the thresholds from the later rows, out of sample."""
        self.delay_, model = qt.check_count(self.delay, "delay"), super().unfitted()
        filtered, known = _is_filtered(self.unfitted()), len(rows) - self.delay_ + 1
        whole = np.flatnonzero(~np.isnan(rows.values[: max(known, 0)]).any(axis=1))
        if len(whole) < FEWEST_ROWS:
            held = f", besides the last {self.delay_ - 1} that the delay holds back"
            raise ValueError(
                f"Online needs {FEWEST_ROWS} rows with all their outcomes"
                f"{held * (self.delay_ > 1)}, but there are {len(whole)}."
            )
        if filtered and rows.weighted:
            raise ValueError("Online weighs errors by their age, so it takes no sample_weight.")
        banded = filtered and type(model) is Band
        self.sides_ = read_sides(model.sides, rows.names) if banded else ()
        whole = whole[-MOST_FILTERED:] if filtered else whole
        first_held = int(len(whole) * (1 - (FILTERED if filtered else HELD_OUT)))
        split = whole[first_held:][-MOST_HELD_OUT:][0]
        self.fit_inner(rows.take(whole if filtered else whole[whole <= split - self.delay_]))

        # A first pass, whose thresholds are dropped, teaches the filter and gives the margins.
        self.tracker_ = Tracker.start(np.zeros(1), self.level_.ravel())
        self.waiting_ = self.overdue_ = tuple[Issued, ...]()
        later = rows.take(slice(whole[0] if filtered else split, None))
        later, X = self.estimator_.held_out(later) if filtered else (later, later.X)
        dates = self._dates(later.X, later.Y, len(later))
        calendar, self.calendar_ = self.calendar_, self.calendar_.rewound()
        margins = np.array([row.margin for _, row in self._advance(X, later.Y, dates=dates)])
        margins, self.calendar_ = margins[split - len(rows) : known - len(rows) or None], calendar
        self.tracker_ = Tracker.start(margins[~np.isnan(margins)], self.level_.ravel())
        first = self.tracker_.thresholds
        self.waiting_ = tuple(attrs.evolve(row, thresholds=first) for row in self.waiting_)
        self.overdue_ = tuple(attrs.evolve(row, thresholds=first) for row in self.overdue_)

    def predict_region(self, X: Any = None, level: Any = None) -> qt.Region:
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
        model = self._twin()
        for _ in model._advance(*qt.split_arguments(X, Y)):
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
        values = self._outcomes(Y)
        dates = self._dates(X, Y, len(values))
        late = np.isin(dates, list(self._awaited(dates, values)))
        return late | ~(dates <= self.calendar_.dates.max(initial=-np.inf))

    @qt.passed_on
    def centile(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return the smallest level whose `predict_region` holds the responses of each row."""
        model = self._twin()
        rows = model._advance(*qt.split_arguments(X, Y), learn=False)
        return np.array([model.tracker_.centile(row.margin) for _, row in rows])

    def admit(self, Y: qt.Matrix) -> None:
        """Do nothing: learnt limits are given up as the outcomes that disprove them arrive."""

    def summary_lines(self) -> dict[str, str]:
        lines = {"delay": str(self.delay_), "last date": str(self.last_date_ or "none")}
        return lines | super().summary_lines()

    def _twin(self) -> Self:
        self.require_fitted()
        return copy.copy(self)

    def _outcomes(self, Y: Any) -> qt.Matrix:
        return qt.check_numbers(Y, "Y", self.names_, gaps=True)[0]

    def _dates(self, X: Any, Y: Any, n_rows: int) -> qt.Vector:
        return self.calendar_.read(X, Y, self.covariates_.names or None, n_rows)

    def _regions(self, X: Any, Y: Any, level: Any) -> qt.Region:
        model, thresholds = self._twin(), []
        levels = self.level_ if level is None else qt.check_level(level)
        for issuer, row in model._advance(X, Y, learn=Y is not None, late=False):
            issuer.keep(row.forecast)
            thresholds.append(
                row.thresholds if level is None else model.tracker_.thresholds_at(levels.ravel())
            )
        region = issuer.regions(np.transpose(thresholds), levels.ravel())
        return attrs.evolve(region, names=self.names_).take(slice(None) if levels.ndim else 0)

    def _awaited(self, dates: qt.Vector, values: qt.Matrix) -> set[float]:
        """Return the dates of the rows that are not yet learnt from, and gain a response here."""
        gaps = dict(zip(dates, np.isnan(values).sum(axis=1), strict=True))
        rows = (row for row in self.waiting_ + self.overdue_ if row.date in gaps)
        return {row.date for row in rows if gaps[row.date] < np.isnan(row.outcome).sum()}

    def _advance(
        self, X: Any, Y: Any, learn: bool = True, late: bool = True, dates: qt.Vector | None = None
    ) -> Iterator[tuple[Any, Issued]]:
        """Issue each row's regions in turn, and take in its outcome if `learn`.

        Yields the issuer and each new row, while the model stands as it did for that row.
        """
        qt.check_aligned(X=X, Y=Y)
        blank = np.full((1, len(self.names_)), np.nan)
        values = blank[: X is None] if Y is None else self._outcomes(Y)
        issuer: Any = (
            FilteredIssuer(self.estimator_, X, values, self.sides_)
            if _is_filtered(self.estimator_)
            else FixedIssuer(self.estimator_, X, values)
        )
        values = issuer.Y
        dates = self._dates(X, Y, len(values)) if dates is None else dates
        awaited = self._awaited(dates, values) if learn and late else set()
        if learn:
            self.calendar_.require_order(dates, awaited)
        for i, date in enumerate(dates.tolist()):
            if date in awaited:
                self._complete(issuer, i, date)
                continue
            # Outcomes are due by their date too, if rows have been left out.
            due = date - self.delay_ * self.calendar_.longest_step
            self._release(issuer, sum(row.date <= due for row in self.waiting_))
            forecast = issuer.forecast(i)
            margin = float(issuer.margin(i, forecast))
            row = Issued(date, self.tracker_.thresholds, forecast, values[i].copy(), margin)
            yield issuer, row
            self.waiting_ += (row if learn else attrs.evolve(row, margin=np.nan),)
            self.calendar_ = self.calendar_.after(date)
            self._release(issuer, len(self.waiting_) + 1 - self.delay_)
        self.estimator_ = issuer.estimator

    def _release(self, issuer: Any, count: int) -> None:
        """Learn from the oldest rows that wait."""
        for _ in range(count):
            row, self.waiting_ = self.waiting_[0], self.waiting_[1:]
            self._learn(issuer, row)

    def _learn(self, issuer: Any, row: Issued) -> None:
        if not np.isnan(row.margin):
            self.tracker_ = self.tracker_.learn(row.margin, row.thresholds)
            issuer.learn(row)
        elif not np.isnan(row.date):
            self.overdue_ = (*self.overdue_, row)[-AWAITED:]

    def _complete(self, issuer: Any, i: int, date: float) -> None:
        """Give an earlier row its outcome, to be judged against the regions issued then."""

        def completed(row: Issued) -> Issued:
            margin = float(issuer.margin(i, row.forecast))
            return attrs.evolve(row, outcome=issuer.Y[i].copy(), margin=margin)

        self.waiting_ = tuple(completed(r) if r.date == date else r for r in self.waiting_)
        due = [completed(row) for row in self.overdue_ if row.date == date]
        self.overdue_ = tuple(row for row in self.overdue_ if row.date != date)
        for row in due:
            self._learn(issuer, row)


def _in_time_order(model: Any, delay: int) -> Any:
    """Return a copy in which any predictor is fitted on earlier rows alone."""
    model = clone(model, safe=False)
    settings = model.get_params() if isinstance(model, BaseEstimator) else {}
    for layer in model, *settings.values():
        if isinstance(layer, Around):
            layer.delay = delay
    return model


def _is_filtered(model: Any) -> bool:
    return type(model) is Around and isinstance(model.estimator, FilteredErrors)
