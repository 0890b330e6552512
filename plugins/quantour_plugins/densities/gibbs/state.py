"""The plain arrays that the compiled sampler reads and writes.

There are M components, K modelled columns (joint covariates, then responses) and G regressors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour.mixtures import FEWEST_ROWS

# Rows are held in blocks that fill a few vector registers, and allocated a chunk at a time.
LANES = 32
CHUNK = 8 * LANES
QUEUE = CHUNK + LANES


class Rows(NamedTuple):
    """Training rows, padded to whole chunks by rows without weight."""

    blocks: qt.Array  # (blocks, 1 + G + K, LANES): weight, regressors, modelled columns
    size: int
    weighted: bool = True  # False promises that every weight is 1

    @classmethod
    def empty(cls, size: int, width: int) -> "Rows":
        """Return rows of zeros."""
        n_blocks = -(-size // CHUNK) * CHUNK // LANES
        return cls(qt.kernels.aligned_zeros(n_blocks, width, LANES, dtype=float), size)

    def fill(self, column: int, values: qt.Vector) -> None:
        """Write one column."""
        padded = np.zeros(len(self.blocks) * LANES)
        padded[: self.size] = values
        self.blocks[:, column] = padded.reshape(-1, LANES)

    def head(self, size: int) -> "Rows":
        """Return the first rows, rounded up to whole chunks."""
        size = -(-size // CHUNK) * CHUNK
        return self._replace(blocks=self.blocks[: size // LANES], size=min(size, self.size))

    def table(self) -> qt.Matrix:
        """Return a (size, 1 + G + K) matrix."""
        return self.blocks.swapaxes(1, 2).reshape(-1, self.blocks.shape[1])[: self.size]


class Latent(NamedTuple):
    """The values that are not exact, row by row: their places, and their limits."""

    rows: qt.Indices
    columns: qt.Indices  # among the K
    lower: qt.Vector
    upper: qt.Vector

    def head(self, size: int) -> "Latent":
        """Return those in the first rows."""
        return Latent._make(array[: self.rows.searchsorted(size)] for array in self)

    def places(self, n_regressors: int) -> tuple[qt.Indices, qt.Indices, qt.Indices]:
        """Return where they are in ``Rows.blocks``."""
        return self.rows // LANES, 1 + n_regressors + self.columns, self.rows % LANES


class Hyperparameters(NamedTuple):
    """A `MixturePrior`, with what it takes from the data filled in."""

    concentration_shape: float
    concentration_rate: float
    shrinkage_shape: float
    shrinkage_rate: float
    ranges: qt.Vector  # (K,)
    center: qt.Vector  # (K,)
    center_precision: float  # 0 is flat
    slope_variance: float
    slope_spread: float  # 0 leaves the slopes unpooled
    degrees: float
    scale: qt.Matrix  # (K, K), diagonal unless it is fixed
    scale_degrees: float  # 0 fixes the scale


class State(NamedTuple):
    """Every unknown but the allocations. The conditionals overwrite these arrays."""

    log_weights: qt.Vector  # log κ, (M,)
    means: qt.Matrix  # μ, (M, K)
    slopes: qt.Array  # B, (M, K, G)
    roots: qt.Array  # lower-triangular W with W'W = Σ⁻¹, (M, K, K)
    concentrations: qt.Vector  # ρ, (M,)
    shrinkage: qt.Vector  # λ, (K,)
    center: qt.Vector  # v₀, (K,)
    slope_center: qt.Matrix  # c₀, (K, G)
    slope_variances: qt.Vector  # the diagonal of C₀, one for each regressor, (G,)
    scale: qt.Matrix  # S₀, (K, K)


class Statistics(NamedTuple):
    """All that the conditionals need to know of the rows and their allocations."""

    origins: qt.Matrix  # (M, K): each component's rows are measured from a point near them
    products: qt.Array  # (M, 1 + G + K, 1 + G + K): Σ w u u' with u = (1, x, y - origin)


class Scratch(NamedTuple):
    """The memory in which the allocations are drawn."""

    statistics: Statistics
    maps: qt.Array  # (M, K, 1 + G + K): from a row to its whitened residuals
    peaks: qt.Vector  # (M,): log₂ κ_m φ_m at the mean
    tight: qt.Mask  # (M,): the components whose residuals need float64
    single_maps: qt.Array  # the maps in float32
    single_rows: qt.Array  # (CHUNK / LANES, 1 + G + K, LANES): a chunk's rows in float32
    scores: qt.Matrix  # (M, CHUNK), float32: log₂ κ_m φ_m at those rows, and then sums of odds
    tops: qt.Vector  # (CHUNK,), float32
    totals: qt.Vector  # (CHUNK,), float32
    log_densities: qt.Vector  # (CHUNK,)
    labels: qt.Indices  # (CHUNK,)
    queues: qt.Indices  # (M × QUEUE,): rows wait at their component until they fill a block
    ends: qt.Indices  # (M,): where each queue ends
    batch: qt.Matrix  # (1 + G + K, LANES): that block

    @classmethod
    def empty(cls, state: State) -> "Scratch":
        """Return room for sweeps from this state."""
        (M, K, G), aligned = state.slopes.shape, qt.kernels.aligned_zeros
        width = 1 + G + K
        singles = aligned(M + 3 + width, CHUNK)
        return cls(
            statistics=Statistics(np.empty((M, K)), np.empty((M, width, width))),
            maps=np.empty((M, K, width)),
            peaks=np.empty(M),
            tight=np.empty(M, dtype=bool),
            single_maps=np.empty((M, K, width), np.float32),
            single_rows=singles[M + 3 :].reshape(-1, width, LANES),
            scores=singles[:M],
            tops=singles[M],
            totals=singles[M + 1],
            log_densities=aligned(CHUNK, dtype=float),
            labels=singles[M + 2].view(np.uint32),
            queues=np.zeros(M * QUEUE, np.uint64),
            ends=QUEUE * np.arange(M, dtype=np.uint32),
            batch=aligned(width, LANES, dtype=float),
        )


class Draws(NamedTuple):
    """What is kept of D sweeps."""

    log_weights: qt.Matrix  # (D, M)
    means: qt.Array  # (D, M, K)
    slopes: qt.Array  # (D, M, K, G)
    roots: qt.Array  # (D, M, K, K)
    log_likelihood: qt.Vector  # (D,)
    counts: qt.Matrix  # (D, M): the rows in each component

    @classmethod
    def empty(cls, count: int, state: State) -> "Draws":
        """Return room for `count` draws."""
        parameters = (state.log_weights, state.means, state.slopes, state.roots)
        shapes = [*(array.shape for array in parameters), (), state.log_weights.shape]
        return cls(*(np.empty((count, *shape)) for shape in shapes))

    @classmethod
    def concatenate(cls, parts: Sequence["Draws"]) -> "Draws":
        """Return these draws one after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def n_occupied(self) -> qt.Indices:
        """The number of components that hold some row."""
        return np.count_nonzero(self.counts, axis=1)

    def without_small_components(self) -> "Draws":
        """Leave out the components of very few rows, and wipe their parameters.

        Those come from the prior, so they would give absurd tails, or else they describe one row.
        """
        largest = self.counts.argmax(axis=1)[:, None]
        kept = self.counts >= np.minimum(FEWEST_ROWS, self.counts.max(axis=1, keepdims=True))
        at = np.arange(len(kept))[:, None], np.where(kept, np.arange(kept.shape[1]), largest)
        logs = np.where(kept, self.log_weights, -np.inf)
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        return self._replace(
            log_weights=logs, means=self.means[at], slopes=self.slopes[at], roots=self.roots[at]
        )

    def invent_rows(self, count: int, rng: np.random.Generator) -> qt.Matrix:
        """Draw (count, G + K) rows from the last draw, at standard normal regressors."""
        (_, M, K, G), shares = self.slopes.shape, self.counts[-1] / self.counts[-1].sum()
        at, X = (-1, rng.choice(M, count, p=shares)), rng.standard_normal((count, G, 1))
        noise = np.linalg.solve(self.roots[at], rng.standard_normal((count, K, 1)))
        return np.hstack([X[..., 0], self.means[at] + (self.slopes[at] @ X + noise)[..., 0]])

    def log_density(self, rows: qt.Matrix) -> qt.Matrix:
        """Return each draw's log density of (P, G + K) rows, up to a constant: (D, P)."""
        logs = self._components(rows, self.means.shape[2])[0]
        top = logs.max(axis=1)
        return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))

    def response_means(self, rows: qt.Matrix, n_joint: int) -> qt.Array:
        """Return each draw's mean responses, given the covariates of those rows: (D, m, P)."""
        logs, white, means = self._components(rows, n_joint)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        means = means + np.linalg.inv(self.roots)[..., :n_joint] @ white
        totals = np.einsum("dmp,dmkp->dkp", shares, means[:, :, n_joint:])
        return totals / shares.sum(axis=1, keepdims=True)

    def _components(self, rows: qt.Matrix, J: int) -> tuple[qt.Array, qt.Array, qt.Array]:
        """Return log κ φ of the first J modelled columns, their whitened values, and all means."""
        X, Y = np.vsplit(rows.T, [self.slopes.shape[3]])
        roots, means = self.roots[..., :J, :J], self.means[..., None] + self.slopes @ X
        white = roots @ (Y - means)[:, :, :J]
        peaks = self.log_weights + np.log(roots.diagonal(axis1=2, axis2=3)).sum(axis=2)
        return peaks[..., None] - np.einsum("dmkp,dmkp->dmp", white, white) / 2, white, means
