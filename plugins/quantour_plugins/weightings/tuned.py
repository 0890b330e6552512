"""What the built-in weightings share: they are fitted to a task, and take raw arrays too."""

import math
from abc import abstractmethod
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt

# With fewer, a check-loss fit follows its own rows too closely.
ROWS_PER_PARAMETER = 7


@attrs.frozen(eq=False, slots=False)
class TunedWeighting(qt.Weighting):
    """A weighting whose `fit` is `fit_task` for local constant fits.

    Attributes
    ----------
    columns_ : array of int, or None
        The covariates that were found to matter, if the tuning looked.
    """

    columns_: qt.Indices | None = qt.learnt()

    @abstractmethod
    def fit_task(self, task: qt.LocalTask) -> Self: ...

    def fit(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        X, (Y, names) = qt.check_numbers(X, "X")[0], qt.check_numbers(Y, "Y")
        qt.check_lengths("X", len(X), "Y", len(Y))
        weights = qt.check_weights(sample_weight, len(Y))
        return self.fit_task(qt.LocalTask(qt.Sample(X.copy(), Y, weights / weights.mean(), names)))

    def used_columns(self) -> qt.Indices | None:
        return self.columns_

    def unfitted(self) -> ValueError:
        """Return the error for a call that needs what `fit` learns."""
        return ValueError(f"{self!r} has not been fitted to these rows; use its fit(X, Y) first.")


def is_auto(setting: Any) -> bool:
    """Tell whether a setting, which may be an array, is left to the tuning."""
    return isinstance(setting, str) and setting == "auto"


def n_parameters(m: int, p: int) -> int:
    """Return about the number of parameters of an ellipsoid with slopes in p covariates."""
    return (m + 1) * (m + 2) // 2 + (m + 1) * p


def smallest_window(task: qt.LocalTask) -> int:
    """Return the fewest rows that an automatic window may hold; unequal weights call for more."""
    (n, m), p = task.sample.Y.shape, task.sample.X.shape[1]
    parameters = n_parameters(m, p) if task.degree else max(task.rows_needed, n_parameters(m, 0))
    rows = parameters * max(ROWS_PER_PARAMETER, 0.5 / (1 - task.level))
    return min(n, math.ceil(np.round(rows * n / qt.effective_size(task.sample.weights), 6)))
