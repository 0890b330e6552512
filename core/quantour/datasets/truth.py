"""Known distributions, and their smallest regions."""

import functools
import uuid
from collections.abc import Callable
from typing import Any, Protocol, Self

import attrs
import numpy as np

from quantour.arrays import Array, Matrix, Vector
from quantour.inputs.sample import check_lengths
from quantour.inputs.settings import check_level
from quantour.inputs.tables import check_numbers
from quantour.interfaces.region import ALL, Region, region_field

# A true region's probability has a standard error of at most 0.5 / √DRAWS = 0.001.
DRAWS = 2**18


class Noise(Protocol):
    """A distribution of m responses, such as a frozen one of ``scipy.stats``."""

    def rvs(self, size: int, random_state: np.random.Generator) -> Matrix:
        """Draw (size, m) points."""

    def logpdf(self, points: Matrix) -> Vector:
        """Return the log density of (k, m) points."""


@attrs.frozen(eq=False)
class Design:
    """The distribution Y = location(X) + scale(X) · noise.

    Attributes
    ----------
    noise : Noise
    n : int
        The usual number of rows.
    covariates : function of (rng, n) that returns an (n, p) array, optional
    location : function from (n, p) to (n, m), optional
    scale : function from (n, p) to (n,), (n, m) or (n, m, m), optional
        One factor for a row, one for each response, or a matrix, which changes the shape.
    """

    noise: Noise
    n: int = 1000
    covariates: Callable[[np.random.Generator, int], Matrix] | None = None
    location: Callable[[Matrix], Matrix] | None = None
    scale: Callable[[Matrix], Array] | None = None
    # A worker is sent a new copy with every task, and knows by this that it has the draws already.
    _identity: uuid.UUID = attrs.field(factory=uuid.uuid4, init=False, repr=False)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Matrix | None, Matrix]:
        """Return the covariates, if there are any, and the responses."""
        X = None if self.covariates is None else self.covariates(rng, n)
        rows = np.zeros((n, 0)) if X is None else check_numbers(X, "The design's X")[0]
        check_lengths("The design's X", len(rows), "the sample", n)
        noise = np.reshape(self.noise.rvs(size=n, random_state=rng), (n, -1))
        location, scale = self._place(rows, noise.shape[1])
        return X, location + np.einsum("nij,nj->ni", scale, noise)

    def true_region(self, X: Any = None, level: Any = 0.9) -> Region:
        """Return the smallest region of probability `level` at each row of `X`."""
        levels = check_level(level)
        if X is None and self.covariates is not None:
            raise ValueError("X is required: this design has covariates.")
        rows = np.zeros((1, 0)) if X is None else check_numbers(X, "X")[0]
        heights, lowest, *_ = self.ranked_draws()
        threshold = heights[np.ceil(levels.ravel() * DRAWS).astype(int) - 1]
        region = TrueRegion(
            self,
            *self._place(rows, lowest.shape[1]),
            np.repeat(threshold[:, None], len(rows), axis=1),
            level=levels.ravel(),
            n_rows=len(rows),
            names=tuple(range(lowest.shape[1])),
        )
        return region.take(ALL if levels.ndim else 0, 0 if X is None else ALL)

    def height(self, noise: Array) -> Array:
        """Return the log density, tilted so that where it is flat the centre comes first."""
        flat = noise.reshape(-1, noise.shape[-1])
        return np.reshape(self.noise.logpdf(flat) - 1e-9 * (flat**2).sum(axis=1), noise.shape[:-1])

    @functools.lru_cache(maxsize=8)  # noqa: B019
    def ranked_draws(self) -> tuple[Vector, Matrix, Matrix, Vector]:
        """Return many draws' falling heights, and the corners and log volume of the first k."""
        draws = self.noise.rvs(size=DRAWS, random_state=np.random.default_rng(0)).reshape(DRAWS, -1)
        heights = self.height(draws)
        order = np.argsort(-heights)
        draws, heights = draws[order], heights[order]
        log_volumes = np.logaddexp.accumulate(-heights) - np.log(DRAWS)
        return heights, np.minimum.accumulate(draws), np.maximum.accumulate(draws), log_volumes

    def _place(self, X: Matrix, m: int) -> tuple[Matrix, Array]:
        """Return each row's (n, m) location and (n, m, m) scale."""
        n = len(X)
        shapes = [(n,), (n, 1), (n, m)]
        location = _evaluate(self.location, "location", X, 0, shapes)
        scale = _evaluate(self.scale, "scale", X, 1, [*shapes, (n, m, m)])
        if scale.ndim < 3:
            scale = scale.reshape(n, -1, 1) * np.eye(m)
        if self.scale is not None and not np.linalg.slogdet(scale)[0].all():
            raise ValueError("The design's scale is 0, or a singular matrix, at some rows.")
        return np.broadcast_to(location.reshape(n, -1), (n, m)), scale

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)


def _evaluate(function: Any, name: str, X: Matrix, default: float, shapes: list[Any]) -> Array:
    values = np.asarray(np.full(len(X), default) if function is None else function(X), dtype=float)
    if values.shape not in shapes or not np.isfinite(values).all():
        raise ValueError(
            f"The design's {name} must return finite numbers in one of the shapes {shapes}; "
            f"got the shape {values.shape}."
        )
    return values


@attrs.frozen(eq=False, repr=False)
class TrueRegion(Region):
    """A superlevel set of a design's own density."""

    design: Design
    location: Array = region_field("row")
    scale: Array = region_field("row")
    threshold: Array = region_field("level", "row")

    def compute_margin(self, points: Array) -> Array:
        noise = (points - self.location[:, None]) @ np.linalg.inv(self.scale).mT
        heights = self.design.height(noise).clip(-np.finfo(float).max)
        return self.threshold[..., None] - heights

    def compute_expansion(self, t: Array) -> Self:
        return attrs.evolve(self, threshold=self.threshold - t)

    def compute_bounds(self) -> tuple[Array, Array]:
        _, lowest, highest, _ = self.design.ranked_draws()
        last = self._draws_inside() - 1
        center, half = (highest[last] + lowest[last]) / 2, (highest[last] - lowest[last]) / 2
        center = self.location + np.einsum("nij,lnj->lni", self.scale, center)
        reach = np.einsum("nij,lnj->lni", np.abs(self.scale), half)
        # The outermost draws fall a little short of the contour.
        reach = self._or_extreme(1.04 * reach)
        return center - reach, center + reach

    def compute_log_volume(self) -> Array:
        log_volume = self.design.ranked_draws()[3][self._draws_inside() - 1]
        return self._or_extreme(log_volume[..., None])[..., 0] + np.linalg.slogdet(self.scale)[1]

    def _draws_inside(self) -> Any:
        return DRAWS - np.searchsorted(self.design.ranked_draws()[0][::-1], self.threshold)

    def _or_extreme(self, values: Array) -> Array:
        """Put -inf for an empty region, and inf for the whole space."""
        empty, whole = self._draws_inside() == 0, self.threshold == -np.inf
        return np.select([empty[..., None], whole[..., None]], [-np.inf, np.inf], values)
