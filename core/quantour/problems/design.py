"""A check-loss fit to all the rows, before they are reduced to what a solver must see."""

from typing import Any

import attrs
import numpy as np

from quantour.arrays import Indices, Matrix, Vector
from quantour.interfaces.problem import ParameterSpace
from quantour.runtime.batches import batches


@attrs.frozen(eq=False)
class Design:
    """Features that are combinations of products of two columns, and so need not be stored.

    Attributes
    ----------
    columns : (q, n) array
        Standardised data, transposed, with a row of ones; see `stack_columns`.
    weights : (n,) array
        Positive, on any scale.
    windows : (k + 1,) array of int
        Rows windows[i]:windows[i + 1] are fitted on their own. A global fit has ``[0, n]``.
    pairs : (t, 2) array of int
        Monomial j is the product of the two columns pairs[j].
    basis : (d, t) array or None
        Each feature as a combination of the monomials; None if they are the features.
    """

    columns: Matrix
    weights: Vector
    windows: Indices
    pairs: Indices
    basis: Matrix | None
    space: ParameterSpace

    @property
    def n_parameters(self) -> int:
        return len(self.pairs if self.basis is None else self.basis)

    def coefficients(self, parameters: Matrix) -> Matrix:
        """Turn the features' coefficients into the monomials'."""
        return parameters if self.basis is None else parameters @ self.basis


def stack_columns(*tables: tuple[Matrix, Any, Matrix]) -> Matrix:
    """Return a row of ones above each ``transform @ (table - center).T``, in bounded memory.

    Each argument is (table, center, transform), of shapes (n, p), (p,) or (n, p), and (r, p).
    """
    n_rows = len(tables[0][0])
    columns = np.empty((1 + sum(len(transform) for *_, transform in tables), n_rows))
    columns[0], first = 1, 1
    for table, center, transform in tables:
        for rows in batches(n_rows, table.shape[1], budget=2**15) if len(transform) else ():
            origin = center[:, None] if center.ndim == 1 else center[rows].T
            block = np.subtract(table[rows].T, origin, order="C")
            np.matmul(transform, block, out=columns[first : first + len(transform), rows])
        first += len(transform)
    return columns
