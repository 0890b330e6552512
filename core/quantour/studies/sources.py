"""Where a trial's rows come from: a split of given data, or a fresh draw from a design."""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from quantour.arrays import Mask
from quantour.datasets.dataset import Dataset
from quantour.datasets.truth import Design
from quantour.holdout.models import checks_covariates, has_pipeline
from quantour.holdout.rows import Rows
from quantour.holdout.splits import check_share, hold_out
from quantour.inputs.covariates import Covariates


@attrs.frozen(eq=False)
class Split:
    """Some rows of a data set to train on, and others to test on.

    If it has `n`, the training rows were thinned to that many, and `n_unused` were left out.
    """

    rows: Rows
    train: Mask
    test: Mask
    design: Design | None
    index: int
    n: int | None = None
    n_unused: int = 0

    def labels(self) -> dict[str, int]:
        """Return what the table says of these rows."""
        sizes = {"n_train": int(self.train.sum()), "n_test": int(self.test.sum())}
        return {
            "n": self.n or len(self.rows),
            "split": self.index,
            "n_unused": self.n_unused,
        } | sizes

    def draw(self) -> tuple[Rows, Rows]:
        """Return the training and the test rows."""
        return self.rows.take(self.train), self.rows.take(self.test)


@attrs.frozen(eq=False)
class Replication:
    """Two independent samples, which are drawn only when a worker needs them."""

    design: Design
    n: int
    n_test: int
    seed: int
    index: int

    def labels(self) -> dict[str, int]:
        """Return what the table says of these rows."""
        sizes = {"n_train": self.n, "n_test": self.n_test}
        return {"n": self.n, "split": self.index, "replication": self.index, "n_unused": 0} | sizes

    def draw(self) -> tuple[Rows, Rows]:
        """Return the training and the test rows."""
        rng = np.random.default_rng([self.seed, self.n, self.index])
        train, test = (Rows.read(*self.design.draw(n, rng)) for n in (self.n, self.n_test))
        return train, test


def splits(
    given: Any, split: str, n_splits: int, size: float | None, seed: int, methods: list[Any]
) -> list[Split]:
    """Check a data set, and split it in a way that suits all of the methods."""
    data = _as_dataset(given)
    if split == "grouped" and data.groups is None:
        raise ValueError("split='grouped' needs qt.datasets.Dataset(X, Y, groups=...).")
    rows = Rows.read(data.X, data.Y, data.sample_weight, data.groups, gaps=True)
    if rows.X is not None and all(map(checks_covariates, methods)):
        Covariates.read(rows.X)
    rows = rows.positive().grouped()
    if split == "forward":
        masks = _forward(len(rows), n_splits, size)
    else:
        every_label = any(map(has_pipeline, methods))
        masks = _random(rows, n_splits, 0.25 if size is None else size, seed, every_label)
    return [Split(rows, *pair, data.design, index) for index, pair in enumerate(masks)]


def subsamples(whole: list[Split], sizes: list[int], forward: bool, seed: int) -> Iterator[Split]:
    """Thin each split's training rows to each size: the latest rows, or whole groups at random.

    No size is more than every split has, and a smaller sample lies within a larger one.
    """
    most = min(int(split.train.sum()) for split in whole)
    for n, split in itertools.product(dict.fromkeys(min(n, most) for n in sizes), whole):
        rows, groups = np.flatnonzero(split.train), split.rows.groups
        units = np.unique_inverse(rows if groups is None else groups[rows])[1]
        shuffled = np.random.default_rng([seed, split.index]).permutation(len(rows))[units]
        places = -rows if forward else shuffled
        train = np.zeros_like(split.train)
        train[rows] = places <= np.sort(places)[n - 1]
        yield attrs.evolve(split, train=train, n=n, n_unused=len(rows) - int(train.sum()))


def _as_dataset(data: Any) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, tuple | list) and len(data) == 2:
        return Dataset(*data)
    if isinstance(data, tuple) and len(data) != 1:
        raise ValueError("give (X, Y), or qt.datasets.Dataset(X, Y, sample_weight=, groups=).")
    return Dataset(None, data[0] if isinstance(data, tuple) else data)


def _random(
    rows: Rows, n_splits: int, size: float, seed: int, every_label: bool
) -> Iterator[tuple[Mask, Mask]]:
    for index in range(n_splits):
        test = hold_out(rows, size, "test_size", [seed, index], every_label=every_label)
        if not test.any():
            raise ValueError("there are too few rows or groups to hold any out.")
        yield ~test, test


def _forward(n: int, n_splits: int, size: float | None) -> Iterator[tuple[Mask, Mask]]:
    block = n // (n_splits + 1) if size is None else round(n * check_share(size, "test_size", n))
    if not 0 < block * n_splits < n:
        raise ValueError(
            f"{n} rows cannot give {n_splits} test blocks of {block} and rows to train on; "
            "change n_splits or test_size."
        )
    time = np.arange(n)
    for start in range(n - block * n_splits, n, block):
        yield time < start, (start <= time) & (time < start + block)
