"""The change in a response's quantiles when one covariate moves."""

import functools
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix
from quantour.inputs.labels import check_aligned
from quantour.inputs.sample import check_lengths, check_weights
from quantour.inputs.settings import equal_tails
from quantour.inputs.tables import (
    Names,
    check_numbers,
    column_position,
    column_title,
    replace_column,
    table_columns,
)
from quantour.interfaces.prediction import PredictiveDistribution
from quantour.latex import decimals, escape
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map

if TYPE_CHECKING:
    import pandas as pd

# Rows times levels whose draws are held at once.
BUDGET = 1024
# Draws come chain after chain, so one of these numbers of batches parts the chains of a default
# run.
BATCHES = (4, 8)
RESULTS = ("effect", "lower", "upper", "monte_carlo_error")


class Change(NamedTuple):
    """A step in one covariate: the covariates by name, and the rows before and after."""

    feature: str | int
    step: Any
    columns: dict[str | int, np.ndarray]
    before: Any
    after: Any


def read_change(X: Any, names: Names, feature: Any, step: Any) -> Change:
    """Make the step in the user's own table: by a number, or from one value to another."""
    name = names[column_position(feature, names, "feature")]
    columns = table_columns(X, names)
    if np.shape(step) == (2,):
        before, after = (
            replace_column(X, name, np.full(len(columns[name]), value), names) for value in step
        )
        return Change(name, tuple(step), columns, before, after)
    if not isinstance(step, numbers.Real) or not np.isfinite(float(step)):
        raise ValueError(
            f"step must be a finite number, or two values of a category; got {step!r}."
        )
    step, at = float(step), check_numbers({name: columns[name]}, "X")[0][:, 0]
    return Change(name, step, columns | {name: at}, X, replace_column(X, name, at + step, names))


