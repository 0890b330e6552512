"""The outlines of any region's projections onto pairs of responses."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from quantour.arrays import Matrix
from quantour.geometry.boundary import trace_boundary

if TYPE_CHECKING:
    from quantour.interfaces.region import Region

Shadows = dict[tuple[int, int], list[Matrix]]

PIXELS, PROBES, STEPS = 44, 2**15, 40


def trace_shadows(region: "Region") -> Shadows:
    """Trace, for each pair, where the margin's minimum over the other responses is 0.

    The minimum is searched for at each pixel: from the best of some random points, and then by
    trying the neighbouring pixels' best points, and random steps from them.
    """
    lower, upper = region.bounds()
    pairs = list(itertools.combinations(range(len(lower)), 2))
    if not np.isfinite(upper - lower).all():
        return {pair: trace_boundary(region.margin, lower[:2], upper[:2]) for pair in pairs}
    rng = np.random.default_rng(0)
    probes = lower + (upper - lower) * rng.beta(2, 2, (PROBES, len(lower)))
    probes = probes[region.margin(probes).argsort()[: PROBES // 64]]

    def shadow(pair: list[int]) -> list[Matrix]:
        def least_margin(grid: Matrix) -> Matrix:
            offsets = (grid[:, None] - probes[:, pair]) / (upper - lower)[pair]
            best = probes[(offsets**2).sum(axis=-1).argmin(axis=1)]
            best[:, pair] = grid
            least = region.margin(best)
            for step, reach in enumerate(np.geomspace(0.2, 0.003, STEPS)):
                trial = best + reach * (upper - lower) * rng.normal(size=best.shape)
                if step % 2:
                    trial = np.roll(best, (1, PIXELS, -1, -PIXELS)[step // 2 % 4], axis=0)
                trial[:, pair] = grid
                margins = region.margin(trial)
                better = margins < least
                best[better], least[better] = trial[better], margins[better]
            return least

        return trace_boundary(least_margin, lower[pair], upper[pair], PIXELS)

    return {pair: shadow(list(pair)) for pair in pairs}
