"""Calibrations of format 1, in which each fitted level had scores of its own."""

import itertools

import attrs
import numpy as np

from quantour.arrays import Indices, Vector
from quantour.calibration import Conformal
from quantour.calibration.scores import Scores
from quantour.holdout.rows import Rows
from quantour.part import fitted


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class ConformalByLevel(Conformal):
    """Expands, for each level, the regions of the nearest fitted level, until it is refitted."""

    level_scores_: tuple[tuple[Scores, ...], ...] | None = fitted()
    state_shapes = "level_scores_: [F] [C] K, scores_: [C] K"

    def fit_rows(self, rows: Rows) -> None:
        self.level_scores_ = None
        super().fit_rows(rows)

    def describe_region(self, level: int, t: float = 0.0) -> str:
        return "" if self.level_scores_ else super().describe_region(level, t)

    def _bases(
        self, levels: Vector, category: Indices
    ) -> tuple[Indices, tuple[Scores, ...], Indices]:
        if not self.level_scores_:
            return super()._bases(levels, category)
        nearest = np.abs(levels[:, None] - self.fitted_level_).argmin(axis=1)
        places = np.add.outer(nearest * len(self.scores_), category)
        return nearest, tuple(itertools.chain(*self.level_scores_)), places
