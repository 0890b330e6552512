"""Weighted averages of distributions, whoever wrote them."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.interfaces.distributions import TABULATED, Distributions
from quantour.mixtures.rows import RowMixtures

# A light member still gets the points of this share, since it may hold much of the volume.
LEAST_SHARE = 0.05


def blend(parts: Sequence[RowMixtures], shares: Array) -> RowMixtures:
    """Join each row's mixtures into one, given (parts,) or (k, parts) shares that sum to 1."""
    return RowMixtures(
        np.hstack([part.weights * shares[..., i, None] for i, part in enumerate(parts)]),
        np.hstack([part.means for part in parts]),
        np.hstack([part.covariances for part in parts]),
    )


def pool(parts: Sequence[Distributions], shares: Matrix, most: Vector) -> Distributions:
    """Average distributions by (k, parts) shares, which at no x are above `most`.

    The Gaussian mixtures among them become one, and keep their compiled paths.
    """
    mixtures = {i: part for i, part in enumerate(parts) if isinstance(part, RowMixtures)}
    members = [(parts[i], shares[:, i], most[i]) for i in range(len(parts)) if i not in mixtures]
    if mixtures:
        within = shares[:, list(mixtures)] + 1e-300
        joined = blend(list(mixtures.values()), within / within.sum(axis=1, keepdims=True))
        members.append((joined, within.sum(axis=1), most[list(mixtures)].sum()))
    parts, columns, bounds = zip(*members, strict=True)
    if len(parts) == 1:
        return parts[0]
    return PooledDistributions(
        parts, np.array(columns)[..., None] + 1e-300, np.clip(bounds, LEAST_SHARE, 1)
    )


@attrs.frozen(eq=False)
class PooledDistributions(Distributions):
    """Distributions with (parts, k, 1) shares. Each supplies points in keeping with `most`."""

    parts: Sequence[Distributions]
    shares: Array
    most: Vector

    def take(self, rows: slice | Indices) -> Self:
        return type(self)([part.take(rows) for part in self.parts], self.shares[:, rows], self.most)

    def log_density(self, Y: Array) -> Array:
        return self._average([part.log_density(Y) for part in self.parts])

    def cubature(self, size: int, seed: int) -> tuple[Array, Array, Array]:
        pieces = []
        for part, share, most in zip(self.parts, self.shares, self.most, strict=True):
            points, own, masses = part.partial_cubature(size, seed, most)
            logs = [own if other is part else other.log_density(points) for other in self.parts]
            pieces.append((points, self._average(logs), share * masses))
        points, values, masses = map(np.hstack, zip(*pieces, strict=True))
        return points, values, masses

    def cdf(self, output: int, values: Matrix, seed: int = 0) -> Matrix:
        return (self.shares * [part.cdf(output, values, seed) for part in self.parts]).sum(axis=0)

    def quantile(self, output: int, levels: Vector, seed: int) -> Matrix:
        tables = np.array([part.quantile(output, TABULATED, seed) for part in self.parts])
        out = np.empty((tables.shape[1], len(levels)))
        for row, own in enumerate(tables.swapaxes(0, 1)):
            knots = np.sort(own, axis=None)
            below = self.shares[:, row, 0] @ [np.interp(knots, table, TABULATED) for table in own]
            out[row] = np.interp(levels, below, knots)
        return out

    def rough_cdf(self, output: int, values: Matrix, seed: int) -> Matrix:
        return (self.shares * [p.rough_cdf(output, values, seed) for p in self.parts]).sum(axis=0)

    @property
    def least_tail(self) -> float:
        return max(TABULATED[0], *(part.least_tail for part in self.parts))

    def cell_probabilities(self, row: int, edges: Matrix) -> Array:
        cells = [part.cell_probabilities(row, edges) for part in self.parts]
        return np.tensordot(self.shares[:, row, 0], cells, 1)

    def _average(self, logs: list[Array]) -> Array:
        top = np.max(logs, axis=0).clip(-1e300)
        return top + np.log((self.shares * np.exp(logs - top)).sum(axis=0) + 1e-300)
