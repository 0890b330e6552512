"""From the caller's columns to the sampler's standardised rows, and from its draws back."""

from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour.mixtures import MixtureDraws
from quantour.transforms import spread_ties
from quantour_plugins.densities.gibbs.state import Draws, Latent, Rows


class Units(NamedTuple):
    """How the columns were standardised: the regressors, the joint covariates, the responses."""

    joint: tuple[int, ...]
    linear: tuple[int, ...]
    centers: qt.Vector
    scales: qt.Vector
    ranges: qt.Vector  # of the modelled columns, once standardised
    order: qt.Indices  # of the rows

    def restore(self, draws: Draws) -> MixtureDraws:
        """Return the draws in the caller's units."""
        first = len(self.linear)
        centers, scales = self.centers[first:], self.scales[first:]
        slopes = draws.slopes * scales[:, None] / self.scales[:first]
        intercepts = centers + draws.means * scales - slopes @ self.centers[:first]
        covariances = np.empty_like(draws.roots)
        for part in qt.batches(len(covariances), covariances[0].size):
            factors = np.linalg.inv(draws.roots[part]) * scales[:, None]
            covariances[part] = factors @ factors.swapaxes(-1, -2)
        weights = np.exp(draws.log_weights)
        moments = np.array([self.centers[:first], np.nan_to_num(self.scales[:first], posinf=0.0)])
        return MixtureDraws(
            weights,
            intercepts,
            slopes,
            covariances,
            self.joint,
            self.linear,
            regressor_moments=moments,
        )


def standardise(
    sample: qt.Sample, joint: tuple[int, ...], linear: tuple[int, ...], rng: np.random.Generator
) -> tuple[Rows, Units, Latent | None]:
    """Return the rows shuffled, standardised, and with weights that sum to Kish's n.

    The shuffle makes the first rows a random sample, for the search for starts.
    """
    order = rng.permutation(len(sample.Y))
    weights = sample.weights[order] / sample.weights.sum()
    columns = [sample.X[:, j] for j in linear + joint] + list(sample.Y.T)
    rows = Rows.empty(len(order), 1 + len(columns))._replace(weighted=bool(np.ptp(weights)))
    rows.fill(0, weights * qt.effective_size(weights))
    centers, scales, ranges = np.empty((3, len(columns)))
    for j, column in enumerate(columns):
        values = np.ascontiguousarray(column)[order]
        mean, variance = qt.weighted_moments(values[:, None], weights)
        # An infinite scale gives a constant regressor a slope of 0.
        centers[j], scales[j] = mean[0], np.sqrt(variance[0, 0]) or np.inf
        values = (values - centers[j]) / scales[j]
        if 0 <= j - len(linear) < len(joint):
            values = spread_ties(values[:, None], rng, weights)[:, 0]
        ranges[j] = np.ptp(values)
        rows.fill(1 + j, values)
    units = Units(joint, linear, centers, scales, ranges[len(linear) :], order)
    if sample.intervals is None:
        return rows, units, None
    m = len(sample.names)
    known = sample.intervals[order].mapped(lambda side: (side - centers[-m:]) / scales[-m:])
    at = np.nonzero(known.gaps | known.censored)
    lower, upper = np.where(
        known.gaps[at], [[-np.inf], [np.inf]], [known.lower[at], known.upper[at]]
    )
    return rows, units, Latent(at[0], len(joint) + at[1], lower, upper)
