"""What a solver is given, and what it returns."""

from collections.abc import Sequence

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.interfaces.cones import Cone


@attrs.frozen(eq=False)
class AffineCone:
    """The requirement that ``matrix @ θ + constant`` lie in a cone of type `cone`.

    `constant` has the expression's shape, `matrix` has a row for each of its entries, and `source`
    names the constraint.
    """

    cone: type[Cone]
    matrix: Matrix
    constant: Array
    source: str


@attrs.frozen(eq=False)
class ParameterSpace:
    """The set over which θ ranges. Equalities without a constant are already built into θ.

    Attributes
    ----------
    matrices : (a, m, m) array
        The first a parameters make the positive definite matrix A = Σ θₖ matrices[k].
    interior : (a,) array
        Values of them from which solvers start: most often those that make A the identity.
    metric : (m, m) array or None
        The normalisation is tr(metric A⁻¹) <= m, or det A >= 1 if None. In ordinary quantile
        regression A is the response's coefficient, so m is 1.
    cones : tuple of AffineCone
        Any further requirements.
    """

    matrices: Array
    interior: Vector
    metric: Matrix | None = None
    cones: tuple[AffineCone, ...] = ()

    def kernel_arguments(self) -> tuple[Matrix, Matrix]:
        """Return the matrices as (a, m²), and the metric, which is (0, 0) if there is none."""
        metric = np.empty((0, 0)) if self.metric is None else self.metric
        return self.matrices.reshape(len(self.matrices), -1), metric


@attrs.frozen(eq=False)
class Problem:
    """Minimise Σ weightsᵢ ρ_level((features θ)ᵢ) over θ in `space`.

    Attributes
    ----------
    features : (n, d) array
        A column of zeros marks a parameter that no row needs.
    weights : (n,) array
        They sum to 1.
    start : (d,) array
        A guess at which A is positive definite.
    rough : bool
        Whether a rough answer will do, as when it only serves to choose rows.
    """

    features: Matrix
    weights: Vector
    level: float
    space: ParameterSpace
    start: Vector
    rough: bool = False


@attrs.frozen(eq=False)
class ProblemBatch:
    """Problems over one space, stored end to end: problem i has rows offsets[i]:offsets[i + 1].

    Attributes
    ----------
    columns : (d, total) array
        The features, transposed.
    changes : (k, d, d) array
        Each problem has coordinates of its own, θ; the space's cones apply to ``θ @ changes[i]``.
        Indexing the batch takes care of this.
    """

    columns: Matrix
    weights: Vector
    offsets: Indices
    levels: Vector
    space: ParameterSpace
    starts: Matrix
    changes: Array
    rough: bool = False

    @classmethod
    def of(cls, problem: Problem) -> "ProblemBatch":
        """Return a batch of one."""
        n, d = problem.features.shape
        return cls(
            columns=np.array(problem.features.T, dtype=float, order="C"),
            weights=np.array(problem.weights, dtype=float),
            offsets=np.array([0, n]),
            levels=np.array([problem.level]),
            space=problem.space,
            starts=np.array([problem.start], dtype=float),
            changes=np.eye(d)[None],
            rough=problem.rough,
        )

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, i: int) -> Problem:
        rows = slice(self.offsets[i], self.offsets[i + 1])
        cones = tuple(
            attrs.evolve(cone, matrix=cone.matrix @ self.changes[i].T) for cone in self.space.cones
        )
        return Problem(
            features=self.columns[:, rows].T,
            weights=self.weights[rows],
            level=float(self.levels[i]),
            space=attrs.evolve(self.space, cones=cones),
            start=self.starts[i],
            rough=self.rough,
        )


@attrs.frozen(eq=False)
class Answer:
    """A solver's primal and dual values. For a batch, `duals` lie end to end and the rest stack.

    Attributes
    ----------
    parameters : (d,) array
        θ. If no cone has a constant, any positive multiple will do.
    duals : (n,) array
        For each row, a value from weight × (level - 1), inside, to weight × level, outside.
    iterations : int
    cone_duals : array
        The multipliers y of the space's cones, flattened end to end, in the Lagrangian
        loss - y'(matrix θ + constant).
    """

    parameters: Array
    duals: Vector
    iterations: Indices | int = 0
    cone_duals: Array = attrs.field(factory=lambda: np.zeros(0))

    @classmethod
    def stack(cls, answers: Sequence["Answer"]) -> "Answer":
        return cls(
            np.array([answer.parameters for answer in answers], dtype=float),
            np.concatenate([answer.duals for answer in answers], dtype=float),
            np.array([answer.iterations for answer in answers]),
            np.array([answer.cone_duals for answer in answers], dtype=float),
        )
