"""The distributions that the designs need and SciPy lacks."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import special

from quantour.arrays import Matrix, Vector
from quantour.datasets.truth import Noise

# Stands for the infinite density of a point mass: its share of any volume is e^-50.
ATOM_HEIGHT = 50.0


@attrs.frozen
class Mixture:
    """Several distributions, each giving its share of the rows as exactly as possible."""

    members: Sequence[Noise]
    counts: Sequence[float]

    def rvs(self, size: int, random_state: np.random.Generator) -> Matrix:
        ends = np.floor(np.cumsum(self.counts) * size / sum(self.counts) + random_state.random())
        pairs = zip(self.members, np.diff(ends, prepend=0).astype(int), strict=True)
        draws = [m.rvs(size=k, random_state=random_state).reshape(k, -1) for m, k in pairs if k]
        return random_state.permutation(np.concatenate(draws))

    def logpdf(self, points: Matrix) -> Vector:
        heights = np.column_stack([member.logpdf(points) for member in self.members])
        return special.logsumexp(heights + np.log(self.counts) - np.log(sum(self.counts)), axis=1)


@attrs.frozen
class Uniform:
    """Uniform on a box around the origin."""

    half_widths: Sequence[float]

    def rvs(self, size: int, random_state: np.random.Generator) -> Matrix:
        return random_state.uniform(-1, 1, (size, len(self.half_widths))) * self.half_widths

    def logpdf(self, points: Matrix) -> Vector:
        inside = (np.abs(points) <= self.half_widths).all(axis=1)
        return np.where(inside, -np.log(np.multiply(2, self.half_widths)).sum(), -np.inf)


@attrs.frozen
class Atom:
    """A point mass."""

    point: Sequence[float]

    def rvs(self, size: int, random_state: np.random.Generator) -> Matrix:
        return np.tile(self.point, (size, 1))

    def logpdf(self, points: Matrix) -> Vector:
        return np.where((points == self.point).all(axis=1), ATOM_HEIGHT, -np.inf)


@attrs.frozen
class Exponentiated:
    """The exponential of each response of another distribution."""

    logs: Noise

    def rvs(self, size: int, random_state: np.random.Generator) -> Matrix:
        return np.exp(self.logs.rvs(size=size, random_state=random_state))

    def logpdf(self, points: Matrix) -> Vector:
        logs = np.log(np.where(points > 0, points, 1))
        return np.where((points > 0).all(axis=1), self.logs.logpdf(logs) - logs.sum(1), -np.inf)


@attrs.frozen
class Bent:
    """Another distribution of two responses, with the first one's square added to the second."""

    straight: Noise

    def rvs(self, size: int, random_state: np.random.Generator) -> Matrix:
        points = self.straight.rvs(size=size, random_state=random_state).reshape(size, 2)
        return points + points[:, :1] ** 2 * [0, 1]

    def logpdf(self, points: Matrix) -> Vector:
        return self.straight.logpdf(points - points[:, :1] ** 2 * [0, 1])
