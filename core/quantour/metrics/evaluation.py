"""Measuring a fitted model on held-out rows."""

import time
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.holdout.models import checks_covariates, final_step, level_behind, predict_batches
from quantour.holdout.rows import Rows
from quantour.inputs.covariates import Covariates
from quantour.inputs.sample import weighted_quantile
from quantour.inputs.tables import Names, check_numbers
from quantour.interfaces.region import Region
from quantour.metrics import conditional, marginal

# One region is expanded to at most this many points, and interpolated between them.
EXPANSIONS = 32


def evaluate(
    model: Any, X: Any = None, Y: Any = None, sample_weight: Any = None, groups: Any = None
) -> pd.DataFrame:
    """Return every measure of a fitted model on held-out rows, with one row for each level.

    A lone table is the responses. Conditional measures are NaN without covariates. The interval
    of the coverage counts `groups`, or else each row once with its copies. A row with gaps is
    judged as `Region.contains` judges it, or else left out.

    Examples
    --------
    >>> import quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(4000, 2))
    >>> model = qt.EllipticalQuantile(level=[0.5, 0.9]).fit(Y[:2000])
    >>> evaluate(model, Y[2000:])["coverage"].round(1).tolist()
    [0.5, 0.9]
    """
    outcomes = Outcomes.of(model, _read(model, X, Y, sample_weight, groups))
    return pd.DataFrame(attrs.evolve(outcomes, rows=outcomes.rows.grouped()).measures())


def score(estimator: Any, X: Any = None, Y: Any = None, sample_weight: Any = None) -> float:
    """Rate a model on held-out rows, higher being better; a lone table is the responses.

    Let r be the m-th root of a region's volume, and u that of the region once it is expanded just
    enough to hold the row. The loss is r + (u - r) / (1 - level), which for one response is the
    interval score of Winkler. Its mean is least for the highest-density region of the right level
    at every x, so shrinking and swelling both lose. The score is minus the log of the mean loss,
    averaged over the levels. It compares models at the same levels only.
    """
    return float(Outcomes.of(estimator, _read(estimator, X, Y, sample_weight)).scores().mean())


