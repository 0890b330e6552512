"""What `Online` drives: forecast a row, observe its outcome, and update."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, Self, TypeVar

import quantour as qt

# Some rows of X, ready to be forecast; and all that one row's regions depend on but thresholds.
Batch = TypeVar("Batch")
Forecast = TypeVar("Forecast", bound=qt.Part)


class Split(NamedTuple):
    """The rows to fit to, the first to run through then, and the first to start the thresholds."""

    training: qt.Rows
    first: int
    first_scored: int


class Forecaster(qt.Part, ABC, Generic[Batch, Forecast]):
    """What is learnt from one outcome after another, on top of a fitted estimator."""

    @abstractmethod
    def split(self, rows: qt.Rows, complete: qt.Indices, lag: int) -> Split:
        """Divide the past. The `complete` rows have their outcomes, each known `lag` rows later."""

    @abstractmethod
    def start(self, estimator: Any, levels: qt.Vector, rows: qt.Rows) -> tuple[Self, qt.Rows]:
        """Return one that has seen no outcome, and the last of `rows` that it can forecast."""

    @abstractmethod
    def read(self, estimator: Any, X: Any, Y: qt.Matrix | None) -> tuple[Batch, int]:
        """Prepare some rows, and count them."""

    @abstractmethod
    def forecast(self, batch: Batch, row: int) -> Forecast:
        """Forecast a row from the outcomes so far."""

    @abstractmethod
    def observe(
        self, batch: Batch, row: int, forecast: Forecast, outcome: qt.Vector
    ) -> tuple[float, Forecast]:
        """Return an outcome's margin, on the responses that it has, and what `update` needs."""

    @abstractmethod
    def update(self, forecast: Forecast, outcome: qt.Vector) -> Self:
        """Return the forecaster after an outcome, which may come many rows after its forecast."""

    @abstractmethod
    def region_arrays(self, forecast: Forecast) -> tuple[qt.Array, ...]:
        """Return as little of a forecast as `regions` needs, since a backtest keeps every row's."""

    @abstractmethod
    def regions(
        self, batch: Batch, levels: qt.Vector, thresholds: qt.Matrix, *arrays: qt.Array
    ) -> qt.Region:
        """Return the regions at (L, n) thresholds, from each row's `region_arrays`."""

    def updated(self, estimator: Any) -> Any:
        """Return the estimator as it stands after these outcomes."""
        return estimator


class Sequential:
    """An estimator that does better for knowing that its rows come in time order."""

    level: Any

    def set_delay(self, delay: int) -> None:
        """Note that an outcome is known this many rows later."""

    def forecaster(
        self, names: qt.Names, sides: tuple[str, ...] = (), of: qt.Aggregate | None = None
    ) -> tuple[qt.Estimator, Forecaster[Any, Any]] | None:
        """Return what to fit instead, and what updates it; given `sides`, for bands `of` this."""
        return None
