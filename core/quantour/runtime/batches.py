"""Cutting rows into batches of bounded memory."""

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
