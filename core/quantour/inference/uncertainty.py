"""The uncertainty of any statistic of a fit, from resamples or from posterior draws."""

import contextlib
import copy
import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import special

from quantour.arrays import Array, Indices
from quantour.calibration.shares import calibration_share
from quantour.errors import SolverError
from quantour.holdout import models
from quantour.holdout.layers import is_pipeline
from quantour.holdout.rows import Rows
from quantour.holdout.wrapper import Wrapper
from quantour.inputs.query import ignore_extrapolation
from quantour.inputs.sample import effective_size
from quantour.inputs.settings import check_count, check_seed, equal_tails, random_stream
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.region import Region
from quantour.repeats import find_copies
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map, worker_count
from quantour.runtime.progress import progress

MOST_SHIFT, FEWEST_UNITS = 1.0, 5
# A 95% interval holds about 90% of the time or more with so many rows beyond a contour for each
# response, so many calibration rows beyond a threshold, or so many rows for each response of a
# density. Resamples can never reach further out than the rows do.
BEYOND_CONTOUR, BEYOND_THRESHOLD, DENSITY_ROWS = 10, 5, 50
# Up to this, a band that ignores the groups is at most a tenth too narrow.
MOST_DESIGN_EFFECT = 1.25


@attrs.frozen(eq=False)
class Uncertainty:
    """A statistic, and its value in each resample or posterior draw.

    Attributes
    ----------
    estimate : array or Region
        The statistic of the fit itself.
    draws : array of shape (D,) + ``estimate.shape``, or a tuple of D regions
        Numbers are NaN where the statistic was undefined; such regions are None.
    n_units : int or None
        How many independent rows or groups were resampled; None for posterior draws. Resamples
        repeat the estimate's bias, so `interval` moves its percentiles, on the normal scale, by as
        much as takes their median to the estimate. It widens them too, as Student's t does.
    """

    estimate: Any
    draws: Any = attrs.field(repr=False)
    n_units: int | None = attrs.field(default=None, repr=False)

    @property
    def n_undefined(self) -> Array:
        """How many draws had no value, shaped like `estimate`; one number for a region."""
        if isinstance(self.estimate, Region):
            return np.sum([draw is None for draw in self.draws])
        return np.isnan(self.draws).sum(axis=0)

    @property
    def standard_error(self) -> Array:
        """The standard deviation of the draws that have a value, shaped like `estimate`."""
        draws = self._numbers()
        return draws.std(axis=0, ddof=1, where=~np.isnan(draws) | (self.n_undefined == len(draws)))

    def interval(self, probability: float = 0.95) -> tuple[Array, Array]:
        """Return the ends of the equal-tailed interval, each shaped like `estimate`.

        An undefined draw might have lain anywhere, so it counts as beyond both ends.
        """
        ordered, count = np.sort(self._numbers(), axis=0), len(self.draws)
        shift, tails = np.zeros(ordered.shape[1:]), equal_tails(probability)
        ends = special.ndtri(tails)
        if n := self.n_units:
            # The variance of a mean's resamples is (n − 1) / (n + 1) of the unbiased one.
            ends = special.stdtrit(n - 1, tails) * ((n + 1) / (n - 1)) ** 0.5
            balance = (ordered < self.estimate).sum(axis=0) - (ordered > self.estimate).sum(axis=0)
            shift = special.ndtri((1 + balance / count) / 2).clip(-MOST_SHIFT, MOST_SHIFT)
        levels = special.ndtr(np.add.outer(ends, shift))
        # Order statistics, so that an open limit stays infinite. NaN sorts last.
        ranks = (levels * (count + 1) - 1).round().clip(0, count - 1).astype(int)
        ranks[0] -= self.n_undefined
        lower, upper = np.take_along_axis(ordered, ranks.clip(0), 0)
        ends = np.where(ranks[0] < 0, -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)
        lower, upper = np.where(np.isnan(self.estimate), np.nan, ends)
        return lower, upper

    def plot(self, data: Any = None, probability: float = 0.95, ax: Any = None) -> Any:
        """Draw a statistic that is a region, with a band; see `plots.plot_contour_band`."""
        from quantour.plots import plot_contour_band

        if not isinstance(self.estimate, Region):
            raise ValueError("plot needs a statistic that returns a region, not numbers.")
        draws = [draw for draw in self.draws if draw is not None]
        return plot_contour_band(self.estimate, draws, data, probability, ax)

    def _numbers(self) -> Array:
        if isinstance(self.estimate, Region):
            raise ValueError(
                "The statistic is a region, which plot() draws. For numbers, let it return the "
                "region's center, bounds() or volume()."
            )
        return self.draws


