"""Learning a bandwidth for each covariate, by gradient descent on the held-out score."""

from typing import Any, NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.weightings.held_out import HeldOutScore

STEPS = 48
BATCH = 128
RATE = 0.5
MOST_SLOPES, ROWS_PER_PARAMETER = 12, 7
# A widened window reaches this far beyond its last row, squared, so that the row has some weight.
OVERREACH = 1.1
# A column whose variance is a small share of the window's squared radius is ignored.
NEGLIGIBLE = 0.05
# Windows beyond this size add time, and no accuracy that matters.
AMPLE_ROWS = 5000


class Metric(NamedTuple):
    """What the tuning found.

    Attributes
    ----------
    scales : (p,) array
        The inverse Epanechnikov bandwidths.
    columns : array of int
        The covariates that matter, if only through a slope.
    rows, least : int
        The effective rows in a typical window, and the fewest that any may have.
    """

    scales: qt.Vector
    columns: qt.Indices
    rows: int
    least: int


def learn_metric(task: qt.LocalTask) -> Metric:
    """Tune on part of the sample, and narrow the result as the whole sample allows."""
    (n, p), columns = task.sample.X.shape, relevant_columns(task)
    task = task.on(columns)
    score, least = HeldOutScore.of(task), task.smallest_window
    precisions = _descend(score)
    precisions *= precisions >= min(NEGLIGIBLE, precisions.max())
    precisions *= (n / len(score.X)) ** (2 / (4 + np.count_nonzero(precisions)))
    distances = _distances(score.X, precisions, _some_rows(score, BATCH))
    share = max(AMPLE_ROWS, 2 * least) / n
    if share < 1:
        nearest = max(2, round(share * len(score.X)))
        radius = float(np.median(np.partition(distances, nearest - 1)[:, nearest - 1]))
        if 1e-9 < radius < 1:
            precisions, distances = precisions / radius, distances / radius
    weights, scales = (1 - distances).clip(0), np.zeros(p)
    rows = np.median(weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)) * n / len(score.X)
    scales[columns] = np.sqrt(precisions) / score.spread
    columns = columns if task.degree else np.flatnonzero(scales)
    return Metric(scales, columns, round(float(rows)), least)


