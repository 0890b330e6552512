"""Whether coverage holds across the covariates, and not only on average."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.inputs import tables
from quantour.inputs.covariates import Covariates
from quantour.inputs.labels import check_aligned, read_labels
from quantour.inputs.sample import check_lengths, weighted_moments, weighted_quantile
from quantour.inputs.settings import check_count, check_level, check_seed, random_stream
from quantour.inputs.training import check_groups
from quantour.metrics.marginal import check_inside, coverage, coverage_interval
from quantour.repeats import distinct_rows
from quantour.runtime.batches import batches

# Slabs and clusters are chosen on at most this many rows, and measured on any number.
SEARCH_ROWS = 4000
SLAB_CUTS = 41
FOLDS = 5


def coverage_by(
    inside: Any, covariate: Any, sample_weight: Any = None, n_bins: int = 5, groups: Any = None
) -> pd.DataFrame:
    """Return the coverage within bins of equal weight, or within each category.

    Returns
    -------
    data frame
        ``bin`` (a label), ``center`` (the median, for numbers), ``n``, ``coverage``, and the 95%
        interval ``lower`` to ``upper``. It counts `groups`, if there are any. For (L, n) input,
        ``level_index`` too.

    Examples
    --------
    >>> coverage_by([True, True, True, False], ["a", "a", "b", "b"])["coverage"].tolist()
    [1.0, 0.5]
    """
    check_aligned(inside=inside, covariate=covariate, sample_weight=sample_weight, groups=groups)
    inside, weights = check_inside(inside, sample_weight)
    groups = check_groups(groups, len(weights))
    codes, labels, centers = _bins(covariate, weights, check_count(n_bins, "n_bins"))
    records = []
    for index, hits in enumerate(np.atleast_2d(inside)):
        for code in np.unique(codes[weights > 0]):
            rows = (codes == code) & (weights > 0)
            within = None if groups is None else groups[rows]
            lower, upper = coverage_interval(hits[rows], weights[rows], groups=within)
            share = coverage(hits[rows], weights[rows])
            records.append((index, labels[code], centers[code], rows.sum(), share, lower, upper))
    columns = ["level_index", "bin", "center", "n", "coverage", "lower", "upper"]
    return pd.DataFrame(records, columns=columns).iloc[:, 2 - inside.ndim :]


def worst_slab_coverage(
    inside: Any,
    X: Any,
    sample_weight: Any = None,
    share: float = 0.2,
    n_directions: int = 1000,
    random_state: Any = 0,
) -> Array:
    """Return the coverage in the worst slab {a < v'x <= b} that holds `share` of the weight.

    The slab is chosen on half of the rows and measured on the others, so regions that are right
    at every x score their level on average. It is NaN if no measured row falls in the slab.
    """
    shape, hits, X, weights = _standardise(inside, X, sample_weight)
    share, rng = float(check_level(share, "share")), random_stream(check_seed(random_state))
    search, rest = np.split(rng.permutation(len(X)), [min((len(X) + 1) // 2, SEARCH_ROWS)])
    directions = rng.normal(size=(check_count(n_directions, "n_directions"), X.shape[1]))
    directions = directions[: 1 if X.shape[1] <= 1 else None]
    points = np.ascontiguousarray(X[search].T)
    amounts = weights[search, None] * np.insert(hits[:, search].T, 0, True, axis=1)
    pieces = batches(len(directions), len(search) + SLAB_CUTS**2, budget=2**17)
    found = np.hstack([_worst_slabs(directions[some] @ points, amounts, share) for some in pieces])
    result = np.full(len(hits), np.nan)
    for level, slabs in enumerate(found):
        worst = slabs[:, 0].argmin()
        along = (X @ directions[worst])[rest]
        # The slack keeps tied rows together, however their products were rounded.
        rows = rest[(slabs[worst, 1] + 1e-9 < along) & (along <= slabs[worst, 2] + 1e-9)]
        if len(rows):
            result[level] = coverage(hits[level, rows], weights[rows])
    return result.reshape(shape)[()]


def cluster_error(
    inside: Any,
    X: Any,
    level: Any,
    sample_weight: Any = None,
    n_clusters: int = 10,
    random_state: Any = 0,
) -> Array:
    """Return the root mean square of coverage less `level`, over k-means clusters of `X`.

    Sampling noise alone gives about √(n_clusters · level · (1 - level) / n).
    """
    from sklearn.cluster import KMeans

    shape, hits, X, weights = _standardise(inside, X, sample_weight)
    levels, seed = check_level(level).reshape(-1, 1), check_seed(random_state)
    check_lengths("level", len(levels), "inside", len(hits))
    search = random_stream(seed).permutation(len(X))[:SEARCH_ROWS]
    count = min(check_count(n_clusters, "n_clusters"), len(distinct_rows(X[search])[0]))
    clusters = np.zeros(len(X), dtype=int)
    if count > 1:
        means = KMeans(count, n_init=1, random_state=seed % 2**32)
        clusters = means.fit(X[search], sample_weight=weights[search]).predict(X)
    totals = np.bincount(clusters, weights)
    shares = np.array([np.bincount(clusters, weights * row) for row in hits])
    errors = shares[:, totals > 0] / totals[totals > 0] - levels
    return np.sqrt(errors**2 @ totals[totals > 0] / totals.sum()).reshape(shape)[()]


def conditional_error(
    inside: Any, X: Any, level: Any, sample_weight: Any = None, random_state: Any = 0
) -> Array:
    """Estimate the mean distance of the coverage at x from `level`, with a classifier.

    Boosted trees guess, for held-out rows, whether the coverage there is too high or too low, and
    are paid each row's excess in that direction. This excess risk of the target coverage (L1-ERT,
    arXiv 2512.11779) is on average at most the true distance, and 0 if coverage is even.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor

    shape, hits, X, weights = _standardise(inside, X, sample_weight)
    levels, seed = check_level(level).reshape(-1, 1), check_seed(random_state)
    check_lengths("level", len(levels), "inside", len(hits))
    if len(X) < 2 * FOLDS:
        raise ValueError(f"conditional_error needs {2 * FOLDS} rows; got {len(X)}.")
    X, folds = (
        X if X.size else np.zeros((len(X), 1)),
        random_stream(seed).permutation(len(X)) % FOLDS,
    )
    trees = HistGradientBoostingRegressor(
        max_iter=60,
        max_depth=3,
        min_samples_leaf=50,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    excess, signs = hits - levels, np.empty(hits.shape)
    for row, fold in np.ndindex(len(hits), FOLDS):
        fitted, held = folds != fold, folds == fold
        trees.fit(X[fitted], excess[row, fitted], weights[fitted])
        signs[row, held] = np.sign(trees.predict(X[held]))
    return np.asarray(np.average(signs * excess, axis=1, weights=weights)).reshape(shape)[()]


def _bins(covariate: Any, weights: Vector, n_bins: int) -> tuple[Indices, list[str], Vector]:
    """Return each row's bin, and the bins' labels and medians."""
    columns, names = tables.read_columns(covariate, "covariate")
    if len(names) != 1:
        raise ValueError(f"covariate must be one column; got {len(names)}.")
    check_lengths("covariate", len(columns[0]), "inside", len(weights))
    if columns[0].dtype.kind == "b" or Covariates.read(covariate)[0].categories[0] is not None:
        codes, labels = read_labels(covariate, "covariate")
        return codes, list(labels), np.full(len(labels), np.nan)
    values = tables.as_numbers(tables.split_limits(columns[0])[0], "covariate", names[0])
    edges = np.unique(values[weights > 0])
    if len(edges) > n_bins:
        edges = np.unique(weighted_quantile(values, weights, np.arange(1, n_bins + 1) / n_bins))
    codes = np.searchsorted(edges, values)
    members = [(codes == code) & (weights > 0) for code in range(len(edges))]
    ends = [(f"{values[rows].min():.4g}", f"{values[rows].max():.4g}") for rows in members]
    centers = [weighted_quantile(values[rows], weights[rows], 0.5) for rows in members]
    return codes, [" to ".join(dict.fromkeys(pair)) for pair in ends], np.array(centers)


def _standardise(inside: Any, X: Any, sample_weight: Any) -> tuple[Any, Mask, Matrix, Vector]:
    """Return the result's shape, and the (L, n) hits, covariates and weights that count."""
    check_aligned(inside=inside, X=X, sample_weight=sample_weight)
    inside, weights = check_inside(inside, sample_weight)
    X = Covariates.read(X)[1]
    check_lengths("X", len(X), "inside", len(weights))
    keep = weights > 0
    center, covariance = weighted_moments(X, weights)
    varies = covariance.diagonal() > 0
    X = (X[np.ix_(keep, varies)] - center[varies]) / np.sqrt(covariance.diagonal()[varies])
    return inside.shape[:-1], np.atleast_2d(inside)[:, keep], X, weights[keep]


def _worst_slabs(along: Matrix, amounts: Matrix, share: float) -> Array:
    """Return each direction's lowest coverage and that slab's two ends: (D, n) -> (L, D, 3).

    The (n, 1 + L) `amounts` are each row's weight, and what is covered of it at each level.
    """
    order, (count, n) = along.argsort(axis=1), along.shape
    ranks = np.ceil(np.linspace(0, n, SLAB_CUTS)[1:]).astype(int) - 1
    edges = np.take_along_axis(along, order[:, ranks], axis=1)
    # A cut that falls among tied rows moves to the last of them.
    triples = zip(along, edges + 1e-9, order, strict=True)
    cuts = np.array([row.searchsorted(edge, "right", sorter) for row, edge, sorter in triples])
    ends = np.append(0, cuts + n * np.arange(count)[:, None])
    slices = sparse.csr_array((np.ones(order.size), order.ravel(), ends), (cuts.size, n))
    below = np.zeros((amounts.shape[1], SLAB_CUTS, count))
    below[:, 1:] = (slices @ amounts).reshape(count, SLAB_CUTS - 1, -1).cumsum(axis=1).T
    edges = np.column_stack([np.full(count, -np.inf), np.where(cuts == n, np.inf, edges)])
    (start, end), each = np.triu_indices(SLAB_CUTS, 1), np.arange(count)
    mass = below[0, end] - below[0, start]
    narrow = mass < share * amounts[:, 0].sum() * (1 - 1e-9)
    mass[narrow], found = 1, []
    for covered in below[1:]:
        shares = (covered[end] - covered[start]) / mass + 2 * narrow
        worst = shares.argmin(axis=0)
        found.append([shares[worst, each], edges[each, start[worst]], edges[each, end[worst]]])
    return np.swapaxes(found, 1, 2)
