"""Finding the components, among thousands of draws, that one Gaussian can stand for.

A posterior repeats nearly the same few components in every draw, under changing labels. Merging
those of a group by their first two moments, anew at every x, keeps the predictive density and
leaves a few dozen terms to evaluate.
"""

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.mixtures.draws import MixtureDraws

# Chains may lie in different modes, so a posterior gets this many groups for each component of a
# draw, within these bounds. The components of a single draw, such as kernels, all differ.
GROUPS_A_COMPONENT, LIMITS, GROUPS_OF_ONE_DRAW = 4, (32, 96), 96
# The mean Kullback-Leibler divergence of a component from its group at which splitting stops.
# Merging keeps two moments, so the density's own error is of the order of its square.
CLOSE_ENOUGH = 0.01
# The weight, over all draws, of the lightest components, which are left out.
LEFT_OUT = 1e-7
# Rounds of k-means after each splitting.
ROUNDS = 2


def group_components(draws: MixtureDraws) -> Indices:
    """Label the D·M components by k-means under the Kullback-Leibler divergence; -1 leaves out."""
    (D, M), weights = draws.weights.shape, draws.weights.ravel() / len(draws.weights)
    most = int(np.clip(GROUPS_A_COMPONENT * M, *LIMITS)) if D > 1 else GROUPS_OF_ONE_DRAW
    order = np.argsort(weights)
    kept = np.sort(order[np.cumsum(weights[order]) > LEFT_OUT])
    groups = np.full(len(weights), -1)
    if len(weights) <= most:
        return np.where(weights > 0, np.arange(len(weights)), -1)
    moments, entropies = _second_moments(draws, kept)
    weights = weights[kept]
    labels = np.zeros(len(kept), dtype=int)
    rng = np.random.default_rng(0)
    while True:
        for _ in range(ROUNDS):
            centres = _merge(moments, weights, labels)
            divergences = _divergences(moments, entropies, centres)
            labels = divergences.argmin(axis=1)
        losses = weights * np.take_along_axis(divergences, labels[:, None], 1)[:, 0].clip(0)
        room = min(most - len(centres), max(2, len(centres) // 2))
        if not room or losses.sum() < CLOSE_ENOUGH:
            break
        grown = _split(moments, entropies, losses, labels, room, rng)
        if len(np.unique(grown)) <= len(centres):
            break
        labels = grown
    groups[kept] = labels
    return groups


def _second_moments(draws: MixtureDraws, kept: Indices) -> tuple[Array, Vector]:
    """Return E[vv'] of v = (1, regressors, variables), and the log determinants.

    The regressors count as independent and normal, which only affects what is grouped with what.
    """
    at = np.unravel_index(kept, draws.weights.shape)
    means = np.concatenate([draws.intercepts[at][..., None], draws.slopes[at]], axis=-1)
    if draws.regressor_moments is not None:
        means[..., 0] += means[..., 1:] @ draws.regressor_moments[0]
        means[..., 1:] *= draws.regressor_moments[1]
    means[..., 0] -= np.average(means[..., 0], axis=0, weights=draws.weights[at])
    first = means.shape[-1]
    lifted = np.concatenate([np.broadcast_to(np.eye(first), (len(kept), first, first)), means], 1)
    moments = lifted @ lifted.mT
    moments[:, first:, first:] += draws.covariances[at]
    return moments, np.linalg.slogdet(draws.covariances[at])[1]


def _merge(moments: Array, weights: Vector, labels: Indices) -> Array:
    from scipy.sparse import csr_array

    totals = np.bincount(labels, weights)
    shares = csr_array((weights / totals[labels], (labels, np.arange(len(labels)))))[totals > 0]
    return (shares @ moments.reshape(len(moments), -1)).reshape(-1, *moments.shape[1:])


def _divergences(moments: Array, entropies: Vector, centres: Array) -> Matrix:
    """Return KL(component, centre) = (tr(Q⁻¹P) − dimension + log det Q − log det P) / 2."""
    centres = centres * (1 + 1e-13 * np.eye(centres.shape[-1]))
    traces = moments.reshape(len(moments), -1) @ np.linalg.inv(centres).reshape(len(centres), -1).T
    traces += np.linalg.slogdet(centres)[1] - centres.shape[-1]
    traces -= entropies[:, None]
    traces *= 0.5
    return traces


def _split(
    moments: Array,
    entropies: Vector,
    losses: Vector,
    labels: Indices,
    count: int,
    rng: np.random.Generator,
) -> Indices:
    """Halve the groups that lose most, each between two members that are drawn far apart."""
    labels = labels.copy()
    totals = np.bincount(labels, losses)
    for group in np.argsort(-totals)[:count]:
        members = np.flatnonzero(labels == group)
        if len(members) < 2 or totals[group] <= 0.2 * totals.max():
            continue
        first = rng.choice(members, p=losses[members] / totals[group])
        near = _divergences(moments[members], entropies[members], moments[[first]])[:, 0]
        apart = losses[members] * near.clip(1e-300) + 1e-300
        second = rng.choice(members, p=apart / apart.sum())
        far = _divergences(moments[members], entropies[members], moments[[second]])[:, 0]
        labels[members[far < near]] = labels.max() + 1
    return labels
