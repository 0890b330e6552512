"""The base of densities that are a Gaussian mixture at every x."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self, cast

import attrs
import numpy as np

from quantour.arrays import Array, Matrix, Vector
from quantour.interfaces.density import Density
from quantour.mixtures.rows import RowMixtures
from quantour.runtime.batches import batches

ROWS_AT_ONCE = 1024


class MixtureDensity(Density):
    """A density that writes `fit` and `components`, and gets the compiled kernels for the rest."""

    @abstractmethod
    def components(self, X: Matrix) -> RowMixtures:
        """Return the mixture of each row of a (k, p) array."""

    def at(self, X: Matrix) -> RowMixtures:
        return self.components(X)

    def marginal(self, outputs: Sequence[int]) -> Density:
        return MarginalMixture(self, tuple(map(int, outputs)))

    def condition(self, given: Sequence[int]) -> Density:
        return ConditionalMixture(self, tuple(map(int, given)))

    def log_density(self, X: Matrix, Y: Array) -> Array:
        parts = batches(len(X), budget=ROWS_AT_ONCE)
        return np.concatenate([self.components(X[rows]).log_density(Y[rows]) for rows in parts])

    def sample(self, X: Matrix, size: int, rng: np.random.Generator) -> Array:
        parts = batches(len(X), budget=ROWS_AT_ONCE)
        return np.concatenate([self.components(X[rows]).sample(size, rng) for rows in parts])


@attrs.frozen(eq=False)
class _Derived(MixtureDensity):
    """A density that follows from a fitted one, and so has nothing to learn."""

    kind = "value"
    source: MixtureDensity

    def fit(self, X: Matrix, Y: Matrix, sample_weight: Vector) -> Self:
        return self

    def posterior_draws(self) -> Sequence[Density]:
        draws = cast("Sequence[MixtureDensity]", self.source.posterior_draws())
        return [attrs.evolve(self, source=draw) for draw in draws]

    @property
    def holds_rows(self) -> bool:
        return self.source.holds_rows


@attrs.frozen(eq=False)
class MarginalMixture(_Derived):
    """Some of the responses of a fitted mixture density."""

    outputs: Sequence[int]
    state_shapes = "source: p m=all, outputs: [m] < all"

    def components(self, X: Matrix) -> RowMixtures:
        return self.source.components(X).marginal(self.outputs)


@attrs.frozen(eq=False)
class ConditionalMixture(_Derived):
    """The other responses of a fitted mixture density, given some as the last columns of X."""

    given: Sequence[int]
    state_shapes = "source: p=p-g m=m+g, given: [g] < m+g"

    def components(self, X: Matrix) -> RowMixtures:
        X, values = np.hsplit(X, [-len(self.given)])
        return self.source.components(X).condition(self.given, values)
