"""Responses that are not exact, as intervals for a latent continuous value."""

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import affordable, has_many_responses, split_covariates
from quantour.predictive import OUTWARDS, Limits
from quantour.transforms import Transform


def latent_intervals(sample: qt.Sample, limits: Limits, scale: Transform) -> qt.Censored | None:
    """Return where each latent value lies on a scale, or None if all of them are known.

    The lowest and the highest value of a binary or ordinal response stand for half-lines.
    """
    if sample.intervals is None and not limits.open_ends.any():
        return None
    given = sample.intervals or qt.Censored.of(sample.Y, sample.Y, sample.names)
    counts = limits.whole & (limits.lattice[1] == 1) & (limits.lattice[0] % 1 == 0)
    least, most = np.where(
        counts, [np.ceil(given.lower), np.floor(given.upper)], [given.lower, given.upper]
    )
    lower = np.where(given.gaps, -np.inf, limits.cells(least, scale)[0])
    upper = np.where(given.gaps, np.inf, limits.cells(most, scale)[1])
    # Only a limit that has a pile has anything beyond it.
    ends = np.where(limits.thickness > 0, OUTWARDS * np.inf, scale.forward(limits.ends))
    lower, upper = np.clip([lower, upper], *ends)
    at_an_end = (limits.open_ends[:, None] & (limits.ends[:, None] == given.lower)).any(axis=0)
    latent = (given.gaps | given.censored | at_an_end) & (lower < upper)
    return qt.Censored.of(np.where(latent, lower, 0), np.where(latent, upper, 0), sample.names)


def with_values(intervals: qt.Censored, Y: qt.Matrix) -> qt.Censored:
    """Return the same intervals, with these values wherever they are exact."""
    exact = intervals.lower == intervals.upper
    lower, upper = np.where(exact, Y, [intervals.lower, intervals.upper])
    return qt.Censored.of(lower, upper, intervals.names)


def imputed(sample: qt.Sample, seed: int) -> qt.Sample:
    """Return the sample with one draw of its latent values, from a Bayesian mixture."""
    if sample.intervals is None:
        return sample
    joint = split_covariates(sample.X, sample.Y, "auto", affordable(len(sample.Y)))[0]
    size = 1 if has_many_responses(sample.Y) else 10
    mixture = qt.GibbsMixture(n_components=size, covariates=joint, random_state=seed)
    return attrs.evolve(sample, Y=mixture.impute(sample), intervals=None)


def fit_density(density: qt.Density, sample: qt.Sample, seed: int) -> qt.Density:
    """Fit a density that draws the latent values itself, or any other to imputed ones."""
    return density.fit_sample(sample if density.takes_intervals else imputed(sample, seed))
