"""Exact sample reduction (Portnoy and Koenker 1997), for any solver.

A rough fit to a few rows shows which rows lie far inside and far outside. Each kind merges into
one weighted row, which can only lower the loss, and leaves it unchanged as long as every merged
row stays on its side. So an answer at which they all do is the answer for all the rows.
"""

from typing import Any, NamedTuple

import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.interfaces.problem import ProblemBatch
from quantour.interfaces.solver import Solver
from quantour.problems import reduction_kernels as passes
from quantour.problems.certificate import certify, solve_copy
from quantour.problems.conditioning_kernel import condition
from quantour.problems.design import Design

# The band kept around the contour of a rough fit, or of a guess from other levels, in standard
# errors to either side.
BAND, GUESS_BAND = 2.1, 2.4
FEWEST_ROWS = 2000
MOST_REPAIRS = 4


class Fits(NamedTuple):
    """Certified answers; the arrays' leading axes run over the problems.

    Attributes
    ----------
    parameters : array
        θ, normalised.
    objective, gap : arrays
        The loss, and the share of it by which it may exceed the optimum or break a cone.
    lift : array
        The largest residual among the rows on the contour, which is 0 but for rounding.
    iterations : array of int
        Those of the last solve.
    gradient : array
        Σ dualᵢ monomialsᵢ, from which the multipliers of built-in equalities follow.
    cone_duals : array
        As in `Answer`.
    """

    parameters: Array
    objective: Array
    gap: Array
    lift: Array
    iterations: Indices
    gradient: Array
    cone_duals: Array


class Guesses(NamedTuple):
    """For each problem, a θ that can stand in for the rough fit, and the share of rows to keep."""

    parameters: Matrix
    shares: Vector


def interpolate(design: Design, known: Vector, fits: Fits, levels: Vector) -> Guesses:
    """Guess at each window's answer at `levels`, from its answers at the sorted levels `known`."""
    after = np.searchsorted(known, levels).clip(1, len(known) - 1)
    below, above = levels - known[after - 1], known[after] - levels
    width = np.maximum(below + above, 1e-12)
    share = (below / width)[:, None, None]
    thetas = (1 - share) * fits.parameters[after - 1] + share * fits.parameters[after]
    # The answers wander like a Brownian bridge, about a curve that bends most in the tails.
    noise = np.sqrt(np.outer(below * above / width, design.n_parameters / np.diff(design.windows)))
    bend = below * above / np.minimum(levels, 1 - levels)
    shares = 2 * (GUESS_BAND * noise + bend[:, None])
    return Guesses(thetas.reshape(shares.size, -1), shares.ravel())


