"""Weighted averages of fitted densities."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import MixtureDensity, RowMixtures


def blend(parts: Sequence[RowMixtures], shares: qt.Array) -> RowMixtures:
    """Join each row's mixtures into one, given (parts,) or (k, parts) shares that sum to 1."""
    return RowMixtures(
        np.hstack([part.weights * shares[..., i, None] for i, part in enumerate(parts)]),
        np.hstack([part.means for part in parts]),
        np.hstack([part.covariances for part in parts]),
    )


@attrs.frozen(eq=False, slots=False)
class Pool(qt.Density):
    """A weighted average of fitted densities.

    If they are all Gaussian mixtures then so is the pool, and it runs on the compiled kernels.
    """

    members_: Sequence[qt.Density] = qt.learnt()
    weights_: qt.Vector = qt.learnt()
    state_shapes = "members_: [K] p m, weights_: K"

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self

    def log_shares(self, X: qt.Matrix) -> qt.Matrix:
        """Return the logarithm of each member's weight at each row: (k, members)."""
        return np.tile(np.log(self.weights_), (len(X), 1))

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        logs = np.array([member.log_density(X, Y) for member in self.members_])
        return np.logaddexp.reduce(logs + self.log_shares(X).T[..., None])

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        if self._mixture:
            return self._mixture.sample(X, size, rng)
        draws, uniform = self.members_[0].sample(X, size, rng), rng.random((len(X), size))
        ends = np.exp(self.log_shares(X)).cumsum(axis=1).T
        for member, start in zip(self.members_[1:], ends, strict=False):
            draws = np.where(
                (uniform > start[:, None])[..., None], member.sample(X, size, rng), draws
            )
        return draws

    def marginal(self, outputs: Sequence[int]) -> qt.Density:
        return attrs.evolve(self, members_=[member.marginal(outputs) for member in self.members_])

    def condition(self, given: Sequence[int]) -> qt.Density:
        members = [member.condition(given) for member in self.members_]
        return ConditionedPool(
            members_=members, evidence_=self.marginal(given), n_given_=len(given)
        )

    def at(self, X: qt.Matrix) -> qt.Distributions:
        return self._mixture.at(X) if self._mixture else super().at(X)

    @property
    def holds_rows(self) -> bool:
        return any(member.holds_rows for member in self.members_ or ())

    @property
    def _mixture(self) -> MixtureDensity | None:
        gaussian = all(isinstance(member, MixtureDensity) for member in self.members_)
        return _Joined(self) if gaussian else None


@attrs.frozen(eq=False, slots=False)
class ConditionedPool(Pool):
    """A pool given some responses, the last columns of X, which reweight it by Bayes' rule.

    Attributes
    ----------
    evidence_ : Pool
        The pool's density of the given responses.
    n_given_ : int
    """

    kind = "value"
    evidence_: Any = qt.learnt()
    n_given_: int = qt.learnt()

    def log_shares(self, X: qt.Matrix) -> qt.Matrix:
        X, given = X[:, : -self.n_given_], X[:, None, -self.n_given_ :]
        logs = np.hstack([member.log_density(X, given) for member in self.evidence_.members_])
        logs = logs.clip(min=np.finfo(float).min / 2) + self.evidence_.log_shares(X)
        logs -= logs.max(axis=1, keepdims=True)
        return logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)


@attrs.frozen(eq=False)
class _Joined(MixtureDensity):
    pool: Any

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self

    def components(self, X: qt.Matrix) -> RowMixtures:
        parts = [member.components(X) for member in self.pool.members_]
        return blend(parts, np.exp(self.pool.log_shares(X)))
