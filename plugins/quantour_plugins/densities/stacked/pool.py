"""Weighted averages of fitted densities."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import pool


@attrs.frozen(eq=False, slots=False)
class Pool(qt.Density):
    """A weighted average of fitted densities."""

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
        ends = np.exp(self.log_shares(X)).cumsum(axis=1)[:, None, :-1]
        chosen, draws = (rng.random((len(X), size, 1)) > ends).sum(axis=2), None
        for i in np.unique(chosen):
            counts = (chosen == i).sum(axis=1, keepdims=True)
            rows = np.flatnonzero(counts)
            own = self.members_[i].sample(X[rows], int(counts.max()), rng)
            draws = np.empty((len(X), size, own.shape[2])) if draws is None else draws
            draws[chosen == i] = own[np.arange(counts.max()) < counts[rows]]
        return np.asarray(draws)

    def marginal(self, outputs: Sequence[int]) -> qt.Density:
        return attrs.evolve(self, members_=[member.marginal(outputs) for member in self.members_])

    def condition(self, given: Sequence[int]) -> qt.Density:
        members = [member.condition(given) for member in self.members_]
        return ConditionedPool(
            members_=members, evidence_=self.marginal(given), n_given_=len(given)
        )

    def at(self, X: qt.Matrix) -> qt.Distributions:
        # Without weights of its own, the pool may give any member all of a row.
        most = np.ones(len(self.members_)) if self.weights_ is None else self.weights_
        return pool([member.at(X) for member in self.members_], np.exp(self.log_shares(X)), most)

    @property
    def holds_rows(self) -> bool:
        return any(member.holds_rows for member in self.members_ or ())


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
