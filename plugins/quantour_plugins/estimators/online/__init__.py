"""Regions for rows that arrive in time order."""

import quantour as qt
from quantour_plugins.estimators.online.dates import Calendar
from quantour_plugins.estimators.online.estimator import Online
from quantour_plugins.estimators.online.extended import ExtendedRegion
from quantour_plugins.estimators.online.fixed import Extension, FixedForecaster
from quantour_plugins.estimators.online.pending import PendingRow
from quantour_plugins.estimators.online.tracker import Tracker

__all__ = ["COMPONENTS", "Online"]

COMPONENTS: dict[str, type[qt.Part]] = {
    "online": Online,
    "threshold_tracker": Tracker,
    "issued": PendingRow,
    "fixed_forecaster": FixedForecaster,
    "extension": Extension,
    "extended": ExtendedRegion,
    "calendar": Calendar,
}
