"""Finding rows that sum up the others, and would pass for observations.

A row is judged by a Bayes factor: how much likelier its cells are if they are some statistic of
their columns, rounded, than if it is one more row like those nearest to it.
"""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pandas as pd
from scipy.special import betaln, logsumexp

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.files.cells import FIGURE

# The logarithm of the Bayes factor above which rows are summaries.
DECISIVE = np.log(1000)
# Sums and moments are often taken before the rows were rounded.
TOLERANCE = 1e-3
# These bound the work: the summaries at one end, and the rows with which each is compared.
MOST_SUMMARIES, NEAREST_ROWS = 12, 1000
QUANTILES = (0, 0.25, 0.5, 0.75, 1)
# The prior odds of each of `_statistics`: sums and means are far commoner than the rest.
PRIOR = np.array([0.1] * len(QUANTILES) + [1, 0.5] + [0.1] * 6)


def find_summaries(numbers: pd.DataFrame, labels: pd.DataFrame, responses: list[int]) -> pd.Index:
    """Return the rows that sum up others, given a table's numbers and the text beside them."""
    values, is_response = numbers.to_numpy(float), numbers.columns.isin(responses)
    best, found = DECISIVE, numbers.index[:0]
    for suspects, body in _splits(values[:, is_response]):
        statistics = np.column_stack([_statistics(column[body]) for column in values.T])
        near = body[:NEAREST_ROWS]
        factors = np.array(
            [_log_factors(values[row], statistics, values[near], is_response) for row in suspects]
        )
        # No statistic is listed twice, so a run of equal rows counts once.
        factors[np.arange(len(suspects))[:, None] != factors.argmax(axis=0)] = -np.inf
        evidence = logsumexp(factors, axis=1, b=PRIOR)
        if evidence.max() > -DECISIVE:
            evidence += _novelty(labels.iloc[np.r_[suspects, near]])[: len(suspects)]
        # A row among them may be a statistic that is not known here.
        if (total := np.maximum(evidence, -DECISIVE).sum()) > best:
            best, found = total, numbers.index[suspects[evidence > 0]]
    return found


def _splits(Y: Matrix) -> Iterator[tuple[Indices, Indices]]:
    """Yield some rows that may be summaries, and the rows that they would sum up, nearest first.

    They are the last rows, the first row, or any row whose responses are sums.
    """
    rows, answered = np.arange(len(Y)), np.flatnonzero(~np.isnan(Y).all(axis=1))
    for count in range(1, min(MOST_SUMMARIES, len(answered) // 2) + 1):
        yield answered[-count:], rows[: answered[-count]][::-1]
    if len(answered) > 2:
        yield answered[:1], rows[answered[0] + 1 :]
    # Among so many rows, a sum that is no larger than its terms turns up by chance.
    towering = np.r_[False, (np.abs(Y[1:]) > 2 * np.fmax.accumulate(np.abs(Y[:-1]))).any(axis=1)]
    for total, end in (np.nancumsum(Y, axis=0), 0), (np.nansum(Y, axis=0), len(Y)):
        sums = np.isclose(2 * Y, total, rtol=TOLERANCE, atol=0).all(axis=1) & towering
        for row in rows[sums][:MOST_SUMMARIES]:
            yield rows[[row]], np.r_[rows[:row][::-1], rows[row + 1 : end]]


def _statistics(column: Vector) -> Vector:
    """Return what people write under a column: its `QUANTILES`, and then sums and moments."""
    x = column[~np.isnan(column)]
    x = x if len(x) > 1 else np.full(2, np.nan)
    variances = x.var(ddof=1), x.var()
    spreads = *variances, *np.sqrt([*variances, variances[0] / len(x)])
    return np.array([*np.quantile(x, QUANTILES), x.sum(), x.mean(), len(x), *spreads])


def _log_factors(row: Vector, statistics: Matrix, near: Matrix, is_response: Mask) -> Vector:
    """Return a row's log Bayes factor for each statistic, which any share of its cells may hold."""
    filled = ~np.isnan(row)
    row, statistics, near = row[filled], statistics[:, filled], near[:, filled]
    last_digit = 10.0 ** np.array([Decimal(str(v)).normalize().as_tuple().exponent for v in row])
    least, most = np.fmin.reduce(near), np.fmax.reduce(near)
    far = np.maximum(row - most, least - row) > most - least
    factors = np.full(len(statistics), -np.inf)
    for k, statistic in enumerate(statistics):
        errors, computed = np.abs(statistic - row), k >= len(QUANTILES)
        hits = errors <= np.maximum(last_digit / 2, computed * TOLERANCE * np.abs(row)) * 1.000001
        if hits.any() and (hits | far)[is_response[filled]].any():
            widths = np.maximum(errors, last_digit.clip(max=1) / 2)
            distances = np.log((np.abs(near - statistic) / widths)[:, hits].clip(1))
            chances = _log_chance(distances)
            if not computed:
                # A quantile is some row's value, and that row may not be among the nearest.
                chances = chances.clip(-np.log(NEAREST_ROWS))
            # Columns that move together agree together, which the rows' joint distances show.
            chance = max(chances.sum(), _log_chance(distances.sum(axis=1)))
            chance -= np.log(len(near)) * (computed and far[hits].any())
            factors[k] = betaln(hits.sum() + 1, (~hits).sum() + 1) - chance
    return factors


def _log_chance(log_distances: Array) -> Array:
    """Estimate the chance that one more row lies within distance 1, given the nearest rows'.

    It is the largest of the k-nearest-neighbour estimates. As rows come in runs, the i-th row away
    has weight 1 / i.
    """
    order = log_distances.argsort(axis=0)
    weights = (1 / (order + 1)).cumsum(axis=0)
    return np.fmax.reduce(np.log(weights / weights[-1]) - np.sort(log_distances, axis=0))


def _novelty(labels: pd.DataFrame) -> Vector:
    """Return, for each row, -log of the chance of a label that is the only one of its kind.

    Figures are all of one kind, and the chance of a new kind is Good and Turing's.
    """
    chance = np.ones(len(labels))
    for _, cells in labels.items():
        kinds = cells.str.replace(f"^(?:{FIGURE})$|[0-9]+", "0", regex=True)
        alone = ~kinds.duplicated(keep=False).to_numpy()
        chance[alone] = chance[alone].clip(max=alone.mean())
    return -np.log(chance)
