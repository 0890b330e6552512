"""Passes over all the rows: choosing some, merging the rest, and checking the merger.

Problem j owns the rows spans[j, 0]:spans[j, 1] of Z, and marks them from sides[spans[j, 2]] on.
Its residuals are Σₜ coefficients[j, t] Z[pairs[t, 0]] Z[pairs[t, 1]].
"""

import numpy as np
from numpy import uintp

from quantour.arrays import Indices, Matrix, Vector
from quantour.kernels import BLOCK, add_gram, short_loops
from quantour.runtime.compiled import compiled

INSIDE, KEPT, OUTSIDE, IGNORED = -1, 0, 1, 2
PROBES = 1024


@compiled
def _evaluate(out: Vector, Z: Matrix, pairs: Indices, terms: Vector, start: int, n: int) -> None:
    for i in range(n):
        out[i] = 0.0
    for t in range(len(pairs)):
        a, b, coefficient = pairs[t, 0], pairs[t, 1], terms[t]
        if coefficient != 0:
            for i in range(uintp(n)):
                out[i] += coefficient * Z[a, i + uintp(start)] * Z[b, i + uintp(start)]


@compiled
def _leverages(out: Vector, Z: Matrix, start: int, n: int) -> None:
    for i in range(n):
        out[i] = 0.5 * len(Z)
    for a in range(len(Z)):
        for i in range(uintp(n)):
            out[i] += Z[a, i + uintp(start)] ** 2


@compiled
def draw(
    Z: Matrix, w: Vector, spans: Indices, sides: Indices, sizes: Indices, steps: Vector
) -> None:
    """Keep about sizes[j] rows, each with probability weight × leverage / steps[j].

    Far rows sway the answer most, so they are the likeliest. Sets `steps`, and corrects `sizes`.
    """
    leverage = np.empty(BLOCK)
    for j in range(len(spans)):
        start, stop, total, kept = spans[j, 0], spans[j, 1], 0.0, 0
        for low in range(start, stop, BLOCK):
            n = min(BLOCK, stop - low)
            _leverages(leverage, Z, low, n)
            for i in range(uintp(n)):
                total += w[i + uintp(low)] * leverage[i]
        steps[j] = total / sizes[j]
        for low in range(start, stop, BLOCK):
            n, mark = min(BLOCK, stop - low), uintp(spans[j, 2] + low - start)
            _leverages(leverage, Z, low, n)
            for i in range(uintp(n)):
                # A hash of the position, which no order of the rows can resonate with.
                bits = (i + uintp(low - start + 1)) * uintp(0x9E3779B97F4A7C15)
                bits = (bits ^ (bits >> uintp(31))) * uintp(0xBF58476D1CE4E5B9)
                uniform = np.int32(bits >> uintp(34)) * 2.0**-30
                chosen = uniform * steps[j] < w[i + uintp(low)] * leverage[i]
                sides[mark + i] = KEPT if chosen else IGNORED
                kept += chosen
        sizes[j] = kept


@compiled
def split(
    Z: Matrix, pairs: Indices, coefficients: Matrix, spans: Indices, sides: Indices, sizes: Indices
) -> None:
    """Keep about sizes[j] rows nearest the contour, mark the others' sides, and correct `sizes`."""
    residual, leverage = np.empty(PROBES), np.empty(PROBES)
    probes = np.empty((len(Z), PROBES))
    for j in range(len(spans)):
        start, stop, kept = spans[j, 0], spans[j, 1], 0
        for i in range(PROBES):
            row = start + int((i + i * i * 0.618034 % 1) * (stop - start) / PROBES)
            for a in range(len(Z)):
                probes[a, i] = Z[a, row]
        _evaluate(residual, probes, pairs, coefficients[j], 0, PROBES)
        _leverages(leverage, probes, 0, PROBES)
        narrow, wide = 1e-20, 1e10
        for _ in range(14):
            width, near = (narrow * wide) ** 0.5, 0
            for i in range(PROBES):
                near += abs(residual[i]) <= width * leverage[i]
            if near * (stop - start) < sizes[j] * PROBES:
                narrow = width
            else:
                wide = width
        for low in range(start, stop, BLOCK):
            n, mark = min(BLOCK, stop - low), uintp(spans[j, 2] + low - start)
            _evaluate(residual, Z, pairs, coefficients[j], low, n)
            _leverages(leverage, Z, low, n)
            for i in range(uintp(n)):
                far = abs(residual[i]) > wide * leverage[i]
                sides[mark + i] = (OUTSIDE if residual[i] > 0 else INSIDE) * far
                kept += not far
        sizes[j] = kept


@compiled
def recall(
    Z: Matrix, pairs: Indices, coefficients: Matrix, spans: Indices, sides: Indices, counts: Indices
) -> None:
    """Keep every merged row that has turned out on the wrong side, and count them."""
    residual = np.empty(BLOCK)
    for j in range(len(spans)):
        start, stop, wrong = spans[j, 0], spans[j, 1], 0
        for low in range(start, stop, BLOCK):
            n, mark = min(BLOCK, stop - low), uintp(spans[j, 2] + low - start)
            _evaluate(residual, Z, pairs, coefficients[j], low, n)
            for i in range(uintp(n)):
                right = residual[i] * sides[mark + i] >= 0
                sides[mark + i] *= right
                wrong += not right
        counts[j] = wrong


@compiled
def merge(
    Z: Matrix,
    w: Vector,
    pairs: Indices,
    spans: Indices,
    sides: Indices,
    ends: Indices,
    monomials: Matrix,
    weights: Vector,
) -> None:
    """Write each problem's last two rows: the weighted means of those inside and outside."""
    chosen = np.empty(BLOCK)
    for j in range(len(spans)):
        for side in range(INSIDE, OUTSIDE + 1, 2):
            sums, total = np.zeros((len(Z), len(Z))), 0.0
            for low in range(spans[j, 0], spans[j, 1], BLOCK):
                n, mark = min(BLOCK, spans[j, 1] - low), uintp(spans[j, 2] + low - spans[j, 0])
                for i in range(uintp(n)):
                    chosen[i] = weight = w[i + uintp(low)] * (sides[mark + i] == side)
                    total += weight
                add_gram(sums, Z, Z, chosen, low, low + n)
            row = ends[j] - 1 - (side == INSIDE)
            weights[row] = total
            for t in range(len(pairs)):
                a, b = pairs[t, 0], pairs[t, 1]
                monomials[t, row] = sums[max(a, b), min(a, b)] / total if total else 0.0


@compiled
def gather(
    Z: Matrix,
    w: Vector,
    pairs: Indices,
    spans: Indices,
    sides: Indices,
    steps: Vector,
    offsets: Indices,
    monomials: Matrix,
    weights: Vector,
) -> None:
    """Write the kept rows. A row that was drawn by chance also stands for those passed over."""
    short_loops()
    for j in range(len(spans)):
        at, shift = uintp(offsets[j]), uintp(spans[j, 2] - spans[j, 0])
        for row in range(uintp(spans[j, 0]), uintp(spans[j, 1])):
            if sides[row + shift] == KEPT:
                leverage = 0.5 * len(Z)
                for a in range(len(Z)):
                    leverage += Z[a, row] * Z[a, row]
                weights[at] = max(w[row], steps[j] / leverage)
                for t in range(len(pairs)):
                    monomials[t, at] = Z[uintp(pairs[t, 0]), row] * Z[uintp(pairs[t, 1]), row]
                at += uintp(1)
