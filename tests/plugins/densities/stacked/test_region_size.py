"""Calibrated regions against the smallest possible, which these designs give in closed form."""

import numpy as np
import pytest
from scipy import stats

import quantour as qt

# The area of the smallest 90% region of two standard normals.
DISC = np.pi * stats.chi2.ppf(0.9, 2)


def bent(x, noise, rng):
    """Bending a disc keeps its area."""
    scale = 0.3 * np.exp(0.3 * x)
    Y = np.column_stack([noise[0] + np.sin(2 * x), 0.5 * noise[0] ** 2 + scale * noise[1]])
    return Y, DISC * scale


def two_modes(x, noise, rng):
    """Modes this far apart each get a disc of their own."""
    side = rng.choice([-1, 1], len(x))
    Y = np.column_stack([side * (3 + x / 2), x**2]) + 0.3 * noise.T
    return Y, np.full(len(x), 2 * DISC * 0.3**2)


@pytest.mark.parametrize(
    ("design", "keep_rows", "most"), [(bent, True, 1.22), (two_modes, False, 1.12)]
)
def test_regions_are_near_the_smallest_possible(design, keep_rows, most):
    rng = np.random.default_rng(0)
    # Only the first covariate matters.
    X = rng.uniform(-2, 2, (5100, 4))
    Y, smallest = design(X[:, 0], rng.standard_normal((2, len(X))), rng)
    density = qt.StackedDensity(keep_rows=keep_rows)
    fitted = qt.SuperlevelQuantile(level=0.9, density=density).fit(X[:2000], Y[:2000])
    model = qt.Conformal(fitted, prefit=True).fit(X[2000:5000], Y[2000:5000])
    with qt.ignore_extrapolation():
        ratios = model.predict_region(X[5000:]).volume() / smallest[5000:]
    # Below the truth, beyond the noise of calibration, regions would not cover.
    assert 0.95 < stats.gmean(ratios) < most
