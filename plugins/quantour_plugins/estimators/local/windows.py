"""Fitting one batch of windows: weighing the rows, and widening or refusing what fails."""

from typing import Any

import attrs
import numpy as np
from scipy import sparse

import quantour as qt

# A row with less than this share of its window's largest weight does not count towards its size.
NEGLIGIBLE = 1e-4
REHEARSAL_ROWS = 200


@attrs.frozen(eq=False)
class LocalFits:
    """Everything that a worker needs to answer query points.

    The weighting sees all of `X`. The estimator sees `sample`, which has only these `columns`.
    """

    estimator: qt.Estimator
    weighting: qt.Weighting
    X: qt.Matrix
    sample: qt.Sample
    columns: qt.Indices
    levels: qt.Vector
    degree: int

    @property
    def rows_needed(self) -> int:
        """The fewest rows that a window can be fitted from."""
        p, m = self.sample.X.shape[1], self.sample.Y.shape[1]
        return self.estimator.rows_needed(m, p * self.degree)

    def rehearse(self) -> None:
        """Fit one window, so that wrong settings and hopeless data are refused at once."""
        n = len(self.sample.Y)
        stride = max(1, n // max(REHEARSAL_ROWS, 2 * self.rows_needed))
        trial = attrs.evolve(self, sample=self.sample.take(np.arange(0, n, stride)))
        try:
            trial._fit(trial._everything(), self.X[:1])
        except qt.WindowError:
            self._fit(self._everything(), self.X[:1])

    def regions(self, task: tuple[qt.Matrix, qt.Indices]) -> qt.Region:
        """Return the (L, k) regions at (k, p) points, which are the given rows of the query."""
        at, query_rows = task
        if not at.shape[1]:
            return self._fit(self._everything(), at)
        windows = self._weigh(at)
        sizes, wider = _sizes(windows, self.rows_needed), self.weighting.widened()
        failed = sizes < self.rows_needed
        if failed.any() and wider is None:
            i = failed.argmax()
            cause = f"it holds {sizes[i]} rows, and {self.rows_needed} are needed."
            raise self._refusal(query_rows[i], cause)
        windows.data *= self.sample.weights.take(windows.indices)
        regions: list[qt.Region] = []
        while not failed.all() and not regions:
            rest = np.flatnonzero(~failed)
            try:
                regions.append(self._fit(windows[rest] if failed.any() else windows, at[rest]))
            except qt.WindowError as error:
                if wider is None or not error.rows:
                    first = rest[min(error.rows, default=0)]
                    raise self._refusal(query_rows[first], str(error)) from error
                failed[rest[error.rows]] = True
        if wider is None or not failed.any():
            return regions[0]
        again, retry = np.flatnonzero(failed), attrs.evolve(self, weighting=wider)
        for some in qt.batches(len(again), int(wider.costs(self.X, at[again]).max())):
            regions.append(retry.regions((at[again[some]], query_rows[again[some]])))
        return qt.Region.concatenate(regions).take(row=failed.argsort(kind="stable").argsort())

    def _fit(self, windows: Any, at: qt.Matrix) -> qt.Region:
        at = at[:, self.columns]
        return self.estimator.fit_local(self.sample, windows, at, self.levels, self.degree)

    def _everything(self) -> Any:
        return sparse.csr_array(self.sample.weights[None])

    def _weigh(self, at: qt.Matrix) -> Any:
        """Return the weighting's answer as a CSR array of our own, with positive entries."""
        weights, name = self.weighting.weights(self.X, at), type(self.weighting).__name__
        shape = len(at), len(self.sample.Y)
        if np.shape(weights) != shape:
            raise ValueError(f"{name}.weights gave the shape {np.shape(weights)}, not {shape}.")
        windows = sparse.csr_array(weights, dtype=float, copy=True)
        lowest, highest = windows.data.min(initial=1), windows.data.max(initial=1)
        if not 0 <= lowest <= highest < np.inf:
            raise ValueError(f"{name}.weights must be finite and not negative, but some are not.")
        if lowest == 0:
            windows.eliminate_zeros()
        return windows

    def _refusal(self, row: int, cause: str) -> ValueError:
        return ValueError(
            f"The window of query row {row} cannot be fitted with {self.weighting!r}: {cause} "
            'Use a wider bandwidth, "auto" or KNearest().'
        )


def _sizes(windows: Any, needed: int) -> qt.Indices:
    """Return the number of rows that count in each window; exact where it is under `needed`."""
    sizes = np.diff(windows.indptr)
    filled = np.flatnonzero(sizes)
    if len(filled):
        starts = windows.indptr[filled]
        largest = np.maximum.reduceat(windows.data, starts)
        doubtful = np.add.reduceat(windows.data, starts) < largest * (
            needed + NEGLIGIBLE * sizes[filled]
        )
        for i, top in zip(filled[doubtful], largest[doubtful], strict=True):
            weights = windows.data[windows.indptr[i] : windows.indptr[i + 1]]
            sizes[i] = np.count_nonzero(weights >= NEGLIGIBLE * top)
    return sizes
