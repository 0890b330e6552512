"""The compiled log likelihood of a network's Gaussian mixtures, and its gradient."""

import math

import numpy as np

import quantour as qt
from quantour.fast_math import exp32
from quantour.kernels import in_order
from quantour_plugins.densities.stacked.network.perceptron import MOST_LOG_PRECISION

ZERO, HALF, ONE, LIMIT = (np.float32(value) for value in (0, 0.5, 1, MOST_LOG_PRECISION))
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# A component this much less likely than the best counts as this much; less would be subnormal.
LOG_RATIO_FLOOR = np.float32(-25)


@in_order
def mixture_loss(
    outputs: qt.Matrix, targets: qt.Array, run: int, relative: bool, scores: qt.Vector
) -> None:
    """Write each row's log likelihood, and replace the outputs by the gradient of its negative.

    `targets` is (n, slots, m). Each of the n × slots rows of `outputs` starts with `run`
    components, as `Perceptron` describes them.
    """
    n, slots, m = targets.shape
    size, total = 1 + m + m * (m + 1) // 2, n * slots * run
    inside, outside = np.float32(not relative), np.float32(relative)
    # A column for each component, so that the loops over all of them vectorise. Below the outputs
    # come three rows for each response.
    table = np.empty((size + 3 * m + 1, total), np.float32)
    gaps, normals, precisions, shares = size, size + m, size + 2 * m, size + 3 * m
    for row in range(n * slots):
        i, slot = divmod(row, slots)
        for c in range(run):
            column = np.uint64(row * run + c)
            for j in range(size):
                table[j, column] = outputs[row, np.uint64(c * size + j)]
            for a in range(m):
                table[np.uint64(gaps + a), column] = targets[i, slot, a]
            table[shares, column] = table[0, column]
    share, at = table[shares], 1 + 2 * m
    for a in range(m):
        shift, log_precision = table[1 + a], table[1 + m + a]
        gap, normal, precision = table[gaps + a], table[normals + a], table[precisions + a]
        for k in range(total):
            normal[k] = gap[k] = gap[k] - inside * shift[k]
        for b in range(a):
            for k in range(total):
                normal[k] += table[at + b, k] * table[gaps + b, k]
        for k in range(total):
            precision[k] = exp32(min(log_precision[k], LIMIT))
            normal[k] = normal[k] * precision[k] - outside * shift[k]
        for k in range(total):
            share[k] += min(log_precision[k], LIMIT) - HALF * normal[k] * normal[k]
        at += a
    for i in range(n):
        scores[i] = -m * LOG_ROOT_TWO_PI
    _softmax(share, scores, 1.0)
    _softmax(table[0], scores, -1.0)

    for k in range(total):
        table[0, k] -= share[k]
        share[k] = share[k] if share[k] > 1e-9 else ZERO
    at = 1 + 2 * m
    for a in range(m):
        shift, log_precision = table[1 + a], table[1 + m + a]
        normal, precision = table[normals + a], table[precisions + a]
        for k in range(total):
            slope = share[k] * normal[k]
            widen = slope * (normal[k] + outside * shift[k]) - share[k]
            log_precision[k] = widen if log_precision[k] < LIMIT else max(widen, ZERO)
            shift[k] = -slope * (outside + inside * precision[k])
        for b in range(a):
            for k in range(total):
                slope = share[k] * normal[k] * precision[k]
                table[1 + b, k] -= inside * slope * table[at + b, k]
                table[at + b, k] = slope * table[gaps + b, k]
        at += a
    for row in range(n * slots):
        for c in range(run):
            for j in range(size):
                outputs[row, np.uint64(c * size + j)] = table[j, np.uint64(row * run + c)]


@in_order
def _softmax(logs: qt.Vector, totals: qt.Vector, sign: float) -> None:
    """Turn each row's run of logs into shares, and add `sign` times their log total to its own."""
    count = len(logs) // len(totals)
    for i in range(len(totals)):
        row, top = logs[i * count : (i + 1) * count], np.float32(-np.inf)
        for k in range(count):
            top = max(top, row[k])
        for k in range(count):
            row[k] -= top
        totals[i] += sign * top
    for k in range(len(logs)):
        logs[k] = exp32(max(logs[k], LOG_RATIO_FLOOR))
    for i in range(len(totals)):
        row, total = logs[i * count : (i + 1) * count], ZERO
        for k in range(count):
            total += row[k]
        for k in range(count):
            row[k] /= total
        totals[i] += sign * math.log(total)