def bootstrap(
    model: Any,
    statistic: Callable[[Any], Any],
    X: Any = None,
    Y: Any = None,
    n_resamples: int = 500,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Uncertainty:
    """Fit a copy of a model, and see how a statistic of it varies over resamples of the rows.

    A resample gives each row, or each group, an exponentially distributed frequency (Rubin's
    Bayesian bootstrap), so none lacks a rare label. What the first fit chose for itself, such as a
    bandwidth or a number of components, stays fixed; see `Estimator.reweighted`.

    Parameters
    ----------
    model : estimator, its registered name, or a pipeline or search that ends in one
    statistic : function
        From a fitted model to a number, an array or a region.
    X, Y, sample_weight, groups
        As for ``fit``. A group's rows are resampled together, and so are copies of a row.

    Raises
    ------
    ValueError
        If the rows are too few for the model or its level; the message says how many are needed.

    Examples
    --------
    >>> import quantour as qt
    >>> bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
    >>> result = bootstrap(qt.EllipticalQuantile(), lambda m: m.predict_region().center, bills)
    >>> result.standard_error.round(1)
    array([0.5, 0.1])
    """
    _check_statistic(statistic)
    count, seed = check_count(n_resamples, "n_resamples", least=2), check_seed(random_state)
    rows = Rows.read(X, Y, sample_weight, groups)
    units = rows.units()
    if (n_units := len(np.unique(units[rows.weights > 0]))) < FEWEST_UNITS:
        raise ValueError(
            f"A bootstrap resamples whole groups, or distinct rows, and needs {FEWEST_UNITS}; "
            f"there are {n_units}."
        )
    fitted = models.fit_model(models.fresh_copy(models.check_model(model), seed), rows)
    _require_rows(fitted, rows.positive())
    resample = functools.partial(_resample, fitted, rows, units, seed)
    return Uncertainty(*_gather(statistic, fitted, resample, range(count), n_jobs), n_units)


def posterior(
    fitted: Any,
    statistic: Callable[[Any], Any],
    n_draws: int = 500,
    *,
    n_jobs: int | None = None,
) -> Uncertainty:
    """See how a statistic varies over the posterior draws of a Bayesian density, with no refit.

    If the fit had `groups`, the draws are spread out by the root of their design effect.

    Parameters
    ----------
    fitted : SuperlevelQuantile with ``density="gibbs"``, or a model that wraps one
    statistic : function
        From a fitted model to a number, an array or a region.
    n_draws : int
        The most draws to use; they are spread evenly over the chains.

    Examples
    --------
    >>> import quantour as qt
    >>> model = qt.SuperlevelQuantile().fit(qt.datasets.penguins()[["body_mass_g"]])
    >>> result = posterior(model, lambda m: m.predict_quantile(level=0.5), n_draws=100)
    >>> bool(result.interval(0.95)[0] < 4050 < result.interval(0.95)[1])
    True
    """
    _check_statistic(statistic)
    draws, effect = _posterior_models(fitted, check_count(n_draws, "n_draws", least=2))
    # What a copy caches is freed with it.
    estimate, values = _gather(statistic, fitted, copy.copy, draws, n_jobs)
    if effect > 1 and not isinstance(estimate, Region):
        middle = np.ma.median(np.ma.masked_invalid(values), axis=0)
        middle = np.ma.filled(middle, 0)
        values = middle + (values - middle) * effect**0.5
    elif effect > MOST_DESIGN_EFFECT:
        raise ValueError(
            f"The rows of a group are alike (design effect {effect:.1f}), so the posterior's band "
            "around a region would be too narrow; use bootstrap with the same groups."
        )
    return Uncertainty(estimate, values)


def _require_rows(fitted: Any, rows: Rows) -> None:
    """Refuse rows whose resamples would give intervals that are far too short."""
    copies, m = find_copies([], rows.values), len(rows.names)
    weights = rows.weights if copies is None else np.bincount(copies, rows.weights)
    size = effective_size(weights.astype(float))
    step, share = models.final_step(fitted), calibration_share(fitted, rows)
    counted = step.quantile_rows(size) if isinstance(step, Estimator) else None
    if share:
        kind, size, beyond = "calibration rows", share * size, BEYOND_THRESHOLD
    elif counted:
        kind = "rows" if counted == size else "rows in a window"
        size, beyond = counted, BEYOND_CONTOUR * m
    if share or counted:
        levels, kind = np.ravel(step.level_), f"{kind} at level {step.level_}"
        needed = max(beyond / (1 - levels.max()), BEYOND_THRESHOLD / levels.min())
        remedy = "Use more of them, or a level nearer 0.5."
    else:
        kind, needed, remedy = "rows", DENSITY_ROWS * max(m, 2), "Use more, or a posterior."
    if math.ceil(size - 1e-6) < (needed := math.ceil(needed - 1e-6)):
        raise ValueError(
            f"A bootstrap of this model needs {needed:,} {kind}, and these count as {size:,.0f}; "
            f"with fewer, its intervals are too short. {remedy}"
        )


def _resample(fitted: Any, rows: Rows, units: Indices, seed: int, number: int) -> Any:
    frequencies = random_stream(seed, 16, number).exponential(size=units.max() + 1)[units]
    return models.reweighted(fitted, attrs.evolve(rows, weights=rows.weights * frequencies))


def _posterior_models(model: Any, most: int) -> tuple[list[Any], float]:
    """Return copies of a fitted model, each with one draw as its density, and its design effect."""
    if is_pipeline(model):
        parts, effect = _posterior_models(model[-1], most)
        return [models.with_last(model, part) for part in parts], effect
    if hasattr(model, "best_estimator_"):
        return _posterior_models(model.best_estimator_, most)
    if hasattr(models.check_model(model), "require_fitted"):
        model.require_fitted()
    if isinstance(model, Wrapper) and not model.calibrates:
        name, (parts, effect) = "estimator_", _posterior_models(model.estimator_, most)
    elif getattr(model, "level_set", None) == "global":
        raise ValueError("A global threshold rests on the training rows; use bootstrap.")
    elif hasattr(model, "density_"):
        name, draws = "density_", model.density_.posterior_draws()
        places = np.linspace(0, len(draws) - 1, min(most, len(draws))).round().astype(int)
        parts, effect = [draws[i] for i in places], getattr(model, "design_effect_", 1.0)
    else:
        raise ValueError(
            f"{type(model).__name__} has no posterior; use bootstrap, or "
            "SuperlevelQuantile(density='gibbs')."
        )
    return [model.with_state(**{name: part}) for part in parts], effect


def _gather(
    statistic: Callable[[Any], Any],
    fitted: Any,
    make: Callable[[Any], Any],
    tasks: Sequence[Any],
    n_jobs: int | None,
) -> tuple[Any, Any]:
    """Evaluate the statistic on the fit, and on the model that `make` gives for each task."""

    def draw(task: Any) -> Any:
        try:
            # The estimate has given any such warning already.
            with ignore_extrapolation():
                value = statistic(make(task))
        except (ValueError, ArithmeticError, SolverError) as error:
            return error
        return _value(value)

    estimate, draws = _value(statistic(fitted)), []
    with progress("Drawing", len(tasks)) as advance:
        for some in batches(len(tasks), 1, 8 * worker_count(n_jobs)):
            draws += parallel_map(draw, tasks[some], n_jobs)
            advance(len(tasks[some]))
    errors = [value for value in draws if isinstance(value, Exception)]
    if len(errors) == len(draws):
        raise errors[0]
    if shapes := {v.shape for v in draws if not isinstance(v, Exception)} - {estimate.shape}:
        raise ValueError(
            f"statistic must keep one shape, but gave {estimate.shape} and {shapes.pop()}."
        )
    is_region = isinstance(estimate, Region)
    missing = None if is_region else np.full(estimate.shape, np.nan)
    draws = [missing if isinstance(value, Exception) else value for value in draws]
    if count := len(errors) if is_region else sum(np.isnan(value).any() for value in draws):
        cause = f" The first error was: {errors[0]}" if errors else ""
        message = f"The statistic is undefined in {count} of {len(draws)} draws; see n_undefined."
        warnings.warn(message + cause, stacklevel=3)
    return estimate, tuple(draws) if is_region else np.array(draws)


def _check_statistic(statistic: Any) -> None:
    if not callable(statistic):
        raise ValueError(f"statistic must be a function of a fitted model; got {statistic!r}.")


def _value(value: Any) -> Any:
    if isinstance(value, Region):
        return value
    with contextlib.suppress(ValueError):
        if np.asarray(value).dtype.kind in "biuf":
            return np.array(value, dtype=float)[()]
    raise ValueError(
        "statistic must return numbers or a region, and numbers as one array; got a "
        f"{type(value).__name__} of mixed shapes, or with other values."
    )
