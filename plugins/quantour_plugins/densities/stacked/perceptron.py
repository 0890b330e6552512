"""A small neural network whose outputs are the parameters of a Gaussian mixture."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture import RowMixtures

# Limits on the logarithm of a component's precision, where the residuals have unit spread.
BLUNTEST, SHARPEST = -2.5, 6.0
BATCH, FEWEST_BATCHES, MOST_BATCHES = 128, 8, 200
WARM_UP = 10
DECAY = 0.1
# An input whose weights outgrow this has proved itself, and is hardly pruned.
PROVEN = 0.07
# In choosing when to stop, no row scores further below the median than this, plus m.
WORST_SCORE = 10.0

Layers = Sequence[qt.Matrix]


class Examples(NamedTuple):
    """Rows to learn from. The network reads each of a row's slots, and makes components of it.

    Attributes
    ----------
    features : (n, slots, d) float32 array
        The first feature is 1.
    targets : (n, slots, m) float32 array
        The response, measured from each slot's anchor.
    weights : (n,) array
    """

    features: qt.Array
    targets: qt.Array
    weights: qt.Vector


class Schedule(NamedTuple):
    """How to train.

    Attributes
    ----------
    rate : float
        The largest step.
    rounds : int
        The most passes over the rows, or over a part of them if they are many.
    sparsity : float
        An input is dropped unless its gradient is about this many standard errors from 0.
    """

    rate: float
    rounds: int
    sparsity: float


def n_outputs(m: int) -> int:
    """Count a component's parameters: a logit, a mean, log precisions and a triangle."""
    return 1 + m + m * (m + 1) // 2


def start(n_features: int, width: int, depth: int, last: int, rng: np.random.Generator) -> Layers:
    """Return random hidden layers and a last one of zeros, which also reads the features.

    The last layer's rows are the hidden units and then the features.
    """
    sizes = [n_features, *[width] * (depth - 1)]
    hidden = [rng.standard_normal((size, width)) / np.sqrt(size) for size in sizes]
    return [*hidden, np.zeros((width + n_features, last))]


def forward(
    layers: Layers, features: qt.Array
) -> tuple[qt.Array, list[qt.Matrix], list[qt.Matrix]]:
    """Return (n, slots, outputs), each layer's input, and the slopes of the activations."""
    from quantour_plugins.densities.stacked.kernels import activate

    inputs: list[qt.Matrix] = [features.reshape(-1, features.shape[2])]
    slopes: list[qt.Matrix] = []
    for layer in layers[:-1]:
        units = inputs[-1] @ layer
        slope = np.empty_like(units)
        activate(units.ravel(), slope.ravel())
        # The first unit is the next layer's intercept.
        units[:, 0], slope[:, 0] = 1, 0
        inputs.append(units)
        slopes.append(slope)
    width = inputs[-1].shape[1]
    outputs = inputs[-1] @ layers[-1][:width]
    outputs += inputs[0] @ layers[-1][width:]
    return outputs.reshape(*features.shape[:2], -1), inputs, slopes


def mixtures(outputs: qt.Array, anchors: qt.Array, root: qt.Matrix) -> RowMixtures:
    """Read (k, components, outputs) as mixtures of ``anchors + root @ residual``."""
    m = len(root)
    scales = np.exp(-outputs[..., 1 + m : 1 + 2 * m].clip(BLUNTEST, SHARPEST))
    factors, at = scales[..., None] * np.eye(m), 1 + 2 * m
    for a in range(1, m):
        factors[..., a, :] -= np.einsum(
            "kcb,kcbj->kcj", outputs[..., at : at + a], factors[..., :a, :]
        )
        at += a
    factors = root @ factors
    means = anchors + outputs[..., 1 : 1 + m] @ root.T
    return RowMixtures.from_logs(outputs[..., 0], means, factors @ factors.mT)


def score(layers: Layers, examples: Examples) -> qt.Vector:
    """Return each row's log likelihood."""
    blocks = qt.batches(len(examples.weights), examples.features.shape[1], budget=2048)
    outputs = ((forward(layers, examples.features[b])[0], examples.targets[b]) for b in blocks)
    return np.concatenate([_loss(*block)[0] for block in outputs])


