"""Training a network until its held-out rows stop gaining."""

import math
from typing import NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.stacked.folds import Fold
from quantour_plugins.densities.stacked.network.perceptron import Perceptron

# A batch has this many rows: fewer if a pass over the table would take under `SHORTEST_PASS` steps,
# and up to four times as many on very long tables.
BATCH, SHORTEST_PASS = 128, 8
STEPS_A_ROUND = (20, 200)
WARM_UP = 10
# In choosing when to stop, no row scores further below the median than this, plus m.
WORST_SCORE = 10.0


class Examples(NamedTuple):
    """Rows to learn from. The network reads each of a row's slots, and makes components of it.

    Attributes
    ----------
    features : (n, slots, d) float32 array
        If they are fewer than the targets, they repeat.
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
        The most times that the network is tried on the held-out rows.
    sparsity : float
        An input is dropped unless its gradient is about this many standard errors from 0.
    """

    rate: float
    rounds: int
    sparsity: float


def train(
    network: Perceptron,
    examples: Examples,
    fold: Fold,
    schedule: Schedule,
    rng: np.random.Generator,
) -> tuple[Perceptron, qt.Vector]:
    """Return the network's running mean when it did best on the held-out rows, and their scores."""
    from quantour_plugins.densities.stacked.network.descent_kernel import descend

    n, slots = len(fold.train), examples.features.shape[1]
    size = BATCH * int(np.clip(math.sqrt(n / (BATCH * STEPS_A_ROUND[1])) + 0.5, 1, 4))
    size = max(1, min(size, n // SHORTEST_PASS))
    count = int(np.clip(n // size, *STEPS_A_ROUND))
    steps = np.arange(1, schedule.rounds * count + 1).reshape(-1, count)
    rates = np.minimum(steps / WARM_UP, 1.5 * (1 - steps / steps.size) + 0.01).clip(max=1)
    states, space = (_state(network.hidden), _state(network.last)), network.space(size * slots)
    settings = schedule.sparsity * math.sqrt(size / n), network.run, network.relative, space
    checks = Examples(*(array.take(fold.held_out, 0, mode="wrap") for array in examples))
    best, best_round, history, gains = network, 0, [], []
    for round_, pace in enumerate(rates):
        passes = [rng.permutation(fold.train) for _ in range(0, count * size, n)]
        batches = np.concatenate(passes)[: count * size].reshape(count, size)
        task = tuple(examples), batches, schedule.rate * pace, round_ * count
        descend(states, *task, *settings, np.empty(batches.shape))
        mean = attrs.evolve(network, hidden=states[0][-1].copy(), last=states[1][-1].copy())
        scores = mean.score(checks.features, checks.targets)
        floor = np.partition(scores, len(scores) // 2)[len(scores) // 2] - WORST_SCORE - network.m
        history.append(scores)
        gains.append(np.maximum(scores, floor) * checks.weights)
        if gains[-1].sum() >= gains[best_round].sum():
            best, best_round = mean, round_
        elif round_ - best_round > schedule.rounds // 4:
            break
    # Each row is scored at the round that the other rows would choose, to avoid selection bias.
    chosen = (np.sum(gains, axis=1, keepdims=True) - gains).argmax(axis=0)
    return best, np.array(history)[chosen, np.arange(len(chosen))]


def _state(layer: qt.Matrix) -> qt.Array:
    state = qt.kernels.aligned_zeros(5, *layer.shape)
    state[0] = state[-1] = layer
    return state
