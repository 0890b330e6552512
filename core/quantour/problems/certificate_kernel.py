"""Lower bounds on the optimum, from a solver's dual values."""

import numpy as np
from numpy import uintp

from quantour import kernels
from quantour.arrays import Indices, Matrix, Vector
from quantour.runtime.compiled import compiled


@compiled(inline="always")
def _balance(F: Matrix, w: Vector, low: int, level: float, v: Vector, pull: Vector) -> float:
    """Move v so that F v = pull, and return the factor <= 1 that brings it within its limits.

    Rows move in proportion to their room, so those on the contour take up the error.
    """
    room, move, error = np.empty(len(v)), np.empty(len(v)), np.empty(len(F))
    excess = 1.0
    for _ in range(4):
        for i in range(uintp(len(v))):
            weight = w[i + uintp(low)]
            v[i] = min(max(v[i], weight * (level - 1)), weight * level)
            room[i] = min(weight * level - v[i], v[i] - weight * (level - 1)) + 1e-13 * weight
        gram = np.zeros((len(F), len(F)))
        kernels.add_gram(gram, F, F, room, low, low + len(v))
        kernels.cholesky(gram)
        kernels.project(error, F, v, low)
        worst, excess = 0.0, 1.0
        for a in range(len(F)):
            error[a] -= pull[a]
            worst = max(worst, abs(error[a]))
        kernels.cholesky_solve(gram, error)
        kernels.combine(move, F, error, low)
        for i in range(uintp(len(v))):
            v[i] -= room[i] * move[i]
            reach = max(v[i] * (1 / level), v[i] * (1 / (level - 1)))
            if reach > excess * w[i + uintp(low)]:
                excess = reach / w[i + uintp(low)]
        if excess < 1 + 1e-10 and worst < 1e-9:
            break
    return 1 / excess


@compiled(inline="always")
def _support(
    E: Matrix, metric: Matrix, A: Vector, L: Matrix, theta: Vector, gradient: Vector
) -> tuple[float, float]:
    """Bound gradient'θ from below over all normalised A(θ), tightly if the best is near A = L L'.

    For any S ⪰ 0 with tr(Eₐ S) = gradientₐ, tr(S A) is at least m (det S)^(1/m) under the
    determinant. Under the inverse trace it is at least the squared nuclear norm of W^½ S^½, over m,
    and that norm is at least tr(S^½ N^½' A), where N = A⁻¹ W A⁻¹ and the roots are Cholesky's.

    Also returns how far the S that was found is from meeting these conditions, in the same units.
    """
    m = len(L)
    inverse, N, S = np.empty(m * m), np.empty(m * m), np.empty(m * m)
    kernels.normal(L, metric, inverse, N)
    # S is near a multiple of N. That may be all but singular, so the rest is sought along N + A⁻¹.
    along = np.empty(m * m)
    for a in range(m * m):
        along[a] = N[a] + inverse[a]
    curvature, root = np.zeros((len(E), len(E))), np.empty((m, m))
    images = kernels.add_curvature(curvature, E, inverse, along, 1.0)
    kernels.cholesky(curvature)
    weights = np.empty(len(E))
    kernels.project(weights, E, N, 0)
    slope = normal_slope = 0.0
    for a in range(len(E)):
        slope, normal_slope = slope + gradient[a] * theta[a], normal_slope + weights[a] * theta[a]
    multiple = slope / normal_slope
    for a in range(len(E)):
        weights[a] = gradient[a] - multiple * weights[a]
    kernels.cholesky_solve(curvature, weights)
    kernels.combine(S, images, weights, 0)
    size = 0.0
    for a in range(m):
        for b in range(a + 1):
            S[a * m + b] = (S[a * m + b] + S[b * m + a]) / 2 + multiple * N[a * m + b]
            S[b * m + a] = S[a * m + b]
        for b in range(m):
            size += A[a * m + b] * along[a * m + b]
    kernels.project(weights, E, S, 0)
    mismatch = 0.0
    for a in range(len(E)):
        mismatch += abs((weights[a] - gradient[a]) * theta[a])
    # Where the normalisation is slack, S is singular, and the solver's error may tip it over.
    shift = 0.0
    while not kernels.factor(root, S, shift, along) and shift < 1:
        shift = max(4 * shift, 1e-14)
    kernels.factor(L, N, 0.0, N)
    mean_log = trace = 0.0
    for a in range(m):
        mean_log += 2 * np.log(root[a, a]) / m
        for b in range(m):
            for c in range(min(a, b) + 1):
                trace += root[a, c] * L[b, c] * A[a * m + b] * (L[c, c] < kernels.LOST_PIVOT)
    bound = trace**2 / m if len(metric) else m * np.exp(mean_log)
    return bound, mismatch + (shift * size if shift < 1 else np.inf)


