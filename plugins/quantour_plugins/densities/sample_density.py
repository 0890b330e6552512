"""The base of the built-in densities that may also be fitted alone, to unprepared arrays."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

import quantour as qt
from quantour.transforms import spread_ties


class SampleDensity(qt.Density):
    """A density that writes `fit_sample`, for rows without copies and responses without ties.

    An estimator has seen to both. For any other caller, `fit` does.
    """

    random_state: Any

    @abstractmethod
    def fit_sample(self, sample: qt.Sample) -> Self: ...

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        # NaN must not reach a compiled loop, where nothing can report it.
        Y, names = qt.check_numbers(Y, "Y")
        X = qt.check_numbers(X, "X")[0] if np.size(X) else np.empty((len(Y), 0))
        weights = qt.check_numbers(sample_weight, "sample_weight")[0].ravel()
        if not len(X) == len(Y) == len(weights) or weights.min() <= 0:
            raise ValueError(
                f"X, Y and sample_weight must have one length, and weights must be positive; got "
                f"lengths {len(X)}, {len(Y)} and {len(weights)}, and a weight of {weights.min():g}."
            )
        sample = qt.Sample(X, Y, weights / weights.mean(), names).without_copies()
        self.check_sample(sample)
        Y = spread_ties(
            sample.Y, qt.random_stream(qt.check_seed(self.random_state), 4), sample.weights
        )
        return self.fit_sample(qt.Sample(sample.X, Y, sample.weights, names, sample.units))

    def check_sample(self, sample: qt.Sample) -> None:
        """Refuse rows that cannot be fitted, before spreading hides what is wrong with them."""
