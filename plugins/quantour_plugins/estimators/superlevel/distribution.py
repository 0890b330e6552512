"""The predictive distribution of a fitted density, with its transform and limits."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import FAR, SPREAD, Predictive, RowDensities, ranks
from quantour.transforms import Transform, require_support
from quantour_plugins.estimators.superlevel.averaged import AveragedDensity
from quantour_plugins.estimators.superlevel.ellipsoids import ellipsoid_centiles, ellipsoids
from quantour_plugins.estimators.superlevel.thresholds import GlobalThresholds

DRAWS_AT_ONCE = 2**16
# Evenly spread points that give a box's probability to about 0.001.
BOX_POINTS, BOXES_AT_ONCE = 2**15, 8

Steps = tuple[Hashable, ...]


@attrs.frozen(eq=False, repr=False, kw_only=True)
class DensityDistribution(qt.PredictiveDistribution):
    """A `Predictive` at the rows of ``query.X``, which end in any given responses.

    Attributes
    ----------
    seen : (2, m) array
        The range of the training rows.
    steps : tuple
        The marginals and conditionals that led here from the fitted density.
    derived : dict
        The densities that such steps gave. The fit keeps them, since each takes time to prepare.
    """

    predictive: Predictive
    seen: qt.Matrix
    level_set: str = "auto"
    n_grid: int | None = None
    thresholds: GlobalThresholds | None = None
    steps: Steps = ()
    derived: dict[Steps, tuple[qt.Density, Transform]] = attrs.Factory(dict)

    def compute_log_density(self, Y: qt.Matrix) -> qt.Vector:
        return self.predictive.map(RowDensities.log_density, self.query.X, Y, most=1024)

    def compute_sample(self, size: int, rng: np.random.Generator) -> qt.Array:
        def draw(rows: RowDensities, copies: qt.Matrix) -> qt.Array:
            Z = serial.density.sample(rows.X, copies.shape[1] * size, rng)
            Y = rows.predictive.limits.clip_draws(serial.transform.inverse(Z))
            return Y.reshape(*copies.shape, size, -1)

        # One worker, as the rows take turns at one stream.
        serial = attrs.evolve(self.predictive, n_jobs=1)
        return serial.map(draw, self.query.X, np.arange(len(self)), most=1 + DRAWS_AT_ONCE // size)

    def compute_quantiles(self, outputs: Sequence[int], levels: qt.Matrix) -> qt.Array:
        return self.predictive.quantiles(self.query.X, outputs, levels)

    def compute_posterior_quantiles(self, output: int, levels: qt.Vector) -> qt.Array:
        return self.predictive.posterior_quantiles(self.query.X, output, levels).swapaxes(0, 1)

    def compute_ranks(self, Y: qt.Matrix) -> qt.Array:
        return self.predictive.map(_ranks, self.query.X, Y)

    def compute_probability(self, corners: qt.Array) -> qt.Vector:
        most = BOXES_AT_ONCE if len(self.names) > 1 else 1024
        return self.predictive.map(_within, self.query.X, corners, most=most)

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        return self._derive(outputs, ())

    def compute_conditional(self, given: Sequence[int], values: qt.Matrix) -> Self:
        X = np.hstack([self.query.X, self._fitted(given, values)])
        return attrs.evolve(
            self._derive(self.others(given), given), query=attrs.evolve(self.query, X=X)
        )

    def compute_average(self, given: Sequence[int], points: qt.Array, weights: qt.Matrix) -> Self:
        rest, (n, K, g) = self._derive(self.others(given), given), points.shape
        columns = np.concatenate([self._fitted(given, points), weights[..., None]], axis=2)
        query = attrs.evolve(self.query, X=np.hstack([self.query.X, columns.reshape(n, -1)]))
        density = AveragedDensity(rest.predictive.density, K, g)
        return attrs.evolve(
            rest, predictive=attrs.evolve(rest.predictive, density=density), query=query, derived={}
        )

    def possible(self, output: int, values: qt.Array) -> qt.Array:
        return self.predictive.limits.take([output]).rounded(values[..., None])[..., 0]

    def compute_region(self, levels: qt.Vector) -> qt.Region:
        predictive, X = self.predictive, self.query.X
        labels: dict[str, Any] = {"level": levels, "n_rows": len(X)}
        cutoff = np.broadcast_to(np.log(levels / (1 - levels))[:, None], (len(levels), len(X)))
        if self.thresholds is not None:
            if self.steps:
                raise ValueError("level_set='global' has a threshold for the joint region alone.")
            return qt.GlobalSet(predictive, self.thresholds.at(cutoff), X, **labels)
        if self.level_set in ("grid", "even_grid"):
            even = self.level_set == "even_grid"
            return qt.GridCells(predictive, cutoff, X, self.n_grid, even, **labels)
        return ellipsoids(predictive, X, levels) or qt.SuperlevelSet(
            predictive, cutoff, X, **labels
        )

    def compute_centile(self, Y: qt.Censored) -> qt.Vector:
        # The margin is the centile's logit less the level's, which is 0 at a half.
        median = attrs.evolve(self.compute_region(np.array([0.5])), names=self.names)
        logits = median.margin(Y, gaps=True)[0]
        if self.thresholds is not None:
            logits = self.thresholds.logits(logits)
        elif self.level_set == "auto":
            centiles = ellipsoid_centiles(self.predictive, self.query.X, logits)
            if centiles is not None:
                return centiles
        return 0.5 + 0.5 * np.tanh(logits / 2)

    def check_given(self, given: Sequence[int], values: qt.Matrix) -> qt.Mask:
        names = tuple(self.names[j] for j in given)
        require_support(self.predictive.transform.take(given).maps, values, "given", names)
        return np.asarray(
            (np.abs(values.clip(*self.seen[:, list(given)]) - values) > 0).any(axis=1)
        )

    def check_levels(self, levels: qt.Vector) -> None:
        self.predictive.require_levels(self.query.X, levels)

    def _fitted(self, given: Sequence[int], values: qt.Array) -> qt.Array:
        Y = self.predictive.limits.take(given).to_latent(values)
        return self.predictive.transform.take(given).forward(Y).clip(-FAR, FAR)

    def _derive(self, outputs: Sequence[int], given: Sequence[int]) -> Self:
        source, steps = self.predictive, (*self.steps, (tuple(outputs), tuple(given)))
        if steps not in self.derived:
            density = source.density.condition(given) if given else source.density.marginal(outputs)
            self.derived[steps] = density, source.transform.take(outputs)
        predictive = Predictive(
            *self.derived[steps], self.seed, self.n_jobs, source.limits.take(outputs)
        )
        seen = self.seen[:, list(outputs)]
        return attrs.evolve(
            self, predictive=predictive, seen=seen, steps=steps, **self.labels(outputs)
        )


def _ranks(rows: RowDensities, Y: qt.Array) -> qt.Array:
    """Return the `ranks` of r outcomes at each of k rows: (k, r, m) -> (k, r, m, 2)."""
    distributions, seed, found = rows.distributions, rows.predictive.seed, np.empty((*Y.shape, 2))
    cells = np.clip(rows.predictive.limits.cells(Y, rows.predictive.transform), -FAR, FAR)
    for j in range(Y.shape[2]):
        below, at_most = (distributions.cdf(j, end, seed) for end in cells[..., j])
        quantiles = distributions.quantile(j, SPREAD, seed).T[..., None]
        nearest = quantiles[1].clip(*np.sort(cells[..., j], axis=0))
        found[:, :, j] = ranks(below, at_most, nearest, quantiles)
    return found


def _within(rows: RowDensities, corners: qt.Array) -> qt.Matrix:
    """Return the probabilities of r boxes at each of k rows: (k, r, 2, m) -> (k, r)."""
    distributions, predictive = rows.distributions, rows.predictive
    from_, to = predictive.limits.cells(corners, predictive.transform)
    lower, upper = from_[:, :, 0], to[:, :, 1]
    if corners.shape[3] == 1:
        below, above = (
            distributions.cdf(0, side[..., 0], predictive.seed) for side in (lower, upper)
        )
        return above - below
    points, _, masses = distributions.cubature(BOX_POINTS, predictive.seed)
    boxes = zip(lower.swapaxes(0, 1)[:, :, None], upper.swapaxes(0, 1)[:, :, None], strict=True)
    inside = (((points >= low) & (points <= high)).all(axis=2) for low, high in boxes)
    return np.column_stack([(masses * held).sum(axis=1) for held in inside])
