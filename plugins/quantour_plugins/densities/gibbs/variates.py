"""Draws from the distributions that the conditionals need, and their small linear algebra."""

import math

import numpy as np

import quantour as qt
from quantour.kernels import cholesky, in_order, short_loops, unowned


@in_order
def draw_log_gamma(rng: np.random.Generator, shape: float) -> float:
    """Draw log G for G ~ Gamma(shape, 1). G itself underflows when the shape is small."""
    return math.log(rng.standard_gamma(shape + 1)) + math.log(1 - rng.random()) / shape


@in_order
def draw_gig(rng: np.random.Generator, p: float, a: float, b: float) -> float:
    """Draw from the generalised inverse Gaussian, with density ∝ x^(p-1) exp(-(ax + b/x) / 2).

    t = log(x / mode) has a concave log density. So it lies below 0 between two points where it has
    fallen by about 1, and below their chords beyond: an envelope that suits any parameters.
    """
    b = max(b, 1e-200)
    root = math.sqrt(p * p + a * b)
    mode = (p + root) / a if p > 0 else b / (root - p)
    up, down = a * mode / 2, b / mode / 2
    right, left = _reach(p, up, down), _reach(-p, down, up)
    right_fall, left_fall = _fall(p, up, down, right), _fall(p, up, down, -left)
    right_tail = math.exp(-right_fall) * right / right_fall
    left_tail = math.exp(-left_fall) * left / left_fall
    while True:
        t, envelope = rng.random() * (left_tail + left + right + right_tail) - left_tail - left, 0.0
        if t > right:
            envelope = right_fall - math.log(1 - rng.random())
            t = envelope * right / right_fall
        elif t < -left:
            envelope = left_fall - math.log(1 - rng.random())
            t = -envelope * left / left_fall
        # Written so that NaN ends the loop, which nothing could interrupt.
        if not (math.log(1 - rng.random()) > envelope - _fall(p, up, down, t)):
            return mode * math.exp(t)


@in_order
def _fall(p: float, up: float, down: float, t: float) -> float:
    return up * math.expm1(t) + down * math.expm1(-t) - p * t


@in_order
def _reach(p: float, up: float, down: float) -> float:
    t = min(1.0, math.sqrt(2 / (up + down)))
    while _fall(p, up, down, t) < 0.5:
        t *= 1.5
    return t


@in_order
def draw_normal(rng: np.random.Generator, precision: qt.Matrix, vector: qt.Vector) -> None:
    """Replace h in `vector` by a draw from N(P⁻¹h, P⁻¹). P, the `precision`, is overwritten."""
    short_loops()
    precision, vector = unowned((precision, vector))
    size = len(vector)
    cholesky(precision)
    for i in range(size):
        rest = vector[i]
        for j in range(i):
            rest -= precision[i, j] * vector[j]
        vector[i] = rest / precision[i, i]
    for i in range(size - 1, -1, -1):
        rest = vector[i] + rng.standard_normal()
        for j in range(i + 1, size):
            rest -= precision[j, i] * vector[j]
        vector[i] = rest / precision[i, i]


@in_order
def draw_wishart_root(
    rng: np.random.Generator, degrees: float, scale: qt.Matrix, root: qt.Matrix
) -> None:
    """Fill `root` with a lower-triangular W such that W'W ~ Wishart(degrees, S⁻¹).

    W = A L⁻¹, for Bartlett's triangle A and S = LL'. S, the `scale`, is overwritten.
    """
    short_loops()
    scale, root = unowned((scale, root))
    size = len(root)
    cholesky(scale)
    for i in range(size):
        for j in range(size):
            root[i, j] = rng.standard_normal() if j < i else 0.0
        root[i, i] = math.sqrt(2 * rng.standard_gamma((degrees - (size - 1 - i)) / 2))
        for back in range(i + 1):
            last = np.uint64(i - back)
            entry = root[i, last] = root[i, last] / scale[last, last]
            for k in range(last):
                root[i, k] -= entry * scale[last, k]


@in_order
def add_square(root: qt.Matrix, out: qt.Matrix) -> None:
    """Add W'W to `out`, for a lower-triangular W."""
    short_loops()
    for k in range(len(root)):
        for i in range(k + 1):
            entry = root[k, i]
            for j in range(k + 1):
                out[i, j] += entry * root[k, j]
