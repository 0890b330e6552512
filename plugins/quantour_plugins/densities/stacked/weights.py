"""Stacking weights: the average of densities that predicts held-out rows best (Wolpert, 1992)."""

from collections.abc import Sequence

import numpy as np

import quantour as qt

# Dirichlet pseudo-counts, shared equally, which keep a short table from staking all on one member.
PSEUDO_COUNTS = 2.0
ITERATIONS = 200
# The least log density of a row under a member, relative to the best. A broad member would
# otherwise earn weight on outliers, which no region holds, and widen the regions of all rows.
LOG_RATIO_FLOOR = -3.0
# A member must add this much log likelihood a row to be worth its time at prediction.
LEAST_GAIN = 0.005


def stacking_weights(scores: qt.Matrix, weights: qt.Vector) -> qt.Vector:
    """Maximise the weighted log likelihood of the average, and give 0 to members that add nothing.

    `scores` holds each member's log density at each held-out row: (n, members).
    """
    scores = scores.clip(min=np.finfo(float).min / 2)
    ratios = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=LOG_RATIO_FLOOR))
    counts = weights * qt.effective_size(weights) / weights.sum()
    prior = np.full(scores.shape[1], PSEUDO_COUNTS / scores.shape[1])
    shares, best = _maximise(ratios, counts, prior)
    for member in shares.argsort(kind="stable")[:-1]:
        others = (shares > 0) & (np.arange(len(shares)) != member)
        fewer, likelihood = _maximise(ratios, counts, prior * others)
        if best - likelihood < LEAST_GAIN:
            shares, best = fewer, likelihood
    return shares


def gain_of_members(scores: Sequence[qt.Vector], weights: qt.Vector, some: list[int]) -> float:
    """Estimate the typical volume with `some` of the members, over that with all of them.

    A region's volume is about the inverse of the density of the rows in it. Members are compared on
    the first held-out rows, which all have scored.
    """
    from scipy.special import logsumexp

    n = min(map(len, scores))
    table, weights = np.column_stack([own[:n] for own in scores]), weights[:n]
    if (
        len(some) == len(scores)
        or not np.delete(best := stacking_weights(table, weights), some).any()
    ):
        return 1.0
    fewer = table[:, some]
    gaps = logsumexp(table, 1, best) - logsumexp(fewer, 1, stacking_weights(fewer, weights))
    # Outliers, which no region holds, must not decide.
    return float(np.exp(np.average(gaps.clip(*np.quantile(gaps, [0.05, 0.95])), weights=weights)))


def _maximise(ratios: qt.Matrix, counts: qt.Vector, prior: qt.Vector) -> tuple[qt.Vector, float]:
    """Run EM on the weights that have a positive prior; return them and the mean log likelihood."""
    shares = prior / prior.sum()
    for _ in range(ITERATIONS):
        shares = shares * ((counts / (ratios @ shares)) @ ratios) + prior
        shares /= shares.sum()
    return shares, float(np.average(np.log(ratios @ shares), weights=counts))
