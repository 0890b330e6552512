"""Checks of a fitted distribution on held-out rows, overall and in bands of the covariates.

If the model is right, each row's centiles are uniform. So every check is that some range of
centiles holds its share of the rows, which has an exact interval.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from quantour.arrays import Indices, Matrix, Vector
from quantour.holdout.layers import unpack
from quantour.holdout.rows import Rows
from quantour.inputs import tables
from quantour.inputs.censored import Censored
from quantour.inputs.labels import check_aligned
from quantour.inputs.query import accept_new_labels, ignore_extrapolation
from quantour.inputs.sample import check_lengths
from quantour.inputs.settings import check_count, check_level, check_seed, random_stream
from quantour.inputs.training import split_arguments
from quantour.metrics import coverage, coverage_interval
from quantour.plots.matching import covariate_table
from quantour.plots.style import percent
from quantour.plots.worms import Worm, plot_worms

JOINT, ALL_ROWS = "(joint)", "(all rows)"
# The chance that a right model has any problem.
FALSE_ALARMS = 0.05
# A fit has its own sampling error, so a share may be off by this much as a normal score.
TOLERANCE = 0.05
# Where a value spans this much probability on average, a region may hold more than its level.
COARSE = 0.1
# A covariate with more labels than this names rows, and not kinds of row.
MOST_LABELS = 12
# Normal scores are kept within that of this probability.
LEAST_TAIL = 1e-15


class Check(NamedTuple):
    """A range of centiles, and where the rows in it lie, in words. `at_least` allows too many."""

    lower: float
    upper: float
    words: str
    at_least: bool = False


@attrs.frozen(eq=False)
class Diagnosis:
    """What `diagnose` found.

    Attributes
    ----------
    table : data frame
        A line for each ``response`` and for the joint centile, in all rows and in each ``band`` of
        each ``covariate``. ``z_mean`` and ``z_sd`` should be 0 and 1. ``coverage`` is that of the
        central interval or the joint region at the level, with a 95% interval from ``lower`` to
        ``upper``; ``below`` and ``above`` are the shares on either side. ``problem`` may be empty.
    problems : list of str
        Where the fit is off: the worst finding for each response and covariate.
    """

    table: pd.DataFrame = attrs.field(repr=False)
    problems: list[str]
    _worms: list[Worm] = attrs.field(repr=False)

    def plot(self) -> Any:
        """Draw worm plots, with responses down and covariates across, and return their axes."""
        return plot_worms(self.table, self._worms)


def diagnose(
    model: Any,
    X: Any = None,
    Y: Any = None,
    by: Any = None,
    *,
    level: float | None = None,
    n_bins: int = 4,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> Diagnosis:
    """Check a fitted model that has a density, on rows that it was not fitted to.

    Each response's median, quartiles and outer centiles are checked, and so are the joint regions.
    All the tests together find a problem in a right model less than 1 time in 20. They are of
    the density, which calibration leaves as it is; `metrics.evaluate` measures calibrated regions.

    Parameters
    ----------
    by : covariate, list of covariates, or table, optional
        What to cut the rows by; all the covariates by default. A table may hold other columns.
    level : float, optional
        That of the outer centiles and of the region; the model's highest by default.
    n_bins : int
        The bands of a number or a date.
    sample_weight, groups : (n,) arrays, optional
        As for `metrics.evaluate`.
    random_state : int
        A tied or censored value spans a range of centiles, and gets a random one of them.

    Examples
    --------
    >>> import quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(2000, 2))
    >>> model = qt.SuperlevelQuantile(density="em").fit(Y[:1000])
    >>> diagnose(model, Y[1000:]).problems
    []
    >>> print(diagnose(model, Y[1000:] + [0, 0.5]).problems[0])  # doctest: +ELLIPSIS
    y[1]: 1...% of the rows lie above the 95% centile, where 5% should.
    """
    X, Y = split_arguments(X, Y)
    fitted, seen = unpack(model, X)
    if not hasattr(fitted, "predict_distribution"):
        raise ValueError(
            f"diagnose needs a model with a density, and {type(fitted).__name__} has none. "
            "qt.plots.plot_coverage checks the regions of any model."
        )
    fitted.require_fitted()
    rows = Rows.read(X, Y, sample_weight, groups, fitted.names_, gaps=True)
    cuts = _cuts(rows, by, check_count(n_bins, "n_bins"))
    level = float(np.max(fitted.level_ if level is None else check_level(level)))
    centiles, coarse = _centiles(fitted, seen, rows.outcomes, check_seed(random_state))
    rows = rows.grouped()
    names = [*(tables.column_title(name, "y") for name in rows.names), JOINT]
    cells = [
        ({"response": name, "covariate": covariate, "band": band}, u[kept], kept)
        for name, u in zip(names, centiles.T, strict=True)
        for covariate, band, members in cuts
        if len(kept := members[~np.isnan(u[members]) & (rows.weights[members] > 0)])
    ]
    n_tests = sum(len(_checks(labels["response"], level, coarse)) for labels, *_ in cells)
    records, worms = [], []
    for labels, u, kept in cells:
        weights, units = rows.weights[kept], None if rows.groups is None else rows.groups[kept]
        checks = _checks(labels["response"], level, coarse)
        worms.append(Worm(ndtri(u.clip(LEAST_TAIL, 1 - LEAST_TAIL)), weights))
        mean = np.average(worms[-1].z, weights=weights)
        sd = np.average((worms[-1].z - mean) ** 2, weights=weights) ** 0.5
        record = labels | {"n": len(u), "z_mean": mean, "z_sd": sd}
        records.append(record | _judge(u, weights, units, checks, FALSE_ALARMS / n_tests))
    table = pd.DataFrame(records)
    return Diagnosis(table.drop(columns="excess"), list(_problems(table)), worms)


def _centiles(model: Any, X: Any, Y: Censored, seed: int) -> tuple[Matrix, bool]:
    """Return each response's centile and then the joint one, and whether the values are coarse.

    The centiles are (n, m + 1), with NaN for a gap.
    """
    steps = [np.diff(np.unique(column[~np.isnan(column)])) for column in Y.nearest.T]
    nudges = np.array([step.min() / 100 if len(step) else 1e-9 for step in steps])
    with ignore_extrapolation(), accept_new_labels():
        law = model.predict_distribution(X)
        joint = law.centile(Y)
        below, through = (
            np.where(np.isinf(side), side > 0, law.cdf(np.where(np.isinf(side), Y.nearest, side)))
            for side in (Y.lower - nudges, Y.upper)
        )
    spans = through - below
    coarse = Y.censored.any() or np.nan_to_num(spans).mean(axis=0).max() > COARSE
    return np.c_[below + random_stream(seed).random(Y.shape) * spans, joint], bool(coarse)


def _cuts(rows: Rows, by: Any, n_bins: int) -> list[tuple[str, str, Indices]]:
    """Return all the rows, and then those of each band of each covariate, under their names."""
    table = pd.DataFrame() if rows.X is None else covariate_table(rows.X)
    if isinstance(by, str | int | list | tuple):
        keys = [by] if isinstance(by, str | int) else by
        table = table.iloc[:, [tables.column_position(key, tuple(table), "by") for key in keys]]
    elif by is not None:
        check_aligned(Y=rows.Y, by=by)
        table = covariate_table(by)
        check_lengths("by", len(table), "Y", len(rows))
    cuts: list[tuple[str, str, Indices]] = [(ALL_ROWS, "", np.arange(len(rows)))]
    for name, column in table.items():
        ordered = column.dtype.kind in "iufmM" and column.nunique() > n_bins
        bands = np.ceil(n_bins * column.rank(pct=True)) if ordered else column
        if bands.nunique() > 1 and (ordered or by is not None or bands.nunique() <= MOST_LABELS):
            for _, own in column.groupby(bands, observed=True):
                ends = own.agg(["min", "max"]) if ordered else own[:1]
                words = ends.map("{:.6g}".format) if column.dtype.kind == "f" else ends.astype(str)
                band = " to ".join(words.unique())
                cuts.append((tables.column_title(name, "x"), band, own.index.to_numpy()))
    return cuts


def _checks(response: str, level: float, coarse: bool) -> list[Check]:
    """Return the ranges to check, of which the first is that of the level."""
    if response == JOINT:
        return [
            Check(0, p, f"in the {percent(p)} region", coarse) for p in dict.fromkeys([level, 0.5])
        ]
    low, high = (1 - level) / 2, (1 + level) / 2
    return [
        Check(low, high, f"between the {percent(low)} and {percent(high)} centiles"),
        Check(0, 0.5, "below the median"),
        Check(0.25, 0.75, "between the quartiles"),
        Check(0, low, f"below the {percent(low)} centile"),
        Check(high, 1, f"above the {percent(high)} centile"),
    ]


def _judge(
    u: Vector, weights: Vector, groups: Indices | None, checks: list[Check], size: float
) -> dict[str, Any]:
    """Return the coverage of some centiles, and the check that they fail by most, if any."""
    inside = np.array([(check.lower <= u) & (u <= check.upper) for check in checks])
    shares, due = coverage(inside, weights), np.array([c.upper - c.lower for c in checks])
    lower, upper = coverage_interval(inside, weights, 1 - size, groups)
    least, most = ndtr(ndtri(due) + TOLERANCE * np.array([[-1], [1]]))
    most[[check.at_least for check in checks]] = 1
    excess = np.maximum(lower - most, least - upper) / np.sqrt(due * (1 - due))
    i, ends = int(excess.argmax()), coverage_interval(inside[0], weights, groups=groups)
    words = (
        f"{100 * shares[i]:.3g}% of the rows lie {checks[i].words}, where {percent(due[i])} should"
    )
    return {
        "coverage": shares[0],
        "lower": float(ends[0]),
        "upper": float(ends[1]),
        "below": coverage(u < checks[0].lower, weights),
        "above": coverage(u > checks[0].upper, weights),
        "problem": words if excess[i] > 0 else "",
        "excess": excess[i],
    }


def _problems(table: pd.DataFrame) -> Iterator[str]:
    """Yield the worst finding for each response and covariate, the gravest first."""
    found = table[table["excess"] > 0].sort_values("excess", ascending=False, kind="stable")
    for _, lines in found.groupby(["response", "covariate"], sort=False):
        line, others = lines.iloc[0], " or ".join(lines["band"].sort_index().drop(lines.index[0]))
        subject = "The responses together" if line.response == JOINT else line.response
        where = "" if line.covariate == ALL_ROWS else f", where {line.covariate} is {line.band}"
        yield f"{subject}{where}: {line.problem}." + f" It is off at {others} too." * bool(others)
