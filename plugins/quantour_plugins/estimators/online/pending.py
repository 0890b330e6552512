"""A row between its forecast and the update."""

from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.online.dates import RowKey
from quantour_plugins.estimators.online.fixed import Extension


@attrs.frozen(eq=False)
class PendingRow(qt.Part):
    """A row that has had its regions, and has not been learnt from. What is unknown is NaN."""

    state_version = 2

    date: float
    series: str
    thresholds: qt.Vector
    forecast: qt.Part
    outcome: qt.Vector
    margin: float
    state_shapes = "thresholds: L, forecast: m, outcome: m"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        forecast = state["forecast"] or Extension(np.zeros((2, len(state["outcome"]))))
        return state | {"series": "", "forecast": forecast}

    @property
    def key(self) -> RowKey:
        """What tells this row from any other."""
        return RowKey(self.date, self.series)
