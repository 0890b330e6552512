"""What regions that are quantiles of their own rows share: they cannot reach past those rows."""

import math
from abc import abstractmethod
from typing import Any

import attrs

import quantour as qt


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class SampleQuantile(qt.Estimator):
    """An estimator whose regions stop growing once they hold every training row."""

    furthest_level_: float = qt.fitted()
    state_version = 2

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"furthest_level_": 1.0} if "level_" in state else state

    @abstractmethod
    def contour_rows(self, n_outputs: int, n_covariates: int) -> float:
        """Return about how many rows fix a contour. They count as inside, though not fully."""

    def quantile_rows(self, n_rows: float) -> float | None:
        return n_rows

    def furthest_level(self) -> float:
        return self.furthest_level_

    def check_levels(self, sample: qt.Sample, levels: qt.Vector, on_contour: float = 0) -> None:
        """Set `furthest_level_`, once the fit can predict; by default from `contour_rows`."""
        size = qt.effective_size(sample.weights)
        on_contour = on_contour or self.contour_rows(sample.Y.shape[1], sample.X.shape[1])
        expected, self.furthest_level_ = round(size * (1 - levels.max()), 6), 1.0
        if expected >= on_contour:
            return
        region = self.predict_arrays(sample.X, levels).take(level=int(levels.argmax()))
        if expected < 1 or region.contains(sample.Y).all():
            self.furthest_level_ = supported_level(size, on_contour)


def supported_level(n_rows: float, n_beyond: float) -> float:
    """Return the level that leaves so many of the rows beyond it, rounded down to a few digits."""
    scale = 10 ** max(2, math.ceil(1 + math.log10(n_rows / n_beyond)))
    return max(0, math.floor(round(scale * (1 - n_beyond / n_rows), 6))) / scale
