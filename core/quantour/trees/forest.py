"""A forest of extra trees (Geurts, Ernst and Wehenkel, 2006)."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Indices, Mask, Matrix, Vector
from quantour.part import Part
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map

LARGEST = float(np.finfo(np.float32).max) / 4


@attrs.frozen(eq=False, repr=False)
class Forest(Part):
    """Trees that partition the covariates. Splits and leaves are numbered across all trees.

    A link is a split's number, or ``~leaf``, which is negative.

    Attributes
    ----------
    center, scale : (p,) arrays
        Covariates are standardised, so that single precision serves at any offset.
    roots : (trees,) array of links
    columns, thresholds : (splits,) arrays
    children : (splits, 2) array of links
        Where a row goes if its value is at most the threshold, and if it is above.

    Examples
    --------
    >>> X, rng = np.arange(4.0)[:, None], np.random.default_rng(0)
    >>> forest = Forest.grow(X, X, np.ones(4), np.ones((2, 4), dtype=bool), 1.0, rng)
    >>> forest.apply(X).T.tolist()
    [[0, 1, 2, 3], [4, 5, 6, 7]]
    """

    center: Vector
    scale: Vector
    roots: Indices
    columns: Indices
    thresholds: Vector
    children: Indices
    state_shapes = (
        "center: p, scale: p, roots: _ int, columns: s < p, thresholds: s, children: s 2 int"
    )

    @classmethod
    def grow(
        cls,
        X: Matrix,
        targets: Matrix,
        weights: Vector,
        grown: Mask,
        column_share: float,
        rng: np.random.Generator,
        leaf_size: int = 1,
    ) -> Self:
        """Grow trees whose splits reduce the weighted squared error of the targets.

        Parameters
        ----------
        X, targets, weights : (n, p), (n, v) and (n,) arrays
        grown : (trees, n) array
            The rows that each tree is grown on.
        column_share : float
            The share of the columns in which a node tries one random cut each.
        leaf_size : int
            A node with no more rows than this is not split.
        """
        center, scale = np.median(X, axis=0), np.ptp(X, axis=0)
        scale[scale == 0] = 1
        weighted = np.column_stack([weights, weights[:, None] * targets]).astype(float, order="C")
        tries = max(1, round(column_share * X.shape[1]))
        task = functools.partial(_grow, _standardise(X, center, scale), weighted, tries, leaf_size)
        trees = parallel_map(task, zip(grown, rng.integers(2**63, size=len(grown)), strict=True))
        roots, n_splits = np.empty(len(trees), dtype=np.int32), 0
        for tree, (_, _, links) in enumerate(trees):
            n_leaves = n_splits + tree
            links += np.where(links < 0, -n_leaves, n_splits)
            roots[tree] = n_splits if len(links) else ~n_leaves
            n_splits += len(links)
        columns, thresholds, children = map(np.concatenate, zip(*trees, strict=True))
        return cls(center, scale, roots, columns, thresholds, children)

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all trees together."""
        return len(self.columns) + len(self.roots)

    def apply(self, X: Matrix) -> Indices:
        """Return the leaf of each row in each tree: (n, p) -> (n, trees)."""
        return self._descend(_standardise(X, self.center, self.scale), self.roots).T.copy()

    def fill(self, X: Matrix, rows: Sequence[Indices]) -> tuple[Indices, Indices]:
        """Send each tree's own `rows` of X down it, and return (starts, members).

        Leaf l holds ``members[starts[l]:starts[l + 1]]``, in the order given.
        """
        standard = _standardise(X, self.center, self.scale)

        def sort(tree: int) -> tuple[Indices, Indices]:
            leaves = self._descend(standard.take(rows[tree], axis=0), self.roots[[tree]])[0]
            # Positions ride in the low bits, as `sort` is much quicker than a stable `argsort`.
            keys = np.sort(leaves.astype(np.int64) << 32 | np.arange(len(leaves)))
            return (keys >> 32).astype(np.int32), rows[tree][keys & 2**32 - 1]

        leaves, members = map(
            np.concatenate, zip(*parallel_map(sort, range(len(rows))), strict=True)
        )
        return leaves.searchsorted(np.arange(self.n_leaves + 1)).astype(np.int32), members

    def _descend(self, standard: Matrix, roots: Indices) -> Indices:
        from quantour.trees.kernels import descend

        leaves = np.empty((len(roots), len(standard)), dtype=np.int32)
        descend(standard, roots, self.columns, self.thresholds, self.children, leaves)
        return leaves

    def state_sizes(self) -> dict[str, int]:
        return {"leaves": self.n_leaves}

    def state_faults(self) -> Iterator[str]:
        links, splits = np.append(self.roots, self.children), np.arange(len(self.children))
        backward = (self.children >= 0) & (self.children <= splits[:, None])
        if ((links < -self.n_leaves) | (links >= len(splits))).any() or backward.any():
            yield "a link leads nowhere, or back"


def _standardise(X: Matrix, center: Vector, scale: Vector) -> Matrix:
    standard = np.empty(X.shape, dtype=np.float32)
    for rows in batches(len(X), X.shape[1], budget=2**15):
        standard[rows] = ((X[rows] - center) / scale).clip(-LARGEST, LARGEST)
    return standard


def _grow(
    X: Matrix, weighted: Matrix, tries: int, leaf_size: int, tree: tuple[Mask, int]
) -> tuple[Any, Any, Any]:
    from quantour.trees.kernels import grow_tree

    rows, seed = np.flatnonzero(tree[0]), np.array([tree[1]], dtype=np.uint64)
    columns, thresholds = np.empty(len(rows), np.int16), np.empty(len(rows), np.float32)
    children = np.empty((len(rows), 2), np.int32)
    used = grow_tree(X, weighted, rows, tries, leaf_size, seed, columns, thresholds, children)
    return columns[:used].copy(), thresholds[:used].copy(), children[:used].copy()