def backward(layers: Layers, batch: Examples, gradients: Layers) -> None:
    """Write the gradient of the batch's mean loss into arrays shaped like the layers."""
    from quantour_plugins.densities.stacked.kernels import temper

    outputs, inputs, slopes = forward(layers, batch.features)
    signal = _loss(outputs, batch.targets)[1]
    temper(signal.reshape(len(signal), -1), batch.weights)
    signal, width = signal.reshape(len(inputs[0]), -1), inputs[-1].shape[1]
    np.matmul(inputs[0].T, signal, out=gradients[-1][width:])
    np.matmul(inputs[-1].T, signal, out=gradients[-1][:width])
    for i in reversed(range(len(slopes))):
        signal = signal @ layers[i + 1][:width].T
        signal *= slopes[i]
        np.matmul(inputs[i].T, signal, out=gradients[i])


def train(
    layers: Layers,
    examples: Examples,
    held_out: Examples,
    schedule: Schedule,
    rng: np.random.Generator,
) -> tuple[Layers, qt.Vector]:
    """Return the running mean of the layers when it did best on `held_out`, and their scores."""
    from quantour_plugins.densities.stacked.kernels import adam_step, prune

    n, m = len(examples.weights), examples.targets.shape[2]
    state = np.zeros((5, sum(layer.size for layer in layers)), np.float32)
    state[0] = state[4] = np.concatenate([layer.ravel() for layer in layers])
    current, gradients, averaged = (_unpack(state[row], layers) for row in (0, 1, 4))
    readers = [current[0], current[-1][-len(current[0]) :]] if schedule.sparsity else []
    size = BATCH * int(np.clip(np.sqrt(n / (BATCH * MOST_BATCHES)) + 0.5, 1, 4))
    count = int(np.clip(n // size, min(n, FEWEST_BATCHES), MOST_BATCHES))
    # A short table's rounds are short, so it needs more of them.
    rounds = int(schedule.rounds * max(1, 2.5 * FEWEST_BATCHES / max(count, FEWEST_BATCHES)))
    best, best_round, step, history, gains = state[4].copy(), 0, 0, [], []
    for round_ in range(rounds):
        for rows in np.array_split(rng.choice(n, min(n, (count + 1) * size), replace=False), count):
            batch = Examples(*(array.take(rows, axis=0) for array in examples))
            backward(current, batch, gradients)
            step += 1
            pace = min(1, step / WARM_UP, 1.5 * (1 - step / (rounds * count)) + 0.01)
            adam_step(state, step, schedule.rate * pace, DECAY)
            for layer in readers:
                pull = schedule.sparsity * schedule.rate * pace * math.sqrt(len(rows) / n)
                prune(layer, pull, PROVEN)
        history.append(score(averaged, held_out))
        floor = np.median(history[-1]) - WORST_SCORE - m
        gains.append(history[-1].clip(min=floor) * held_out.weights)
        if gains[-1].sum() >= gains[best_round].sum():
            best, best_round = state[4].copy(), round_
        elif round_ - best_round > rounds // 4:
            break
    # Each row is scored at the round that the other rows would have chosen, or it would flatter.
    chosen = (np.sum(gains, axis=1, keepdims=True) - gains).argmax(axis=0)
    return _unpack(best, layers), np.array(history)[chosen, np.arange(len(chosen))]


def _loss(outputs: qt.Array, targets: qt.Array) -> tuple[qt.Vector, qt.Array]:
    from quantour_plugins.densities.stacked.kernels import mixture_loss

    outputs = outputs.reshape(len(outputs), -1, n_outputs(targets.shape[2]))
    scores, gradient = np.empty(len(outputs)), np.empty_like(outputs)
    mixture_loss(outputs, targets, SHARPEST, gradient, scores)
    return scores, gradient


def _unpack(flat: qt.Vector, like: Layers) -> Layers:
    ends = list(itertools.accumulate(layer.size for layer in like))
    return [
        part.reshape(layer.shape) for part, layer in zip(np.split(flat, ends), like, strict=False)
    ]
