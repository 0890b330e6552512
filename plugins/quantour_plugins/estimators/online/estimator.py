"""Regions that keep their coverage as the world drifts."""

import collections
import copy
from collections.abc import Collection, Iterator
from typing import Any, Self

import attrs
import numpy as np
from sklearn.base import BaseEstimator, clone

import quantour as qt
from quantour_plugins.estimators.around import Around
from quantour_plugins.estimators.around.steps import blur_constant_steps
from quantour_plugins.estimators.band import Band, read_sides
from quantour_plugins.estimators.online.dates import Calendar, Stamp
from quantour_plugins.estimators.online.delay import find_delay, numeric_columns
from quantour_plugins.estimators.online.errors import FilteredErrors
from quantour_plugins.estimators.online.issuers import FilteredIssuer, FixedIssuer, Issued, Issuer
from quantour_plugins.estimators.online.overhang import Overhang
from quantour_plugins.estimators.online.tracker import Tracker

# The share of the history that starts the threshold, with a fixed estimator and with the filter.
HELD_OUT, FILTERED = 0.25, 0.5
FEWEST_ROWS = 30
# The filter has forgotten any rows before these, and a threshold needs no more to start from.
MOST_FILTERED, MOST_HELD_OUT = 4000, 2000
# The latest rows without an outcome are kept for this many to come late.
AWAITED = 30
# An outcome that has come so many times in a row is that of a stuck meter or an idle plant.
STUCK = 10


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
    sides_: tuple[str, ...] = qt.fitted()
    tracker_: Tracker = qt.fitted()
    calendar_: Calendar = qt.fitted()
    waiting_: tuple[Issued, ...] = qt.fitted()
    overdue_: tuple[Issued, ...] = qt.fitted()
    overhang_: Overhang = qt.fitted()
    last_outcome_: qt.Vector = qt.fitted()
    repeats_: int = qt.fitted()
    state_shapes = (
        "estimator_: m, tracker_: L, waiting_: [_] L m, overdue_: [_] L m, overhang_: m, "
        "last_outcome_: m"
    )

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | (_nothing_seen(len(state["names_"])) if "names_" in state else {})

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
        return model

    def read_rows(self, X: Any, Y: Any, sample_weight: Any, groups: Any) -> qt.Rows:
        rows = qt.Rows.read(X, Y, sample_weight, groups, gaps=True)
        self.check_size(len(rows.names), rows.X is not None)
        self.check_rows(rows)
        self.calendar_ = Calendar.start(X, Y)
        return rows

    def fit_rows(self, rows: qt.Rows) -> None:
        """Fit the estimator, and start the thresholds from the later rows, out of sample."""
        stamps = self.calendar_.read(rows.X, rows.Y, None, len(rows))
        self.delay_, widths = self._delay(rows, stamps), _rows_by_date(stamps)
        lag, filtered = self.delay_ * max(widths), _is_filtered(self.unfitted())
        whole = np.flatnonzero(~np.isnan(rows.values).any(axis=1))
        whole = whole[whole + lag <= len(rows)]
        if len(whole) < FEWEST_ROWS:
            held = f", besides the last {lag - 1} that the delay holds back"
            raise ValueError(
                f"Online needs {FEWEST_ROWS} rows with all their outcomes"
                f"{held * (lag > 1)}, but there are {len(whole)}."
            )
        if filtered and rows.weighted:
            raise ValueError("Online weighs errors by their age, so it takes no sample_weight.")
        model = super().unfitted()
        self.sides_ = (
            read_sides(model.sides, rows.names) if filtered and type(model) is Band else ()
        )
        whole = whole[-MOST_FILTERED:] if filtered else whole
        first_held = int(len(whole) * (1 - (FILTERED if filtered else HELD_OUT)))
        split = whole[first_held:][-MOST_HELD_OUT:][0]
        given, self.estimator = self.estimator, _in_time_order(self.unfitted(), lag)
        earlier = rows.take(whole if filtered else whole[whole + lag <= split])
        self.fit_inner(earlier if filtered else blur_constant_steps(earlier))
        self.estimator = given

        later = rows.take(slice(whole[0] if filtered else split, None))
        later, X = self.estimator_.held_out(later) if filtered else (later, later.X)
        margins = self._replay(X, later.Y, stamps[-len(later) :])[
            split - len(rows) : 1 - lag or None
        ]
        margins = margins[~np.isnan(margins)]
        self.tracker_ = Tracker.start(margins, self.level_.ravel(), float(np.mean(widths)))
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
        issuer, stamps = model._read(*qt.split_arguments(X, Y))
        for _ in model._advance(issuer, stamps, model._awaited(stamps, issuer.Y)):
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
        stamps = self._stamps(X, Y, len(values))
        awaited = self._awaited(stamps, values)
        return np.array([stamp in awaited or self.calendar_.is_new(stamp) for stamp in stamps])

    @qt.passed_on
    def centile(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return the smallest level whose `predict_region` holds the responses of each row."""
        model = self._twin()
        rows = model._advance(*model._read(*qt.split_arguments(X, Y)), learn=False)
        return np.array([model.tracker_.centile(row.margin) for row in rows])

    def summary_lines(self) -> dict[str, str]:
        delay = f"{self.delay_}{', from the rows' * (self.delay == 'auto')}"
        return {
            "delay": delay,
            "last date": str(self.last_date_ or "none"),
        } | super().summary_lines()

    def _delay(self, rows: qt.Rows, stamps: list[Stamp]) -> int:
        if self.delay != "auto":
            return qt.check_count(self.delay, "delay, unless it is 'auto',")
        order = np.argsort([stamp.series for stamp in stamps], kind="stable")
        covariates = [column[order] for column in numeric_columns(rows.X)]
        return find_delay(rows.values[order], rows.names, covariates, self.last_date_ is not None)

    def _replay(self, X: Any, Y: Any, stamps: list[Stamp]) -> qt.Vector:
        """Go through past rows, which teaches the issuer, and return their margins."""
        self.__dict__ |= _nothing_seen(len(self.names_)) | {"waiting_": (), "overdue_": ()}
        # These thresholds are dropped afterwards.
        self.tracker_ = Tracker.start(np.zeros(1), self.level_.ravel())
        calendar, self.calendar_ = self.calendar_, self.calendar_.rewound()
        issuer = self._issuer(X, Y)
        rows = self._advance(issuer, stamps)
        margins = np.array([row.margin if self.repeats_ < STUCK else np.nan for row in rows])
        self.calendar_ = calendar
        return margins

    def _twin(self) -> Self:
        self.require_fitted()
        return copy.copy(self)

    def _outcomes(self, Y: Any) -> qt.Matrix:
        return qt.check_numbers(Y, "Y", self.names_, gaps=True)[0]

    def _stamps(self, X: Any, Y: Any, n_rows: int) -> list[Stamp]:
        return self.calendar_.read(X, Y, self.covariates_.names or None, n_rows)

    def _issuer(self, X: Any, Y: Any) -> Issuer:
        qt.check_aligned(X=X, Y=Y)
        blank = np.full((1, len(self.names_)), np.nan)
        values = blank[: X is None] if Y is None else self._outcomes(Y)
        if _is_filtered(self.estimator_):
            return FilteredIssuer(self.estimator_, X, values, self.sides_)
        return FixedIssuer(self.estimator_, X, values, self.overhang_, 1 - self.level_.max())

    def _read(self, X: Any, Y: Any) -> tuple[Issuer, list[Stamp]]:
        issuer = self._issuer(X, Y)
        return issuer, self._stamps(X, Y, len(issuer.Y))

    def _regions(self, X: Any, Y: Any, level: Any) -> qt.Region:
        model, thresholds = self._twin(), []
        levels = self.level_ if level is None else qt.check_level(level)
        issuer, stamps = model._read(X, Y)
        for row in model._advance(issuer, stamps, learn=Y is not None):
            issuer.keep(row.forecast)
            thresholds.append(
                row.thresholds if level is None else model.tracker_.thresholds_at(levels.ravel())
            )
        region = issuer.regions(np.transpose(thresholds), levels.ravel())
        return attrs.evolve(region, names=self.names_).take(slice(None) if levels.ndim else 0)

    def _awaited(self, stamps: list[Stamp], values: qt.Matrix) -> set[Stamp]:
        """Return the rows that are not yet learnt from, and gain a response here."""
        pairs = zip(stamps, np.isnan(values).sum(axis=1), strict=True)
        gaps = {stamp: count for stamp, count in pairs if not np.isnan(stamp.date)}
        rows = (row for row in self.waiting_ + self.overdue_ if row.stamp in gaps)
        return {row.stamp for row in rows if gaps[row.stamp] < np.isnan(row.outcome).sum()}

    def _advance(
        self,
        issuer: Issuer,
        stamps: list[Stamp],
        awaited: Collection[Stamp] = (),
        learn: bool = True,
    ) -> Iterator[Issued]:
        """Issue each row's regions in turn, and take in its outcome if `learn`.

        Yields each new row, while the model stands as it did for that row.
        """
        stacked = bool(self.calendar_.labels)
        if learn and stacked and np.isnan(stamps[0].date):
            raise ValueError("The fit had several series, so these rows need their dates too.")
        if learn:
            self.calendar_.require_order(stamps, awaited)
        for i, stamp in enumerate(stamps):
            if stamp in awaited:
                self._complete(issuer, i, stamp)
                continue
            known = self.calendar_.known_by(stamp.date, self.delay_)
            self._release(issuer, sum(row.date <= known for row in self.waiting_))
            row = Issued(*stamp, self.tracker_.thresholds, issuer.forecast(i), issuer.Y[i])
            yield (row := issuer.judge(i, row))
            self.waiting_ += (row if learn else attrs.evolve(row, margin=np.nan),)
            self.calendar_ = self.calendar_.after(stamp)
            if not stacked:
                self._release(issuer, len(self.waiting_) + 1 - self.delay_)
        self.__dict__ |= issuer.state()

    def _release(self, issuer: Issuer, count: int) -> None:
        """Learn from the oldest rows that wait."""
        for _ in range(count):
            row, self.waiting_ = self.waiting_[0], self.waiting_[1:]
            self._learn(issuer, row)

    def _learn(self, issuer: Issuer, row: Issued) -> None:
        if np.isnan(row.margin):
            self.overdue_ = (*self.overdue_, *[row] * (not np.isnan(row.date)))[-AWAITED:]
            return
        repeated = np.array_equal(row.outcome, self.last_outcome_, equal_nan=True)
        self.repeats_, self.last_outcome_ = self.repeats_ + 1 if repeated else 0, row.outcome
        # More such hits would only narrow the regions for the day on which the run ends.
        if self.repeats_ < STUCK or (row.margin > row.thresholds).any():
            self.tracker_ = self.tracker_.learn(row.margin, row.thresholds)
            issuer.learn(row)

    def _complete(self, issuer: Issuer, i: int, stamp: Stamp) -> None:
        """Give an earlier row its outcome, to be judged against the regions issued then."""
        self.waiting_ = tuple(issuer.judge(i, r) if r.stamp == stamp else r for r in self.waiting_)
        due = [issuer.judge(i, row) for row in self.overdue_ if row.stamp == stamp]
        self.overdue_ = tuple(row for row in self.overdue_ if row.stamp != stamp)
        for row in due:
            self._learn(issuer, row)


def _nothing_seen(m: int) -> dict[str, Any]:
    blank = np.full(m, np.nan)
    return {"overhang_": Overhang(np.zeros((2, m))), "last_outcome_": blank, "repeats_": 0}


def _rows_by_date(stamps: list[Stamp]) -> list[int]:
    counts = collections.Counter(stamp.date for stamp in stamps if not np.isnan(stamp.date))
    return list(counts.values()) or [1]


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
