"""Checked training data, and the weighted statistics that every method needs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.errors import SolverError
from quantour.inputs.censored import Censored
from quantour.inputs.tables import Names, check_numbers
from quantour.repeats import Key, Related, distinct_rows, find_copies, find_related
from quantour.runtime.batches import batches, column_blocks

# Others determine a column if its residual's variance is below this share of the terms in it.
DEPENDENT = 1e-12
# Responses may be a rounded sum if some combination has under this share of their variance.
NEARLY_FLAT = 0.02


def check_lengths(name: str, length: int, other: str, expected: int) -> None:
    """Refuse two arguments whose rows cannot be paired."""
    if length != expected:
        raise ValueError(f"{name} has {length} rows but {other} has {expected}; they must match.")


def check_weights(sample_weight: Any, n_rows: int) -> Vector:
    """Return non-negative weights whose largest is 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights, _ = check_numbers(sample_weight, "sample_weight")
    if weights.shape[1] != 1:
        raise ValueError(f"sample_weight must be one column; got {weights.shape[1]}.")
    weights = weights[:, 0]
    check_lengths("sample_weight", len(weights), "Y", n_rows)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise ValueError(f"sample_weight is negative at row {row}: {weights[row]:g}.")
    if weights.max() == 0:
        raise ValueError("sample_weight leaves 0 rows with positive weight; some are needed.")
    return weights / weights.max()


def effective_size(weights: Vector) -> float:
    """Return Kish's effective sample size, (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


def weighted_moments(values: Matrix | tuple[Matrix, ...], weights: Vector) -> tuple[Vector, Matrix]:
    """Return the mean and covariance of the rows, accurately at any offset, in bounded memory.

    Several tables count as one, side by side.
    """
    tables, heaviest = values if isinstance(values, tuple) else (values,), weights.argmax()
    # Measured from a row, a constant column is exactly 0; a heavy row is near the mean.
    origin = np.concatenate([table[heaviest] for table in tables])
    total, width = weights.sum(), len(origin)
    first, second = np.zeros(width), np.zeros((width, width))
    for rows, block in column_blocks(*tables):
        block -= origin[:, None]
        first += block @ weights[rows]
        second += (block * weights[rows]) @ block.T
    first /= total
    return origin + first, second / total - first[:, None] * first


def weighted_quantile(values: Vector, weights: Vector, level: Any) -> Array:
    """Return the smallest values at or below which lies at least `level` of the weight."""
    if weights.min() == weights.max():  # A plain sort is much quicker than an indirect one.
        shares = np.arange(1, len(values) + 1) / len(values)
        return np.sort(values)[shares.searchsorted(level)]
    return np.quantile(values, level, weights=weights, method="inverted_cdf")


def dependent_columns(covariance: Matrix) -> Mask:
    """Mark the columns that are constant, or are determined linearly by earlier columns."""
    return _standard_residuals(covariance).diagonal() == 0


def whitener(covariance: Matrix) -> Matrix:
    """Return T, with a row for each independent column, such that T covariance T' = I."""
    transform = _standard_residuals(covariance)
    return transform[transform.diagonal() > 0]


def _standard_residuals(covariance: Matrix) -> Matrix:
    """Return the rows that give each column's residual on the earlier ones, or 0 if it has none."""
    transform, scales = np.zeros(covariance.shape), np.sqrt(covariance.diagonal().clip(0))
    for j, column in enumerate(covariance):
        overlaps = transform[:j] @ column
        residual, left = -overlaps @ transform[:j], column[j] - overlaps @ overlaps
        residual[j] = 1
        terms = residual * scales
        if left > DEPENDENT * (terms @ terms):
            transform[j] = residual / left**0.5
    return transform


@attrs.define(eq=False)
class Source:
    """The table behind a sample. Its related rows are looked for once, when a split needs them."""

    find: Callable[[], Related]
    found: Related | None = None

    def related(self) -> Related:
        self.found = self.found or self.find()
        return self.found


