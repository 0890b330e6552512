"""Whether a backtest's misses are as many as they should be, and come independently."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from quantour.arrays import Matrix
from quantour.inputs.sample import check_lengths
from quantour.inputs.settings import check_count, check_level
from quantour.metrics.marginal import check_inside


def exceedance_tests(inside: Any, level: Any, delay: int = 1) -> pd.DataFrame:
    """Return the likelihood-ratio tests of rows in time order, with a line for each level.

    Parameters
    ----------
    inside : (n,) or (L, n) array
        From ``region.contains(Y)``. Masked rows are passed over.
    delay : int
        Where horizons overlap, misses must come in runs, so only every `delay`-th row is tested.

    Returns
    -------
    data frame
        ``n``, ``exceedances`` and their ``expected`` number. Then the p-values that their rate is
        1 − level (``kupiec``), that none depends on the row before (``independence``), and of both
        together (``christoffersen``).

    Examples
    --------
    >>> exceedance_tests([True] * 90 + [False] * 10, 0.9).round(3).iloc[0, -3:].tolist()
    [1.0, 0.0, 0.0]
    """
    hits = np.atleast_2d(check_inside(np.ma.getdata(inside), None)[0])
    known, levels = ~np.atleast_2d(np.ma.getmaskarray(inside)), check_level(level).ravel()
    check_lengths("level", len(levels), "inside", len(hits))
    # A row is 0 if it is a miss, 1 if a hit, and 2 if unknown.
    states, records = np.where(known, hits, 2)[:, :: check_count(delay, "delay")], []
    for p, row in zip(levels, states, strict=True):
        counts = np.bincount(row, minlength=3)[:2]
        pairs = np.bincount(3 * row[:-1] + row[1:], minlength=9).reshape(3, 3)[:2, :2]
        rate = _deviance(counts, counts.sum() * np.array([1 - p, p]))
        runs = _deviance(
            pairs, np.outer(pairs.sum(axis=1), pairs.sum(axis=0)) / max(pairs.sum(), 1)
        )
        p_values = special.chdtrc([1, 1, 2], [rate, runs, rate + runs])
        records.append((p, counts.sum(), counts[0], (1 - p) * counts.sum(), *p_values))
    columns = ["level", "n", "exceedances", "expected", "kupiec", "independence", "christoffersen"]
    return pd.DataFrame(records, columns=columns)


def _deviance(counts: np.ndarray, expected: Matrix) -> float:
    return max(2 * float(special.rel_entr(counts, expected).sum()), 0)
