"""The interface of regions: batches of sets of outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Mask, as_floats, unbroadcast
from quantour.geometry.boundary import trace_boundary
from quantour.geometry.extreme import search_extreme
from quantour.geometry.intervals import least_margin
from quantour.geometry.polygons import multi_polygon
from quantour.geometry.shadows import Shadows, trace_shadows
from quantour.geometry.volume import count_log_volume
from quantour.inputs.aggregates import Aggregate
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.directions import check_direction
from quantour.inputs.labels import check_aligned
from quantour.inputs.sample import check_lengths
from quantour.inputs.settings import check_level
from quantour.inputs.tables import Names, as_numbers, gap_patterns
from quantour.part import Part
from quantour.runtime.batches import batches

AXES = ("level", "row")
ALL = slice(None)
CENSORED_AT_ONCE = 2**12


def region_field(*axes: str, **options: Any) -> Any:
    """Declare an array field that carries only the named axes, ``"level"`` or ``"row"``, or none.

    An array field that is declared in the ordinary way carries both.
    """
    return attrs.field(metadata={"axes": axes}, **options)


def _index(values: np.ndarray, axis: int, index: Any) -> np.ndarray:
    """Index one axis, without copying out what the batch shares by broadcasting."""
    at = (ALL,) * axis + (index, ...)
    if all(values.strides) or not values.size or np.ndim(index) != 1:
        return values[at]
    chosen, core = np.arange(values.shape[axis])[index, ...], unbroadcast(values)
    shape = (*values.shape[:axis], len(chosen), *values.shape[axis + 1 :])
    return np.broadcast_to(core[at] if values.strides[axis] else core, shape)


@attrs.frozen(eq=False, repr=False, kw_only=True, slots=False)
class Region(Part, ABC):
    """A batch of sets of outcomes, with a level axis, a row axis, both or neither.

    A subclass is a frozen attrs class whose array fields start with those axes, and it writes
    `compute_margin`, `compute_expansion` and `compute_bounds`. They are always called on a region
    that has both axes, (L, n). Fields that are regions, or tuples of them, are indexed along; any
    other field is shared by the batch.

    Attributes
    ----------
    level : array of shape () or (L,)
    n_rows : int or None
        The length of the row axis, if there is one.
    names : tuple
        The responses' names, or their positions.
    extrapolated : array of shape () or (n,)
        Whether each row's covariates lie outside the training data.
    row_labels : pandas index or None
        That of the covariates, by which outcomes in another order are noticed. It is not saved.
    aggregate : Aggregate or None
        If there is one, the region has that one column, such as a total, and judges outcomes by it.
    """

    kind = "region"

    level: Array = region_field("level", default=np.nan, converter=as_floats)
    n_rows: int | None = None
    names: Names = ()
    extrapolated: Mask = region_field(
        "row",
        default=attrs.Factory(
            lambda self: np.zeros(() if self.n_rows is None else self.n_rows, dtype=bool),
            takes_self=True,
        ),
    )
    row_labels: Any = attrs.field(default=None, metadata={"saved": False})
    aggregate: Aggregate | None = attrs.field(default=None, metadata={"added": True})
    state_shapes = "extrapolated: *rows bool"

    @abstractmethod
    def compute_margin(self, points: Array) -> Array:
        """Return the margins of s points for each region: (L or 1, n, s, m) -> (L, n, s)."""

    @abstractmethod
    def compute_expansion(self, t: Array) -> Self:
        """Return the region whose margin is this one's less `t`, an (L, n) array, maybe ±inf."""

    @abstractmethod
    def compute_bounds(self) -> tuple[Array, Array]:
        """Return the lower and upper corners, each (L, n, m); +inf and -inf if empty."""

    def compute_log_volume(self) -> Array:
        """Return the (L, n) log volumes. The default counts quasi-random points in the bounds."""
        return count_log_volume(self)

    def compute_extreme(self, directions: Array) -> Array:
        """Return the furthest points in (L, n, m) directions, or NaN. The default searches."""
        return search_extreme(self, directions)

    def compute_boundary(self) -> Any:
        """Return the boundary of a (1, 1) region. The default traces the margin's zero contour."""
        lower, upper = self.compute_bounds()
        return trace_boundary(self.take(0, 0).margin, lower[0, 0], upper[0, 0])

    def compute_shadows(self) -> Shadows:
        """Outline a (1, 1) region's projection onto each pair of responses (i, j), i < j."""
        return trace_shadows(self.take(0, 0))

    def compute_marginal(self, outputs: Sequence[int]) -> "Region":
        """Return the region of the same probability for these responses alone, if there is one."""
        raise ValueError(
            f"Y has gaps (NaN), but {type(self).__name__} cannot judge a row on some of its "
            "responses; superlevel sets and bands can."
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """(), (L,), (n,) or (L, n)."""
        return self.level.shape + (() if self.n_rows is None else (self.n_rows,))

    @property
    def is_box(self) -> bool:
        """Whether each region is all that lies within its bounds, however it is expanded."""
        return False

    @property
    def n_outputs(self) -> int:
        """The number of responses, m."""
        return len(self.names) or self.batched().take(row=slice(1)).compute_bounds()[0].shape[-1]

    def broadcast_fields(self, **trailing: int) -> None:
        """Give array fields the batch's axes, and find `n_rows` from them if it was not given.

        For ``__attrs_post_init__``. Each keyword is a field's number of axes after the batch's.
        """
        for name, count in trailing.items():
            array = getattr(self, name)
            leading = array.shape[: array.ndim - count]
            if self.n_rows is None and len(leading) > self.level.ndim:
                object.__setattr__(self, "n_rows", leading[-1])
                object.__setattr__(self, "extrapolated", np.resize(self.extrapolated, leading[-1]))
                self.broadcast_fields(**trailing)
            elif leading != self.shape:
                shape = self.shape + array.shape[len(leading) :]
                try:
                    object.__setattr__(self, name, np.broadcast_to(array, shape))
                except ValueError:
                    message = f"{name} has the shape {array.shape}, but level and n_rows need"
                    raise ValueError(f"{message} {shape}.") from None

    def labels(self) -> dict[str, Any]:
        """Return the fields that every region has, to hand to one that is made from this."""
        return {field.name: getattr(self, field.name) for field in attrs.fields(Region)}

    def named(self, names: Names) -> Self:
        """Return the same regions for responses of these names."""
        if self.aggregate is None:
            return attrs.evolve(self, names=names)
        aggregate = attrs.evolve(self.aggregate, names=names)
        return attrs.evolve(self, names=(aggregate.name,), aggregate=aggregate)

    def margin(self, Y: Any, gaps: bool = False) -> Array:
        """Return how far outside each point is: at most 0 inside, and comparable across rows.

        Without a row axis every point meets every region, giving ``shape + (len(Y),)``. With one,
        ``Y[i]`` meets region ``i``, giving ``shape``. With `gaps`, a point is judged on the
        responses that it has, if the region can do that; with none, its margin is NaN. A censored
        point gets the least margin of any outcome that it allows.
        """
        if self.n_rows == 0 and not len(Y):
            return np.zeros(self.shape)
        check_aligned(self.row_labels, Y=Y)
        if self.aggregate is not None:
            return attrs.evolve(self, aggregate=None).margin(self.aggregate.outcomes(Y), gaps)
        region, Y = self.batched(), self._read(Y)
        if self.n_rows is not None:
            check_lengths("Y", len(Y), "the region", self.n_rows)
        if not Y.complete:
            for name, column in zip(Y.names, Y.nearest.T, strict=True) if not gaps else ():
                as_numbers(column, "Y", name)
            return region._partial_margin(Y, self.n_rows is None).reshape(*self.level.shape, -1)
        Y, margins = Y.lower, np.empty((self.level.size, len(Y)))
        for rows in batches(len(Y), self.level.size * Y.shape[1]):
            if self.n_rows is None:
                margins[:, rows] = region.compute_margin(Y[None, None, rows])[:, 0]
            else:
                margins[:, rows] = region.take(row=rows).compute_margin(Y[None, rows, None])[..., 0]
        return margins.reshape((*self.level.shape, len(Y)))

    def _read(self, Y: Any) -> Censored:
        return read_outcomes(Y, "Y", self.names or tuple(range(self.n_outputs)))[0]

    def _partial_margin(self, Y: Censored, shared: bool) -> Array:
        margins = np.full((self.level.size, len(Y)), np.nan)
        for rows, present in gap_patterns(Y.lower):
            part, own = self if shared else self.take(row=rows), Y[rows].columns(present)
            if len(present) < Y.shape[1]:
                part = attrs.evolve(part.compute_marginal(present), names=tuple(present))
            censored = own.censored.any(axis=1)
            if len(exact := np.flatnonzero(~censored)):
                margins[:, rows[exact]] = part.take(row=0 if shared else exact).margin(
                    own.lower[exact]
                )
            for piece in batches(
                int(censored.sum()), self.level.size * len(present), CENSORED_AT_ONCE
            ):
                if len(at := np.flatnonzero(censored)[piece]):
                    some = part.take(row=0 * at if shared else at)
                    margins[:, rows[at]] = least_margin(some, own.lower[at], own.upper[at])
        return margins

    def known_margin(self, Y: Any) -> Array:
        """Do as `margin` does with `gaps`, but give NaN where this kind of region cannot judge."""
        if self.n_rows == 0 or self.aggregate is not None:
            return self.margin(Y, gaps=True)
        check_aligned(self.row_labels, Y=Y)
        if not (Y := self._read(Y)).complete and (gaps := Y.gaps.any(axis=1, keepdims=True)).any():
            try:
                self.batched().compute_marginal([0])
            except ValueError:
                Y = Y.mapped(lambda values: np.where(gaps, np.nan, values))
        return self.margin(Y, gaps=True)

    def contains(self, Y: Any) -> Mask:
        """Tell which points are inside, the contour included. Shapes are as for `margin`.

        A point with gaps is judged on the responses that it has, if the region can do that. Any
        that cannot be judged are masked, so that the result's ``mean`` leaves them out.
        """
        margins = self.known_margin(Y)
        if not (unknown := np.isnan(margins)).any():
            return margins <= 0
        # If none can be judged, `margin` names the first gap.
        return self.margin(Y) <= 0 if unknown.all() else np.ma.array(margins <= 0, mask=unknown)

    def expand(self, t: Any) -> Self:
        """Return the region {y: margin(y) <= t}, where `t` broadcasts against `shape`."""
        t = as_floats(t)
        if np.isnan(t).any():
            raise ValueError("t is NaN; expand needs a number or an infinity.")
        try:
            t = np.broadcast_to(t, self.shape)
        except ValueError:
            raise ValueError(f"t has shape {t.shape}, but the region has {self.shape}.") from None
        if 0 in self.shape:
            return self
        region = self.batched()
        expanded = region.compute_expansion(t.reshape(region.shape))
        return expanded.take(ALL if self.level.ndim else 0, 0 if self.n_rows is None else ALL)

    def log_volume(self) -> Array:
        """Return the log of each region's volume; -inf if it is empty."""
        if 0 in self.shape:
            return np.zeros(self.shape)
        return self.batched().compute_log_volume().reshape(self.shape)[()]

    def volume(self) -> Array:
        """Return each region's length, area or volume, in the responses' units."""
        with np.errstate(over="ignore"):
            return np.exp(self.log_volume())

    def bounds(self) -> tuple[Array, Array]:
        """Return the corners of each region's bounding box, each of ``shape + (m,)``.

        An empty region has lower bounds of +inf and upper bounds of -inf.
        """
        if 0 in self.shape:
            return (np.zeros((*self.shape, len(self.names))),) * 2
        lower, upper = self.batched().compute_bounds()
        return lower.reshape((*self.shape, -1)), upper.reshape((*self.shape, -1))

    def extreme(self, direction: Any) -> Array:
        """Return the point of each region that is furthest in a direction: ``shape + (m,)``.

        It maximises ``direction @ y``, and so is the worst case of a weighted sum. It is exact for
        ellipsoids, boxes and polytopes; in other shapes it is the best point that a search finds.
        An empty region gives NaN, and one that has no end that way gives infinities.

        Parameters
        ----------
        direction : array that broadcasts to ``shape + (m,)``, or weights by response
            In a dictionary, series or frame, a response that is left out has the weight 0.

        Examples
        --------
        >>> import quantour as qt
        >>> disc = qt.Ellipsoid([0, 0], np.eye(2), 25, names=("food", "rent"))
        >>> disc.extreme([3, 4]), disc.extreme({"rent": -1})
        (array([3., 4.]), array([ 0., -5.]))
        """
        if 0 in self.shape:
            return self.bounds()[0]
        region, names = self.batched(), self.names or tuple(range(self.n_outputs))
        directions = check_direction(direction, names, self.shape)
        directions = directions / np.abs(directions).max(axis=-1, keepdims=True)
        points = region.compute_extreme(directions.reshape((*region.shape, -1)))
        return points.reshape(directions.shape)

    def overlap(self, other: "Region") -> Array:
        """Return the share of each region's volume that is inside `other`, by counting points.

        Levels pair with levels and rows with rows, and a single one meets them all. An empty
        region gives NaN.

        Examples
        --------
        >>> import quantour as qt
        >>> print(qt.Box([0, 0], [2, 2]).overlap(qt.Box([1, 1], [9, 9])).round(2))
        0.25
        """
        from quantour.interfaces.overlap import overlap

        return overlap(self, other)

    def to_frame(self, Y: Any = None) -> Any:
        """Return a data frame with a line for each row, as ``quantour predict`` writes.

        Its columns are ``<name>_lower`` and ``<name>_upper`` for each response, ``volume`` and
        ``extrapolated``. Outcomes `Y` add ``inside``, which judges a row on the responses that it
        has if the region can, and is otherwise NA. With several levels, a name ends in its level.
        """
        from quantour.interfaces.frames import region_frame

        return region_frame(self, Y)

    def boundary(self) -> Any:
        """Return the boundary of one region.

        That is a (k, 2) array of intervals for one response, a list of closed (k, 2) curves for
        two, and a `Surface` for three.
        """
        if np.prod(self.shape) != 1:
            raise ValueError(f"boundary() takes one region, not a batch of {self.shape}; index it.")
        if self.n_outputs > 3:
            raise ValueError(f"boundary() takes up to 3 responses, not {self.n_outputs}.")
        return self.batched().compute_boundary()

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """One region of two responses as a GeoJSON MultiPolygon, which Shapely and others read."""
        if self.n_outputs != 2:
            raise ValueError(f"GeoJSON takes two responses, not {self.n_outputs}.")
        return multi_polygon(self.boundary())

    def plot(self, data: Any = None, **options: Any) -> Any:
        """Draw the regions, over the responses in `data` if given; see `plots.plot_region`."""
        from quantour.plots import plot_region

        return plot_region(self, data, **options)

    def at(self, level: Any) -> Self:
        """Return the regions at one of the levels, or at a list of them."""
        wanted = check_level(level)
        matches = np.abs(wanted[..., None] - self.level.ravel()) < 1e-9
        if not matches.any(axis=-1).all():
            raise ValueError(f"There is no region at {level}; the levels are {self.level}.")
        region = self if self.level.ndim else self.take(level=None)
        return region.take(level=matches.argmax(axis=-1))

    def take(self, level: Any = ALL, row: Any = ALL) -> Self:
        """Index each axis as NumPy would: a number drops it, and None adds one that is missing."""
        level_axes = self.level[level, ...].ndim if level is not ALL else self.level.ndim

        def pick(values: np.ndarray, axes: Sequence[str]) -> np.ndarray:
            if "level" in axes and level is not ALL:
                values = _index(values, 0, level)
            if "row" in axes and row is not ALL:
                values = _index(values, level_axes if "level" in axes else 0, row)
            return values

        changes = self._each_field(pick, lambda inner: inner.take(level, row))
        rows = changes["extrapolated"]
        if self.row_labels is not None and row is not ALL:
            positions = row if isinstance(row, slice) else np.arange(self.shape[-1])[row, ...]
            changes["row_labels"] = self.row_labels[positions] if rows.ndim else None
        return attrs.evolve(self, n_rows=len(rows) if rows.ndim else None, **changes)

    def batched(self) -> Self:
        """Return the same regions with both axes, (L, n)."""
        if len(self.shape) == 2:
            return self
        return self.take(ALL if self.level.ndim else None, None if self.n_rows is None else ALL)

    @staticmethod
    def concatenate(regions: Sequence["Region"], axis: str = "row") -> "Region":
        """Join regions along the "row" or "level" axis; one without that axis counts as one."""
        from quantour.interfaces.joining import join

        return join(regions, axis)

    def field_axes(self) -> Iterator[tuple[str, Any, Sequence[str]]]:
        """Yield each field's argument name, its value, and the axes that it may carry."""
        for field in attrs.fields(type(self)):
            value = getattr(self, field.name)
            default = AXES if isinstance(value, np.ndarray) else ()
            yield str(field.alias), value, field.metadata.get("axes", default) if default else ()

    def _each_field(self, on_array: Callable[..., Any], on_region: Callable[..., Any]) -> Any:
        changes: dict[str, Any] = {}
        for name, value, axes in self.field_axes():
            if axes:
                changes[name] = on_array(value, axes)
            elif isinstance(value, Region):
                changes[name] = on_region(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], Region):
                changes[name] = tuple(map(on_region, value))
        return changes

    def __getitem__(self, index: Any) -> Self:
        indices = index if isinstance(index, tuple) else (index,)
        if len(indices) > len(self.shape):
            raise IndexError(f"Too many indices for a region of shape {self.shape}.")
        return self.take(*indices) if self.level.ndim else self.take(ALL, *indices)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A single region has no length.")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        rows = "" if self.n_rows is None else f", n_rows={self.n_rows}"
        level = np.array2string(self.level, separator=", ", threshold=8)
        return f"{type(self).__name__}(level={level}{rows}, names={list(self.names)})"

    def state_sizes(self) -> dict[str, Any]:
        axes = {"*shape": self.shape, "*levels": self.level.shape}
        axes["*rows"] = self.shape[self.level.ndim :]
        return axes | ({"m": len(self.names)} if self.names else {})


@attrs.frozen(eq=False, repr=False)
class ResponsewiseRegion(Region):
    """A region that is made from another by changing each response on its own.

    It expands as `region` does, and a box stays a box. The last axis of any further array field is
    that of the responses.
    """

    region: Region
    state_shapes = "region: *shape m"

    @property
    def is_box(self) -> bool:
        return self.region.is_box

    def compute_expansion(self, t: Array) -> Self:
        return attrs.evolve(self, region=self.region.compute_expansion(t))

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        kept, labels = (..., list(outputs)), self.labels()
        arrays = {k: v[kept] for k, v, axes in self.field_axes() if axes and k not in labels}
        return attrs.evolve(self, region=self.region.compute_marginal(outputs), **arrays)
