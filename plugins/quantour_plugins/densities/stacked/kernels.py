"""The compiled steps of training a mixture-density network, in float32."""

import math

import numpy as np

import quantour as qt
from quantour_plugins.densities.fast_math import exp32

ZERO, HALF, ONE, TWO = (np.float32(value) for value in (0, 0.5, 1, 2))
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# A component this much less likely than the best counts as this much; less would be subnormal.
FAINTEST = np.float32(-25)
# No row's gradient may be longer than this many times the mean length in its batch.
LONGEST_GRADIENT = 3.0


@qt.compiled
def activate(values: qt.Vector, slopes: qt.Vector) -> None:
    """Replace x by the smooth ramp x (1 + x / √(2 + x²)) / 2, and write its derivative."""
    for i in range(len(values)):
        x = values[i]
        inverse = ONE / np.sqrt(TWO + x * x)
        gate = HALF + HALF * x * inverse
        values[i] = x * gate
        slopes[i] = gate + x * inverse * inverse * inverse


@qt.compiled
def mixture_loss(
    outputs: qt.Array, targets: qt.Array, sharpest: float, gradient: qt.Array, scores: qt.Vector
) -> None:
    """Write each row's log likelihood, and the gradient of its negative.

    A component's outputs are a logit, a mean μ, log precisions s, and the lower part of a unit
    triangular matrix T; then eˢ T (y - μ) is standard normal. `outputs` is (n, components, 1 + 2m +
    m(m - 1)/2), and `targets` is (n, slots, m), each slot serving an equal run of components.
    """
    n, count, _ = outputs.shape
    m, run, limit = targets.shape[2], count // targets.shape[1], np.float32(sharpest)
    gaps = np.empty((count, m), np.float32)
    normals, precisions = np.empty_like(gaps), np.empty_like(gaps)
    priors, joints = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(n):
        top_prior = top_joint = np.float32(-np.inf)
        for k in range(count):
            joint, at = outputs[i, k, 0], 1 + 2 * m
            for a in range(m):
                gaps[k, a] = mixed = targets[i, k // run, a] - outputs[i, k, 1 + a]
                for b in range(a):
                    mixed += outputs[i, k, at + b] * gaps[k, b]
                at += a
                sharpness = min(outputs[i, k, 1 + m + a], limit)
                precisions[k, a] = exp32(sharpness)
                normals[k, a] = normal = mixed * precisions[k, a]
                joint += sharpness - HALF * normal * normal
            priors[k], joints[k] = outputs[i, k, 0], joint
            top_prior, top_joint = max(top_prior, priors[k]), max(top_joint, joint)
        all_priors = all_joints = ZERO
        for k in range(count):
            priors[k] = exp32(max(priors[k] - top_prior, FAINTEST))
            joints[k] = exp32(max(joints[k] - top_joint, FAINTEST))
            all_priors += priors[k]
            all_joints += joints[k]
        scores[i] = top_joint - top_prior + np.log(all_joints / all_priors) - m * LOG_ROOT_TWO_PI
        for k in range(count):
            share, at = joints[k] / all_joints, 1 + 2 * m
            gradient[i, k, 0] = priors[k] / all_priors - share
            if share < 1e-9:
                share = ZERO
            for a in range(m):
                pull = share * normals[k, a] * precisions[k, a]
                widen = share * (normals[k, a] * normals[k, a] - ONE)
                gradient[i, k, 1 + a] = -pull
                free = outputs[i, k, 1 + m + a] < limit
                gradient[i, k, 1 + m + a] = widen if free else max(widen, ZERO)
                for b in range(a):
                    gradient[i, k, at + b] = pull * gaps[k, b]
                    gradient[i, k, 1 + b] -= pull * outputs[i, k, at + b]
                at += a


@qt.compiled
def temper(gradient: qt.Matrix, weights: qt.Vector) -> None:
    """Shorten the rows' longest gradients, which outliers and spikes give, and weight them."""
    n, width = gradient.shape
    lengths, total = np.empty(n), 0.0
    for i in range(n):
        squares = ZERO
        for j in range(width):
            squares += gradient[i, j] * gradient[i, j]
        lengths[i] = np.sqrt(squares) + 1e-12
        total += lengths[i]
    for i in range(n):
        factor = np.float32(min(1.0, LONGEST_GRADIENT * total / n / lengths[i]) * weights[i] / n)
        for j in range(width):
            gradient[i, j] *= factor


@qt.compiled
def adam_step(state: qt.Matrix, step: int, rate: float, decay: float) -> None:
    """Take a step of AdamW (Loshchilov and Hutter), and update a running mean of the parameters.

    The rows of `state` are the parameters, their gradient, its two moments, and the running mean.
    """
    size = np.float32(rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    kept, recent = np.float32(1 - rate * decay), np.float32(max(0.02, 4 / (step + 4)))
    values, gradient, first, second, mean = state[0], state[1], state[2], state[3], state[4]
    for i in range(len(values)):
        # The offset keeps the moments of an unused parameter from becoming subnormal.
        slope = gradient[i] + np.float32(1e-15)
        first[i] += np.float32(0.1) * (slope - first[i])
        second[i] += np.float32(0.01) * (slope * slope - second[i])
        values[i] = kept * values[i] - size * first[i] / (np.sqrt(second[i]) + np.float32(1e-8))
        mean[i] += recent * (values[i] - mean[i])


@qt.compiled
def prune(layer: qt.Matrix, pull: float, proven: float) -> None:
    """Pull each input's weights towards 0 together, less so once they outgrow `proven`."""
    for i in range(1, len(layer)):
        squares = ZERO
        for j in range(layer.shape[1]):
            squares += layer[i, j] * layer[i, j]
        size = np.sqrt(squares / layer.shape[1]) + 1e-12
        kept = np.float32(max(0.0, 1 - pull / size / (1 + (size / proven) ** 2)))
        for j in range(layer.shape[1]):
            layer[i, j] *= kept
