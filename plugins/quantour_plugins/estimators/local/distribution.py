"""The predictive distribution of a local fit: that of each row's own window."""

from collections.abc import Callable, Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.repeats import map_distinct

Law = qt.PredictiveDistribution


@attrs.frozen(eq=False, repr=False)
class WindowDistribution(Law):
    """Rows with equal ``query.X`` share a window, and `window` gives theirs from their `rows`."""

    window: Callable[[qt.Indices], Law]
    rows: qt.Indices

    def take(self, rows: slice | qt.Indices) -> Self:
        return attrs.evolve(super().take(rows), rows=self.rows[rows])

    def compute_log_density(self, Y: qt.Matrix) -> qt.Vector:
        return self._each(lambda law, at: law.compute_log_density(Y[at]))

    def compute_sample(self, size: int, rng: np.random.Generator) -> qt.Array:
        seeds = rng.integers(2**32, size=len(self)).tolist()
        return self._each(lambda law, at: law.compute_sample(size, qt.random_stream(seeds[at[0]])))

    def compute_quantiles(self, outputs: Sequence[int], levels: qt.Matrix) -> qt.Array:
        return self._each(lambda law, _: law.compute_quantiles(outputs, levels))

    def compute_ranks(self, Y: qt.Matrix) -> qt.Array:
        return self._each(lambda law, at: law.compute_ranks(Y[at]))

    def compute_probability(self, corners: qt.Array) -> qt.Vector:
        return self._each(lambda law, at: law.compute_probability(corners[at]))

    def compute_centile(self, Y: qt.Censored) -> qt.Vector:
        return self._each(lambda law, at: law.compute_centile(Y[at]))

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        return self._then(outputs, lambda law, _: law.compute_marginal(outputs))

    def compute_conditional(self, given: Sequence[int], values: qt.Matrix) -> Self:
        return self._then(
            self.others(given), lambda law, at: law.compute_conditional(given, values[at])
        )

    def compute_average(self, given: Sequence[int], points: qt.Array, weights: qt.Matrix) -> Self:
        return self._then(
            self.others(given), lambda law, at: law.compute_average(given, points[at], weights[at])
        )

    def possible(self, output: int, values: qt.Array) -> qt.Array:
        return self.window(self.rows[:1]).possible(output, values)

    def compute_region(self, levels: qt.Vector) -> qt.Region:
        return qt.Region.concatenate(
            [self.window(row).compute_region(levels) for row in self.rows[:, None]]
        )

    def check_levels(self, levels: qt.Vector) -> None:
        self.window(self.rows[:1]).check_levels(levels)

    def _then(self, outputs: Sequence[int], step: Callable[[Law, qt.Indices], Law]) -> Self:
        def window(at: qt.Indices) -> Law:
            return step(self.window(self.rows[at]), at)

        return type(self)(window, np.arange(len(self)), **self.labels(outputs))

    def _each(self, answer: Callable[[Law, qt.Indices], qt.Array]) -> qt.Array:
        def task(_: qt.Matrix, at: qt.Indices) -> qt.Array:
            return answer(self.window(self.rows[at[0]]), at[0])[None]

        return map_distinct(task, self.query.X, np.arange(len(self)), most=1, n_jobs=self.n_jobs)
