"""The promises of a region."""

import numpy as np

from quantour.arrays import Array
from quantour.interfaces.region import Region
from quantour.testing.promises import (
    check_copies,
    promise,
    require,
    require_close,
    require_shape,
    unchanged,
)

N_POINTS, N_ROWS = 2**13, 3


def check_region(region: Region) -> None:
    """Check that margin, expansion, bounds, volume, extreme, boundary and indexing agree.

    Pass bounded regions that are not empty, best with several levels and rows that differ.

    Examples
    --------
    >>> import quantour as qt
    >>> check_region(qt.Ellipsoid(center=[0, 0], matrix=np.eye(2), kappa=4))
    """
    with promise(region, "its array fields must start with the region's axes"):
        batch = region.batched().take(row=slice(N_ROWS))
        sizes = dict(zip(("level", "row"), batch.shape, strict=True))
        for name, values, axes in batch.field_axes():
            expected = tuple(sizes[axis] for axis in axes)
            require(not axes or values.shape[: len(axes)] == expected, f"{name} does not.")
    with promise(region, "its bounds must be two (L, n, m) arrays, here finite and in order"):
        lower, upper = batch.compute_bounds()
        require_shape(lower, (*batch.shape, batch.n_outputs))
        require_shape(upper, lower.shape)
        require(np.isfinite(upper - lower) & (lower < upper))
    # Half of the points fill the bounds, and the other half a box twice as wide.
    unit = np.random.default_rng(0).uniform(-0.5, 0.5, (2 * N_POINTS, batch.n_outputs))
    unit[N_POINTS:] *= 2
    points = (lower + upper)[:, :, None] / 2 + (upper - lower)[:, :, None] * unit
    with promise(region, "its margin must map (L or 1, n, s, m) points to (L, n, s) numbers"):
        with unchanged(points):
            margins = batch.compute_margin(points)
        require_shape(margins, points.shape[:-1])
        require(~np.isnan(margins), "Some are NaN.")
        shared = batch.compute_margin(points[:1, :, :50])
        require_shape(shared, (*batch.shape, 50))
        require_close(shared[0], margins[0, :, :50])
    with promise(region, "its bounds must hold every point whose margin is at most 0"):
        require(margins[..., (np.abs(unit) > 0.51).any(axis=1)] > 0)
    with promise(region, "its volume must agree with a count of the points inside"):
        counted = (margins[..., :N_POINTS] <= 0).mean(axis=-1)
        share = np.exp(batch.log_volume() - np.log(upper - lower).sum(axis=-1))
        require_close(share, counted, 0.05, 4 * np.sqrt((counted.max() + 1e-3) / N_POINTS))
    with promise(region, "a region taken from a batch must be the same set"):
        for level, row in np.ndindex(batch.shape):
            require_close(
                batch[level, row].margin(points[level, row, :50]), margins[level, row, :50]
            )
    _check_expansion(batch, points[:, :, ::16], margins[:, :, ::16])
    _check_extreme(batch, points, margins, upper - lower)
    if batch.n_outputs <= 3:
        _check_boundary(batch[0, 0], (upper - lower)[0, 0])
    check_copies(batch, lambda copy: copy.compute_margin(points[:, :, :50]))


def _check_expansion(batch: Region, points: Array, margins: Array) -> None:
    with promise(batch, "expand(t) must hold just the points whose margin is at most t"):
        for share in (0.1, 0.5, 0.9):
            t = np.quantile(margins, share, axis=-1, method="lower")
            inside = batch.expand(t).compute_margin(points) <= 0
            tied = np.isclose(margins, t[..., None], 1e-6, 1e-9)
            require(tied | (inside == (margins <= t[..., None])))
    with promise(batch, "expand(inf) must be the whole space"):
        whole = batch.expand(np.inf)
        require(whole.compute_margin(points) <= 0, "Some points are outside.")
        require(whole.volume() >= batch.volume(), "Its volume is smaller, or NaN.")
    with promise(batch, "expand(-inf) must be empty, with volume 0"):
        empty = batch.expand(-np.inf)
        require(~(empty.compute_margin(points) <= 0) | (margins == -np.inf), "Points are inside.")
        require((empty.volume() == 0) | (margins == -np.inf).any(axis=-1), "Its volume is not 0.")


def _check_extreme(batch: Region, points: Array, margins: Array, widths: Array) -> None:
    directions = np.random.default_rng(0).normal(size=widths.shape) / widths
    with promise(batch, "its extreme must be a point of the region"):
        extremes = batch.extreme(directions)
        require(np.isfinite(extremes), "Some are not finite.")
        # Rounding may leave it just outside, so points a little nearer the others count too.
        nearby = extremes[:, :, None] + 1e-6 * (points[:, :, :N_POINTS:8] - extremes[:, :, None])
        nearby[:, :, 0] = extremes
        require(batch.compute_margin(nearby).min(axis=-1) <= 1e-6)
    with promise(batch, "no point inside may be further in the direction than its extreme"):
        gains = ((points - extremes[:, :, None]) @ directions[..., None])[..., 0]
        require(gains[margins <= 0] <= 0.02)
    with promise(batch, "an empty region's extreme must be NaN"):
        require(np.isnan(batch.expand(-np.inf).extreme(directions)) | (margins == -np.inf).any())


def _check_boundary(single: Region, widths: Array) -> None:
    with promise(single, "its boundary must run between points inside and points outside"):
        boundary = single.boundary()
        pieces = [boundary.vertices] if len(widths) == 3 else boundary
        vertices = np.concatenate(pieces).reshape(-1, len(widths))
        vertices = vertices[:: 1 + len(vertices) // 30]
        steps = np.random.default_rng(0).uniform(-0.05, 0.05, (256, len(widths))) * widths
        inside = np.array([single.contains(vertex + steps) for vertex in vertices])
        # The tip of a sharp corner may have no neighbour inside.
        require((inside.any(axis=1) & ~inside.all(axis=1)).mean() > 0.7)
