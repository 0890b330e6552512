"""Refusing data that lie on one quadric, where ever thinner ellipsoids fit ever better."""

import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.equalities import definite_member
from quantour_plugins.estimators.elliptical.frame import Frame


def require_minimiser(frame: Frame, design: qt.Design, names: qt.Names) -> None:
    """Raise if some A ⪰ 0, other than 0, lets every residual vanish."""
    n_rows = len(design.weights)
    some = slice(0, n_rows, max(1, n_rows // (8 * design.n_parameters)))
    if _flat_matrices(design, [some]) is None:
        return
    flat = _flat_matrices(design, qt.batches(n_rows, len(design.pairs)))
    if flat is None:
        return
    spreads = np.linalg.norm(np.linalg.inv(frame.transform), axis=1)
    involvement = np.abs(frame.user_matrix(flat) * spreads * spreads[:, None]).max(axis=(0, 1))
    involved = [name for name, x in zip(names, involvement / involvement.max()) if x > 1e-5]  # noqa: B905
    raise ValueError(
        f"The rows lie on one quadric in Y columns {involved}, as when a column takes only two "
        "values, is the square of another, or follows from X, so no ellipsoid is best. "
        "Drop such a column."
    )


def _flat_matrices(design: qt.Design, blocks: list[slice]) -> qt.Array | None:
    """Return a basis of the A for which all these rows' residuals vanish, if one is ⪰ 0."""
    gram = np.zeros((design.n_parameters,) * 2)
    for rows in blocks:
        # Rows of unit length, so that an outlier cannot drown the others.
        columns = design.columns[:, rows]
        columns = columns / np.sqrt(np.einsum("ij,ij->j", columns, columns))
        features = columns[design.pairs[:, 0]] * columns[design.pairs[:, 1]]
        features = features if design.basis is None else design.basis @ features
        gram += features @ features.T
    scales = np.sqrt(gram.diagonal()) + 1e-150
    values, vectors = np.linalg.eigh(gram / scales / scales[:, None])
    if values[0] > 1e-14 * len(values):
        return None
    matrices = design.space.matrices
    n_shape, m, _ = matrices.shape
    shapes = vectors[:n_shape, values <= 1e-14 * len(values)]
    directions, sizes, _ = np.linalg.svd(shapes, full_matrices=False)
    flat = np.tensordot(directions[:, sizes > 1e-4].T / scales[:n_shape], matrices, 1)
    if not len(flat):
        return None
    # A subspace holds no A ⪰ 0 but 0 exactly if its complement holds a definite matrix.
    others = np.linalg.svd(flat.reshape(len(flat), -1)).Vh[len(flat) :].reshape(-1, m, m)
    _, sizes, symmetric = np.linalg.svd(
        (others + others.mT).reshape(-1, m * m), full_matrices=False
    )
    witness = definite_member(symmetric[sizes > 1].reshape(-1, m, m), np.eye(m))
    if witness is not None:
        roots = np.linalg.eigvalsh(witness)
        if roots[0] > 1e-5 * roots[-1]:
            return None
    return flat
