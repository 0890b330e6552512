"""Regions for rows that arrive in time order."""

import quantour as qt
from quantour_plugins.estimators.online.dates import Calendar
from quantour_plugins.estimators.online.errors import ErrorFilter, FilteredErrors, Forecast
from quantour_plugins.estimators.online.estimator import Online
from quantour_plugins.estimators.online.issuers import Issued
from quantour_plugins.estimators.online.overhang import ExtendedRegion, Overhang
from quantour_plugins.estimators.online.recursions import Newton, Ridge
from quantour_plugins.estimators.online.tracker import Tracker

__all__ = ["COMPONENTS", "Online"]

COMPONENTS: dict[str, type[qt.Part]] = {
    "online": Online,
    "filtered_errors": FilteredErrors,
    "error_filter": ErrorFilter,
    "error_forecast": Forecast,
    "recursive_newton": Newton,
    "recursive_ridge": Ridge,
    "threshold_tracker": Tracker,
    "issued": Issued,
    "overhang": Overhang,
    "extended": ExtendedRegion,
    "calendar": Calendar,
}
