"""Fitting windows in batches: weighing the rows, and widening or refusing what fails."""

import copy
import functools
import math
from typing import Any

import attrs
import numpy as np
from scipy import sparse
from sklearn.base import clone

import quantour as qt
from quantour.repeats import distinct_rows

# A batch holds up to this many numbers: the larger it is, the less threads wait for each other.
BATCH_NUMBERS = 2**21
# A small job is still cut up for the threads, into a few pairs of batches of this many rows.
PAIR_ROWS, FEW_PAIRS = 2**18, 8
BATCHES_PER_WORKER = 32
# A row with less than this share of its window's largest weight does not count towards its size.
NEGLIGIBLE = 1e-4
TRIAL_ROWS, SIZED_WINDOWS = 200, 16
# A response that is constant in a window is spread by this share of its standard deviation.
JITTER = 0.01
# A window is widened if its ellipsoid is this many times as long as the data: its rows then lie
# near one quadric.
LONGEST = 5


@attrs.frozen(eq=False, slots=False)
class LocalFits:
    """Everything that a worker needs to answer query points.

    Attributes
    ----------
    X : (n, p) array
        What the weighting sees. The estimator sees `sample`, which has only these `columns`.
    adaptive : bool
        Whether to jitter constant responses, and to widen the windows whose regions are too long.
    leave_out : bool
        Whether the queries are training rows, whose groups are to be kept out of their windows.
    """

    estimator: qt.Estimator
    weighting: qt.Weighting
    X: qt.Matrix
    sample: qt.Sample
    columns: qt.Indices
    levels: qt.Vector
    degree: int
    adaptive: bool = False
    leave_out: bool = False

    @functools.cached_property
    def rows_needed(self) -> int:
        """The fewest rows that a window can be fitted from."""
        p, m = self.sample.X.shape[1], self.sample.Y.shape[1]
        return self.estimator.window_rows_needed(m, p * self.degree)

    @functools.cached_property
    def window_sizes(self) -> tuple[float, float]:
        """The lower quartile of some windows' effective rows, and their mean number of rows."""
        weights = self.sample.weights
        if not len(self.columns):
            return qt.effective_size(weights), len(weights)
        windows = self.weigh(self.X[self.sample.spread_rows(SIZED_WINDOWS)])
        each = np.split(windows.data * weights[windows.indices], windows.indptr[1:-1])
        sizes = [qt.effective_size(w / w.max()) if len(w) else 1 for w in each]
        return float(np.quantile(sizes, 0.25)), windows.nnz / len(sizes)

    def check_settings(self) -> None:
        """Fit one window, so that wrong settings and hopeless data are refused at once."""
        n = len(self.sample.Y)
        stride = max(1, n // max(TRIAL_ROWS, 2 * self.rows_needed))
        try:
            trial = attrs.evolve(self, sample=self.sample.take(np.arange(0, n, stride)))
            trial._fit_everything(self.X[:1])
        except qt.WindowError:
            # If the fault is no window's, an ordinary fit can name it.
            self.estimator.fit_window(self.sample, np.arange(n), self.sample.weights)
            self._fit_everything(self.X[:1])

    def held_out(self, levels: qt.Vector) -> "LocalFits":
        """Return quick fits for held-out rows, without constraints that need a slow solver."""
        fits = attrs.evolve(self, estimator=clone(self.estimator), levels=levels, leave_out=True)
        if "solver" not in self.estimator.get_params():
            return fits
        fits.estimator.set_params(solver="native")
        try:
            fits.check_settings()
        except ValueError:
            return attrs.evolve(fits, estimator=type(self.estimator)())
        return fits

    def model(self, at: qt.Matrix, row: int) -> Any:
        """Return a copy of the estimator that is fitted to the window of one (1, p) point."""
        window = self.weigh(at)
        try:
            self._require_rows(window)
            sample, window = self._prepared(window, at)
            return self.estimator.fit_window(sample, window.indices, window.data)
        except ValueError as error:
            if not len(self.columns) or (wider := self.weighting.widened()) is None:
                raise self._refusal(row, str(error)) from error
        return attrs.evolve(self, weighting=wider).model(at, row)

    def duals(self, at: qt.Matrix, row: int) -> qt.Matrix:
        """Return the (L, n) duals of the rows in the window of one (1, p) point."""
        window, duals = self.weigh(at), np.zeros((len(self.levels), len(self.X)))
        try:
            self._require_rows(window)
            duals[:, window.indices] = self.estimator.window_duals(  # type: ignore[attr-defined]
                *self._prepared(window, at), at[:, self.columns], self.levels, self.degree
            )
        except (ValueError, qt.SolverError) as error:
            if not len(self.columns) or (wider := self.weighting.widened()) is None:
                raise self._refusal(row, str(error)) from error
            return attrs.evolve(self, weighting=wider).duals(at, row)
        return duals

    def outliers(self, at: qt.Matrix, Y: qt.Array) -> qt.Matrix:
        """Judge (1, r, m) outcomes as weightless rows in one (1, p) point's window; 1 is far."""
        window = self.weigh(at)
        if window.nnz < self.rows_needed and (wider := self.weighting.widened()):
            return attrs.evolve(self, weighting=wider).outliers(at, Y)
        self._require_rows(window)
        (sample, window), r = self._prepared(window, at), Y.shape[1]
        X = np.vstack([at[:, self.columns].repeat(r, axis=0), sample.X[window.indices]])
        Y, weights = np.vstack([Y[0], sample.Y[window.indices]]), np.pad(window.data, (r, 0))
        rows = qt.Sample(X[:, : X.shape[1] * self.degree], Y, weights, sample.names)
        return self.estimator.far_rows(rows)[None, :r].astype(float)

    def regions(self, X: qt.Matrix, rows: qt.Indices) -> qt.Region:
        """Return the (L, k) regions at k rows of `X`, fitting each distinct point once."""
        points = X[np.ix_(rows, self.columns)]
        if not points.shape[1]:
            return self._fit_everything(X[:1]).take(row=0 * rows)
        first, places = distinct_rows(np.column_stack([points, rows]) if self.leave_out else points)
        batches, regions = self._batches(X, rows[first]), []
        with qt.progress("Fitting windows", len(batches)) as advance:
            for some in qt.batches(len(batches), 1, BATCHES_PER_WORKER * qt.worker_count()):
                tasks = [(X[batch], batch) for batch in batches[some]]
                regions += qt.parallel_map(self._fit_batch, tasks)
                advance(len(tasks))
        return qt.Region.concatenate(regions).take(row=places)

    def weigh(self, at: qt.Matrix) -> Any:
        """Return the weighting's answer as a CSR array with positive entries."""
        if not len(self.columns):
            return sparse.csr_array(np.ones((len(at), len(self.X))))
        weights, name = self.weighting.weights(self.X, at), type(self.weighting).__name__
        shape = len(at), len(self.X)
        if np.shape(weights) != shape:
            raise ValueError(f"{name}.weights gave the shape {np.shape(weights)}, not {shape}.")
        windows = sparse.csr_array(weights, dtype=float)
        lowest, highest = windows.data.min(initial=1), windows.data.max(initial=1)
        if not 0 <= lowest <= highest < np.inf:
            raise ValueError(f"{name}.weights must be finite and not negative, but some are not.")
        return windows if lowest else _without(windows, windows.data == 0)

    def _batches(self, X: qt.Matrix, rows: qt.Indices) -> list[qt.Indices]:
        """Cut the rows into batches of about equal cost, the same for any number of workers."""
        if not fits_in_batches(self.estimator):
            return list(rows[:, None])
        # Finding a window's size takes a search, so each speaks for its neighbours too.
        step = int(np.clip(len(rows) // 32, 1, 8))
        pieces = [X[rows[some][::step]] for some in qt.batches(len(rows), budget=256 * step)]
        costs = qt.parallel_map(functools.partial(self.weighting.costs, self.X), pieces)
        ends = np.concatenate(costs).clip(1).repeat(step)[: len(rows)].cumsum()
        total, width = ends[-1], 2 + self.sample.Y.shape[1] + len(self.columns) * self.degree
        pairs = max(total * width / (2 * BATCH_NUMBERS), min(total / PAIR_ROWS, FEW_PAIRS))
        n_batches = 2 * math.ceil(pairs) if total > PAIR_ROWS // 16 else 1
        return np.split(rows, np.flatnonzero(np.diff((ends - 1) * n_batches // total)) + 1)

    def _fit_batch(self, task: tuple[qt.Matrix, qt.Indices]) -> qt.Region:
        """Return the (L, k) regions at (k, p) points, which are the given rows of the query."""
        at, rows = task
        windows, wider = self.weigh(at), self.weighting.widened()
        if self.leave_out:
            pair = np.array([windows.indices, rows.repeat(np.diff(windows.indptr))])
            units = pair if self.sample.groups is None else self.sample.groups[pair]
            windows = _without(windows, units[0] == units[1])
        sizes = _sizes(windows, self.rows_needed)
        failed = sizes < self.rows_needed
        if failed.any() and wider is None:
            i = np.flatnonzero(failed)[rows[failed].argmin()]
            cause = f"it holds {sizes[i]} rows, and {self.rows_needed} are needed."
            raise self._refusal(int(rows[i]), cause)
        regions: list[qt.Region] = []
        while not failed.all() and not regions:
            rest = np.flatnonzero(~failed)
            try:
                regions.append(self._fit(windows[rest] if failed.any() else windows, at[rest]))
            except qt.WindowError as error:
                if wider is None or not error.rows:
                    raise self._refusal(rows[rest[error.rows or 0]].min(), str(error)) from error
                failed[rest[error.rows]] = True
        if wider is not None and regions and (long := self._too_long(regions[0])).any():
            failed[rest[long]], regions[0] = True, regions[0].take(row=np.flatnonzero(~long))
        if wider is None or not failed.any():
            return regions[0]
        again, retry = np.flatnonzero(failed), attrs.evolve(self, weighting=wider)
        for some in qt.batches(len(again), int(wider.costs(self.X, at[again]).max())):
            regions.append(retry._fit_batch((at[again[some]], rows[again[some]])))
        return qt.Region.concatenate(regions).take(row=failed.argsort(kind="stable").argsort())

    def _require_rows(self, window: Any) -> None:
        if (size := _sizes(window, self.rows_needed)[0]) < self.rows_needed:
            raise ValueError(f"it holds {size} rows, and {self.rows_needed} are needed.")

    def _too_long(self, region: qt.Region) -> qt.Mask:
        if not self.adaptive or self.estimator.covers != "exactly":
            return np.zeros(region.shape[1], dtype=bool)
        lower, upper = region.bounds()
        return np.asarray((upper - lower > LONGEST * self._ranges).any(axis=(0, 2)))

    @functools.cached_property
    def _ranges(self) -> qt.Vector:
        return np.ptp(self.sample.Y, axis=0)

    def _fit(self, windows: Any, at: qt.Matrix) -> qt.Region:
        prepared, at = self._prepared(windows, at), at[:, self.columns]
        return self.estimator.fit_local(*prepared, at, self.levels, self.degree)

    def _prepared(self, windows: Any, at: qt.Matrix) -> tuple[qt.Sample, Any]:
        """Return the sample and the windows that the estimator sees at (k, p) points."""
        windows = copy.copy(windows)
        windows.data = windows.data * self.sample.weights.take(windows.indices)
        own_offsets = self.degree and type(self.weighting).offsets is not qt.Weighting.offsets
        if self._jitter is None and not own_offsets:
            return self.sample, windows
        rows, firsts, sizes = windows.indices, windows.indptr[:-1], np.diff(windows.indptr)
        X, Y = self.sample.X[rows], self.sample.Y[rows]
        moved = np.full(len(rows), bool(own_offsets))
        if own_offsets:
            points = at.repeat(sizes, axis=0)
            X = (points + self._offsets(self.X[rows], points))[:, self.columns]
        if self._jitter is not None:
            # The region is then thin along the responses that are constant in its window.
            constant = np.minimum.reduceat(Y, firsts) == np.maximum.reduceat(Y, firsts)
            Y += self._jitter[rows] * constant.repeat(sizes, axis=0)
            moved |= constant.any(axis=1).repeat(sizes)
        return _with_moved_rows(self.sample, windows, moved, X, Y)

    def _offsets(self, X: qt.Matrix, at: qt.Matrix) -> qt.Matrix:
        offsets = np.asarray(self.weighting.offsets(X, at), dtype=float)
        if offsets.shape != X.shape or not np.isfinite(offsets).all():
            name = type(self.weighting).__name__
            raise ValueError(f"{name}.offsets must give finite numbers of the shape {X.shape}.")
        return offsets

    @functools.cached_property
    def _jitter(self) -> qt.Matrix | None:
        """Noise for each row, if so many share a response's value that they could fill a window."""
        if not self.adaptive:
            return None
        ordered, run = np.sort(self.sample.Y, axis=0), self.rows_needed - 1
        if (ordered[run:] != ordered[:-run]).all():
            return None
        scales = JITTER * np.sqrt(self.sample.moments[1].diagonal())
        return qt.random_stream(0).normal(scale=scales, size=self.sample.Y.shape)

    def _fit_everything(self, at: qt.Matrix) -> qt.Region:
        return self._fit(sparse.csr_array(np.ones((1, len(self.sample.Y)))), at)

    def _refusal(self, row: int, cause: str) -> qt.WindowError:
        message = (
            f"The window of query row {row} cannot be fitted with {self.weighting!r}: {cause} "
            'Use a wider bandwidth, "auto" or KNearest().'
        )
        return qt.WindowError(message, [int(row)])


def fits_in_batches(estimator: qt.Estimator) -> bool:
    """Tell whether an estimator has a `fit_local` of its own."""
    return type(estimator).fit_local is not qt.Estimator.fit_local


def _with_moved_rows(
    sample: qt.Sample, windows: Any, moved: qt.Mask, X: qt.Matrix, Y: qt.Matrix
) -> tuple[qt.Sample, Any]:
    """Give the `moved` entries of the windows new values; `X` and `Y` have a row for each entry."""
    if not moved.any():
        return sample, windows
    # The moved rows follow the sample's own, and have no weight outside their windows.
    X, n = np.vstack([sample.X, X[moved]]), len(sample.Y)
    weights = np.pad(sample.weights, (0, len(X) - n))
    rows = np.where(moved, n - 1 + moved.cumsum(), windows.indices)
    longer = qt.Sample(X, np.vstack([sample.Y, Y[moved]]), weights, sample.names)
    return longer, sparse.csr_array(
        (windows.data, rows, windows.indptr), (windows.shape[0], len(X))
    )


def _without(windows: Any, dropped: qt.Mask) -> Any:
    """Return a copy of a CSR array that lacks some of its entries."""
    starts = windows.indptr - np.flatnonzero(dropped).searchsorted(windows.indptr)
    arrays = windows.data[~dropped], windows.indices[~dropped], starts.astype(windows.indptr.dtype)
    return sparse.csr_array(arrays, shape=windows.shape)


def _sizes(windows: Any, needed: int) -> qt.Indices:
    """Return the number of rows that count in each window; exact where it is under `needed`."""
    sizes, data = np.diff(windows.indptr), windows.data
    firsts = windows.indptr[:-1][filled := sizes > 0]
    largest, totals = np.maximum.reduceat(data, firsts), np.add.reduceat(data, firsts)
    if (totals < largest * (needed + NEGLIGIBLE * sizes[filled])).any():
        sizes[filled] = np.add.reduceat(data >= NEGLIGIBLE * largest.repeat(sizes[filled]), firsts)
    return sizes
