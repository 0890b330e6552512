"""Stacking weights: the average of densities that predicts held-out rows best (Wolpert, 1992)."""

import numpy as np

import quantour as qt

# Imaginary rows, shared equally, which keep a short table from staking all on one member.
PRIOR_ROWS = 2.0
ITERATIONS = 200
# The least log density of a row under a member, relative to the best; so no outlier decides.
FAINTEST = -8.0
# A member must add this much log likelihood a row to be worth its time at prediction.
LEAST_GAIN = 0.003


def stacking_weights(scores: qt.Matrix, weights: qt.Vector) -> qt.Vector:
    """Maximise the weighted log likelihood of the average, and give 0 to members that add nothing.

    `scores` holds each member's log density at each held-out row: (n, members).
    """
    scores = scores.clip(min=np.finfo(float).min / 2)
    heights = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=FAINTEST))
    counts = weights * qt.effective_size(weights) / weights.sum()
    shares, best = _maximise(heights, counts, np.ones(scores.shape[1], dtype=bool))
    for member in shares.argsort(kind="stable")[:-1]:
        others = (shares > 0) & (np.arange(len(shares)) != member)
        fewer, likelihood = _maximise(heights, counts, others)
        if likelihood > best - LEAST_GAIN:
            shares, best = fewer, likelihood
    return shares


def _maximise(heights: qt.Matrix, counts: qt.Vector, active: qt.Mask) -> tuple[qt.Vector, float]:
    """Run EM on the active members' weights; return them and the mean log likelihood."""
    shares = equal = active / active.sum()
    for _ in range(ITERATIONS):
        shares = shares * ((counts / (heights @ shares)) @ heights) + PRIOR_ROWS * equal
        shares /= shares.sum()
    return shares, float(np.average(np.log(heights @ shares), weights=counts))
