"""The base of regions that hold every point up to some centile."""

import functools
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.predictive import BEYOND, Predictive

Summary = TypeVar("Summary")

# The logit of the densest point: a region is empty only below this cutoff.
SUMMIT = -30.0


class _Memory(dict[bytes, Any]):
    """Summaries by row, shared by a region and those cut from it, and never pickled."""

    def __reduce__(self) -> Any:
        return _Memory, ()


@attrs.frozen(eq=False, repr=False, slots=False)
class CentileRegion(qt.Region, Generic[Summary]):
    """The points whose centile has a logit of at most `cutoff`.

    The margin is the difference of the two, so all levels share one score and stay nested. A row's
    summary is computed when it is needed, and a bounded number of them are remembered.

    Attributes
    ----------
    predictive : Predictive
    X : (n, p) array
        The covariates as the density sees them.
    cutoff : (L, n) array
        The logit of the level, until the region is expanded.
    """

    predictive: Predictive
    cutoff: qt.Array
    X: qt.Array = qt.region_field("row")

    @abstractmethod
    def compute_logits(self, points: qt.Array) -> qt.Array:
        """Return the logit of each point's centile: (n, s, m) -> (n, s)."""

    @abstractmethod
    def _summarise(self, X: qt.Matrix) -> list[Summary]:
        """Return a summary of each row."""

    @abstractmethod
    def _capacity(self) -> int:
        """Return how many summaries may be held at once."""

    def compute_margin(self, points: qt.Array) -> qt.Array:
        L, n, s, m = points.shape
        logits = self.compute_logits(points.swapaxes(0, 1).reshape(n, L * s, m))
        return logits.reshape(n, L, s).swapaxes(0, 1) - self.cutoff[..., None]

    def compute_expansion(self, t: qt.Array) -> Self:
        # The allowance for rounding keeps a point whose margin is exactly t inside.
        cutoff = self.cutoff + t
        allowance = np.where(np.isfinite(cutoff) & (t != 0), np.abs(self.cutoff) + np.abs(t), 0)
        return self._sharing(attrs.evolve(self, cutoff=cutoff + 1e-15 * allowance))

    def take(self, *indices: Any, **named: Any) -> Self:
        return self._sharing(super().take(*indices, **named))

    @property
    def _everything(self) -> qt.Mask:
        return self.cutoff >= BEYOND / 2

    def _summaries(self) -> Iterator[Summary]:
        """Yield the summary of each row of an (L, n) region."""
        for rows in qt.batches(len(self.X), budget=self._capacity()):
            X, memory = self.X[rows], self._memory
            keys = [x.tobytes() for x in X]
            found = {key: memory.get(key) for key in keys}
            missing = {key: i for i, key in enumerate(keys) if found[key] is None}
            if missing:
                found.update(zip(missing, self._summarise(X[list(missing.values())]), strict=True))
                if len(memory) + len(missing) > self._capacity():
                    memory.clear()
                memory.update(found)
            yield from (found[key] for key in keys)  # type: ignore[misc]

    @functools.cached_property
    def _memory(self) -> _Memory:
        return _Memory()

    def _sharing(self, other: Self) -> Self:
        vars(other)["_memory"] = self._memory
        return other
