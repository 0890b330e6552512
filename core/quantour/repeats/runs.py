"""Finding the runs of rows that share a day, a site or a person, from their residuals."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from quantour.arrays import Indices, Mask, Matrix, Vector

# The chance of finding runs among independent rows, and the least correlation that matters.
FALSE_ALARM, WEAKEST = 0.002, 0.1
# Fewer runs cannot be told from a table that is sorted by some category.
FEWEST_RUNS = 15
# A covariate's value with this many rows is a category, which new rows are expected to share.
COMMON_ROWS = 20
# Runs must show in most of so many stretches of the table; one odd batch of rows is none.
STRETCHES = 5
TESTED_ROWS = 20_000


class Key(NamedTuple):
    """A column that may show which rows belong together, as numbers or codes."""

    name: str
    values: np.ndarray
    kind: Literal["number", "label", "date", "index"]


class Related(NamedTuple):
    """Which rows belong together.

    Attributes
    ----------
    units : (n,) array of int
        Each row's independent unit, numbered from 0.
    correlation : float
        That of two rows in one unit.
    reason : str
        What showed it, in words; empty if every row stands alone.
    """

    units: Indices
    correlation: float = 1.0
    reason: str = ""

    def describe(self) -> str:
        """Return a line for a summary, or nothing if every row stands alone."""
        return self.reason and f"{self.units.max() + 1:,} {self.reason}, which no split parts"


def find_runs(X: Matrix, Y: Matrix, keys: Sequence[Key]) -> Related | None:
    """Return the runs that the rows' order, a date or an identifier shows, if any does.

    Of several, the one whose neighbouring rows are most alike is taken.
    """
    from scipy.special import ndtri

    n = len(Y)
    if n < 2 * FEWEST_RUNS:
        return None
    scores = _residual_scores(X, Y)
    critical = -ndtri(FALSE_ALARM / (Y.shape[1] * (len(keys) + 1)))
    found: list[tuple[float, Indices, str]] = []
    orders = [key for key in keys if key.kind == "date"]
    if not _is_sorted(Y):
        orders.append(Key("the rows' order", np.arange(n), "date"))
    for key in keys:
        if key.kind != "date" and (ties := _tied_runs(scores, key, critical)):
            found.append((*ties, key.name))
    for key in orders:
        order = np.argsort(key.values, kind="stable")
        if reach := _reach(scores[order[:TESTED_ROWS]], critical):
            longest = _longest_block(keys, n)
            units = _cut(np.hstack([scores, X])[order], key.values[order], reach[1], longest)
            found.append((reach[0], units[order.argsort()], key.name))
    if not found:
        return None
    _, units, name = max(found, key=lambda candidate: candidate[0])
    return Related(units, _intraclass_correlation(scores, units), f"runs, by {name}")


def _residual_scores(X: Matrix, Y: Matrix) -> Matrix:
    """Return the least-squares residuals, standardised, and cut so that no outlier decides."""
    residuals, some = Y - Y.mean(axis=0), slice(None, None, 1 + len(Y) // TESTED_ROWS)
    if 0 < 4 * X.shape[1] <= len(X[some]):
        design = (X - X[0]) / (np.ptp(X, axis=0) + 1e-300)
        design -= design[some].mean(axis=0)
        slopes = np.linalg.lstsq(design[some].T @ design[some], design[some].T @ residuals[some])
        residuals = residuals - design @ slopes[0]
    residuals = residuals.clip(*np.quantile(residuals[some], [0.05, 0.95], axis=0))
    residuals -= residuals.mean(axis=0)
    return residuals / (residuals.std(axis=0) + 1e-300)


def _is_sorted(Y: Matrix) -> bool:
    """Tell whether some response only rises, or falls, but for a fresh start in each category."""
    steps = np.diff(Y[:TESTED_ROWS], axis=0)
    up, down = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    return bool((COMMON_ROWS * np.minimum(up, down) < np.maximum(up, down)).any())


def _tied_runs(scores: Matrix, key: Key, critical: float) -> tuple[float, Indices] | None:
    """Return the correlation of rows that share a value, and their units, if it identifies them.

    Rows with neighbouring values of a number must be far less alike, or it has a smooth effect.
    """
    n, order = len(scores), np.argsort(key.values)
    tied = np.diff(key.values[order]) == 0
    starts = np.flatnonzero(np.r_[True, ~tied])
    sizes = np.diff(starts, append=n).repeat(np.diff(starts, append=n))
    if key.kind != "index" and np.median(sizes) >= COMMON_ROWS:
        return None
    # A value that very many rows share, such as 0, identifies nobody.
    together = tied & (sizes[1:] <= 2 * n / FEWEST_RUNS)
    rare = together & ((sizes[1:] < COMMON_ROWS) | (key.kind == "index"))
    if not rare.any() or len(starts) < FEWEST_RUNS:
        return None
    # Labels that keep coming back down the table will come again, and a new one is flagged.
    if key.kind == "label" and 2 * np.count_nonzero(np.diff(key.values) == 0) < tied.sum():
        return None
    products = scores[order[1:]] * scores[order[:-1]]
    within = products[rare].mean(axis=0)
    clear = within > np.maximum(WEAKEST, critical * _standard_error(products[rare]))
    if key.kind == "number":
        clear &= products[~tied].mean(axis=0) < within / 2
    if not clear.any():
        return None
    return float(within[clear].max()), np.r_[0, np.cumsum(~together)][order.argsort()]


def _standard_error(products: Matrix) -> Vector:
    """That of the products' mean if it is 0. The chosen rows may vary more than most do."""
    return np.sqrt(np.square(products).mean(axis=0).clip(1) / len(products))


