"""One linear fit in place of the windows, where the rows are too few for them to be local."""

import attrs
import numpy as np
from sklearn.base import clone

import quantour as qt
from quantour_plugins.estimators.local.windows import LocalFits

# The windows stay unless, at this level, their volumes are so many times the linear fit's.
LEVEL, TOLERATED_VOLUME, MOST_PROBES = 0.9, 2, 200


def fit_linear(estimator: qt.Estimator, sample: qt.Sample, levels: qt.Vector) -> qt.Estimator:
    """Return a copy of the estimator, fitted to all the rows with their covariates."""
    Y = dict(zip(sample.names, sample.Y.T, strict=True))
    model = clone(estimator).set_params(level=levels.tolist())
    with qt.ignore_extrapolation():
        return model.fit(sample.X, Y, sample.weights, sample.groups)


def linear_is_better(fits: LocalFits) -> bool:
    """Compare the two at equal coverage, on rows that are held out of their windows."""
    sample, levels = attrs.evolve(fits.sample, X=fits.X), np.array([LEVEL])
    rows, held_out = sample.spread_rows(MOST_PROBES), fits.held_out(levels)

    def log_volume(region: qt.Region) -> float:
        step = qt.weighted_quantile(region.margin(sample.Y[rows])[0], sample.weights[rows], LEVEL)
        return float(np.median(region.expand(step).log_volume()))

    try:
        linear = fit_linear(held_out.estimator, sample, levels).predict_region(fits.X[rows])
    except (ValueError, qt.SolverError):  # Some constraints, for one, rule out a linear fit.
        return False
    try:
        local = held_out.regions(fits.X, rows)
    except qt.WindowError:
        return True
    return log_volume(local) > log_volume(linear) + np.log(TOLERATED_VOLUME)
