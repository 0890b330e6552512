"""Latent values for the rows that pile up at a limit, such as spending of exactly 0."""

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import OUTWARDS, THICKNESS, Limits
from quantour.transforms import HEIGHT, Transform, span_above
from quantour_plugins.estimators.superlevel.support import (
    PILE_MULTIPLE,
    REGRESSION_ROWS,
    ROWS_A_COLUMN,
)

# A pile is spread until it is this many times as dense as the values beside it. Were it much
# denser, regions would run far along the limit, in needles that have no volume.
PILE_HEIGHT = 4.0
# The latent values' mean distance from the limit, in their standard deviations.
DISTANCE = 2.0
# A pile is at most this much narrower beside values that the other columns predict closely.
NARROWEST = 1 / 8


def spread_piles(
    sample: qt.Sample, limits: Limits, scale: Transform, rng: np.random.Generator
) -> tuple[qt.Matrix, qt.Mask, Limits]:
    """Give each pile normal latent values beyond its limit, on a scale that has no ends.

    A pile that rounding explains, such as the zeros of a count, is left to its rounding step.

    Returns
    -------
    values : (n, m) array
        On that scale.
    spread : (n, m) array of bool
    limits : Limits
        In the user's units.
    """
    Y, weights, ends = sample.Y, sample.weights, limits.ends
    Z, spread = scale.forward(Y), np.zeros(Y.shape, dtype=bool)
    edges, latent_values, thickness = scale.forward(ends), scale.forward(ends), np.zeros(ends.shape)
    for side, j in np.argwhere((ends == [Y.min(axis=0), Y.max(axis=0)]) & ~limits.open_ends):
        outwards, end = OUTWARDS[side, 0], edges[side, j]
        inwards, at = np.unique_inverse(-outwards * scale.take([j]).forward(Y[:, [j]])[:, 0])
        masses = np.bincount(at, weights).astype(float)
        wanted = np.minimum(masses, masses.sum() - masses)
        if np.count_nonzero(at == 0) < PILE_MULTIPLE or masses[1] >= wanted[0] / HEIGHT:
            continue
        width = span_above(inwards, masses, wanted / HEIGHT)[0] * HEIGHT / PILE_HEIGHT
        width *= _unexplained(sample, j, np.flatnonzero(at))
        deviation, rows = width / np.sqrt(2 * np.pi), at == 0
        steps = np.abs(DISTANCE + rng.standard_normal(rows.sum()))
        Z[rows, j], spread[rows, j] = end + outwards * deviation * steps, True
        slab = min(THICKNESS * width, (inwards[1] - inwards[0]) / 2)
        edges[side, j], thickness[side, j] = end - outwards * slab, slab / width
        latent_values[side, j] = end + outwards * deviation * DISTANCE
    edges, latent_values = (
        np.where(thickness > 0, scale.inverse(z), ends) for z in (edges, latent_values)
    )
    edges = np.where(limits.open_ends, ends - OUTWARDS * limits.lattice[1] / 2, edges)
    thickness = np.where(limits.open_ends, 1, thickness)
    return (
        Z,
        spread,
        attrs.evolve(limits, edges=edges, latent_values=latent_values, thickness=thickness),
    )


def _unexplained(sample: qt.Sample, j: int, rows: qt.Indices) -> float:
    """Return the share of a response's deviation that a regression on all other columns leaves.

    Given those columns the values are denser by as much, and a pile must keep up with them, or
    regions would take in the thin outskirts of the values before they took in the pile.
    """
    sample = sample.take(rows[:: 1 + len(rows) // REGRESSION_ROWS])
    columns, weights = np.hstack([sample.Y, sample.X]), sample.weights
    size = qt.effective_size(weights)
    if size < ROWS_A_COLUMN * columns.shape[1] or not np.ptp(columns[:, j]):
        return 1.0
    columns = columns - np.average(columns, axis=0, weights=weights)
    columns *= np.sqrt(weights)[:, None] / (np.abs(columns).max(axis=0) + 1e-300)
    own, others = columns[:, j], np.delete(columns, j, axis=1)
    residuals = own - others @ np.linalg.lstsq(others, own)[0]
    share = np.sqrt(weights) @ np.abs(residuals) / (np.sqrt(weights) @ np.abs(own))
    return float(np.clip(share / np.sqrt(1 - others.shape[1] / size), NARROWEST, 1))
