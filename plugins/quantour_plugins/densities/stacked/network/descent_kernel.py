"""A compiled round of stochastic gradient descent, which leaves other threads free to run."""

import math

import numpy as np

import quantour as qt
from quantour import adam
from quantour.kernels import in_order, short_loops, unowned
from quantour_plugins.densities.stacked.network.layer_kernels import backward, forward
from quantour_plugins.densities.stacked.network.loss_kernel import mixture_loss

DECAY = 0.1
# No row's gradient may be longer than this many times the mean length in its batch.
LONGEST_GRADIENT = 6.0
# The group penalty on an input's weights fades once their root mean square outgrows this.
PRUNING_SCALE = 0.07


@in_order
def descend(
    states: tuple[qt.Array, qt.Array],
    examples: tuple[qt.Array, qt.Array, qt.Vector],
    batches: qt.Indices,
    rates: qt.Vector,
    steps_taken: int,
    pruning: float,
    run: int,
    relative: bool,
    space: tuple[qt.Matrix, qt.Array, qt.Array, qt.Matrix],
    scores: qt.Matrix,
) -> None:
    """Write the log likelihood of each batch of rows and, while `rates` last, take a step for it.

    `states` holds the hidden layers and the last one as `_adam_step` wants them, and `space` the
    inputs, units, slopes and outputs of one batch.
    """
    short_loops()
    (hidden, last), (features, targets, weights) = unowned((states, examples))
    batches, scores, (inputs, units, slopes, outputs) = unowned((batches, scores, space))
    size, d, w = batches.shape[1], inputs.shape[1], units.shape[2]
    wanted = np.empty((size, targets.shape[1], targets.shape[2]), np.float32)
    for b in range(len(batches)):
        _gather(features, batches[b], inputs.ravel())
        _gather(targets, batches[b], wanted.ravel())
        forward(hidden[0], last[0], inputs, units, slopes, outputs)
        mixture_loss(outputs, wanted, run, relative, scores[b])
        if b >= len(rates):
            continue
        _clip_gradients(outputs.ravel(), weights, batches[b])
        backward(hidden, last, inputs, units, slopes, outputs)
        for state, first, end in ((hidden, 1, d), (last, w + 1, w + d)):
            _adam_step(state, steps_taken + b + 1.0, rates[b])
            _prune(state[0, first:end], pruning * rates[b])


@in_order
def _gather(source: qt.Array, rows: qt.Indices, out: qt.Vector) -> None:
    for i in range(len(rows)):
        row = source[rows[i] % len(source)].ravel()
        for j in range(len(row)):
            out[np.uint64(i * len(row) + j)] = row[j]


@qt.compiled
def _clip_gradients(gradient: qt.Vector, weights: qt.Vector, rows: qt.Indices) -> None:
    """Shorten the rows' longest gradients, which outliers and spikes give, and weight them."""
    n, width = len(rows), len(gradient) // len(rows)
    lengths, total = np.empty(n), 0.0
    for i in range(n):
        row, squares = gradient[i * width : (i + 1) * width], np.float32(1e-24)
        for j in range(width):
            squares += row[j] * row[j]
        lengths[i] = math.sqrt(squares)
        total += lengths[i]
    for i in range(n):
        row, kept = gradient[i * width : (i + 1) * width], LONGEST_GRADIENT * total / n / lengths[i]
        factor = np.float32(min(1.0, kept) * weights[rows[i]] / n)
        for j in range(width):
            row[j] *= factor


@in_order
def _adam_step(state: qt.Array, step: float, rate: float) -> None:
    """Take a step of AdamW (Loshchilov and Hutter), and update a running mean of the parameters.

    `state` stacks the parameters, their gradient, its two moments, and the running mean.
    """
    shares = np.float32(adam.share(0.9, step)), np.float32(adam.share(0.99, step))
    size, floor = np.float32(rate), np.float32(1e-8 / math.sqrt(1 - 0.99**step))
    kept, recent = np.float32(1 - rate * DECAY), np.float32(max(0.02, 4 / (step + 4)))
    values, gradient, first = state[0].ravel(), state[1].ravel(), state[2].ravel()
    second, mean = state[3].ravel(), state[4].ravel()
    for i in range(len(values)):
        # The offset keeps the moments of an unused parameter from becoming subnormal.
        slope = gradient[i] + np.float32(1e-15)
        direction, first[i], second[i] = adam.update(slope, first[i], second[i], shares, floor)
        values[i] = kept * values[i] - size * direction
        mean[i] += recent * (values[i] - mean[i])


@qt.compiled
def _prune(layer: qt.Matrix, penalty: float) -> None:
    """Shrink each input's weights towards 0 together, less so once they outgrow `PRUNING_SCALE`."""
    for i in range(len(layer)):
        squares = np.float32(0)
        for j in range(layer.shape[1]):
            squares += layer[i, j] * layer[i, j]
        size = math.sqrt(squares / layer.shape[1]) + 1e-12
        fading = 1 + size * size / (PRUNING_SCALE * PRUNING_SCALE)
        kept = np.float32(max(0.0, 1 - penalty / size / fading))
        for j in range(layer.shape[1]):
            layer[i, j] *= kept
