"""Stacking weights: the average of densities that predicts held-out rows best (Wolpert, 1992)."""

import numpy as np

import quantour as qt

# Imaginary rows, shared equally, which keep a short table from staking all on one member.
PRIOR_ROWS = 2.0
ITERATIONS = 200
# The least log density of a row under a member, relative to the best. A broad member would
# otherwise earn weight on outliers, which no region holds, and widen the regions of all rows.
FAINTEST = -3.0
# A member must add this much log likelihood a row to be worth its time at prediction.
LEAST_GAIN = 0.005
# A full favourite has this many imaginary rows. It takes this much log likelihood, over all rows,
# for another member to join it, or for it to go.
FAVOUR, EVIDENCE = 25.0, 4.0


def stacking_weights(scores: qt.Matrix, weights: qt.Vector, favour: qt.Vector) -> qt.Vector:
    """Maximise the weighted log likelihood of the average, and give 0 to members that add nothing.

    `scores` holds each member's log density at each held-out row: (n, members). A member with a
    `favour` of 1 keeps most of the weight until the rows show clearly that others are better; with
    less it yields sooner, and with 0 it is like any other.
    """
    scores = scores.clip(min=np.finfo(float).min / 2)
    heights = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=FAINTEST))
    counts = weights * qt.effective_size(weights) / weights.sum()
    favoured, evidence = favour > 0, EVIDENCE * favour.max() / counts.sum()
    prior = np.where(favoured, FAVOUR * favour, PRIOR_ROWS / len(favoured))
    shares, best = _maximise(heights, counts, prior)
    for member in shares.argsort(kind="stable")[:-1]:
        others = (shares > 0) & (np.arange(len(shares)) != member)
        fewer, likelihood = _maximise(heights, counts, prior * others)
        needed = evidence if shares[favoured].any() else LEAST_GAIN
        if best - likelihood < (-needed if favoured[member] else needed):
            shares, best = fewer, likelihood
    return shares


def volume_ratio(scores: qt.Matrix, weights: qt.Vector, one: qt.Vector, other: qt.Vector) -> float:
    """Estimate the typical volume under one set of stacking weights, over that under another.

    A region's volume is about the inverse of the density of the rows in it.
    """
    from scipy.special import logsumexp

    gaps = logsumexp(scores, 1, other) - logsumexp(scores, 1, one)
    # Outliers, which no region holds, must not decide.
    return float(np.exp(np.average(gaps.clip(*np.quantile(gaps, [0.05, 0.95])), weights=weights)))


def _maximise(heights: qt.Matrix, counts: qt.Vector, prior: qt.Vector) -> tuple[qt.Vector, float]:
    """Run EM on the weights that have a positive prior; return them and the mean log likelihood."""
    shares = prior / prior.sum()
    for _ in range(ITERATIONS):
        shares = shares * ((counts / (heights @ shares)) @ heights) + prior
        shares /= shares.sum()
    return shares, float(np.average(np.log(heights @ shares), weights=counts))