@compiled(inline="always")
def _lift(residual: Vector, w: Vector, low: int, level: float, near: float) -> float:
    """Return how far the contour must move to hold the rows on it, and `level` of the weight."""
    lift = 0.0
    for i in range(len(residual)):
        if lift < residual[i] <= near:
            lift = residual[i]
    for _ in range(1000):
        held, nearest = 0.0, np.inf
        for i in range(uintp(len(residual))):
            held += w[i + uintp(low)] * (residual[i] <= lift)
        if held >= level - 1e-12:
            break
        for i in range(len(residual)):
            if lift < residual[i] < nearest:
                nearest = residual[i]
        lift = nearest
    return lift


@compiled
def certify(
    F: Matrix,
    w: Vector,
    offsets: Indices,
    levels: Vector,
    E: Matrix,
    metric: Matrix,
    thetas: Matrix,
    duals: Vector,
    pulls: Matrix,
    has_cones: bool,
    rescale: bool,
    out: Matrix,
) -> None:
    """Set out[:, j] to problem j's loss, support, dual infeasibility, shrinkage and lift.

    `pulls` are the further cones' shares of the gradient. In place, θ is scaled onto the
    normalisation (if `rescale`, or if it falls short) and the duals are made feasible, last by the
    shrinkage, which the support and the cones' multipliers must then share.
    """
    kernels.short_loops()
    m, n_shape = int(E.shape[1] ** 0.5 + 0.5), len(E)
    A, L, gradient = np.empty(m * m), np.empty((m, m)), np.empty(len(F))
    for j in range(len(levels)):
        low, level, theta = offsets[j], levels[j], thetas[j]
        v, residual = duals[low : offsets[j + 1]], np.empty(offsets[j + 1] - low)
        kernels.combine(A, E, theta, 0)
        if not kernels.factor(L, A, 0.0, A):
            continue
        excess = kernels.normal(L, metric, np.empty(m * m), np.empty(m * m))
        if rescale or excess < 1:
            for a in range(len(F)):
                theta[a] /= excess
            kernels.combine(A, E, theta, 0)
            kernels.factor(L, A, 0.0, A)
        kernels.combine(residual, F, theta, low)
        loss = 0.0
        for i in range(uintp(len(v))):
            loss += w[i + uintp(low)] * residual[i] * (level - (residual[i] < 0))
        shrink = _balance(F[n_shape:], w, low, level, v, pulls[j, n_shape:])
        kernels.project(gradient, F, v, low)
        # An imbalance counts over the distance that a better θ may lie away, and not only at this
        # one, which a solver may have left at 0. The loss bounds that distance if no cone pulls.
        distance, unbalanced = loss / min(level, 1 - level), 0.0
        for a in range(len(F)):
            gradient[a] -= pulls[j, a]
            if a < n_shape:
                distance = max(distance, abs(theta[a]) * has_cones)
            else:
                unbalanced += abs(gradient[a]) * (abs(theta[a]) + distance)
        for i in range(uintp(len(v))):
            v[i] *= shrink
        support, infeasibility = _support(E, metric, A, L, theta, gradient)
        out[0, j], out[1, j], out[2, j] = loss, support, infeasibility + unbalanced
        out[3, j], out[4, j] = shrink, _lift(residual, w, low, level, 1e-7 * loss)
