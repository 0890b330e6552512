"""Evenly spread radii and directions of a standard normal vector."""

import functools

import numpy as np

from quantour.arrays import Matrix, Vector

RADII = 2**14


@functools.cache
def radii(m: int) -> Vector:
    """Tabulate, for u from 0 to 1, the radius that holds probability Beta(2, 3).cdf(u)."""
    from scipy.special import gammainccinv

    rest = np.linspace(1, 0, RADII + 1).clip(0.25 / RADII)
    return np.sqrt(2 * gammainccinv(m / 2, rest**3 * (4 - 3 * rest)))


@functools.lru_cache(maxsize=8)
def directions(m: int, size: int) -> Matrix:
    """Return (m, size) unit vectors, in opposite pairs, of which any long run is evenly spread."""
    from scipy.special import ndtri

    steps = np.arange(size // 2) + 0.5
    if m == 1:
        half = np.ones((1, len(steps)))
    elif m == 2:
        angle = np.pi * steps * (np.sqrt(5) - 1) / 2
        half = np.stack([np.cos(angle), np.sin(angle)])
    elif m == 3:
        plastic = 1.324717957244746
        height, angle = (steps / plastic) % 1, 2 * np.pi * steps / plastic**2
        ring = np.sqrt(1 - height**2)
        half = np.stack([height, ring * np.cos(angle), ring * np.sin(angle)])
    else:
        from scipy.stats.qmc import Sobol

        cube = Sobol(m, rng=0).random_base2(int(np.ceil(np.log2(len(steps)))))[: len(steps)]
        half = ndtri(cube.T.clip(1e-12))
        half /= np.linalg.norm(half, axis=0)
    return np.ascontiguousarray(np.stack([half, -half], axis=-1).reshape(m, size))
