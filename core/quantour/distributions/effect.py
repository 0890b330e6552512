"""The change in a response's quantiles when one covariate moves."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from quantour.arrays import Array, Vector
from quantour.inputs.settings import equal_tails
from quantour.inputs.tables import (
    Names,
    check_numbers,
    column_position,
    replace_column,
    table_columns,
)
from quantour.interfaces.prediction import PredictiveDistribution
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map

# Rows times levels whose draws are held at once.
BUDGET = 1024
# Draws come chain after chain, so one of these numbers of batches parts the chains of a default
# run.
BATCHES = (4, 8)


class Change(NamedTuple):
    """A step in one covariate: its values `at` first, and the rows before and after."""

    feature: str | int
    step: Any
    at: np.ndarray
    before: Any
    after: Any


def read_change(X: Any, names: Names, feature: Any, step: Any) -> Change:
    """Make the step in the user's own table: by a number, or from one value to another."""
    name = names[column_position(feature, names, "feature")]
    column = table_columns(X, names)[name]
    if np.shape(step) == (2,):
        before, after = (replace_column(X, name, np.full(len(column), value)) for value in step)
        return Change(name, tuple(step), np.arange(len(column)), before, after)
    if not isinstance(step, numbers.Real) or not np.isfinite(float(step)):
        raise ValueError(
            f"step must be a finite number, or two values of a category; got {step!r}."
        )
    step, at = float(step), check_numbers({name: column}, "X")[0][:, 0]
    return Change(name, step, at, X, replace_column(X, name, at + step))


@attrs.frozen(eq=False, slots=False)
class Effect:
    """Quantile-specific marginal effects, Q(level | x + step) − Q(level | x), in the user's units.

    Attributes
    ----------
    mean : (L, n) array, or (n,) for a single level
        The posterior mean, or the estimate of a density that has no posterior.
    level : array of shape () or (L,)
    at : (n,) array
        The covariate's values before the step; for a step between two values, the rows' numbers.
    """

    feature: str | int
    output: str | int
    step: float | tuple[Any, Any]
    level: Array
    at: Vector = attrs.field(repr=False)
    _before: PredictiveDistribution = attrs.field(repr=False)
    _after: PredictiveDistribution = attrs.field(repr=False)
    mean: Array = attrs.field(init=False)

    @mean.default
    def _posterior_mean(self) -> Array:
        try:
            mean = self._summarise(lambda draws: draws.mean(axis=0)).T
        except NotImplementedError:
            before, after = (
                law.compute_quantiles([law.position(self.output)], self.level.reshape(1, -1))
                for law in (self._before, self._after)
            )
            mean = (after - before)[..., 0].T
        return mean.reshape(*self.level.shape, -1)

    def interval(self, probability: float = 0.9) -> tuple[Array, Array]:
        """Return the ends of the equal-tailed credible interval, each shaped like `mean`."""
        tails = equal_tails(probability)
        ends = self._summarise(lambda draws: np.quantile(draws.T, tails, axis=-1).T).T
        gaps = ends.reshape(2, *self.mean.shape) - self.mean
        lower, upper = self.mean + gaps * self._before.design_effect**0.5
        return lower, upper

    @functools.cached_property
    def monte_carlo_error(self) -> Array:
        """The standard error of `mean` from the sampler's randomness, by batch means."""

        def error(draws: Array) -> Array:
            parts = (np.array_split(draws, min(count, len(draws))) for count in BATCHES)
            means = ([batch.mean(axis=0) for batch in part] for part in parts)
            return np.sqrt(np.max([np.var(m, axis=0, ddof=1) / len(m) for m in means], axis=0))

        return self._summarise(error).T.reshape(self.mean.shape)

    def to_frame(self, probability: float = 0.9) -> Any:
        """Return a line for each level and row, with any interval and Monte Carlo error."""
        import pandas as pd

        curves, n = self._curves(probability), len(self.at)
        columns = {"level": self.level.repeat(n), self._across: np.tile(self.at, self.level.size)}
        columns |= zip(("effect", "lower", "upper"), curves.reshape(len(curves), -1), strict=False)
        if len(curves) > 1:
            columns["monte_carlo_error"] = self.monte_carlo_error.ravel()
        return pd.DataFrame(columns)

    def plot(self, ax: Any = None, probability: float = 0.9) -> Any:
        """Draw the effects with their credible bands, if there are any, and return the axes.

        The horizontal axis is the level, or the covariate if there are more rows than levels.
        """
        import matplotlib.pyplot as plt

        ax = ax or plt.subplots(layout="constrained")[1]
        curves = self._curves(probability)
        across, lines = ("level", self.level.ravel()), (_label(self._across, "x"), self.at)
        if len(self.at) > self.level.size:
            across, lines = lines, across
        else:
            curves = curves.mT
        order = np.argsort(across[1])
        colours = plt.get_cmap("viridis")(np.linspace(0.05, 0.8, len(lines[1])))
        for i, (value, colour) in enumerate(zip(lines[1], colours, strict=True)):
            x, (mean, *band) = across[1][order], curves[:, i, order]
            label = f"{value:,.15g}" if lines[0] == "level" else f"{value:,g}"
            ax.plot(x, mean, color=colour, marker="o" if len(x) < 12 else None, label=label)
            if band:
                ax.fill_between(x, *band, color=colour, alpha=0.18, linewidth=2 * (len(x) == 1))
        ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)
        ax.set_xlabel(across[0])
        step = (
            "from {} to {}".format(*self.step)
            if isinstance(self.step, tuple)
            else f"{self.step:+,g}"
        )
        change = f"{_label(self.feature, 'x')} {_label(step, '')}"
        ax.set_ylabel(f"change in {_label(self.output, 'y')} for {change}")
        if len(colours) <= 12:
            ax.legend(title=lines[0], frameon=False)
        return ax

    @property
    def _across(self) -> str | int:
        return "row" if isinstance(self.step, tuple) else self.feature

    def _curves(self, probability: float) -> Array:
        """Return the mean, and the ends of the interval if there is one: (1 or 3, L, n)."""
        try:
            curves = np.array([self.mean, *self.interval(probability)])
        except NotImplementedError:
            curves = self.mean[None]
        return curves.reshape(len(curves), self.level.size, -1)

    def _summarise(self, statistic: Callable[[Array], Array]) -> Array:
        """Reduce the (D, k, L) differences in each posterior draw to (k, L, ...), for all rows."""

        def task(rows: slice) -> Array:
            before, after = (
                law.take(rows).compute_posterior_quantiles(
                    law.position(self.output), self.level.ravel()
                )
                for law in (self._before, self._after)
            )
            return statistic((after - before).swapaxes(0, 1))

        pieces = batches(len(self._before), self.level.size, BUDGET)
        return np.concatenate(parallel_map(task, pieces, self._before.n_jobs))


def _label(name: str | int, letter: str) -> str:
    return name.replace("$", r"\$") if isinstance(name, str) else f"{letter}{name}"