@attrs.frozen(eq=False)
class Outcomes:
    """What happened to each held-out row, at each of L levels.

    Attributes
    ----------
    margins, log_volume : (L, n) arrays
    log_reach : (L, n) array
        The log volume of the smallest expansion that holds the row.
    seconds : float
        The time taken to predict the regions, test the rows and find the volumes.
    covariates : tuple or None
        The columns of X that the model reads, if it says.
    judged : array of bool
        Which of the given rows are in `rows`; the others have gaps.
    regions : list
        The given rows' regions, batch by batch, if they were to be kept.
    """

    rows: Rows
    levels: Vector
    margins: Matrix
    log_volume: Matrix
    log_reach: Matrix
    seconds: float
    covariates: Names | None
    judged: Mask
    regions: list[Region]
    n_outputs: int

    @classmethod
    def of(cls, model: Any, rows: Rows, keep_regions: bool = False) -> Self:
        kept = []
        pieces, seconds, started = [], 0.0, time.perf_counter()
        for batch, region in predict_batches(model, rows):
            margins = np.atleast_2d(region.known_margin(batch.outcomes))
            log_volume = np.broadcast_to(region.batched().log_volume(), margins.shape)
            seconds += time.perf_counter() - started
            pieces.append((margins, log_volume, _log_reach(region, margins, log_volume)))
            kept += [region] if keep_regions else []
            started = time.perf_counter()
        margins, log_volume, log_reach = map(np.hstack, zip(*pieces, strict=True))
        if (unjudged := np.isnan(margins[0]) & np.isnan(rows.values).any(axis=1)).all():
            check_numbers(rows.Y, "Y", rows.names)
        elif unjudged.any():
            rows, margins = rows.take(~unjudged), margins[:, ~unjudged]
            log_volume, log_reach = log_volume[:, ~unjudged], log_reach[:, ~unjudged]
        levels = level_behind(region, model).ravel()
        covariates = model.covariates_.names if checks_covariates(model) else None
        arrays = levels, margins, log_volume, log_reach
        return cls(rows, *arrays, seconds, covariates, ~unjudged, kept, region.n_outputs)

    @property
    def inside(self) -> Mask:
        """Whether each region holds its row: (L, n)."""
        return self.margins <= 0

    def matched_log_volume(self) -> Vector:
        """Return the mean log volume once the regions are expanded to cover exactly the level."""
        pairs = zip(self.margins, self.levels, strict=True)
        t = np.array([[weighted_quantile(row, self.rows.weights, level)] for row, level in pairs])
        logs = np.hstack([region.batched().expand(t).log_volume() for region in self.regions])
        logs = np.broadcast_to(logs, (len(t), len(self.judged)))[:, self.judged]
        return marginal.mean_log_volume(logs, self.rows.weights)

    def scores(self) -> Vector:
        """Return `score` at each level."""
        m = self.n_outputs
        size, reach = np.exp(self.log_volume / m), np.exp(self.log_reach / m)
        # A row that only the whole space holds costs as much as a box around all of the rows.
        values = np.ma.masked_invalid(self.rows.values)
        box = (values.ptp(axis=0) ** (1 / values.shape[1])).prod()
        farthest = np.where(np.isfinite(reach), reach, 0).max(axis=1, keepdims=True)
        reach = np.where(np.isfinite(reach), reach, np.maximum(farthest, box))
        loss = size + (reach - size).clip(0) / (1 - self.levels[:, None])
        with np.errstate(divide="ignore"):
            return -np.log(np.average(loss, axis=1, weights=self.rows.weights))

    def measures(self) -> dict[str, Vector]:
        """Return each measure at each level."""
        inside, weights, X = self.inside, self.rows.weights, _numeric(self.rows.X, self.covariates)
        lower, upper = marginal.coverage_interval(inside, weights, groups=self.rows.groups)
        slab = error = np.full(len(inside), np.nan)
        if X is not None:
            slab = conditional.worst_slab_coverage(inside, X, weights)
            error = conditional.cluster_error(inside, X, self.levels, weights)
        return {
            "level": self.levels,
            "coverage": marginal.coverage(inside, weights),
            "coverage_lower": lower,
            "coverage_upper": upper,
            "mean_log_volume": marginal.mean_log_volume(self.log_volume, weights),
            "mean_volume": marginal.mean_volume(self.log_volume, weights),
            "empty_share": marginal.empty_share(self.log_volume, weights),
            "worst_slab_coverage": slab,
            "cluster_error": error,
            "score": self.scores(),
        }


def _read(model: Any, X: Any, Y: Any, sample_weight: Any, groups: Any = None) -> Rows:
    names = getattr(final_step(model), "names_", None)
    return Rows.read(X, Y, sample_weight, groups, names, gaps=True).positive()


def _numeric(X: Any, names: Names | None) -> Matrix | None:
    """Return the covariates as numbers, or None if only a pipeline's first steps can read them."""
    try:
        return None if X is None else Covariates.read(X, names)[1]
    except ValueError:
        return None


def _log_reach(region: Region, margins: Matrix, log_volume: Matrix) -> Array:
    reach = np.where(margins == np.inf, np.inf, log_volume)
    for level, margin in enumerate(margins):
        missed = np.flatnonzero((margin > 0) & (margin < np.inf))
        if not len(missed):
            continue
        t = margin[missed]
        if region.n_rows is not None:
            reach[level, missed] = region.batched().take(level, missed).expand(t).log_volume()
            continue
        knots = np.unique(t)
        if len(knots) > EXPANSIONS:
            knots = np.unique(knots[-np.geomspace(1, len(knots), EXPANSIONS).round().astype(int)])
        copies = region.batched().take(level, np.zeros(len(knots), dtype=int))
        sizes = np.exp(copies.expand(knots).log_volume() / region.n_outputs)
        with np.errstate(divide="ignore"):
            reach[level, missed] = region.n_outputs * np.log(np.interp(t, knots, sizes))
    return reach
