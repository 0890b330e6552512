"""The promises of a density."""

from collections.abc import Callable

import numpy as np

from quantour.arrays import Array, Matrix
from quantour.interfaces.density import Density
from quantour.testing.promises import (
    check_copies,
    example,
    promise,
    require,
    require_close,
    require_shape,
    unchanged,
)

N_DRAWS = 20_000
# The midpoints of a grid that is fine in the middle and reaches far into the tails.
EDGES = np.sinh(np.linspace(-4, 4, 201))
AXIS, WIDTHS = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)
# Five standard errors of a probability that is estimated from the draws.
TOLERANCE = 0.02


def check_density(density: Density, n_covariates: int = 1) -> None:
    """Check, on two responses, that all of an unfitted density's methods describe one distribution.

    Examples
    --------
    >>> import quantour as qt
    >>> check_density(qt.EMMixture(), n_covariates=0)
    """
    X, Y = example(n_covariates)
    # On their own scale the responses are positive, as most such families need.
    Y, weights, at = Y + 4 * density.own_scale, np.ones(len(Y)), X[:2]
    with promise(density, "fit must return a fitted copy, and change nothing"):
        with unchanged(X, Y, weights, density):
            fitted = density.fit(X, Y, weights)
        require(isinstance(fitted, Density), f"Got {fitted!r}.")
    grid = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1).reshape(1, -1, 2).repeat(2, 0)
    with promise(density, "log_density must map (k, p) and (k, s, m) to (k, s)"):
        with unchanged(at, grid):
            heights = fitted.log_density(at, grid)
        require_shape(heights, grid.shape[:2])
    with promise(density, "it must integrate to 1"):
        masses = np.exp(heights).reshape(2, len(AXIS), -1) * WIDTHS * WIDTHS[:, None]
        require_close(masses.sum(axis=(1, 2)), np.ones(2), 0, TOLERANCE)
    with promise(density, "a row's density must not depend on the other rows"):
        require_close(np.exp(fitted.log_density(at[1:], grid[1:])), np.exp(heights[1:]))
    with promise(density, "sample must draw (k, size, m) points from the generator given"):
        draws, again = (fitted.sample(at, N_DRAWS, np.random.default_rng(0)) for _ in range(2))
        require_shape(draws, (2, N_DRAWS, 2))
        require_close(again, draws)
    with promise(density, "its draws must follow log_density"):
        _require_distribution(draws, np.full((2, N_DRAWS), 1 / N_DRAWS), masses)
    with promise(density, "its cubature must follow log_density"):
        points, values, probabilities = fitted.at(at).cubature(N_DRAWS, 0)
        _require_distribution(points, probabilities, masses)
        require_close(np.exp(values[:, :50]), np.exp(fitted.log_density(at, points[:, :50])), 0.01)
    with promise(density, "its quantiles must follow log_density"):
        quantiles = fitted.at(at).quantile(1, np.array([0.2, 0.7]), 0)
        below = (draws[:, :, 1, None] <= quantiles[:, None]).mean(axis=1)
        require_close(below, [[0.2, 0.7]] * 2, 0, TOLERANCE)
        require_close(fitted.at(at).cdf(1, quantiles), below, 0, TOLERANCE)
    with promise(density, "the distributions from at() must follow log_density"):
        second, point = fitted.at(at).take(slice(1, 2)), draws[1, :1]
        require_close(np.exp(second.log_density(grid[1:])), np.exp(heights[1:]))
        slopes = second.derivatives(np.zeros(1, dtype=np.intp), point)[1]
        sides = second.log_density((point + 1e-4 * np.r_[np.eye(2), -np.eye(2)])[None])
        require_close(slopes, (sides[:, :2] - sides[:, 2:]) / 2e-4, 0.01, 0.01)
        cells = second.cell_probabilities(0, np.array([EDGES, EDGES]))
        require_close(cells.cumsum(0).cumsum(1), masses[1].cumsum(0).cumsum(1), 0, TOLERANCE)
    with promise(density, "fit must use sample_weight"):
        # Tilting moves the second response's mean by about 0.4.
        tilt = np.exp(0.8 * (Y[:, 1] - 0.4 * X[:, :1].sum(axis=1)))
        tilted = density.fit(X, Y, tilt / tilt.mean()).sample(at, N_DRAWS, np.random.default_rng(0))
        moved = np.mean(np.median(tilted[..., 1], axis=1) - np.median(draws[..., 1], axis=1))
        require(moved > 0.15, f"Weights that raise the median by 0.4 raised it by {moved:.2f}.")
    _check_optional(fitted, at, masses)
    check_copies(fitted, lambda copy: copy.log_density(at, draws[:, :20]))


def _require_distribution(points: Array, probabilities: Array, masses: Array) -> None:
    """Compare weighted points with the grid's masses, by their joint distribution functions."""
    for cloud, weights, cells in zip(points, probabilities, masses, strict=True):
        counts = np.histogram2d(cloud[:, 0], cloud[:, 1], bins=EDGES, weights=weights)[0]
        gap = np.abs((counts - cells).cumsum(axis=0).cumsum(axis=1)).max()
        require(gap <= TOLERANCE, f"The distribution functions differ by {gap:.3f}.")


def _offers(method: Callable[..., object], *arguments: object) -> bool:
    """Tell whether an optional method is there; a density may also refuse it once fitted."""
    try:
        method(*arguments)
    except ValueError:
        return False
    return True


def _check_optional(fitted: Density, at: Matrix, masses: Array) -> None:
    line = np.tile(AXIS[:, None], (2, 1, 1))

    def require_along(density: Density, X: Matrix, expected: Matrix) -> None:
        found = np.exp(density.log_density(X, line)) * WIDTHS
        require_close(found.cumsum(axis=1), expected.cumsum(axis=1), 0, TOLERANCE)

    with promise(fitted, "marginal must integrate the other responses out"):
        if _offers(fitted.marginal, [1]):
            require_along(fitted.marginal([1]), at, masses.sum(axis=1))
    with promise(fitted, "condition must give a slice of the joint density, scaled to mass 1"):
        if _offers(fitted.condition, [0]):
            cut = np.searchsorted(AXIS, 0.7)
            extended = np.column_stack([at, AXIS[[cut, cut]]])
            section = masses[:, cut] / masses[:, cut].sum(axis=1, keepdims=True)
            require_along(fitted.condition([0]), extended, section)
    with promise(fitted, "it must be the average of its posterior draws"):
        if _offers(fitted.posterior_draws):
            points = np.tile([[0.0, 0.0], [0.5, -0.5]], (2, 1, 1))
            each = [np.exp(draw.log_density(at, points)) for draw in fitted.posterior_draws()]
            require_close(np.mean(each, axis=0), np.exp(fitted.log_density(at, points)), 0.1)
