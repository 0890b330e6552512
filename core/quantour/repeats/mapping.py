"""Answering each distinct row once, in batches that the workers share."""

from collections.abc import Callable, Iterator

import numpy as np

from quantour.arrays import Array, Indices, Matrix
from quantour.repeats.keys import distinct_rows
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map, worker_count

# Repeats are looked for among this many numbers, or rows, at a time.
SEARCHED_NUMBERS, SEARCHED_ROWS = 2**21, 2**17
# Fewer rows than this are not worth another worker.
FEWEST_SHARED = 16


def map_distinct(
    task: Callable[..., Array], X: Matrix, *paired: np.ndarray, most: int, n_jobs: int | None
) -> Array:
    """Return an (n, ...) answer for the rows of X.

    The task takes up to `most` distinct rows, (k, p), each of which occurs r times, and their
    (k, r, ...) parts of the paired arrays. It returns (k, r, ...), or (k, 1, ...) for all r alike.
    """
    if len(X) == 1:
        return task(X, *(array[None] for array in paired))[0]
    out, workers = None, worker_count(n_jobs)
    width = X.shape[1] + sum(array[0].size for array in paired)
    for rows in batches(len(X), max(width, SEARCHED_NUMBERS // SEARCHED_ROWS), SEARCHED_NUMBERS):
        groups = [rows.start + group for group in _groups(X[rows], most, workers)]
        parts = ((X[group[:, 0]], *(array[group] for array in paired)) for group in groups)
        answers = parallel_map(lambda part: task(*part), parts, n_jobs)
        out = np.empty((len(X), *answers[0].shape[2:])) if out is None else out
        for group, answer in zip(groups, answers, strict=True):
            out[group] = answer
    return np.asarray(out)


def _groups(X: Matrix, most: int, workers: int) -> Iterator[Indices]:
    """Yield (k, r) row numbers, each line of which lists the copies of one row."""
    places = distinct_rows(X)[1]
    order, counts = places.argsort(kind="stable"), np.bincount(places)
    starts = counts.cumsum() - counts
    for count in np.unique(counts):
        lines = order[starts[counts == count, None] + np.arange(count)]
        shares = min(workers, -(-len(lines) // FEWEST_SHARED))
        n_batches = shares * -(-len(lines) // (most * shares))
        yield from np.array_split(lines, min(n_batches, len(lines)))
