"""Reading a bandwidth that the user gave for their own columns."""

from typing import Any

import numpy as np

import quantour as qt


def inverse_bandwidth(bandwidth: Any, p: int, covariates: qt.Covariates | None) -> qt.Matrix:
    """Return H⁻¹ for the p columns that estimators see: dummies share their column's bandwidth."""
    names = tuple(range(p)) if covariates is None else covariates.names
    sources = np.arange(p) if covariates is None else covariates.sources
    values = _as_array(bandwidth, names)
    if values.ndim < 2:
        if not (values > 0).all():
            raise ValueError(f"bandwidth must be positive; got {bandwidth!r}.")
        return np.diag(1 / np.broadcast_to(values, len(names))[sources])
    _require_definite(values)
    alone = np.bincount(sources)[sources] == 1
    matrix = values[np.ix_(sources, sources)] * (np.outer(alone, alone) | np.eye(p, dtype=bool))
    return np.linalg.inv(matrix)


def _as_array(bandwidth: Any, names: qt.Names) -> qt.Array:
    values = bandwidth
    if hasattr(bandwidth, "keys") and np.ndim(bandwidth) < 2:
        given = {qt.column_position(key, names, "bandwidth"): h for key, h in bandwidth.items()}
        if missing := [name for j, name in enumerate(names) if j not in given]:
            raise ValueError(f"bandwidth lacks the columns {missing}; inf ignores a column.")
        values = [given[j] for j in range(len(names))]
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        array = np.zeros((0, 0, 0))
    if array.shape not in ((), (len(names),), (len(names),) * 2):
        raise ValueError(
            f"bandwidth must be 'auto', a number, one number for each of the {len(names)} columns "
            f"of X, or a {len(names)} × {len(names)} matrix; got {bandwidth!r}."
        )
    return array


def _require_definite(matrix: qt.Matrix) -> None:
    if np.isfinite(matrix).all() and (matrix.diagonal() > 0).all():
        scales = np.sqrt(matrix.diagonal())
        balanced = matrix / scales / scales[:, None]
        if np.allclose(balanced, balanced.T) and np.linalg.eigvalsh(balanced)[0] > 1e-12:
            return
    raise ValueError(
        f"A bandwidth matrix must be symmetric and positive definite; got {matrix.tolist()}."
    )