def _reach(scores: Matrix, critical: float) -> tuple[float, int] | None:
    """Return how far the autocorrelation falls before it levels off, and the lag where it does.

    One that keeps falling comes from a trend or from sorting, and is no sign of runs.
    """
    n, products = len(scores), scores[1:] * scores[:-1]
    typical = np.median([part.mean(axis=0) for part in np.array_split(products, STRETCHES)], axis=0)
    clear = products.mean(axis=0) > critical * _standard_error(products)
    clear &= typical > WEAKEST
    if not clear.any():
        return None
    scores = scores[:, clear]
    lags = np.unique(np.geomspace(2, n / FEWEST_RUNS, 24).round().astype(int))

    def variogram(lag: int) -> list[Vector]:
        halves = np.square(scores[lag:] - scores[:-lag]) / 2
        return [stretch.mean(axis=0) for stretch in np.array_split(halves, STRETCHES)]

    rises = np.array([variogram(lag) for lag in [*lags, *2 * lags]]) - variogram(1)
    falls, (near, far) = np.median(rises[: len(lags)], axis=1), np.split(rises.mean(axis=1), 2)
    level = (falls > max(WEAKEST, 4 / n**0.5)) & (far < 1.25 * near)
    if not level.any():
        return None
    falls = np.where(level, falls, 0).max(axis=1)
    return float(falls.max()), int(lags[np.argmax(falls >= 0.8 * falls.max())])


def _longest_block(keys: Sequence[Key], n: int) -> int:
    """Return a length that leaves several blocks to each label, whose effect is to be learnt."""
    labels = (key.values for key in keys if key.kind == "label")
    sizes = [np.median(np.bincount(codes)[codes]) for codes in labels]
    return int(min([n / FEWEST_RUNS, *(size / 5 for size in sizes if size >= COMMON_ROWS)]))


def _cut(table: Matrix, times: np.ndarray, reach: int, longest: int) -> Indices:
    """Cut ordered rows into blocks of a few runs each, where the columns' local means jump most."""
    n, side, length = len(table), max(1, reach // 2), min(3 * reach, longest)
    sums = np.cumsum((table - table.mean(axis=0)) / (table.std(axis=0) + 1e-300), axis=0)
    jumps = np.zeros(n + -n % length)
    jumps[side + 1 : n - side + 1] = np.square(
        sums[2 * side :] - 2 * sums[side:-side] + sums[: -2 * side]
    ).sum(axis=1)
    jumps[1:n] *= np.diff(times) != 0
    places = np.arange(0, n, length) + jumps.reshape(-1, length).argmax(axis=1)
    cuts: Mask = np.zeros(n, dtype=bool)
    cuts[places[jumps[places] > 0]] = True
    return cuts.cumsum()


def _intraclass_correlation(scores: Matrix, units: Indices) -> float:
    """Return the mean product of two rows in one unit, for the response where it is largest."""
    sizes = np.bincount(units)
    totals = np.array([np.square(np.bincount(units, column)).sum() for column in scores.T])
    return float(np.clip((totals.max() - len(units)) / max(sizes @ (sizes - 1), 1), 0, 1))
