"""Refusing data that lie on one quadric, where ever thinner ellipsoids fit ever better."""

import contextlib

import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.equalities import definite_member
from quantour_plugins.estimators.elliptical.frame import Frame


def refuse_two_values(sample: qt.Sample) -> None:
    """Raise if a response takes only two values, and so lies on a pair of parallel planes."""
    for name, column in zip(sample.names, sample.Y.T, strict=True):
        if len(set(column[:50].tolist())) <= 2 and len(np.unique(column)) == 2:
            raise ValueError(
                f"Y column {name!r} takes only two values, so the rows lie on one quadric and no "
                "ellipsoid is best. Make it a covariate, or drop it."
            )


def require_minimiser(frame: Frame, design: qt.Design, names: qt.Names) -> None:
    """Raise if some A ⪰ 0, other than 0, lets every residual vanish."""
    n_rows = len(design.weights)
    some = slice(0, n_rows, max(1, n_rows // (8 * design.n_parameters)))
    if _vanishing(design, [some]) is None:
        return
    thetas = _vanishing(design, qt.batches(n_rows, len(design.pairs)))
    if thetas is None:
        return
    # Each response's part in those quadrics, when it is measured in its own spread.
    coefficients, m = design.coefficients(thetas), len(names)
    linear = coefficients[:, None, m * (m + 1) // 2 :][..., :m]
    unit = frame.transform * np.linalg.norm(np.linalg.inv(frame.transform), axis=1)
    parts = np.abs(np.hstack([frame.quadratic(coefficients), linear]) @ unit).max(axis=(0, 1))
    involved = [names[j] for j in np.flatnonzero(parts > 1e-5 * parts.max())]
    raise ValueError(
        f"The rows lie on one quadric in Y columns {involved}, as when a column takes only two "
        "values, is the square of another, or follows from X, so no ellipsoid is best. "
        "Drop such a column."
    )


def _vanishing(design: qt.Design, blocks: list[slice]) -> qt.Matrix | None:
    """Return a basis of the θ with A ≠ 0 at which these residuals vanish, if one has A ⪰ 0."""
    gram = np.zeros((design.n_parameters,) * 2)
    for rows in blocks:
        # Rows of unit length, so that an outlier cannot drown the others.
        columns = design.columns[:, rows]
        columns = columns / np.sqrt(np.einsum("ij,ij->j", columns, columns))
        features = columns[design.pairs[:, 0]] * columns[design.pairs[:, 1]]
        features = features if design.basis is None else design.basis @ features
        gram += features @ features.T
    scales = np.sqrt(gram.diagonal()) + 1e-150
    gram, least = gram / scales / scales[:, None], 1e-14 * len(gram)
    with contextlib.suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(gram - least * np.eye(len(gram)))
        return None
    values, vectors = np.linalg.eigh(gram)
    matrices = design.space.matrices
    n_shape, m, _ = matrices.shape
    null = vectors[:, values <= max(least, values[0])].T
    mixing, sizes, _ = np.linalg.svd(null[:, :n_shape], full_matrices=False)
    thetas = mixing[:, sizes > 1e-4].T @ null / scales
    flat = np.tensordot(thetas[:, :n_shape], matrices, 1)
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
    return thetas
