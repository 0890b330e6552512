"""Held-out rows, and the densities that make their own use of them."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.stacked.marginals import Reducible

Result = TypeVar("Result")

FEWEST_ROWS = 10
# Six folds, then four, then two: the longer the table, the less their fits differ. Two cores share
# an even number evenly.
FEW_ROWS, MANY_ROWS = 2000, 16_000
# A fold holds out a tenth of the rows, but within these limits, and never more than its share.
HELD_OUT = (350, 6000)


class Fold(NamedTuple):
    """The rows to fit to, and the rows to score on."""

    train: qt.Indices
    held_out: qt.Indices

    def gather(self, sample: qt.Sample, most: int) -> tuple[qt.Sample, "Fold"]:
        """Return up to `most` rows to fit to, followed by the held-out ones, and their fold."""
        rows = np.r_[self.train[:most], self.held_out]
        return sample.take(rows), Fold(*np.split(np.arange(len(rows)), [len(self.train[:most])]))


def distinct_rows(X: qt.Matrix, Y: qt.Matrix, weights: qt.Vector) -> qt.Sample:
    """Merge identical rows, adding their weights.

    A row with a copy on the other side of a fold would reward a density for a spike on it.
    """
    sample = qt.Sample(X, Y, weights, tuple(range(Y.shape[1])))
    sample.require_rows(FEWEST_ROWS, "a density that is scored on held-out rows")
    rows = np.ascontiguousarray(np.hstack([Y, X]) + 0.0)
    keys = rows.view(np.dtype((np.void, rows[0].nbytes))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = first.argsort()
    return sample.take(first[order], np.bincount(inverse, weights)[order] / weights[first[order]])


def make_folds(n: int, seed: int) -> list[Fold]:
    """Split n rows at random. No row is held out twice, and both parts are in random order."""
    order = np.random.default_rng(seed).permutation(n)
    count = 6 if n < FEW_ROWS else 4 if n < MANY_ROWS else 2
    size = min(n // count, int(np.clip(n // 10, *HELD_OUT)))
    parts = enumerate(slice(k * size, (k + 1) * size) for k in range(count))
    # Rolled, so that a member that takes only the first rows takes different ones in each fold.
    return [Fold(np.roll(np.delete(order, at), k * n // count), order[at]) for k, at in parts]


def map_folds(
    function: Callable[[Fold, np.random.Generator], Result], folds: Sequence[Fold], seed: int
) -> list[Result]:
    """Call a function for each fold, in parallel, with a random stream of the fold's own."""
    tasks = zip(folds, np.random.default_rng(seed).spawn(len(folds)), strict=True)
    return qt.parallel_map(functools.partial(_call, function), tasks)


def _call(function: Callable[..., Result], arguments: tuple[Fold, np.random.Generator]) -> Result:
    return function(*arguments)


def thin(sample: qt.Sample, folds: Sequence[Fold], most: int) -> tuple[qt.Sample, Sequence[Fold]]:
    """Keep at most `most` rows: first all that are held out, and then others at random."""
    held_out = np.concatenate([fold.held_out for fold in folds])
    rows = np.r_[held_out, folds[0].train[~np.isin(folds[0].train, held_out)]][:most]
    places = np.full(len(sample.Y), -1)
    places[rows] = np.arange(len(rows))
    moved = ((places[fold.train], places[fold.held_out]) for fold in folds)
    return sample.take(rows), [Fold(train[train >= 0], held_out) for train, held_out in moved]


@attrs.frozen(eq=False, slots=False)
class CrossFitted(Reducible):
    """A density that is the average of one fit for each fold, so that scoring it costs nothing."""

    random_state: int | None = attrs.field(default=0, kw_only=True)

    @abstractmethod
    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        """Return a fitted copy, and the log density of each fold's held-out rows, end to end."""

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        sample, seed = distinct_rows(X, Y, sample_weight), qt.check_seed(self.random_state)
        return self.cross_fit(sample, make_folds(len(sample.Y), seed), seed)[0]
