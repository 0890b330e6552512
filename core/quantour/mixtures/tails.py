"""Giving a merged group back the peak and the tails that one Gaussian lacks.

Components whose covariances differ sum to something sharper than the Gaussian with their moments,
whose regions at low levels would hold too much. Smaller groups hardly help, as covariances vary in
too many ways. Equal parts of N(μ, (1 − s) Σ) and N(μ, (1 + s) Σ) match the kurtosis too.
"""

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector

# A group with a smaller s stays one Gaussian, which moves no probability by more than about 0.001.
LEAST_CONTRAST = 0.06
# Kurtosis overstates the effect on the middle of a distribution; this share suits real posteriors.
DAMPING = 0.9


def contrasts(factors: Array, weights: Vector, starts: Indices) -> Vector:
    """Return each group's s, or 0, from its members' (C, m, m) Cholesky factors and weights.

    If the whitened covariances are I + Δ, Mardia's kurtosis exceeds m (m + 2) by the mean of
    (tr Δ)² + 2 tr Δ². Here Δ is read on a log scale and bounded, so that a light member which
    is nearly flat cannot dominate.
    """
    m, sizes = factors.shape[-1], np.diff(starts)
    shares = weights / np.add.reduceat(weights, starts[:-1]).repeat(sizes)

    def mean(values: Array) -> Array:
        return np.add.reduceat((values.T * shares).T, starts[:-1])

    white = np.linalg.inv(mean(factors)).repeat(sizes, axis=0) @ factors
    scales = white.diagonal(axis1=1, axis2=2)
    stretches = 2 * np.log(scales).clip(-1, 1)
    stretches -= mean(stretches).repeat(sizes, axis=0)
    shears = np.tril(white / scales[..., None], -1).clip(-1, 1)
    squares = (stretches**2).sum(axis=1) + 2 * (shears**2).sum(axis=(1, 2))
    excess = mean(stretches.sum(axis=1) ** 2 + 2 * squares) / (m * (m + 2))
    found = np.tanh(DAMPING * np.sqrt(excess)).clip(max=0.9)
    return np.where(found > LEAST_CONTRAST, found, 0)


def sharpen(
    logs: Matrix, means: Array, covariances: Array, contrast: Vector
) -> tuple[Matrix, Array, Array]:
    """Replace each of k rows' groups that has a contrast by its narrow and its wide half."""
    halved = np.flatnonzero(contrast)
    if not len(halved):
        return logs, means, covariances
    groups = np.concatenate([np.arange(len(contrast)), halved])
    logs = logs - np.log(2) * (contrast > 0)
    covariances = covariances.take(groups, axis=1)
    covariances *= np.concatenate([1 - contrast, 1 + contrast[halved]])[:, None, None]
    return logs.take(groups, axis=1), means.take(groups, axis=1), covariances
