"""Refusing constraints that the normalisation leaves a single matrix, as it does tr A = m."""

import functools

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.equalities import null_space

TOLERANCE = 1e-6


@functools.lru_cache(maxsize=16)
def require_choice_of_shape(system: qt.ConstraintSystem) -> None:
    """Raise if the cones merely touch the normalised matrices, which are strictly convex.

    They do if 1 is the least factor s on the cones' constants that a normalised matrix can meet.
    """
    sources = list(dict.fromkeys(cone.source for cone in system.cones if cone.constant.any()))
    if not sources:
        return
    m, n_shape = system.n_outputs, system.n_outputs * (system.n_outputs + 1) // 2
    cones = [
        attrs.evolve(c, matrix=np.c_[c.matrix, c.constant.ravel()], constant=0 * c.constant)
        for c in system.cones
    ]
    s = np.eye(cones[0].matrix.shape[1])[-1:]
    free = null_space(np.vstack([0 * s, *(c.matrix for c in cones if c.cone is qt.Zero)]))[0]
    if np.linalg.matrix_rank(free[:, :n_shape]) < 2:  # The equalities were meant to fix the shape.
        return
    cones.append(qt.AffineCone(qt.Nonnegative, s, np.array([-0.5]), sources[0]))
    matrices = system.symmetric(np.eye(n_shape))
    identity = np.trace(matrices, axis1=1, axis2=2)
    metric = np.eye(m) if "c4" in system.normalisations.values() else None
    space = qt.ParameterSpace(matrices, identity, metric, tuple(cones))
    problem = qt.Problem(s, np.ones(1), 0.5, space, np.r_[identity, s[0, n_shape:]])
    if abs(qt.choose_solver("auto", space).solve(problem).parameters[-1] - 1) < TOLERANCE:
        raise ValueError(
            f"The constraints {sources} and the normalisation {list(system.normalisations)} leave "
            "only one matrix A, whatever the data. The normalisation already fixes the scale of A, "
            "so write the constraints without constants."
        )
