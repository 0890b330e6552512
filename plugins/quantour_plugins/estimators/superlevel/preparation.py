"""From checked data to what a density is fitted to: transformed, standardised and without ties."""

from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import representative_rows
from quantour.predictive import Limits
from quantour.transforms import Transform, spread_ties
from quantour_plugins.estimators.superlevel.arguments import read_maps, require_support
from quantour_plugins.estimators.superlevel.choice import choose_transforms
from quantour_plugins.estimators.superlevel.support import read_support, spread_piles

CHOOSING_ROWS, FEWEST_ROWS = 2000, 20
BOUNDED = ("log", "log1p", "logit")


def prepare(
    sample: qt.Sample,
    covariates: qt.Covariates,
    x_setting: Any,
    y_setting: Any,
    support: Any,
    seed: int,
    pilot: Any = None,
) -> tuple[Transform, Transform, Limits, qt.Sample]:
    """Return the transforms of X and Y, the responses' limits, and the rows on the fitted scale.

    The transforms are those of the fitted estimator `pilot`, if there is one.
    """
    rng = qt.random_stream(seed, 4)
    y_maps = read_maps(y_setting, sample.names, "transform")
    x_maps = _covariate_maps(sample.X, covariates, x_setting)
    require_support(y_maps, sample.Y, "Y", sample.names)
    require_support(x_maps, sample.X, "X", covariate_names(covariates))
    # Ties are spread on a scale without ends, so that none is pushed out of the support.
    unbounded = Transform.learn([name if name in BOUNDED else "none" for name in y_maps], sample.Y)
    ends = read_support(support, sample)
    heaps, piled, limits = spread_piles(sample, ends, unbounded, rng)
    Y = spread_ties(unbounded.forward(sample.Y), rng, sample.weights)
    Y = unbounded.inverse(np.where(piled, heaps, Y))
    if support is not None:
        limits = attrs.evolve(limits, seen=np.array([Y.min(axis=0), Y.max(axis=0)]))
    rows = representative_rows(sample.weights, CHOOSING_ROWS, rng)
    if len(np.unique(rows)) < FEWEST_ROWS:
        rows = np.argsort(-sample.weights, kind="stable")[:CHOOSING_ROWS]
    if pilot:
        x_transform, y_transform = pilot.covariate_transform_, pilot.transform_
    else:
        x_transform, y_transform = choose_transforms(sample.X[rows], Y[rows], x_maps, y_maps)
    x_transform, X = x_transform.standardised(x_transform.forward(sample.X), sample.weights)
    y_transform, Y = y_transform.standardised(y_transform.forward(Y), sample.weights)
    # The units go along as groups, since spread rows no longer show which were equal.
    fitted = qt.Sample(X, Y, sample.weights, sample.names, sample.units)
    return x_transform, y_transform, limits, fitted


def design_effect(sample: qt.Sample) -> float:
    """Return Kish's design effect of related rows on a mean, the largest of any response."""
    if sample.units.max() == len(sample.Y) - 1:
        return 1.0
    root = np.sqrt(sample.weights)[:, None]
    X, Y = root * np.c_[np.ones(len(root)), sample.X - sample.X[:1]], root * sample.Y
    X /= np.linalg.norm(X, axis=0) + 1e-300
    terms = root * (Y - X @ np.linalg.lstsq(X, Y)[0])
    totals = np.array([np.bincount(sample.units, column) for column in terms.T])
    return float(max(1, *np.square(totals).sum(axis=1) / (np.square(terms).sum(axis=0) + 1e-300)))


def covariate_names(covariates: qt.Covariates) -> qt.Names:
    """Return the user's name for each column that the estimator sees."""
    return tuple(covariates.names[source] for source in covariates.sources)


def _covariate_maps(X: qt.Matrix, covariates: qt.Covariates, setting: Any) -> list[str]:
    maps = read_maps(setting, covariates.names, "covariate_transform")
    # No increasing map changes a standardised column of two values, such as a dummy.
    binary = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)
    return ["none" if binary[j] else maps[source] for j, source in enumerate(covariates.sources)]
