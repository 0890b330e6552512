"""From the arguments of ``fit`` to a checked sample."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from quantour.arrays import Indices
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.covariates import Covariates
from quantour.inputs.labels import check_aligned, read_labels
from quantour.inputs.related import read_related
from quantour.inputs.sample import Sample, Source, check_lengths, check_weights
from quantour.inputs.selection import screen


def split_arguments(X: Any, Y: Any, y: Any = None) -> tuple[Any, Any]:
    """Return (X, Y), reading a lone table as the responses; `y` is scikit-learn's name for them."""
    if y is not None and Y is not None:
        raise ValueError("Y and y are two names for the responses; pass one of them.")
    # Some sparse formats cannot be indexed, and one passes for a dictionary of columns.
    X, Y = X.tocsr() if hasattr(type(X), "tocsr") else X, y if Y is None else Y
    return (None, X) if Y is None else (X, Y)


def check_groups(groups: Any, n_rows: int) -> Indices | None:
    """Return a code for each row's group, if there are groups."""
    if groups is None:
        return None
    codes = read_labels(groups, "groups")[0]
    check_lengths("groups", len(codes), "Y", n_rows)
    return codes


def check_training(
    X: Any,
    Y: Any,
    sample_weight: Any,
    groups: Any = None,
    *,
    kept: Indices | slice | None = None,
    any_order: bool = False,
    check_size: Callable[[int, bool], None] | None = None,
    check_incomplete: Callable[[Censored], None] | None = None,
    select: bool = True,
) -> tuple[Sample, Covariates]:
    """Check everything that ``fit`` was given, and drop the rows that have no weight.

    The encoded columns are screened, unless those to be `kept` are known. With `any_order`, the
    responses need not be C-ordered or writable. The two checks are those of the estimator.
    """
    X, Y = split_arguments(X, Y)
    check_aligned(X=X, Y=Y, sample_weight=sample_weight, groups=groups)
    tables = X, Y
    outcomes, names = read_outcomes(Y, any_order=any_order)
    if not names:
        raise ValueError("Y has no columns; at least one response is needed.")
    if check_size:
        check_size(len(names), X is not None)
    weights, groups = (
        check_weights(sample_weight, len(outcomes)),
        check_groups(groups, len(outcomes)),
    )
    Y, intervals = outcomes.lower, None if outcomes.complete else outcomes
    if intervals is not None:
        if check_incomplete:
            check_incomplete(intervals)
        Y, weights = intervals.filled(), weights * ~intervals.gaps.all(axis=1)
    covariates, X = (
        (Covariates(), np.zeros((len(Y), 0)))
        if X is None
        else Covariates.read(X, counted=weights > 0)
    )
    check_lengths("X", len(X), "Y", len(Y))
    sample = Sample(X, Y, weights, names, groups, intervals=intervals)
    if sample_weight is not None or intervals is not None:
        sample = sample.take(slice(None) if weights.all() else weights > 0)
    columns = (
        screen(sample, covariates.optional, select) if kept is None else np.arange(X.shape[1])[kept]
    )
    covariates, X = covariates.narrow(sample.X, columns)
    source = Source(functools.partial(read_related, *tables, Y, weights > 0))
    return attrs.evolve(sample, X=X, source=source, source_rows=None), covariates
