"""Answering every question from a log density and draws."""

from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.inputs.censored import Censored
from quantour.inputs.settings import random_stream
from quantour.interfaces.explanation import SPREAD, ranks
from quantour.interfaces.prediction import PredictiveDistribution
from quantour.interfaces.region import Region
from quantour.mixtures import RowStudents

# So many draws give a probability a standard error of at most 0.003.
DRAWS, LEAST_TAIL = 2**15, 1e-4


@attrs.frozen(eq=False, repr=False, kw_only=True)
class SimulatedDistribution(PredictiveDistribution):
    """A distribution that writes `compute_log_density` and `compute_sample`, and gets the rest.

    Its answers are right to about 0.005 in probability. It has regions only if it writes those too.
    """

    def compute_quantiles(self, outputs: Sequence[int], levels: Matrix) -> Array:
        pairs = list(zip(outputs, levels, strict=True))
        return np.array(
            [[np.quantile(row[:, j], at) for j, at in pairs] for row in self._draws()]
        ).mT

    def compute_ranks(self, Y: Matrix) -> Array:
        found = (
            ranks((row < y).mean(axis=0), (row <= y).mean(axis=0), y, np.quantile(row, SPREAD, 0))
            for row, y in zip(self._draws(), Y, strict=True)
        )
        return np.array(list(found))

    def compute_probability(self, corners: Array) -> Vector:
        boxes = zip(self._draws(), corners, strict=True)
        return np.array([(row.clip(*box) == row).all(axis=1).mean() for row, box in boxes])

    def compute_marginal(self, outputs: Sequence[int]) -> PredictiveDistribution:
        return _Part(self, list(outputs), [], np.zeros((len(self), 0)), **self.labels(outputs))

    def compute_conditional(self, given: Sequence[int], values: Matrix) -> PredictiveDistribution:
        outputs = self.others(given)
        return _Part(self, outputs, list(given), values, **self.labels(outputs))

    def compute_region(self, levels: Vector) -> Region:
        raise ValueError("This distribution is known from draws alone, so it has no regions.")

    def compute_centile(self, Y: Censored) -> Vector:
        Y.refuse(Y.gaps | Y.censored, "this distribution is known from draws alone")
        heights = self.compute_log_density(Y.lower)
        rows = (self.take(np.full(DRAWS, i)) for i in range(len(self)))
        drawn = map(type(self).compute_log_density, rows, self._draws())
        return np.array([np.mean(logs > own) for logs, own in zip(drawn, heights, strict=True)])

    def check_given(self, given: Sequence[int], values: Matrix) -> Mask:
        ends = self.compute_quantiles(given, np.tile([LEAST_TAIL, 1 - LEAST_TAIL], (len(given), 1)))
        return np.asarray(((values < ends[:, 0]) | (values > ends[:, 1])).any(axis=1))

    def check_levels(self, levels: Vector) -> None:
        if min(levels.min(), 1 - levels.max()) < LEAST_TAIL * (1 - 1e-6):
            raise ValueError(f"A level must be between {LEAST_TAIL:g} and {1 - LEAST_TAIL:g} here.")

    def _draws(self) -> Iterator[Matrix]:
        for i in range(len(self)):
            yield self.take(np.array([i])).compute_sample(DRAWS, random_stream(self.seed))[0]


@attrs.frozen(eq=False, repr=False)
class _Part(SimulatedDistribution):
    """Some `outputs` of a distribution, given the `values` of others, by importance sampling."""

    whole: PredictiveDistribution
    outputs: list[int]
    given: list[int]
    values: Matrix

    def take(self, rows: slice | Indices) -> Self:
        return attrs.evolve(
            super().take(rows), whole=self.whole.take(rows), values=self.values[rows]
        )

    def compute_log_density(self, Y: Matrix) -> Vector:
        joint = self._log_marginal([*self.given, *self.outputs], np.hstack([self.values, Y]))
        return joint - self._log_marginal(self.given, self.values)

    def compute_sample(self, size: int, rng: np.random.Generator) -> Array:
        if not self.given:
            return self.whole.compute_sample(size, rng)[..., self.outputs]
        draws = []
        for points, logs in self._weighted(self.given, self.values, rng):
            weights = np.exp(logs - logs.max())
            draws.append(rng.choice(points[:, self.outputs], size, p=weights / weights.sum()))
        return np.array(draws)

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        return attrs.evolve(
            self, outputs=[self.outputs[j] for j in outputs], **self.labels(outputs)
        )

    def compute_conditional(self, given: Sequence[int], values: Matrix) -> Self:
        known = [*self.given, *(self.outputs[j] for j in given)]
        rest = self.compute_marginal(self.others(given))
        return attrs.evolve(rest, given=known, values=np.hstack([self.values, values]))

    def _log_marginal(self, columns: list[int], values: Matrix) -> Vector:
        if not columns:
            return np.zeros(len(values))
        if len(columns) == len(self.whole.names):
            return self.whole.compute_log_density(values[:, np.argsort(columns)])
        found = self._weighted(columns, values, random_stream(self.seed))
        return np.array([np.logaddexp.reduce(logs) - np.log(DRAWS) for _, logs in found])

    def _weighted(
        self, columns: list[int], values: Matrix, rng: np.random.Generator
    ) -> Iterator[tuple[Matrix, Vector]]:
        """Yield each row's points with these values, the rest from a t, and their log weights."""
        for i, own in enumerate(values):
            draws = self.whole.take(np.array([i])).compute_sample(1024, rng)[0]
            moments = draws.mean(axis=0)[None], np.ones(draws[:1].shape), np.cov(draws.T)
            proposal = RowStudents(*moments, freedom=2).condition(columns, own[None])
            free, points = proposal.sample(DRAWS, rng), np.empty((DRAWS, draws.shape[1]))
            points[:, columns], points[:, self.whole.others(columns)] = own, free[0]
            logs = self.whole.take(np.full(DRAWS, i)).compute_log_density(points)
            yield points, logs.clip(-1e300) - proposal.log_density(free)[0]
