"""The compiled loop that conditions many components on each row, and merges them in groups."""

from typing import Any

import numpy as np
from numpy import float32, uintp

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.fast_math import largest, rough_exp2
from quantour.lanes import runs_of, store, total
from quantour.runtime.compiled import compiled

# A group this many e-folds lighter than an earlier one of its row will be passed over.
IGNORED = 25.0
LOWEST = float32(-1e30)
# Each group has a multiple of this many components.
LANES = 16

load, repeat, _ = runs_of(LANES)


@compiled(forceinline=True)
def _affine(rows: Array, i: int, Z: Matrix, r: int, terms: int, c: int) -> Any:
    """Return the first terms of ``Z[r] @ rows[i]``, for the components from c on."""
    run = load(rows, (i, 0, c))
    for t in range(1, terms):
        run = run + load(rows, (i, t, c)) * repeat(Z[r, t])
    return run


@compiled
def condition(
    Z: Matrix,
    rough_Z: Matrix,
    constants: Vector,
    whitening: Array,
    regression: Array,
    residual: Array,
    starts: Indices,
    weights: Array,
    means: Array,
    covariances: Array,
) -> None:
    """Write each group's log weight, mean and covariance given each row z = (1, x).

    The C components lie along the last axis, group g being ``starts[g]:starts[g + 1]``. A component
    has the weight 2 ** (``constants - |whitening @ z|²``), which is worked out in float32, the mean
    ``regression @ z`` and the covariance `residual`.
    """
    (m, terms, C), J = regression.shape, len(whitening)
    powers, shares, centres = np.empty(C, float32), np.empty(C), np.empty((m, C))
    best = np.empty(len(Z))
    # Group by group, so that a group's coefficients stay in the cache for all rows.
    for g in range(len(starts) - 1):
        first, size = starts[g], starts[g + 1] - starts[g]
        for r in range(len(Z)):
            for c in range(0, size, LANES):
                power = load(constants, (first + c,))
                for j in range(J):
                    white = _affine(whitening, j, rough_Z, r, terms - J + j + 1, first + c)
                    power = power - white * white
                store(powers, (c,), power)
            top, mass = max(largest(powers, uintp(size)), LOWEST), 0.0
            for c in range(uintp(size)):
                shares[c] = share = rough_exp2(powers[c] - top)
                mass += share
            weights[r, g] = weight = top * np.log(2) + np.log(mass)
            best[r] = max(best[r], weight) if g else weight
            if weight < best[r] - IGNORED:
                for i in range(m):
                    means[r, g, i] = 0
                    for j in range(m):
                        covariances[r, g, i, j] = i == j
                continue
            for i in range(m):
                sums = repeat(0.0)
                for c in range(0, size, LANES):
                    centre = _affine(regression, i, Z, r, terms, first + c)
                    store(centres, (i, c), centre)
                    sums = sums + load(shares, (c,)) * centre
                means[r, g, i] = total(sums) / mass
                for j in range(i + 1):
                    sums, own, other = repeat(0.0), repeat(means[r, g, i]), repeat(means[r, g, j])
                    for c in range(0, size, LANES):
                        spread = (load(centres, (i, c)) - own) * (load(centres, (j, c)) - other)
                        sums = sums + load(shares, (c,)) * (
                            load(residual, (i, j, first + c)) + spread
                        )
                    covariances[r, g, i, j] = covariances[r, g, j, i] = total(sums) / mass
