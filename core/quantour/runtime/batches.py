"""Cutting rows into batches of bounded memory."""

from collections.abc import Iterator

import numpy as np

BUDGET = 2**20


def batches(n_rows: int, cost: int = 1, budget: int = BUDGET) -> list[slice]:
    """Cut `n_rows` into slices that hold about `budget` numbers, at `cost` numbers a row.

    Examples
    --------
    >>> batches(5, cost=10, budget=30)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    step = max(1, budget // max(1, cost))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def column_blocks(*tables: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield slices of rows, each with the tables' columns there copied into rows of floats.

    The blocks fit the cache, and NumPy is several times faster along a long axis than a short one.

    Examples
    --------
    >>> next(column_blocks(np.array([[1, 2], [3, 4]]), np.array([[5], [6]])))[1].tolist()
    [[1.0, 3.0], [2.0, 4.0], [5.0, 6.0]]
    """
    width = sum(table.shape[1] for table in tables)
    for rows in batches(len(tables[0]), width, budget=max(2**15, 2048 * width)):
        block = np.empty((width, rows.stop - rows.start))
        yield rows, np.concatenate([table[rows].T for table in tables], out=block)
