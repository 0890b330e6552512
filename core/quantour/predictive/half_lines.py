"""Where a latent value lies, given that it is beyond the edge of a lowest or highest category."""

import numpy as np

from quantour.arrays import Matrix
from quantour.interfaces.distributions import Distributions

# The tail probabilities at which a half-line is looked at.
TAILS = 1 / (1 + np.exp(np.linspace(9, -6, 16)))


def half_line(rows: Distributions, output: int, edge: float, upper: int, seed: int) -> Matrix:
    """Return the (k, 2) distance from an edge to the median beyond it, and the width there.

    The width is the probability over the density at that median, which for a normal or an
    exponential is about 1.8 interquartile ranges. Both are rounded, so that many rows share them.
    """
    quantiles = rows.quantile(output, 1 - TAILS if upper else TAILS, seed)
    found, logs = np.empty((len(quantiles), 3)), np.log(TAILS)
    for row, reach in enumerate(quantiles - edge if upper else edge - quantiles):
        beyond = max(np.interp(0, -reach, logs), np.log(8 * TAILS[0]))
        found[row] = np.interp(beyond + np.log([0.75, 0.5, 0.25]), logs, reach)
    widths = 2 ** np.log2((1.8 * (found[:, 2] - found[:, 0])).clip(1e-9)).round()
    return np.column_stack([(4 * found[:, 1] / widths).round().clip(1) * widths / 4, widths])