class Reduction:
    """Solves problems that are each a window of a design at a level, all in step."""

    def __init__(self, design: Design, windows: Indices, levels: Vector, solver: Solver) -> None:
        self.design, self.levels, self.solver = design, levels, solver
        k, space = len(levels), design.space
        self.spans = np.empty((k, 3), dtype=np.intp)
        self.spans[:, 0], self.spans[:, 1] = design.windows[windows], design.windows[windows + 1]
        self.lengths = self.spans[:, 1] - self.spans[:, 0]
        ends = self.lengths.cumsum()
        self.spans[:, 2] = ends - self.lengths
        self.sides = np.zeros(ends[-1], dtype=np.int8)
        self.n_kept = self.lengths.copy()
        self.starts = np.zeros((k, design.n_parameters))
        self.starts[:, : len(space.interior)] = space.interior

    def run(self, guesses: Guesses | None = None) -> Fits:
        """Return the answers. Only one that failed on all of its rows has a gap above the limit."""
        everything = np.arange(len(self.levels))
        # The worst error over more rows is larger.
        bands = BAND * np.maximum(np.log10(self.lengths) / 5, 0.9)
        if guesses or self.lengths.max() >= FEWEST_ROWS:
            self._choose_rows(everything, bands, guesses)
        fits = self._solve(everything)
        pending, repairs = everything[self.n_kept < self.lengths], np.zeros(len(bands), dtype=int)
        while len(pending):
            solved = fits.gap[pending] <= self.solver.accuracy
            wrong = self._mark(passes.recall, pending, fits.parameters[pending], 0 * pending)
            again = ~solved | (wrong > 0)
            if not again.any():
                break
            repairs[pending] += 1
            # Many wrong rows mean that the rough fit misled, so a larger one starts afresh.
            misled = ~solved | (wrong > self.n_kept[pending]) | (repairs[pending] > MOST_REPAIRS)
            self.n_kept[pending] += wrong
            self.starts[pending[~misled]] = fits.parameters[pending[~misled]]
            self._narrow(pending[again & ~misled], wrong[again & ~misled])
            bands[pending[misled]] *= 3
            repairs[pending[misled]] = 0
            self._choose_rows(pending[misled], bands[pending[misled]])
            pending = pending[again]
            for old, new in zip(fits, self._solve(pending), strict=True):
                old[pending] = new
            pending = pending[self.n_kept[pending] < self.lengths[pending]]
        return fits

    def duals(self) -> tuple[Vector, Vector]:
        """Solve on all the rows, and return their duals, end to end, and the problems' gaps."""
        batch = self._pose(np.arange(len(self.levels)), self.lengths)[0]
        proof = certify(batch, solve_copy(self.solver, batch))
        return proof.duals * self.lengths.repeat(self.lengths), proof.gap

    def _choose_rows(
        self, problems: Indices, bands: Vector, guesses: Guesses | None = None
    ) -> None:
        """Keep the rows near a rough fit's contour, or all where that would save little."""
        levels, lengths = self.levels[problems], self.lengths[problems]
        # A fit to k rows misplaces the contour by about √(d τ(1 - τ) / k) in probability. The k
        # chosen makes the two solves cheapest together, if it leaves enough rows in the tail.
        d = self.design.n_parameters
        doubt = 2 * bands * lengths * np.sqrt(d * levels * (1 - levels))
        pilot = np.maximum(0.55 * doubt ** (2 / 3), 2.5 * d / np.minimum(levels, 1 - levels))
        band = np.maximum(doubt / np.sqrt(pilot), 8 * d)
        worthwhile: Mask = (lengths >= FEWEST_ROWS) & (pilot + band < 0.8 * lengths)
        for j in problems[~worthwhile & (self.n_kept[problems] < lengths)]:
            self.sides[self.spans[j, 2] : self.spans[j, 2] + self.lengths[j]] = passes.KEPT
        self.n_kept[problems] = lengths
        if guesses is not None:
            narrow = (guesses.shares * lengths + 8 * d).astype(np.intp)
            close = narrow < np.minimum(pilot + band, 0.8 * lengths)
            self._keep_near(problems[close], guesses.parameters[close], narrow[close])
            worthwhile &= ~close
        if not worthwhile.any():
            return
        problems, design = problems[worthwhile], self.design
        sizes, steps = pilot[worthwhile].astype(np.intp), np.empty(len(problems))
        passes.draw(design.columns, design.weights, self.spans[problems], self.sides, sizes, steps)
        batch, _ = self._pose(problems, sizes, steps)
        rough = (solve_copy(self.solver, batch).parameters[:, None] @ batch.changes)[:, 0]
        self._keep_near(problems, rough, band[worthwhile].astype(np.intp))

    def _narrow(self, problems: Indices, wrong: Indices) -> None:
        """Keep fewer rows, around answers that only so many wrong rows have swayed."""
        # These move the contour by √(d × wrong) rows if they pull at random, and more if together.
        d = self.design.n_parameters
        sizes = (4 * d + 10 * np.sqrt(d) * wrong**0.7).astype(np.intp)
        fewer = sizes < 0.7 * self.n_kept[problems]
        self._keep_near(problems[fewer], self.starts[problems[fewer]], sizes[fewer])

    def _keep_near(self, problems: Indices, thetas: Matrix, sizes: Indices) -> None:
        usable = np.isfinite(thetas).all(axis=1)
        self.starts[problems[usable]] = thetas[usable]
        self.n_kept[problems] = self._mark(passes.split, problems, self.starts[problems], sizes)

    def _mark(self, kernel: Any, problems: Indices, thetas: Matrix, counts: Indices) -> Indices:
        design, spans = self.design, self.spans[problems]
        kernel(design.columns, design.pairs, design.coefficients(thetas), spans, self.sides, counts)
        return counts

    def _pose(
        self, problems: Indices, sizes: Indices, steps: Vector | None = None
    ) -> tuple[ProblemBatch, Matrix]:
        """Build the kept rows' problems, rough ones if rows were drawn in `steps`."""
        design, k, rough = self.design, len(problems), steps is not None
        merged = (sizes < self.lengths[problems]) & (not rough)
        offsets = np.zeros(k + 1, dtype=np.intp)
        (sizes + 2 * merged).cumsum(out=offsets[1:])
        monomials, weights = np.empty((len(design.pairs), offsets[-1])), np.empty(offsets[-1])
        rows = design.columns, design.weights, design.pairs
        spans, steps = self.spans[problems], np.zeros(k) if steps is None else steps
        passes.gather(*rows, spans, self.sides, steps, offsets, monomials, weights)
        if merged.any():
            passes.merge(*rows, spans[merged], self.sides, offsets[1:][merged], monomials, weights)
        features = monomials if design.basis is None else design.basis @ monomials
        starts, changes = self.starts[problems], np.zeros((k, len(features), len(features)))
        condition(features, weights, offsets, len(design.space.matrices), starts, changes)
        levels = self.levels[problems]
        batch = ProblemBatch(
            features, weights, offsets, levels, design.space, starts, changes, rough
        )
        return batch, monomials

    def _solve(self, problems: Indices) -> Fits:
        batch, monomials = self._pose(problems, self.n_kept[problems])
        proof = certify(batch, solve_copy(self.solver, batch))
        gradient = np.zeros((len(batch), 0))
        if self.design.basis is not None and len(self.design.windows) == 2:
            gradient = np.add.reduceat(monomials * proof.duals, batch.offsets[:-1], axis=1).T
        return Fits(*proof[:5], gradient, proof.cone_duals)
