"""Mehrotra's predictor-corrector method for the check loss.

The loss is positively homogeneous, so the normalisation can be a penalty: minimise the loss plus
-μ log det A, or μ tr(W A⁻¹), for a fixed μ, and let the caller rescale. With rows scaled by their
weights, and duals v = level - s, the optimum has

    F'θ = p - q,    s + z = 1,    F v = E S,    S = μ N(A),    p s = q z = 0,

where p, q, s, z >= 0 and N is the gradient of the normalisation. S is a variable of its own, since
with μ N(A) in its place the iteration can stall. The inverse trace hardly guards the directions in
which W is small, so it is joined by a barrier -ν log det A, where ν vanishes with the gap.
"""

import numpy as np
from numpy import uintp

import quantour as qt
from quantour import kernels
from quantour_plugins.solvers import row_steps as rows


@qt.compiled(inline="always")
def _newton(step: qt.Vector, F: qt.Matrix, x: qt.Matrix, L: qt.Matrix, push: qt.Vector) -> None:
    """Solve for Δθ, where `push` is the normalisation's share of the right-hand side."""
    kernels.project(step, F, x[rows.RHS], 0)
    for a in range(len(push)):
        step[a] += push[a]
    kernels.cholesky_solve(L, step)
    kernels.combine(x[rows.MOVE], F, step, 0)


@qt.compiled
def solve_batch(
    columns: qt.Matrix,
    weights: qt.Vector,
    offsets: qt.Indices,
    levels: qt.Vector,
    E: qt.Matrix,
    metric: qt.Matrix,
    tolerance: float,
    limit: int,
    thetas: qt.Matrix,
    duals: qt.Vector,
    iterations: qt.Indices,
    stop: qt.Mask,
) -> None:
    """Solve each problem from its row of `thetas`, and write the answers in place."""
    kernels.short_loops()
    d, size = len(columns), E.shape[1]
    m, order = int(size**0.5 + 0.5), 2.0 if len(metric) else 1.0
    A, dA, S, dS = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    inverse, N, push, step = np.empty(size), np.empty(size), np.empty(len(E)), np.empty(d)
    root, system = np.empty((m, m)), np.empty((d, d))
    for j in range(len(levels)):
        low, n, level, theta = uintp(offsets[j]), offsets[j + 1] - offsets[j], levels[j], thetas[j]
        # Rows of zeros change nothing, and leave the vectorised loops no remainder.
        given, n = uintp(n), (n + 15) // 16 * 16
        F, x = kernels.aligned(d, n), kernels.aligned(rows.N_ROWS, n)
        for a in range(d):
            for i in range(given):
                F[a, i] = columns[a, low + i] * weights[low + i]
        kernels.combine(x[rows.MOVE], F, theta, 0)
        start_loss, mu, infeasible = rows.begin(x, level), 0.0, 1.0
        for iteration in range(limit + 1):
            if stop[0]:
                return
            iterations[j] = iteration
            gap, loss = rows.prepare(x, level)
            kernels.combine(A, E, theta, 0)
            kernels.factor(root, A, 0.0, A)
            excess = kernels.normal(root, metric, inverse, N)
            if iteration == 0:
                mu = start_loss / m * (excess if len(metric) else 1.0)
            # How far S is from μ N, as the norm of A (S - μ N); it enters the gap squared.
            barrier = gap / n if len(metric) else 0.0
            for a in range(size):
                N[a] = mu * N[a] + barrier * inverse[a]
                S[a] = S[a] if iteration else N[a]
                dS[a] = N[a] - S[a]
            kernels.multiply(dA, A, dS, m)
            skew = 0.0
            for a in range(m):
                for b in range(m):
                    skew += dA[a * m + b] * dA[b * m + a] / loss**2
            done = gap < tolerance * loss and infeasible < 100 * tolerance and skew < tolerance**1.3
            if done or iteration == limit or not (start_loss > 0 and gap > 1e-16 * loss):
                break

            for a in range(d):
                for b in range(d):
                    system[a, b] = 0.0
            kernels.add_gram(system, F, F, x[rows.D], 0, n)
            images = kernels.add_curvature(system, E, inverse, S, order)
            kernels.cholesky(system)
            kernels.project(push, E, N, 0)
            _newton(step, F, x, system, push)
            reach, curve = rows.predict(x)
            shrink = max(1 - reach + reach**2 * curve / gap, 0.0) ** 3
            if barrier:
                # Rows that ran ahead of the matrices would leave them no room to follow.
                shrink = max(shrink, min(0.9, abs(skew) ** 0.5 * loss / gap))
                for a in range(size):
                    N[a] -= (1 - shrink) * barrier * inverse[a]
                    dS[a] = N[a] - S[a]
                kernels.project(push, E, N, 0)
            rows.aim(x, level, shrink * gap, min(1.0, 2 * reach))
            _newton(step, F, x, system, push)

            primal, dual = rows.correct(x)
            kernels.combine(dA, E, step, 0)
            kernels.combine(inverse, images, step, 0)
            for a in range(m):
                for b in range(m):
                    dS[a * m + b] -= order * (inverse[a * m + b] + inverse[b * m + a]) / 2
            # A short step means poor centring, which going right up to a bound would worsen.
            fraction = 0.9 + 0.098 * min(1.0, primal, dual)
            primal, dual = min(1.0, fraction * primal), min(1.0, fraction * dual)
            while primal > 1e-9 and not kernels.factor(root, A, primal / 0.9, dA):
                primal *= 0.7
            while dual > 1e-9 and not kernels.factor(root, S, dual / 0.9, dS):
                dual *= 0.7
            primal, dual = min(primal, 3 * dual), min(dual, 3 * primal)
            if not primal > 1e-9:
                break
            rows.advance(x, primal, dual)
            infeasible *= 1 - dual
            for a in range(d):
                theta[a] += primal * step[a]
            for a in range(size):
                S[a] += dual * dS[a]
        for i in range(given):
            duals[low + i] = (level - x[rows.S, i]) * weights[low + i]
