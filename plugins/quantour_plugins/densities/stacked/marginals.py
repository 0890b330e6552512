"""Marginals and conditionals of any density that is a Gaussian mixture at every x."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import MixtureDensity, RowMixtures


class Reducible(MixtureDensity):
    """A mixture density that takes its marginals and conditionals row by row."""

    def marginal(self, outputs: Sequence[int]) -> qt.Density:
        return MarginalMixture(self, tuple(map(int, outputs)))

    def condition(self, given: Sequence[int]) -> qt.Density:
        return ConditionalMixture(self, tuple(map(int, given)))


@attrs.frozen(eq=False)
class _Derived(Reducible):
    """A density that follows from a fitted one, and so has nothing to learn."""

    kind = "value"
    source: MixtureDensity

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self

    @property
    def holds_rows(self) -> bool:
        return self.source.holds_rows


@attrs.frozen(eq=False)
class MarginalMixture(_Derived):
    """Some of the responses of a fitted mixture density."""

    outputs: Sequence[int]
    state_shapes = "source: p m=all, outputs: [m] < all"

    def components(self, X: qt.Matrix) -> RowMixtures:
        return _select(self.source.components(X), self.outputs)


@attrs.frozen(eq=False)
class ConditionalMixture(_Derived):
    """The other responses of a fitted mixture density, given some as the last columns of X."""

    given: Sequence[int]
    state_shapes = "source: p=p-g m=m+g, given: [g] < m+g"

    def components(self, X: qt.Matrix) -> RowMixtures:
        g = len(self.given)
        joint = self.source.components(X[:, :-g])
        others = [j for j in range(joint.means.shape[2]) if j not in self.given]
        joint = _select(joint, [*self.given, *others])
        known, cross, rest = (
            joint.factors[..., :g, :g],
            joint.factors[..., g:, :g],
            joint.factors[..., g:, g:],
        )
        normals = np.linalg.solve(known, (X[:, None, -g:] - joint.means[..., :g])[..., None])
        logs = np.log(joint.weights + 1e-300) - 0.5 * np.square(normals).sum(axis=(2, 3))
        logs -= np.log(known.diagonal(axis1=2, axis2=3)).sum(axis=2)
        means = joint.means[..., g:] + (cross @ normals)[..., 0]
        return RowMixtures.from_logs(logs, means, rest @ rest.mT)


def _select(mixtures: RowMixtures, outputs: Sequence[int]) -> RowMixtures:
    kept = np.array(outputs)
    covariances = mixtures.covariances[..., kept[:, None], kept]
    return RowMixtures(mixtures.weights, mixtures.means[..., kept], covariances)
