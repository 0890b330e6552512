"""Held-out rows, and the densities that make their own use of them."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import MixtureDensity
from quantour_plugins.densities.sample_density import SampleDensity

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


def plan_folds(sample: qt.Sample, seed: int) -> tuple[qt.Sample, list[Fold]]:
    """Return the sample, with the groups that folds keep whole, and those folds.

    A row with a relative on the other side of a fold would reward a density for a spike on it.
    """
    sample.require_rows(FEWEST_ROWS, "a density that is scored on held-out rows")
    units, n = sample.units, len(sample.Y)
    too_few = np.bincount(units).max() > min(n - FEWEST_ROWS, 0.75 * n)
    sample = attrs.evolve(sample, groups=np.arange(n) if too_few else units)
    return sample, make_folds(sample.units, seed)


def make_folds(units: qt.Indices, seed: int) -> list[Fold]:
    """Split rows at random by their units. None is held out twice, and each part is shuffled."""
    rng, n, n_units = qt.random_stream(seed), len(units), int(units.max()) + 1
    order, count = (
        rng.permutation(n),
        min(6 if n < FEW_ROWS else 4 if n < MANY_ROWS else 2, n_units),
    )
    size = max(1, min(n // count, int(np.clip(n // 10, *HELD_OUT))) * n_units // n)
    owners = rng.permutation(n_units)[units[order]] // size
    # Rolled, so that a member that takes only the first rows takes different ones in each fold.
    return [
        Fold(np.roll(order[owners != k], k * n // count), order[owners == k][: 2 * HELD_OUT[1]])
        for k in range(count)
    ]


def map_folds(
    function: Callable[[Fold, np.random.Generator], Result], folds: Sequence[Fold], seed: int
) -> list[Result]:
    """Call a function for each fold, in parallel, with a random stream of the fold's own."""
    tasks = zip(folds, qt.random_stream(seed, 1).spawn(len(folds)), strict=True)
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
class CrossFitted(SampleDensity, MixtureDensity):
    """A density that writes `cross_fit`, and makes its own use of the folds."""

    random_state: int | None = attrs.field(default=0, kw_only=True)

    def fit_sample(self, sample: qt.Sample) -> Self:
        seed = qt.check_seed(self.random_state)
        return self.cross_fit(*plan_folds(sample, seed), seed)[0]
