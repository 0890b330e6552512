"""The probability that a Gaussian gives to each cell of a grid."""

from collections.abc import Sequence

import numpy as np

import quantour as qt

# Outer axes are cut this much finer while the work stays below about this many cells.
FINEST, FINE_CELLS = 8, 2**17
REACH = 6.5


def add_gaussian(
    total: qt.Array,
    weight: float,
    mean: qt.Vector,
    covariance: qt.Matrix,
    edges: Sequence[qt.Vector],
) -> None:
    """Add a weighted Gaussian's cell probabilities to `total`, one axis given the earlier ones.

    Each axis is integrated exactly, and hands its mean and variance within the cell to the later
    ones. That is exact for independent axes, and otherwise of fourth order in the cell's width.
    """
    from scipy.special import ndtr

    window, cuts = [], []
    for centre, scale, axis in zip(mean, np.sqrt(covariance.diagonal()), edges, strict=True):
        first, last = np.searchsorted(axis, [centre - REACH * scale, centre + REACH * scale])
        first, last = max(first - 1, 0), min(last, len(axis) - 1)
        if first >= last:
            return
        window.append(slice(first, last))
        cuts.append(axis[first : last + 1])
    shape = [len(axis) - 1 for axis in cuts]
    parts = int(np.clip((FINE_CELLS / np.prod(shape)) ** (1 / max(len(cuts) - 1, 1)), 1, FINEST))
    mass = np.array(weight)
    for axis in cuts[:-1]:
        places = np.arange((len(axis) - 1) * parts + 1) / parts
        scale = np.sqrt(covariance[..., :1, 0])
        z = (np.interp(places, np.arange(len(axis)), axis) - mean[..., :1]) / scale
        held, shift, spread = _truncated(z)
        slopes = (covariance[..., 1:, 0] / scale)[..., None, :]
        mass = mass[..., None] * held
        mean = mean[..., None, 1:] + slopes * shift[..., None]
        explained = slopes[..., None] * slopes[..., None, :]
        covariance = covariance[..., None, 1:, 1:] - explained * (1 - spread)[..., None, None]
    z = (cuts[-1] - mean) / np.sqrt(covariance[..., 0])
    mass = mass[..., None] * np.diff(ndtr(z))
    mass = mass.reshape([size for cells in shape[:-1] for size in (cells, parts)] + shape[-1:])
    total[tuple(window)] += mass.sum(axis=tuple(range(1, mass.ndim, 2)))


def _truncated(z: qt.Array) -> tuple[qt.Array, qt.Array, qt.Array]:
    """Return a standard normal's probability, mean and variance between consecutive cuts."""
    from scipy.special import ndtr

    height = np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)
    held = np.diff(ndtr(z))
    mean = (-np.diff(height) / held.clip(1e-14)).clip(z[..., :-1], z[..., 1:])
    variance = 1 - np.diff(z * height) / held.clip(1e-14) - mean**2
    return held, mean, variance.clip(0, np.minimum(np.diff(z) ** 2 / 12, 1))