def relevant_columns(task: qt.LocalTask) -> qt.Indices:
    """Return the covariates that are worth their slopes: an idle slope only adds noise."""
    (n, m), columns = task.sample.Y.shape, np.arange(task.sample.X.shape[1])
    if not task.degree or len(columns) == 1:
        return columns
    spare = n // ROWS_PER_PARAMETER - task.n_parameters(m, 0)
    if len(columns) > (most := np.clip(spare // (m + 1), 2, MOST_SLOPES)):
        precisions = _descend(HeldOutScore.of(attrs.evolve(task, degree=0)))
        columns = np.sort(precisions.argsort()[-most:])
    score = HeldOutScore.of(task.on(columns))
    precisions = _descend(score)
    best = _loss(score, precisions)
    for column in columns[precisions.argsort()]:
        j = int(columns.searchsorted(column))
        rest = score.without(j), np.delete(precisions, j)
        if len(columns) > 1 and (reduced := _loss(*rest)) < best:
            best, (score, precisions), columns = reduced, rest, np.delete(columns, j)
    return columns


def _loss(score: HeldOutScore, precisions: qt.Vector) -> float:
    rows = _some_rows(score, 4 * BATCH)
    scores = score.evaluate(_windows(score, precisions, rows)[0], rows)[0]
    return float(np.average(scores, weights=score.weights[rows]))


def _some_rows(score: HeldOutScore, most: int) -> qt.Indices:
    return np.arange(0, len(score.X), 1 + len(score.X) // most)


def _descend(score: HeldOutScore) -> qt.Vector:
    """Return 1/h² for each column, by Adam on its logarithm, averaging the later steps.

    The start is narrow, since from wide windows fine structure looks like noise.
    """
    n, p = score.X.shape
    turns = -(-n // BATCH)
    logs, (momentum, power, total) = _start(score), np.zeros((3, p))
    for step in range(STEPS):
        rows = np.arange(step % turns, n, turns)
        gradient, excess = _gradient(score, np.exp(logs), rows)
        shares = max(0.4, 1 / (step + 1)), max(0.1, 1 / (step + 1))
        direction, momentum, power = qt.adam.update(gradient, momentum, power, shares, 1e-4)
        logs -= excess + RATE * direction
        if step >= STEPS // 2:
            total += logs
    return np.exp(total / (STEPS - STEPS // 2))


def _start(score: HeldOutScore) -> qt.Vector:
    """Return the log precisions of the smallest windows that reach from one value to the next.

    A column whose other values lay outside every window would have no gradient.
    """
    narrow = np.full(score.X.shape[1], 1e8)
    narrow /= _windows(score, narrow, _some_rows(score, BATCH))[2]
    gaps = np.diff(np.sort(score.X, axis=0), axis=0).T
    steps = np.array([np.median(gap[gap > 0]) if gap.any() else 1.0 for gap in gaps])
    return np.minimum(np.log(narrow), np.log(0.5) - 2 * np.log(steps))


def _windows(
    score: HeldOutScore, precisions: qt.Vector, rows: qt.Indices
) -> tuple[qt.Matrix, qt.Vector, float]:
    """Return (k, N) windows that leave out their own units, their reaches, and the least reach.

    That is above 1 if most windows would be widened, since the bandwidths would then be idle.
    """
    windows, last = _distances(score.X, precisions, rows), min(score.least, len(score.X) - 1)
    own: Any = np.arange(len(rows)), rows
    if score.units.max() < len(score.X) - 1:
        own = score.units[rows, None] == score.units
        windows[own], last = windows.max(), last - 1
    needed = OVERREACH * np.partition(windows.astype(np.float32), last)[:, last].astype(float)
    excess = max(1.0, float(np.median(needed)))
    reach = np.maximum(needed, excess)
    windows *= -1 / reach[:, None]
    windows += 1
    np.maximum(windows, 0, out=windows)
    windows[own] = 0
    return windows, reach, excess


def _gradient(
    score: HeldOutScore, precisions: qt.Vector, rows: qt.Indices
) -> tuple[qt.Vector, float]:
    """Return the score's gradient in the log precisions, and by how much they are all too high."""
    X, here = score.X, score.X[rows]
    windows, reach, excess = _windows(score, precisions, rows)
    slopes = score.evaluate(windows, rows)[1] @ score.products.T
    powers = np.column_stack([np.ones(len(X)), X, X**2])

    def offsets(factors: qt.Matrix) -> qt.Matrix:
        """Sum each column's part of the squared distances, with (k, N) factors."""
        total, first, second = np.split(factors @ powers, [1, 1 + X.shape[1]], axis=1)
        return (second - 2 * here * first + here**2 * total) * precisions / reach[:, None]

    slopes *= windows > 0
    gradients = -offsets(slopes)
    # A widened window keeps its rows, so what one column's precision gains the others lose.
    widened = reach > excess
    parts = offsets(windows).clip(1e-300)[widened]
    lost = gradients[widened].sum(axis=1) / parts.sum(axis=1)
    gradients[widened] -= lost[:, None] * parts
    return score.weights[rows] @ gradients / score.weights[rows].sum(), float(np.log(excess))


def _distances(X: qt.Matrix, precisions: qt.Vector, rows: qt.Indices) -> qt.Matrix:
    """Return the (k, N) squared distances of some rows from all."""
    scaled = X * np.sqrt(precisions)
    lengths, ones = np.einsum("ij,ij->i", scaled, scaled), np.ones(len(X))
    left = np.column_stack([-2 * scaled[rows], lengths[rows], ones[rows]])
    return left @ np.column_stack([scaled, ones, lengths]).T
