"""The interface of conditional densities."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from quantour.arrays import Array, Matrix, Vector
from quantour.interfaces.part import Part


class Density(Part, ABC):
    """A model of f(y | x). Without covariates, ``X`` has no columns."""

    kind = "density"

    @abstractmethod
    def fit(self, X: Matrix, Y: Matrix, sample_weight: Vector) -> Self:
        """Return a fitted copy, from (n, p) and (n, m) arrays and positive weights of mean 1."""

    @abstractmethod
    def log_density(self, X: Matrix, Y: Array) -> Array:
        """Evaluate s points for each of k rows: (k, p), (k, s, m) -> (k, s)."""

    @abstractmethod
    def sample(self, X: Matrix, size: int, rng: np.random.Generator) -> Array:
        """Draw independently for each of k rows: (k, p) -> (k, size, m)."""

    def marginal(self, outputs: Sequence[int]) -> "Density":
        """Return the density of these responses alone, in this order."""
        raise self._lacks("marginal", "outputs=")

    def condition(self, given: Sequence[int]) -> "Density":
        """Return the density of the other responses, with these appended to the covariates."""
        raise self._lacks("condition", "given=")

    def posterior_draws(self) -> Sequence["Density"]:
        """Return one density for each draw from the posterior."""
        raise self._lacks("posterior_draws", "a credible interval")

    def _lacks(self, method: str, feature: str) -> ValueError:
        return ValueError(
            f"The density {type(self).__name__} has no {method}(), which {feature} needs; "
            "density='gibbs' has it."
        )
