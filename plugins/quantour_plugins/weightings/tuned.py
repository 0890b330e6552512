"""What the built-in weightings share: they are fitted to a task, and take raw arrays too."""

from abc import abstractmethod
from typing import Any, Self

import attrs

import quantour as qt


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

    def is_automatic(self) -> bool:
        return any(isinstance(each, str) and each == "auto" for each in self.get_params().values())

    def unfitted(self) -> ValueError:
        """Return the error for a call that needs what `fit` learns."""
        return ValueError(f"{self!r} has not been fitted to these rows; use its fit(X, Y) first.")
