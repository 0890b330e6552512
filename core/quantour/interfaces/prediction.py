"""The predictive distribution, to which every question about a density is put."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.labels import check_aligned, row_labels
from quantour.inputs.query import Query
from quantour.inputs.responses import read_box, read_given, read_outputs
from quantour.inputs.sample import check_lengths
from quantour.inputs.settings import check_count, check_level, check_seed, random_stream
from quantour.inputs.tables import Names, gap_patterns
from quantour.interfaces.density import MissingMethodError
from quantour.interfaces.explanation import explanation
from quantour.interfaces.region import Region

if TYPE_CHECKING:
    import pandas as pd

# An integral over values that are not exact takes so many points, and leaves out such tails.
POINTS, TAIL = 32, 1e-3


@attrs.frozen(eq=False, repr=False, kw_only=True)
class PredictiveDistribution(ABC):
    """The distribution of the responses at n rows, in the user's units.

    ``model.predict_distribution(X)`` returns one. A subclass writes the ``compute_`` methods, which
    get checked arrays with one outcome for each row; `SimulatedDistribution` has most of them.

    Attributes
    ----------
    names : tuple
        The responses' names, or their positions.
    query : Query
        The rows, with their labels and whether they are extrapolated.
    design_effect : float
        How many times related rows multiply the posterior's variance.

    Examples
    --------
    >>> import quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(5000, 2)) @ [[1, 1], [0, 1]]
    >>> law = qt.SuperlevelQuantile(density="em").fit(Y).predict_distribution()
    >>> print(law.condition({0: 2.0}).quantile(1, 0.5).round())
    2.0
    """

    names: Names
    query: Query
    seed: int = 0
    n_jobs: int | None = None
    design_effect: float = 1.0

    @abstractmethod
    def compute_log_density(self, Y: Matrix) -> Vector:
        """Return the log density of each row's outcome: (n, m) -> (n,)."""

    @abstractmethod
    def compute_sample(self, size: int, rng: np.random.Generator) -> Array:
        """Draw independently for each row: (n, size, m)."""

    @abstractmethod
    def compute_quantiles(self, outputs: Sequence[int], levels: Matrix) -> Array:
        """Return J responses' quantiles, each at its own levels: (J, K) -> (n, K, J).

        Those of a whole-valued response are of its latent value, and so move smoothly.
        """

    @abstractmethod
    def compute_ranks(self, Y: Matrix) -> Array:
        """Return P(Yⱼ ≤ yⱼ) and the normal score of each value: (n, m) -> (n, m, 2)."""

    @abstractmethod
    def compute_probability(self, corners: Array) -> Vector:
        """Return the probability of each row's closed box: (n, 2, m) -> (n,)."""

    @abstractmethod
    def compute_marginal(self, outputs: Sequence[int]) -> "PredictiveDistribution":
        """Return the distribution of these responses alone, in this order."""

    @abstractmethod
    def compute_conditional(self, given: Sequence[int], values: Matrix) -> "PredictiveDistribution":
        """Return that of the other responses, given each row's (n, g) values of these."""

    @abstractmethod
    def compute_region(self, levels: Vector) -> Region:
        """Return the (L, n) regions."""

    @abstractmethod
    def compute_centile(self, Y: Censored) -> Vector:
        """Return the smallest level whose region holds each row's outcome."""

    def compute_posterior_quantiles(self, output: int, levels: Vector) -> Array:
        """Return one response's quantiles in each of D posterior draws: (n, D, L)."""
        raise MissingMethodError(f"{type(self).__name__} has no posterior for an interval.")

    def compute_average(
        self, given: Sequence[int], points: Array, weights: Matrix
    ) -> "PredictiveDistribution":
        """Return the average of the conditionals at (n, K, g) points, with (n, K) weights."""
        raise ValueError(f"{type(self).__name__} takes only exact values as given.")

    def possible(self, output: int, values: Array) -> Array:
        """Return the values that can occur which one response's (n, K) latent ones stand for."""
        return values

    def check_given(self, given: Sequence[int], values: Matrix) -> Mask:
        """Refuse (n, g) values that cannot be given, and mark the rows beyond the training data."""
        return np.zeros(len(values), dtype=bool)

    def check_levels(self, levels: Vector) -> None:  # noqa: B027
        """Refuse levels that are further out than can be computed."""

    def take(self, rows: slice | Indices) -> Self:
        """Return the distributions of some of the rows."""
        return attrs.evolve(self, query=self.query.take(rows))

    def labels(self, outputs: Sequence[int] | None = None) -> dict[str, Any]:
        """Return the fields that every distribution has, to hand to one that is made from this."""
        names = self.names if outputs is None else tuple(self.names[j] for j in outputs)
        shared = {"seed": self.seed, "n_jobs": self.n_jobs, "design_effect": self.design_effect}
        return {"names": names, "query": self.query, **shared}

    def others(self, given: Sequence[int]) -> list[int]:
        """Return the positions of all the responses but these."""
        return [j for j in range(len(self.names)) if j not in given]

    def log_density(self, Y: Any) -> Vector:
        """Return log f(y) of each row, integrated over any values that are not exact: (n,)."""
        law, Y = self._paired(Y)
        if Y.complete:
            return law.compute_log_density(Y.lower)
        logs = np.full(len(Y), np.nan)
        for rows, present in gap_patterns(Y.lower):
            part = law.take(rows)._only(present)
            logs[rows] = np.logaddexp.reduce(part._integrand(Y[rows].columns(present))[1], axis=1)
        return logs

    def sample(self, size: int = 1, random_state: Any = None) -> Array:
        """Draw outcomes: (n, size, m), or (size, m) without rows. Without a seed, the fit's."""
        seed = self.seed if random_state is None else check_seed(random_state)
        draws = self.compute_sample(check_count(size, "size"), random_stream(seed))
        return draws if self.query.has_rows else draws[0]

    def quantile(self, output: Any = None, level: Any = 0.5) -> Array:
        """Return ordinary quantiles of one response, with the axes of a region: (L, n)."""
        levels, position = check_level(level), self.position(output)
        self.check_levels(levels.ravel())
        quantiles = self.compute_quantiles([position], levels.reshape(1, -1))[..., 0]
        quantiles = self.possible(position, quantiles)
        return quantiles.T.reshape(levels.shape + (len(self),) * self.query.has_rows)[()]

    def cdf(self, Y: Any) -> Matrix:
        """Return each response's own P(Yⱼ ≤ yⱼ): (n, m). A censored value counts as its limit."""
        law, values = self._paired(Y)
        return law._ranks(values)[..., 0]

    def probability(self, lower: Any = None, upper: Any = None, given: Any = None) -> Array:
        """Return the probability that the responses are all within limits: (n,).

        `lower` and `upper` map responses to one value, or to one for each row. The limits count
        as inside, and a response that neither names is free.
        """
        check_aligned(self.query.row_labels, lower=lower, upper=upper)
        wanted, corners = read_box(lower, upper, self.names, self._n_rows)
        law = self.condition(given, [self.names[j] for j in wanted])
        if law.query.has_rows and len(corners) > 1:
            check_lengths("The limits", len(corners), "given", len(law))
        law = law._spread_over(len(corners))
        corners = np.broadcast_to(corners, (len(law), *corners.shape[1:]))
        found = law.compute_probability(corners).clip(0, 1)
        found = np.where((corners[:, 0] > corners[:, 1]).any(axis=1), 0, found)
        return found if law.query.has_rows or len(found) > 1 else found[0]

    def marginal(self, outputs: Any) -> "PredictiveDistribution":
        """Return the distribution of these responses alone."""
        return self._only(read_outputs(outputs, self.names, [], "outputs"))

    def condition(self, given: Any, outputs: Any = None) -> "PredictiveDistribution":
        """Return the distribution of `outputs`, by default all others, given some responses.

        `given` maps each to one value, or to one for each row. It may be censored, or a gap.
        """
        known, values = read_given(given, self.names, self._n_rows)
        wanted = read_outputs(outputs, self.names, known, "outputs")
        if not known:
            return self._only(wanted)
        check_aligned(self.query.row_labels, given=given)
        law = self._spread_over(len(values))
        values = values.mapped(lambda side: np.broadcast_to(side, (len(law), len(known))))
        has_rows = (
            self.query.has_rows
            or len(law) > 1
            or any(not isinstance(v, Censored) and np.ndim(v) for v in given.values())
        )
        query = attrs.evolve(law.query, has_rows=has_rows).flag(
            law.check_given(known, values.nearest)
        )
        if values.complete:
            found = law._given(wanted, known, values.lower)
        else:
            points, logs = law._only(known)._integrand(values)
            weights = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
            places = range(len(wanted), len(wanted) + len(known))
            found = law._only([*wanted, *known]).compute_average(places, points, weights)
        return attrs.evolve(found, query=attrs.evolve(query, X=found.query.X))

    def region(self, level: Any = 0.9) -> Region:
        """Return the regions of this probability, uncalibrated."""
        levels = check_level(level)
        self.check_levels(levels.ravel())
        return self.query.label(self.compute_region(levels.ravel()), levels, self.names)

    def centile(self, Y: Any) -> Vector:
        """Return the smallest level whose region holds the responses that each row has: (n,)."""
        law, values = self._paired(Y)
        return law.compute_centile(values)

    def explain(self, Y: Any, centiles: Vector | None = None) -> "pd.DataFrame":
        """Return a data frame that says of each row which response is unusual, and which way.

        Its columns are ``centile``, unless others are given; ``reason``, the most extreme response,
        alone or given the rest; ``direction``, "high" or "low"; and each response's own centile,
        alone (``<name>_centile``, or ``<name>_z``) and given the exact values of the others
        (``<name>_given_rest``).
        """
        law, values = self._paired(Y)
        given_rest = np.full((*values.shape, 2), np.nan)
        for j, gaps in enumerate(values.gaps.T):
            exact = np.where(
                values.censored & (np.arange(len(self.names)) != j), np.nan, values.nearest
            )
            for rows, present in gap_patterns(np.where(gaps[:, None], np.nan, exact)):
                others = [i for i in present if i != j]
                conditional = law.take(rows)._given([j], others, exact[rows][:, others])
                given_rest[rows, j] = conditional._ranks(values[rows].columns([j]))[:, 0]
        centiles = law.compute_centile(values) if centiles is None else centiles
        labels = self.query.row_labels
        index = row_labels(Y, len(values)) if labels is None else labels
        return explanation(self.names, centiles, law._ranks(values), given_rest, index)

    def position(self, output: Any) -> int:
        """Return the place of the one response that is named, or of the only one."""
        wanted = read_outputs(output, self.names, [], "output")
        if len(wanted) != 1:
            raise ValueError(f"output must name one of the responses {list(self.names)}.")
        return wanted[0]

    def __len__(self) -> int:
        return len(self.query.X)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_rows={self._n_rows}, names={list(self.names)})"

    @property
    def _n_rows(self) -> int | None:
        return len(self) if self.query.has_rows else None

    def _spread_over(self, n: int) -> Self:
        """Repeat the one distribution of a fit without covariates for n rows."""
        return self if self.query.has_rows else self.take(np.zeros(n, dtype=int))

    def _paired(self, Y: Any) -> tuple[Self, Censored]:
        """Check some outcomes, and return them with a distribution for each."""
        check_aligned(self.query.row_labels, Y=Y)
        values = read_outcomes(Y, "Y", self.names)[0]
        if self.query.has_rows:
            check_lengths("Y", len(values), "X", len(self))
        return self._spread_over(len(values)), values

    def _ranks(self, Y: Censored) -> Array:
        """Do as `compute_ranks` does. An interval gets the least extreme score in it."""
        if Y.complete:
            return self.compute_ranks(Y.lower)
        limits = np.nan_to_num(
            np.where(np.isinf([Y.lower, Y.upper]), Y.nearest, [Y.lower, Y.upper])
        )
        found = self.compute_ranks(limits[1])
        least = self.compute_ranks(limits[0])[..., 1] if Y.censored.any() else found[..., 1]
        ends = np.where(np.isinf([Y.lower, Y.upper]), [Y.lower, Y.upper], [least, found[..., 1]])
        found[..., 1] = np.clip(0, *ends)
        return np.where(Y.gaps[..., None], np.nan, found)

    def _integrand(self, Y: Censored) -> tuple[Array, Matrix]:
        """Return (n, K, m) points within the intervals, and the logs of the integral's terms."""
        from scipy.stats import qmc

        (n, m), free = Y.shape, Y.gaps | Y.censored
        K = POINTS if free.any() else 1
        low, high = self.compute_quantiles(range(m), np.tile([TAIL, 1 - TAIL], (m, 1))).swapaxes(
            0, 1
        )
        # An open side ends where the distribution does, or a little past a limit that is beyond it.
        lower = np.where(Y.lower > -np.inf, Y.lower, np.fmin(low, Y.upper - (high - low) / 10))
        upper = np.where(Y.upper < np.inf, Y.upper, np.fmax(high, Y.lower + (high - low) / 10))
        widths = np.where(free, upper - lower, 0)
        places = qmc.Sobol(m, scramble=False).random(K) + 0.5 / K
        points = lower[:, None] + widths[:, None] * places
        logs = self.take(np.arange(n).repeat(K)).compute_log_density(points.reshape(-1, m))
        volumes = np.log(np.where(widths > 0, widths, 1)).sum(axis=1, keepdims=True)
        return points, logs.reshape(n, K).clip(-1e300) + volumes - np.log(K)

    def _only(self, outputs: list[int]) -> "PredictiveDistribution":
        return self if outputs == self.others([]) else self.compute_marginal(outputs)

    def _given(
        self, wanted: list[int], known: list[int], values: Matrix
    ) -> "PredictiveDistribution":
        law = self
        if wanted != self.others(known):
            law = self.compute_marginal([*wanted, *known])
            known = list(range(len(wanted), len(law.names)))
        return law.compute_conditional(known, values) if known else law
