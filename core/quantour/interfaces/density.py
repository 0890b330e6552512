"""The interface of conditional densities."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.inputs.sample import Sample
from quantour.inputs.settings import random_stream
from quantour.interfaces.distributions import Distributions
from quantour.interfaces.shortcut import Shortcut
from quantour.part import Part
from quantour.registry import resolve
from quantour.runtime.parallel import parallel_map

if TYPE_CHECKING:
    from quantour.predictive import Predictive

# Independent draws give a probability a standard error of at most 0.5 / √32768 = 0.0028.
INDEPENDENT_DRAWS, ROUGH_DRAWS = 2**15, 2**9


class MissingMethodError(ValueError, NotImplementedError):
    """The user asked for something that needs an optional method of the density."""


class Density(Part, ABC):
    """A model of f(y | x). Without covariates, ``X`` has no columns.

    Write `fit`, `log_density` and `sample`. Then `marginal`, `condition` and `posterior_draws` add
    features, and `at` adds speed. `SuperlevelQuantile` passes standardised columns, and responses
    without ties. A class that only ever comes out of another density sets ``kind = "value"``.
    """

    kind = "density"
    # True asks for the responses as they are, ties included, under no transform but a named one.
    own_scale: ClassVar[bool] = False
    # Whether `fit_sample` reads ``sample.intervals``. Otherwise it gets imputed values.
    takes_intervals: ClassVar[bool] = False
    # True asks for every row and column, standardised, and for no choice but the user's: nothing is
    # selected, merged or spread, and no transform or limit is learnt.
    as_given: ClassVar[bool] = False
    # True if the posterior draws allow for ``sample.units``, and so need no design effect.
    allows_for_groups: ClassVar[bool] = False

    @abstractmethod
    def fit(self, X: Matrix, Y: Matrix, sample_weight: Vector) -> Self:
        """Return a fitted copy, from (n, p) and (n, m) arrays and positive weights of mean 1."""

    @abstractmethod
    def log_density(self, X: Matrix, Y: Array) -> Array:
        """Evaluate s points for each of k rows: (k, p), (k, s, m) -> (k, s)."""

    @abstractmethod
    def sample(self, X: Matrix, size: int, rng: np.random.Generator) -> Array:
        """Draw independently for each of k rows: (k, p) -> (k, size, m)."""

    @staticmethod
    def seeded(setting: "str | Density", seed: int, n_jobs: int | None) -> "Density":
        """Return a density with this seed and these threads, if it is a name or has none."""
        density = resolve(setting, Density)
        own, named = density.get_params(deep=False), isinstance(setting, str)
        ours = {"random_state": seed, "n_jobs": n_jobs}
        unset = {key: ours[key] for key in ours if key in own and (named or own[key] is None)}
        return density.with_params(**unset) if unset else density

    @property
    def holds_rows(self) -> bool:
        """Whether the fitted density consists of the training rows, which can be read from it."""
        return False

    @property
    def becomes_student(self) -> bool:
        """Whether its fit to many responses is one t, which needs few rows and no transform."""
        return False

    def fit_sample(self, sample: Sample) -> Self:
        """As `fit`, for a density that holds rows out, and so must keep ``sample.units`` whole."""
        return self.fit(sample.X, sample.Y, sample.weights)

    def cross_fit(self, sample: Sample, folds: Sequence[Any], seed: int) -> tuple[Self, Vector]:
        """Return a fitted copy, and the log density of each fold's held-out rows, end to end.

        A fold has the row numbers ``train`` and ``held_out``. The default fits to each fold and
        then to all rows; a density that averages its folds' fits can spare a stack that cost.
        """

        def score(fold: Any) -> Matrix:
            fitted = self.fit_sample(sample.take(fold.train))
            return fitted.log_density(sample.X[fold.held_out], sample.Y[fold.held_out, None])

        return self.fit_sample(sample), np.concatenate(parallel_map(score, folds))[:, 0]

    def marginal(self, outputs: Sequence[int]) -> "Density":
        """Return the density of these responses alone, in this order."""
        raise self._lacks("marginal", "outputs=")

    def condition(self, given: Sequence[int]) -> "Density":
        """Return the density of the other responses, with these appended to the covariates."""
        raise self._lacks("condition", "given=")

    def posterior_draws(self) -> Sequence["Density"]:
        """Return one density for each draw from the posterior."""
        raise self._lacks("posterior_draws", "a credible interval")

    def settled(self) -> "Density":
        """Return this density with the settings that its fit chose, for a bootstrap to refit."""
        return self

    def summary(self) -> str:
        """Return what the estimator's summary should say of this fit, in a few lines."""
        return ""

    def at(self, X: Matrix) -> Distributions:
        """Return the distributions at (k, p) rows. The default works from independent draws."""
        return DrawnDistributions(self, X)

    def with_shortcut(self, predictive: "Predictive", sample: Sample) -> "Density":
        """Return this fit, with what `shortcut` needs, given its units and the rows that it saw."""
        return self

    @property
    def shortcut(self) -> Shortcut | None:
        """What answers for the joint regions in those units, in place of a cubature."""
        return None

    def posterior_quantiles(self, X: Matrix, output: int, levels: Vector, seed: int) -> Array:
        """Return one response's quantiles in each of D posterior draws: (k, p) -> (D, k, L)."""
        draws = self.posterior_draws()
        return np.stack([draw.at(X).quantile(output, levels, seed) for draw in draws])

    def _lacks(self, method: str, feature: str) -> ValueError:
        return MissingMethodError(
            f"The density {type(self).__name__} has no {method}(), which {feature} needs; "
            "density='gibbs' has it."
        )


@attrs.frozen(eq=False)
class DrawnDistributions(Distributions):
    """The distributions of a density that only evaluates and samples."""

    density: Density
    X: Matrix

    @property
    def least_tail(self) -> float:
        return 1e-4

    def take(self, rows: slice | Indices) -> Self:
        return attrs.evolve(self, X=self.X[rows])

    def log_density(self, Y: Array) -> Array:
        return self.density.log_density(self.X, Y)

    def cubature(self, size: int, seed: int) -> tuple[Array, Array, Array]:
        return self.partial_cubature(size, seed, 1.0)

    def partial_cubature(self, size: int, seed: int, share: float) -> tuple[Array, Array, Array]:
        size = round(max(share**2 * max(4 * size, INDEPENDENT_DRAWS), share * size))
        # A stream for each value of x, so that the rows' errors are independent.
        keys = (zlib.crc32((x.round(4) + 0.0).tobytes()) for x in self.X)
        pairs = zip(self.X, keys, strict=True)
        points = np.array([self._draw(x, size, [seed, key]) for x, key in pairs])
        return points, self.log_density(points), np.full(points.shape[:2], 1 / size)

    def quantile(self, output: int, levels: Vector, seed: int) -> Matrix:
        # One stream for all rows, so that the differences between rows are smooth.
        draws = (self._draw(x, 2 * INDEPENDENT_DRAWS, [seed]) for x in self.X)
        return np.array([np.quantile(np.sort(row[:, output]), levels) for row in draws])

    def rough_cdf(self, output: int, values: Matrix, seed: int) -> Matrix:
        return (self.rough_draws(seed)[:, :, [output]] <= values[:, None]).mean(axis=1)

    def rough_draws(self, seed: int) -> Array:
        """Return a few draws for each row."""
        return np.array([self._draw(x, ROUGH_DRAWS, [seed]) for x in self.X])

    def _draw(self, x: Vector, size: int, seed: list[int]) -> Matrix:
        return self.density.sample(x[None], size, random_stream(*seed))[0]
