"""From checked data to what a density is fitted to: transformed, standardised and without ties."""

from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import representative_rows
from quantour.predictive import Limits
from quantour.transforms import PointMasses, Transform, read_maps, require_support, spread_ties
from quantour_plugins.estimators.superlevel.choice import choose_transforms
from quantour_plugins.estimators.superlevel.latent import imputed, latent_intervals, with_values
from quantour_plugins.estimators.superlevel.piles import spread_piles
from quantour_plugins.estimators.superlevel.support import exact_values

CHOOSING_ROWS, FEWEST_ROWS = 2000, 20
BOUNDED = ("log", "log1p", "logit")


def prepare(
    sample: qt.Sample,
    covariates: qt.Covariates,
    x_setting: Any,
    y_setting: Any,
    limits: Limits,
    plain: bool,
    find_masses: bool,
    own_scale: bool,
    fixed: tuple[Transform, Transform] | None = None,
) -> tuple[Transform, Transform, Limits, qt.Sample]:
    """Return the transforms of X and Y, the responses' limits, and the rows on the fitted scale.

    None of it depends on the user's seed. If `plain`, piles are spread as any ties
    are. The transforms are the `fixed` ones, if there are any. On their `own_scale`, the rows'
    responses get only the transforms that the user named, and are not standardised.
    """
    rng, exact = qt.random_stream(0, 4), exact_values(sample)
    y_maps = read_maps(y_setting, sample.names, "transform")
    x_maps = _covariate_maps(sample.X, covariates, x_setting)
    require_support(y_maps, sample.Y, "Y", sample.names)
    require_support(x_maps, sample.X, "X", covariate_names(covariates))
    if own_scale:
        named = Transform.learn(["none" if name == "auto" else name for name in y_maps], sample.Y)
        settings = x_setting, None, limits, True, False, False, fixed
        x_transform, plain_scale, limits, fitted = prepare(sample, covariates, *settings)
        Y = np.where(np.isnan(exact), plain_scale.inverse(imputed(fitted, 0).Y), exact)
        fitted = attrs.evolve(fitted, Y=named.forward(Y), intervals=None)
        return x_transform, named.standardised(fitted.Y, sample.weights)[0], limits, fitted

    # Half-lines need a cubature, and a scale that has no ends.
    opens = limits.open_ends & np.isin(y_maps, ["auto", "none"]) & (not plain)
    limits, y_maps = (
        attrs.evolve(limits, open_ends=opens),
        np.where(opens[0], "none", y_maps).tolist(),
    )
    masses = PointMasses.find(exact, sample.weights, limits.ends) if find_masses else None
    masses = fixed[1].point_masses if fixed else masses
    # Ties are spread on a scale without ends, so that none is pushed out of the support.
    unbounded = Transform.learn([name if name in BOUNDED else "none" for name in y_maps], sample.Y)
    opened = attrs.evolve(unbounded, point_masses=masses)
    Y = spread_ties(opened.forward(exact), rng, sample.weights)
    if not plain:
        latent, piled, limits = spread_piles(sample, limits, opened, rng)
        Y = np.where(piled, latent, Y)
    if sample.intervals is not None:
        Y = np.where(np.isnan(exact), opened.forward(sample.Y), Y)
    intervals = latent_intervals(sample, limits, opened)
    if intervals is not None and sample.intervals is not None:
        # The transforms are chosen from values that a first fit, on a bent scale, has imputed.
        bent = Transform.learn(["asinh" if name == "auto" else "none" for name in y_maps], Y)
        bent = bent.straightened(Y, [True] * len(y_maps))
        rough = attrs.evolve(
            sample, Y=bent.forward(Y), intervals=with_values(intervals, Y).mapped(bent.forward)
        )
        Y = np.where(np.isnan(exact), bent.inverse(imputed(rough, 0).Y), Y)
    Y = unbounded.inverse(Y)

    rows = representative_rows(sample.weights, CHOOSING_ROWS, rng)
    if len(np.unique(rows)) < FEWEST_ROWS:
        rows = np.argsort(-sample.weights, kind="stable")[:CHOOSING_ROWS]
    if fixed:
        x_transform, y_transform = fixed[0], attrs.evolve(fixed[1], point_masses=None)
    else:
        x_transform, y_transform = choose_transforms(sample.X[rows], Y[rows], x_maps, y_maps)
        x_transform = x_transform.straightened(sample.X, [name == "auto" for name in x_maps])
        y_transform = y_transform.straightened(Y, [name == "auto" for name in y_maps])
    x_transform, X = x_transform.standardised(x_transform.forward(sample.X), sample.weights)
    y_transform, Y = y_transform.standardised(y_transform.forward(Y), sample.weights)
    if intervals is not None:
        intervals = with_values(
            intervals.mapped(lambda side: _carried(side, unbounded, y_transform)), Y
        )
    # The units go along as groups, since spread rows no longer show which were equal.
    fitted = qt.Sample(X, Y, sample.weights, sample.names, sample.units, intervals=intervals)
    return x_transform, attrs.evolve(y_transform, point_masses=masses), limits, fitted


def _carried(Z: qt.Matrix, source: Transform, target: Transform) -> qt.Matrix:
    """Carry the ends of intervals from one scale to another."""
    finite = np.isfinite(Z)
    return np.where(finite, target.forward(source.inverse(np.where(finite, Z, 0))), Z)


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
