"""A fitted density, seen from the user's units."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.errors import SolverError
from quantour.interfaces.density import Density
from quantour.interfaces.distributions import Distributions
from quantour.part import Part
from quantour.predictive.half_lines import half_line
from quantour.predictive.limits import OUTWARDS, THICKNESS, Limits
from quantour.predictive.memory import Memory
from quantour.registry import lookup
from quantour.repeats import map_distinct
from quantour.runtime.batches import batches
from quantour.transforms.transform import Transform

# The negative log density, and the logit, of a point that has no density.
IMPOSSIBLE = 1e300
# The logit of the densest point: a region is empty only below this cutoff.
LEAST_LOGIT = -30.0

# Evenly spread points that keep a probability's error under 0.003, by the number of responses.
CUBATURE_SIZES = {1: 2048, 2: 4096, 3: 6144}
LARGEST_CUBATURE = 8192
# Those that do as well if they come from a reduced mixture. With more responses that saves none.
REDUCED_SIZES = {1: 512, 2: 1024, 3: 1024, 4: 2560}
# Without covariates there is one distribution, so it can have many more.
ONLY_CUBATURE = 2**16
# Cubatures of this many points stay in the processor's cache.
POINTS_AT_ONCE = 3 * 2**14
ROWS_AT_ONCE = 256
# The rows whose summaries are kept from one question to the next.
REMEMBERED = 4096
# The step of a finite difference: transforms are smooth on this scale.
DIFFERENCE = 1e-4


@attrs.frozen(slots=False)
class Predictive(Part):
    """The density of z = transform(y), and with it that of y."""

    state_version = 3

    density: Density
    transform: Transform
    seed: int = 0
    n_jobs: int | None = None
    limits: Limits = attrs.field()
    state_shapes = "density: p m, transform: m, limits: m"

    @limits.default
    def _unlimited(self) -> Limits:
        return Limits.none(len(self.transform))

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            limits = lookup("value", "limits").of_format_1(len(state["transform"]))  # type: ignore[attr-defined]
            return state | {"limits": limits, "reduced": False}
        state["limits"] = attrs.evolve(state["limits"], reduced=state.pop("reduced"))
        return state

    @functools.cached_property
    def fitted_limits(self) -> Limits:
        """The limits on the fitted scale."""
        return self.limits.on_scale(self.transform)

    def marginal(self, outputs: Sequence[int]) -> Self:
        """Return the density of these responses alone."""
        transform, limits = self.transform.take(outputs), self.limits.take(outputs)
        density = self.density.marginal(outputs)
        return attrs.evolve(self, density=density, transform=transform, limits=limits)

    def outcomes(self, Z: Array) -> Array:
        """Return the outcomes that (..., m) points of the fitted scale stand for."""
        return self.limits.clip(self.transform.inverse(Z))

    def box(self, corners: Array) -> Array:
        """Return the (..., 2, m) corners of the outcomes that boxes on that scale stand for."""
        return self.limits.enclose(self.transform.inverse(corners))

    def quantiles(self, X: Matrix, outputs: Sequence[int], levels: Matrix) -> Array:
        """Return some responses' quantiles, each at its own K levels: (n, K, outputs)."""

        def task(rows: RowDensities) -> Array:
            pairs = zip(outputs, levels, strict=True)
            Z = np.stack([rows.distributions.quantile(j, at, self.seed) for j, at in pairs], axis=2)
            return rows.predictive.limits.take(outputs).clip(transform.inverse(Z))[:, None]

        transform = self.transform.take(outputs)
        return self.map(task, X, most=4 * ROWS_AT_ONCE)

    def posterior_quantiles(self, X: Matrix, output: int, levels: Vector) -> Array:
        """Return one response's quantiles in each posterior draw: (D, n, L)."""

        def task(rows: RowDensities) -> Array:
            Z = self.density.posterior_quantiles(rows.X, output, levels, self.seed)
            Y = self.transform.take([output]).inverse(Z.swapaxes(0, 1)[..., None])
            return rows.predictive.limits.take([output]).clip(Y)[..., 0]

        return self.apply(task, X).swapaxes(0, 1)

    def ends(self, X: Matrix) -> Array:
        """Return each row's limits: (n, 2, m)."""
        return self.map(
            lambda rows: np.tile(rows.predictive.limits.ends, (len(rows.X), 1, 1, 1)), X
        )

    def require_levels(self, X: Matrix, levels: Vector) -> None:
        """Refuse a level further out than the density can tell."""
        tail = min(levels.min(), 1 - levels.max()) * (1 + 1e-6)
        if tail < 1e-3 and tail < (least := self.density.at(X[:1]).least_tail):
            raise ValueError(
                f"A level must be between {least:.0e} and 1 - {least:.0e} for this density; "
                f"got {levels.tolist()}."
            )

    def at(self, X: Matrix) -> "RowDensities":
        """Return the densities of (k, p) rows, with every limit in force."""
        return (self.limits.row_densities or RowDensities)(self, X)

    def apply(self, task: Callable[..., Array], X: Matrix, *paired: np.ndarray) -> Array:
        """Return a task's (k, ...) answers, given the densities of rows with the same limits."""
        parts = list(self.at(X).by_limits())
        if len(parts) == 1:
            return task(parts[0][1], *paired)
        answers = [task(part, *(array[rows] for array in paired)) for rows, part in parts]
        return np.concatenate(answers)[np.concatenate([rows for rows, _ in parts]).argsort()]

    def map(
        self,
        task: Callable[..., Array],
        X: Matrix,
        *paired: np.ndarray,
        most: int = ROWS_AT_ONCE,
    ) -> Array:
        """Do as `map_distinct` does, with a task that takes the distinct rows' densities."""
        answer = functools.partial(self.apply, task)
        return map_distinct(answer, X, *paired, most=most, n_jobs=self.n_jobs)

    @functools.cached_property
    def memory(self) -> Memory:
        """What is known of rows, shared with every other living view of the same fit."""
        settings = self.seed, self.limits.ends.tobytes()
        return Memory.of(id(self.density), id(self.transform), *settings)


