"""Reading the models of earlier releases, which stored no forecaster."""

from typing import Any

import numpy as np

from quantour_plugins.estimators.around import Around
from quantour_plugins.estimators.around.filter.estimator import FilteredErrors
from quantour_plugins.estimators.around.filter.forecaster import FilterForecaster
from quantour_plugins.estimators.online.fixed import FixedForecaster


def with_forecaster(state: dict[str, Any]) -> dict[str, Any]:
    """Turn a fitted `Online` of version 1 into one of version 2."""
    model, sides, m = state["estimator_"], state.pop("sides_"), len(state["names_"])
    if isinstance(model, Around) and isinstance(errors := model.estimator_, FilteredErrors):
        state["forecaster_"] = FilterForecaster(sides).following(errors)
    else:
        miss_rate = 1 - float(np.max(state["level_"]))
        state["forecaster_"] = FixedForecaster(distances_=np.zeros((2, m)), miss_rate_=miss_rate)
    return state | {"last_outcome_": np.full(m, np.nan), "repeats_": 0}
