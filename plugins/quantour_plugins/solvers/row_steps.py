"""The interior-point method's passes over the rows; see `interior_point` for the symbols.

With D = 1 / (p/s + q/z) and complementarity targets cp and cq, a change Δθ implies

    Δv = D (F'Δθ - cp/s + cq/z),    Δp = (cp + p Δv) / s,    Δq = (cq - q Δv) / z,

and Δz = -Δs = Δv. These loops assume finite numbers, which lets their maxima vectorise.
"""

import quantour as qt

# The rows of the state. MOVE holds F'Δθ, and F times RHS is the rows' share of Newton's equation.
P, Q, S, Z, OVER_S, OVER_Z, D, DP, DQ, DV, MOVE, RHS, SHARE = range(13)
N_ROWS = 13

row_pass = qt.compiled(fastmath=True)


@row_pass
def begin(x: qt.Matrix, level: float) -> float:
    """Split the residuals in MOVE into a point on the central path, and return their loss.

    The path gives far rows, merged ones above all, a larger SHARE of the gap. Otherwise they start
    so near their bounds that they block every step.
    """
    n, loss, size = x.shape[1], 0.0, 0.0
    for i in range(n):
        loss += x[MOVE, i] * (level - (x[MOVE, i] < 0))
        size += abs(x[MOVE, i])
    for i in range(n):
        r = x[MOVE, i]
        product = 5 * loss / n + 0.4 * abs(r)
        x[SHARE, i] = product / (10 * loss + 0.8 * size)
        root = (r * r / 4 + product**2) ** 0.5 + abs(r) / 2
        large, small = product + root, product + product**2 / root
        p, q = (large, small) if r > 0 else (small, large)
        x[P, i], x[Q, i], x[S, i], x[Z, i] = p, q, product / p, product / q
    return loss


@row_pass
def prepare(x: qt.Matrix, level: float) -> tuple[float, float]:
    """Set up the predictor, whose targets are -ps and -qz; return the gap and the loss."""
    gap = loss = 0.0
    for i in range(x.shape[1]):
        p, q, s, z = x[P, i], x[Q, i], x[S, i], x[Z, i]
        across = p * z + q * s
        over = 1 / (s * z * across)
        x[OVER_S, i], x[OVER_Z, i] = z * across * over, s * across * over
        x[D, i] = d = (s * z) ** 2 * over
        x[RHS, i] = d * (q - p) + s - level
        gap += p * s + q * z
        loss += p * level + q * (1 - level)
    return gap, loss


@row_pass
def predict(x: qt.Matrix) -> tuple[float, float]:
    """Return the predictor's longest step, and the gap's coefficient of that step squared."""
    strain, curve = 1.0, 0.0
    for i in range(x.shape[1]):
        p, q = x[P, i], x[Q, i]
        dv = x[D, i] * (x[MOVE, i] + p - q)
        a, b = dv * x[OVER_S, i], dv * x[OVER_Z, i]
        most = max(max(a, 1 - a), max(-b, 1 + b))
        strain = most if most > strain else strain
        x[DP, i], x[DQ, i] = dp, dq = p * (a - 1) * dv, q * (1 + b) * dv
        curve -= dp + dq
    return 1 / strain, curve


@row_pass
def aim(x: qt.Matrix, level: float, gap: float, trust: float) -> None:
    """Set up the corrector, towards this gap, with some trust in the second-order terms."""
    for i in range(x.shape[1]):
        dp = (gap * x[SHARE, i] + trust * x[DP, i]) * x[OVER_S, i] - x[P, i]
        dq = (gap * x[SHARE, i] + trust * x[DQ, i]) * x[OVER_Z, i] - x[Q, i]
        x[RHS, i] = x[D, i] * (dp - dq) + x[S, i] - level
        x[DP, i], x[DQ, i] = dp, dq


@row_pass
def correct(x: qt.Matrix) -> tuple[float, float]:
    """Complete the corrector, and return the longest primal and dual steps along it."""
    primal = dual = 1e-9
    for i in range(x.shape[1]):
        p, q = x[P, i], x[Q, i]
        dv = x[D, i] * (x[MOVE, i] - x[DP, i] + x[DQ, i])
        a, b = dv * x[OVER_S, i], dv * x[OVER_Z, i]
        dp, dq = x[DP, i] + p * a, x[DQ, i] - q * b
        x[DP, i], x[DQ, i], x[DV, i] = dp, dq, dv
        most = max(-dp * q, -dq * p) / (p * q)
        primal = most if most > primal else primal
        most = max(a, -b)
        dual = most if most > dual else dual
    return 1 / primal, 1 / dual


@row_pass
def advance(x: qt.Matrix, primal: float, dual: float) -> None:
    """Take the steps."""
    for i in range(x.shape[1]):
        x[P, i] += primal * x[DP, i]
        x[Q, i] += primal * x[DQ, i]
        x[S, i] -= dual * x[DV, i]
        x[Z, i] += dual * x[DV, i]