class Cubature(NamedTuple):
    """Weighted points of the fitted scale that stand for k rows.

    Attributes
    ----------
    points : (k, s, m) array
    scores, masses : (k, s) arrays
    volume_factors : (k, s) array
        A point's volume is this times the exponential of its score.
    reduced : bool
        Whether the points are so few that their profile is to be smoothed.
    """

    points: Array
    scores: Matrix
    masses: Matrix
    volume_factors: Matrix
    reduced: bool


@attrs.frozen(eq=False, slots=False)
class RowDensities:
    """The fitted density at k rows, which gives each outcome a *score*: −log f in the user's units.

    Points called Z are on the fitted scale, but their scores include the Jacobian too. One that
    is beyond a limit has the score of that limit's latent value.
    """

    predictive: Predictive
    X: Matrix

    @functools.cached_property
    def distributions(self) -> Distributions:
        """The density at the rows, on the fitted scale."""
        return self.predictive.density.at(self.X)

    @property
    def reduced(self) -> bool:
        """Whether the cubatures are reduced ones."""
        return len(self.predictive.transform) in REDUCED_SIZES and self.X.shape[1] > 0

    def take(self, rows: slice | Indices) -> Self:
        """Return the densities of some of the rows."""
        part = attrs.evolve(self, X=self.X[rows])
        vars(part)["distributions"] = self.distributions.take(rows)
        return part

    def by_limits(self) -> Iterator[tuple[Indices, "RowDensities"]]:
        """Yield the rows that have the same limits, and their densities with those.

        A guessed limit yields where a row's own distribution lies mostly beyond it, as in a first
        frost. An open end is read at the middle of the row's own half-line.
        """
        limits, own = self.predictive.fitted_limits, np.zeros(0)
        if limits.guessed.any() or limits.open_ends.any():
            own = np.array(self.recall("limits", RowDensities._own_limits, REMEMBERED))
        if not own.any():
            yield np.arange(len(self.X)), self
            return
        patterns, which = np.unique(own, axis=0, return_inverse=True)
        for i, (passed, distances, widths) in enumerate(patterns):
            rows, user = np.flatnonzero(which == i), self.predictive.limits
            if (ends := user.open_ends).any():
                latent_values = self.predictive.transform.inverse(
                    limits.edges + OUTWARDS * distances
                )
                slabs = np.abs(np.where(ends, limits.edges, 0) - np.where(ends, limits.ends, 0))
                thickness = np.where(ends, slabs / widths.clip(1e-300), user.thickness)
                user = attrs.evolve(
                    user,
                    latent_values=np.where(ends, latent_values, user.latent_values),
                    thickness=thickness,
                )
            part = attrs.evolve(self.predictive, limits=user.without(passed > 0)).at(self.X[rows])
            vars(part)["distributions"] = self.distributions.take(rows)
            yield rows, part

    def _own_limits(self) -> list[Array]:
        """Return for each row whether it passes each limit, and its half-lines: (3, 2, m)."""
        limits, seed, k = self.predictive.fitted_limits, self.predictive.seed, len(self.X)
        own = np.zeros((k, 3, *limits.guessed.shape))
        for side, j in np.argwhere(limits.guessed):
            below = self.distributions.rough_cdf(j, np.full((k, 1), limits.ends[side, j]), seed)
            own[:, 0, side, j] = OUTWARDS[side] * (below[:, 0] - 0.5) < 0
        for side, j in np.argwhere(limits.open_ends):
            own[:, 1:, side, j] = half_line(
                self.distributions, j, limits.edges[side, j], side, seed
            )
        return list(own)

    def negative_log_density(self, Y: Array) -> Array:
        """Return the score of (k, ..., m) points in the user's units, at most `IMPOSSIBLE`."""
        points, limits = Y.reshape(len(Y), -1, Y.shape[-1]), self.predictive.limits
        Z, defined = self.predictive.transform.forward_where_defined(limits.to_latent(points))
        score = np.where(defined & ~limits.excludes(points), self.scores_at(Z), IMPOSSIBLE)
        return score.reshape(Y.shape[:-1])

    def log_density(self, Y: Array) -> Array:
        """Return the log density of (k, ..., m) points in the user's units."""
        plain = RowDensities(self.predictive, self.X)
        vars(plain)["distributions"] = self.distributions
        scores = plain.negative_log_density(Y)
        return np.where(scores < IMPOSSIBLE / 2, -scores, -np.inf)

    def scores_at(self, Z: Array) -> Matrix:
        """Return the score of (k, s, m) points on the fitted scale."""
        Z = self.predictive.fitted_limits.to_latent(Z)
        return self._score(Z, self.distributions.log_density(Z))

    def column_terms(self, rows: Indices, Z: Array) -> Array:
        """Return what each response adds to the score of row ``rows[i]`` at ``Z[s, i]``."""
        return self.predictive.transform.log_stretches(Z)

    def derivatives(self, rows: Indices, Z: Matrix) -> tuple[Vector, Matrix, Array]:
        """Return the score of row ``rows[i]`` at ``Z[i]``, its gradient and its Hessian."""
        value, gradient, hessian = self.distributions.derivatives(rows, Z)
        down, here, up = self.column_terms(
            rows, Z + DIFFERENCE * np.array([-1, 0, 1])[:, None, None]
        )
        hessian = -hessian
        hessian.reshape(len(Z), -1)[:, :: Z.shape[1] + 1] += (up + down - 2 * here) / DIFFERENCE**2
        scores = here.sum(axis=1) + self.predictive.transform.log_scale - value
        return (
            scores.clip(-IMPOSSIBLE, IMPOSSIBLE),
            (up - down) / (2 * DIFFERENCE) - gradient,
            hessian,
        )

    def cubatures(self) -> Iterator[tuple[slice, "Cubature"]]:
        """Yield a few rows at a time, with the weighted points that stand for them."""
        m, p, reduced = len(self.predictive.transform), self.X.shape[1], self.reduced
        sizes = REDUCED_SIZES if reduced else CUBATURE_SIZES
        size = sizes.get(m, LARGEST_CUBATURE) if p else ONLY_CUBATURE
        for rows in batches(len(self.X), size, POINTS_AT_ONCE):
            part = self.take(rows)
            rule = part.distributions.reduced_cubature if reduced else part.distributions.cubature
            Z, logs, masses = rule(size, self.predictive.seed)
            # Ranking the points needs no more than float32, which is twice as fast.
            Z, scores, factors = part.censor(Z, self._score(Z, logs, np.float32), masses)
            yield rows, Cubature(Z, scores, masses, factors, reduced)

    def recall(self, kind: str, compute: Callable[[Self], list[Any]], capacity: int) -> list[Any]:
        """Return a summary of each row, computing those that are not remembered."""
        memory = self.predictive.memory
        found = memory.recall(kind, self.X)
        missing = np.flatnonzero([summary is None for summary in found])
        if len(missing):
            computed = compute(self if len(missing) == len(found) else self.take(missing))
            memory.keep(kind, self.X[missing], computed, capacity)
            for row, summary in zip(missing, computed, strict=True):
                found[row] = summary
        return found

    def censor(self, Z: Array, scores: Matrix, masses: Matrix) -> tuple[Array, Matrix, Matrix]:
        """Move the points that are beyond a limit to it; return them, scores and volume factors."""
        limits, censored = self.predictive.fitted_limits, np.zeros(scores.shape, dtype=bool)
        for side, j in np.argwhere(np.isfinite(limits.edges)):
            censored |= (np.less, np.greater)[side](Z[..., j], limits.edges[side, j])
        rows, points = np.divmod(np.flatnonzero(censored), Z.shape[1])
        volume_factors = np.array(masses, dtype=float)
        if len(rows):
            # Each row's censored points, side by side and padded to one length.
            places, moved = np.arange(len(rows)) - np.searchsorted(rows, rows), Z[rows, points]
            Z, gathered = Z.astype(float), np.zeros((len(Z), places.max() + 1, Z.shape[2]))
            Z[rows, points] = gathered[rows, places] = limits.to_latent(moved)
            scores[rows, points] = self._score(gathered, self.distributions.log_density(gathered))[
                rows, places
            ]
            volume_factors[rows, points] *= limits.volume_share(moved)
        if self.predictive.transform.point_masses:
            volume_factors[self.predictive.transform.on_point_mass(Z)] *= THICKNESS
        return Z, scores, volume_factors

    def _score(self, Z: Array, log_density: Array, precision: type = float) -> Array:
        score = np.subtract(
            self.predictive.transform.log_stretch(Z, precision), log_density, dtype=float
        )
        if np.isnan(score).any():
            name = type(self.predictive.density).__name__
            raise SolverError(f"The density {name} returned NaN.")
        return score.clip(-IMPOSSIBLE, IMPOSSIBLE, out=score)