@attrs.frozen(eq=False, slots=False)
class Effect:
    """Quantile-specific marginal effects, Q(level | x + step) − Q(level | x), in the user's units.

    Attributes
    ----------
    mean : (L, n) array, or (n,) for a single level
        The posterior mean, or the estimate of a density that has no posterior.
    level : array of shape () or (L,)
    """

    feature: str | int
    output: str | int
    step: float | tuple[Any, Any]
    level: Array
    _columns: dict[str | int, np.ndarray] = attrs.field(repr=False)
    _before: PredictiveDistribution = attrs.field(repr=False)
    _after: PredictiveDistribution = attrs.field(repr=False)
    # What each of the distributions' rows counts for in each of this effect's, if it is an average.
    _shares: Matrix | None = attrs.field(default=None, repr=False)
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
            mean = mean if self._shares is None else mean @ self._shares.T
        return mean.reshape(*self.level.shape, -1)

    @property
    def covariates(self) -> "pd.DataFrame":
        """Each row's covariates before the step; of an average, its group's."""
        import pandas as pd

        return pd.DataFrame(self._columns, range(self.mean.shape[-1])).infer_objects()

    @property
    def at(self) -> np.ndarray:
        """The values of the covariate that rises by `step`, or else the rows' numbers."""
        rises = self.feature in self._columns and not isinstance(self.step, tuple)
        return self._columns[self.feature] if rises else np.arange(self.mean.shape[-1])

    @property
    def description(self) -> str:
        """What is measured, in words."""
        step = (
            "from {} to {}".format(*self.step)
            if isinstance(self.step, tuple)
            else f"{self.step:+,g}"
        )
        output, feature = column_title(self.output, "y"), column_title(self.feature, "x")
        return f"{'mean ' * (self._shares is not None)}change in {output} for {feature} {step}"

    def average(self, by: Any = None, sample_weight: Any = None) -> Self:
        """Return the mean effect of the rows, or of each group of them, with its intervals.

        `by` is a covariate, a list of them, or a series with a label for each row. The intervals
        are for these very rows, and do not count the chance in how those were sampled.
        """
        groups, codes = self._groups(by)
        weights = check_weights(sample_weight, len(codes))
        shares = (codes == np.arange(len(groups))[:, None]) * weights
        kept = shares.any(axis=1)
        return self._combined(groups[kept], shares[kept] / shares[kept].sum(axis=1, keepdims=True))

    def contrast(self, by: Any, baseline: Any = None, sample_weight: Any = None) -> Self:
        """Return each group's `average` less that of `baseline`, by default the first group."""
        means = self.average(by, sample_weight)
        groups = means.covariates
        labels = groups.iloc[:, 0].tolist() if groups.shape[1] == 1 else []
        if len(labels) < 2 or baseline not in [None, *labels]:
            raise ValueError(
                "A contrast needs one covariate with two values or more, of which baseline is one; "
                f"by has {labels or list(groups)}, and baseline is {baseline!r}."
            )
        base, unit = 0 if baseline is None else labels.index(baseline), np.eye(len(labels))
        names = groups.drop(base).map(lambda label: f"{spell(label)} − {spell(labels[base])}")
        names.columns = [f"{column_title(name, 'x')} contrast" for name in names]
        return means._combined(names, np.delete(unit, base, axis=0) - unit[base])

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

    def to_frame(self, probability: float = 0.9) -> "pd.DataFrame":
        """Return a line for each level and row: its covariates, the effect, and any interval."""
        curves, n = self._curves(probability), len(self.at)
        taken = {name: f"{name}_covariate" for name in ("level", "row", *RESULTS)}
        table = self.covariates.rename(columns=taken).take(np.tile(range(n), self.level.size))
        if isinstance(self.step, tuple) and self._shares is None:
            table.insert(0, "row", table.index)
        table.insert(0, "level", self.level.repeat(n))
        results = [*curves, self.monte_carlo_error] if len(curves) > 1 else curves
        columns = dict(zip(RESULTS, map(np.ravel, results), strict=False))
        return table.reset_index(drop=True).assign(**columns)

    def to_latex(self, probability: float = 0.9) -> str:
        """Return a table for booktabs: rows down, levels across, and any intervals in brackets."""
        curves, table = self._curves(probability), self.covariates.map(spell).map(escape)
        table.columns = [escape(column_title(name, "x")) for name in table]
        alignment = "l" * table.shape[1] + "r" * self.level.size
        number = f"{{:z.{decimals(curves[0])}f}}"
        cell = f"${number}$" + rf" $[{number}, {number}]$" * (len(curves) > 1)
        for level, own in zip(self.level.ravel(), curves.swapaxes(0, 1), strict=True):
            table[rf"$\tau = {level:.15g}$"] = [cell.format(*row) for row in own.T]
        return str(table.to_latex(index=False, column_format=alignment))

    def plot(self, ax: Any = None, probability: float = 0.9) -> Any:
        """Draw the effects with their credible bands, if there are any, and return the axes.

        The horizontal axis is a covariate if one has more values than there are levels, with a
        curve for each group of rows. Otherwise it is the level, or for one level the rows.
        """
        from quantour.plots.effects import plot_effect

        return plot_effect(self, self._curves(probability), ax)

    def _groups(self, by: Any) -> tuple["pd.DataFrame", Indices]:
        """Return the distinct values of `by` in order, and each row's place among them."""
        import pandas as pd

        table = self.covariates
        if isinstance(by, pd.Series | np.ndarray):
            if self._shares is None:
                check_aligned(self._before.query.row_labels, by=by)
            check_lengths("by", len(by), "the effect", len(table))
            table = pd.Series(by).to_frame(pd.Series(by).name or "group")
        else:
            keys = [] if by is None else by if isinstance(by, list | tuple) else [by]
            table = table.iloc[:, [column_position(key, tuple(table), "by") for key in keys]]
        codes = np.zeros(len(table), dtype=int)
        if table.shape[1]:
            codes = table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy()
        return table.iloc[np.unique(codes, return_index=True)[1]], codes

    def _combined(self, names: "pd.DataFrame", shares: Matrix) -> Self:
        columns = {name: column.to_numpy() for name, column in names.items()}
        shares = shares if self._shares is None else shares @ self._shares
        return attrs.evolve(self, columns=columns, shares=shares)

    def _curves(self, probability: float) -> Array:
        """Return the mean, and the ends of the interval if there is one: (1 or 3, L, n)."""
        try:
            curves = np.array([self.mean, *self.interval(probability)])
        except NotImplementedError:
            curves = self.mean[None]
        return curves.reshape(len(curves), self.level.size, -1)

    def _summarise(self, statistic: Callable[[Array], Array]) -> Array:
        """Reduce the (D, k, L) effects in each posterior draw to (k, L, ...), for all rows."""
        if self._shares is not None:
            return statistic(self._combined_draws)
        return np.concatenate(self._each_batch(lambda rows: statistic(self._draws(rows))))

    @functools.cached_property
    def _combined_draws(self) -> Array:
        shares = np.asarray(self._shares)
        return np.sum(self._each_batch(lambda rows: shares[:, rows] @ self._draws(rows)), axis=0)

    def _each_batch(self, task: Callable[[slice], Array]) -> list[Array]:
        pieces = batches(len(self._before), self.level.size, BUDGET)
        return parallel_map(task, pieces, self._before.n_jobs)

    def _draws(self, rows: slice) -> Array:
        before, after = (
            law.take(rows).compute_posterior_quantiles(
                law.position(self.output), self.level.ravel()
            )
            for law in (self._before, self._after)
        )
        return (after - before).swapaxes(0, 1)


def spell(value: object) -> str:
    """Write a covariate's value for a reader."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:g}"