@attrs.frozen(eq=False, slots=False)
class Sample:
    """Training data that have passed the checks. The arrays may be the user's: never write to them.

    Attributes
    ----------
    X : (n, p) array
        Covariates as numbers, none of them redundant. Without covariates, p is 0.
    Y : (n, m) array
        Responses.
    weights : (n,) array
        Positive, with mean 1.
    names : tuple
        The responses' names, or their positions if they came as an array.
    groups : (n,) array of int, or None
        The user's groups. To split the rows, use `units`.
    intervals : Censored or None
        What is known of the responses, if some are not exact. `Y` then holds draws from them.
    """

    X: Matrix
    Y: Matrix
    weights: Vector
    names: Names
    groups: Indices | None = None
    intervals: Censored | None = attrs.field(default=None, kw_only=True, repr=False)
    source: Source | None = attrs.field(default=None, kw_only=True, repr=False)
    source_rows: Indices | None = attrs.field(default=None, kw_only=True, repr=False)

    def take(self, rows: Indices | Mask | slice, factors: Vector | float = 1.0) -> "Sample":
        """Return these rows, their weights multiplied by positive factors."""
        weights = self.weights[rows] * factors
        groups = None if self.groups is None else self.groups[rows]
        places = np.arange(len(self.Y)) if self.source_rows is None else self.source_rows
        arrays = self.X[rows], self.Y[rows], weights / weights.mean(), self.names, groups
        intervals = None if self.intervals is None else self.intervals[rows]
        return Sample(*arrays, intervals=intervals, source=self.source, source_rows=places[rows])

    def spread_rows(self, most: int) -> Indices:
        """Return up to `most` rows that stand for all, whatever the rows' order and the units."""
        key = np.zeros(len(self.Y))
        for values, factor in ((self.X, 1.0), (self.Y, np.pi)):
            mean, covariance = weighted_moments(values, self.weights)
            precision = factor / np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf)
            for rows in batches(*values.shape):
                key[rows] += (values[rows] - mean) ** 2 @ precision
        count = min(most, len(key))
        return key.argsort()[(2 * np.arange(count) + 1) * len(key) // (2 * count)]

    def without_copies(self) -> "Sample":
        """Merge each row's copies into it, adding their weights, since they are no new evidence.

        Rows that are equal because of rounding or a point mass stay apart.
        """
        copies = find_copies(self.X.T, self.Y)
        if copies is None:
            return self
        kept = np.unique(copies)
        return self.take(kept, np.bincount(copies, self.weights)[kept] / self.weights[kept])

    @functools.cached_property
    def units(self) -> Indices:
        """Each row's independent unit, numbered from 0. No split may part the rows of one.

        They are the user's groups, or else the runs and the equal rows that the table shows.
        """
        if self.groups is not None:
            return np.unique_inverse(self.groups)[1]
        if self.source is None:
            keys = [Key("X", column, "number") for column in self.X.T]
            return find_related(self.X.T, self.X, self.Y, keys).units
        units = self.source.related().units
        return units if self.source_rows is None else np.unique_inverse(units[self.source_rows])[1]

    @functools.cached_property
    def moments(self) -> tuple[Vector, Matrix]:
        """The weighted mean and covariance of the responses."""
        with np.errstate(over="ignore", invalid="ignore"):
            return weighted_moments(self.Y, self.weights)

    def require_rows(self, needed: int, purpose: str) -> None:
        """Refuse a sample with fewer distinct rows than `purpose` needs."""
        head = self.Y[: 2 * needed, 0]
        if len(set(head.tolist())) >= needed:
            return
        for rows in slice(needed + 4096), slice(None):
            count = len(distinct_rows(np.column_stack([self.X[rows], self.Y[rows]]))[0])
            if count >= needed:
                return
        raise ValueError(
            f"There are {count} distinct rows with positive weight, "
            f"but {purpose} needs at least {needed}."
        )

    @contextlib.contextmanager
    def blaming_weights(self, needed: int) -> Iterator[None]:
        """Name the weights as the cause of a failure, if they leave fewer rows than `needed`."""
        try:
            yield
        except (ValueError, SolverError) as error:
            size = effective_size(self.weights)
            if size >= min(needed, len(self.Y) / 2):
                raise
            raise ValueError(
                f"sample_weight is so uneven that the {len(self.Y)} rows count as {size:.1f}, and "
                f"at least {needed} are needed. Cap the largest weights."
            ) from error

    def require_spread(self) -> None:
        """Refuse responses that lie in a flat subspace, where every region has no volume."""
        covariance = self.moments[1]
        if not np.isfinite(covariance).all():
            name = self.names[int(np.abs(self.Y).max(axis=0).argmax())]
            raise ValueError(f"Y column {name!r} is too large to square; rescale it.")
        # So few rows always lie in one; an estimator that accepts them gives the covariance a form.
        wide = len(self.Y) <= len(covariance)
        dependent = covariance.diagonal() <= 0 if wide else dependent_columns(covariance)
        if not dependent.any():
            return None if wide else self._refuse_rounded_sums()
        j, scales = int(dependent.argmax()), np.sqrt(covariance.diagonal().clip(0))
        if scales[j] == 0:
            raise ValueError(f"Y column {self.names[j]!r} is constant, so no region fits; drop it.")
        slopes = np.linalg.solve(covariance[:j, :j], covariance[:j, j]) * scales[:j] / scales[j]
        involved = [self.names[i] for i in np.flatnonzero(np.abs(slopes) > 1e-5)] + [self.names[j]]
        raise ValueError(
            f"Y columns {involved} are collinear, as shares that sum to one are, so no region "
            "fits; drop one of them."
        )

    def _refuse_rounded_sums(self) -> None:
        """Refuse responses that add up to a constant, or to another, but for their rounding."""
        covariance = self.moments[1]
        scales = np.sqrt(covariance.diagonal())
        variances, axes = np.linalg.eigh(covariance / scales / scales[:, None])
        if variances[0] > NEARLY_FLAT:
            return
        terms = axes[:, 0] / scales
        signs = (terms / np.abs(terms).max()).round()
        # A difference of two is no sum: they may be close readings of one thing.
        if np.count_nonzero(signs) < 2 or (np.count_nonzero(signs) == 2 and not signs.sum()):
            return
        parts = self.Y[:: 1 + len(self.Y) // 10**4, signs != 0]
        steps = np.array([np.diff(np.unique(column)).min(initial=np.inf) for column in parts.T])
        places = (parts - parts[0]) / steps.min()
        rounded = np.abs(places - places.round()).max() < 1e-3
        slack = min(len(steps) * steps.min() * (1 + 1e-6), scales[signs != 0].min())
        if rounded and np.ptp(self.Y @ signs) <= slack:
            raise ValueError(
                f"Y columns {[self.names[j] for j in np.flatnonzero(signs)]} are collinear but for "
                "their rounding, as shares that sum to one are, so no region fits; drop one."
            )
