"""How a query and its neighbours are put to the network."""

import numpy as np

import quantour as qt
from quantour_plugins.densities.stacked.neighbours.regression import NeighbourRegression
from quantour_plugins.densities.stacked.trend import soft_clip

# The slots that stand on no row: the last at the forest's prediction, the rest at the processes'.
CENTRES = 3


def describe(
    regression: NeighbourRegression, X: qt.Matrix, leaves: qt.Indices, own: qt.Indices, count: int
) -> tuple[qt.Array, qt.Array]:
    """Describe k queries' slots: the centres, then the `count` neighbours that matter most.

    Returns
    -------
    features : (k, slots, d) float32 array
        1, a flag for each centre, the neighbourhood's features, and the neighbour's. Their
        constants bring them to a range of a few units about 0.
    anchors : (k, slots, m) array
        The response that each slot's kernel starts from.
    """
    (k, p), m, trend = X.shape, len(regression.error_scale), regression.trend
    found, residual, variance, dispersion, influence = regression.predict(X, leaves, own)
    # Rounded, so that neighbours with equal claims keep their order in any batch.
    claims = (found.shares + influence.clip(0).mean(axis=2)).round(9)
    chosen = np.arange(k)[:, None], np.argsort(-claims, axis=1, kind="stable")[:, :count]
    rows, shares = found.rows[chosen], found.shares[chosen][..., None]

    means, squares = np.hsplit(found.means, 2)
    x, linear = trend.standardise(X), regression.scaled(trend.location(X))
    center = linear + residual
    neighbourhood = [
        0.5 * soft_clip(x),
        center / regression.response_scale,
        means[:, :m] - residual,
        means[:, m:] - center,
        0.5 * np.log(variance),
        0.5 * np.log(dispersion.clip(0) + 1e-3),
        0.5 * np.log((squares - means**2).clip(0) + 1e-4),
        np.log(found.concentration[:, None] + 1e-4) + 3,
    ]
    gaps = np.square(x[:, None] - trend.standardise(regression.X[rows])).astype(np.float32)
    residuals, responses = np.split(regression.values[rows, : 2 * m], 2, axis=2)
    neighbour = [
        np.log(shares + 1e-4) + 3,
        3 * influence[chosen],
        responses - center[:, None],
        linear[:, None] - (responses - residuals),
        0.5 * np.log(gaps.sum(axis=2, keepdims=True) / max(1, p) + 1e-4),
        0.25 * np.log(1 + 1000 * gaps) - 0.7,
    ]
    shared, particular = (
        soft_clip(np.concatenate(parts, -1, dtype=np.float32), 8)
        for parts in (neighbourhood, neighbour)
    )
    first = 1 + CENTRES + shared.shape[1]
    features = np.zeros((k, CENTRES + rows.shape[1], first + particular.shape[2]), np.float32)
    features[..., 0] = 1
    features[:, :CENTRES, 1 : 1 + CENTRES] = 2 * np.eye(CENTRES)
    features[..., 1 + CENTRES : first] = shared[:, None]
    features[:, CENTRES:, first:] = (shares > 0) * particular

    centres = np.stack([*[center] * (CENTRES - 1), linear + means[:, :m]], axis=1)
    anchors = np.hstack([centres, np.where(shares > 0, responses, center[:, None])])
    return features, trend.intercept + anchors * regression.error_scale
