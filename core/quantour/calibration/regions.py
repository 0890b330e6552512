"""The regions that calibration makes out of other regions."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices
from quantour.calibration.calibrators import Expectation
from quantour.calibration.scores import Scores
from quantour.geometry.ellipsoidal import are_wide_ellipsoids, radial_log_volume
from quantour.geometry.extreme import TRIES, box_extreme, search_extreme
from quantour.geometry.rounding import raise_bound
from quantour.geometry.shadows import Shadows
from quantour.geometry.volume import count_log_volume
from quantour.interfaces.region import Region, ResponsewiseRegion
from quantour.runtime.batches import batches

SIDES = np.array([[-1.0], [1.0]])


@attrs.frozen(eq=False, repr=False)
class Relabelled(ResponsewiseRegion):
    """A region that was fitted at one level, and has been expanded to cover another.

    The inner `region` keeps its own level, on which its margin may depend. Its other
    attributes, such as an ellipsoid's centre, are passed on.
    """

    def compute_margin(self, points: Array) -> Array:
        return self.region.compute_margin(points)

    def compute_bounds(self) -> tuple[Array, Array]:
        return self.region.compute_bounds()

    def compute_log_volume(self) -> Array:
        return self.region.compute_log_volume()

    def compute_extreme(self, directions: Array) -> Array:
        return self.region.compute_extreme(directions)

    def compute_boundary(self) -> Any:
        return self.region.compute_boundary()

    def compute_shadows(self) -> Shadows:
        return self.region.compute_shadows()

    def __getattr__(self, name: str) -> Any:
        if name == "region" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.region, name)


def relabel(region: Region, levels: Array) -> Region:
    """Return (L, n) regions under the (L,) levels that they have been expanded to cover."""
    if np.array_equal(region.level, levels):
        return region
    return attrs.evolve(Relabelled(region, **region.labels()), level=levels)


@attrs.frozen(eq=False, repr=False)
class CrossRegion(Region):
    """The cross-conformal region of K fits: the points that few held-out rows fit better than.

    Each calibration row is compared with the point under the fit that it was held out of.

    Attributes
    ----------
    members : tuple of K regions
    scores : tuple of Scores
    category : array of ``shape``
        Each region's place in `scores`.
    limit : array of ``shape``
        The largest `Scores.rank` inside.
    """

    members: tuple[Region, ...]
    scores: tuple[Scores, ...]
    category: Indices
    limit: Array
    state_shapes = "members: [K] *shape m, scores: [C] K, category: *shape < C, limit: *shape"
    state_version = 2

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        scores = [Scores.each_level(each) for each in state["scores"]]
        if state["source"].max() >= min(map(len, scores)):
            raise ValueError("source and scores disagree")
        category = np.add.outer(state.pop("source"), state["category"] * len(scores[0]))
        return state | {"scores": tuple(itertools.chain(*scores)), "category": np.asarray(category)}

    def compute_margin(self, points: Array) -> Array:
        margins = np.stack([member.compute_margin(points) for member in self.members])
        ranks = np.empty(margins.shape[1:])
        for level, rows, scores in self._blocks():
            ranks[level, rows] = scores.rank(margins[:, level, rows])
        return ranks - self.limit[..., None]

    def compute_expansion(self, t: Array) -> Self:
        return attrs.evolve(self, limit=raise_bound(self.limit, t))

    def compute_bounds(self) -> tuple[Array, Array]:
        """Return a box that holds the region, a little wider than the smallest."""
        corners = np.array([member.compute_bounds() for member in self._covering()])
        return corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)

    def compute_extreme(self, directions: Array) -> Array:
        starts = [member.compute_extreme(directions) for member in self._covering()[:TRIES]]
        return search_extreme(self, directions, np.stack(starts, axis=2))

    def _covering(self) -> list[Region]:
        """Return the members, expanded so that together they hold the region."""
        # A point inside beats at most the limit's share of the rows, and so of some fold's rows.
        reach = np.full((len(self.members), *self.shape), -np.inf)
        for level, rows, scores in self._blocks():
            share = self.limit[level, rows] * (scores.size + 1) / scores.size
            beyond = (self.limit[level, rows] - scores.size / (scores.size + 1)).clip(0)
            for fold, (margins, below) in enumerate(scores.sorted):
                if len(margins):
                    rank = np.searchsorted(below, share * below[-1], side="right")
                    ends = np.r_[-np.inf, margins, margins[-1]][rank]
                    reach[fold, level, rows] = ends + beyond * scores.spread
        return [member.compute_expansion(t) for member, t in zip(self.members, reach, strict=True)]

    def compute_log_volume(self) -> Array:
        if are_wide_ellipsoids(self.members):
            return radial_log_volume(self, self._covering())
        # Each point costs a margin under every fit.
        return count_log_volume(self, thrift=4)

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        return attrs.evolve(self, members=tuple(m.compute_marginal(outputs) for m in self.members))

    def _blocks(self) -> list[tuple[int, Indices, Scores]]:
        return [
            (level, np.flatnonzero(categories == category), self.scores[category])
            for level, categories in enumerate(self.category)
            for category in np.unique(categories)
        ]


@attrs.frozen(eq=False, repr=False)
class CrossBox(CrossRegion):
    """The CV+ box of K fits whose regions are boxes (Barber, Candès, Ramdas and Tibshirani, 2021).

    Each calibration row expands the box of the fit that it was held out of, by its own margin. A
    limit is a quantile of those boxes' limits. The box holds the cross-conformal region, and so has
    its guarantee.
    """

    @property
    def is_box(self) -> bool:
        return True

    def compute_margin(self, points: Array) -> Array:
        values = np.broadcast_to(points, (*self.shape, *points.shape[2:]))[..., None, :] * SIDES
        ranks = np.empty(values.shape[:3])
        for level, rows, scores, faces, counts in self._faces():
            at, passed = values[level, rows], 0
            for face in faces:
                passed = passed + (at > face[:, None])
            below = np.take_along_axis(counts[:, :, None], np.asarray(passed)[None], axis=0)[0]
            with np.errstate(invalid="ignore"):
                beyond = np.fmax((at - faces[-1][:, None]) / _stride(faces)[:, None], 0)
            found = Expectation().level(scores.size, below) + beyond
            ranks[level, rows] = found.max(axis=(2, 3))
        return ranks - self.limit[..., None]

    def compute_bounds(self) -> tuple[Array, Array]:
        reach = np.empty((*self.shape, 2, self.members[0].n_outputs))
        for level, rows, scores, faces, counts in self._faces():
            spare = self.limit[level, rows, None, None] - Expectation().level(scores.size, counts)
            rank = (spare[1:-1] >= 0).sum(axis=0, keepdims=True)
            found = np.take_along_axis(faces, rank, axis=0)[0] + spare[-1].clip(0) * _stride(faces)
            reach[level, rows] = np.where(spare[0] < 0, -np.inf, found)
        reach[(-reach[..., 0, :] > reach[..., 1, :]).any(axis=-1)] = -np.inf
        return -reach[..., 0, :], reach[..., 1, :]

    def compute_log_volume(self) -> Array:
        lower, upper = self.compute_bounds()
        with np.errstate(divide="ignore"):
            return np.log((upper - lower).clip(0)).sum(axis=-1)

    def compute_extreme(self, directions: Array) -> Array:
        return box_extreme(*self.compute_bounds(), directions)

    def _faces(self) -> Iterator[tuple[int, Indices, Scores, Array, Array]]:
        """Yield a level, r rows, their sorted (c, r, 2, m) faces and the counts below each.

        A face is an upper limit, or minus a lower one. The counts have one more entry, for all.
        """
        for level, block, scores in self._blocks():
            folds = scores.sorted
            weights = np.concatenate([np.diff(counts) for _, counts in folds])
            for piece in batches(len(block), 2 * len(weights) * self.members[0].n_outputs):
                boxes = (
                    member.take([level] * len(margins), block[piece]).expand(margins[:, None])
                    for member, (margins, _) in zip(self.members, folds, strict=True)
                    if len(margins)
                )
                faces = np.concatenate([np.stack(box.bounds(), axis=2) for box in boxes]) * SIDES
                order = faces.argsort(axis=0)
                counts = np.insert(weights[order].cumsum(axis=0), 0, 0, axis=0).round(9)
                yield level, block[piece], scores, np.take_along_axis(faces, order, axis=0), counts


def _stride(faces: Array) -> Array:
    """Return the distance past the last face that adds 1 to a margin."""
    with np.errstate(invalid="ignore"):
        spread = faces[-1] - faces[len(faces) // 2]
    return np.where(np.isfinite(spread) & (spread > 0), spread, 1)
