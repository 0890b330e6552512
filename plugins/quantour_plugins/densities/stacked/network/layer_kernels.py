"""The compiled passes through a network's layers, which are laid out as `Perceptron` says."""

import numpy as np

import quantour as qt
from quantour.kernels import in_order
from quantour_plugins.densities.stacked.network.loss_kernel import HALF, ONE, ZERO
from quantour_plugins.densities.stacked.network.product_kernel import multiply

TWO = np.float32(2)
PLAIN, ADDED, TRANSPOSED = (False, False), (False, True), (True, False)


@in_order
def forward(
    hidden: qt.Matrix,
    last: qt.Matrix,
    inputs: qt.Matrix,
    units: qt.Array,
    slopes: qt.Array,
    outputs: qt.Matrix,
) -> None:
    """Write the outputs, and the (depth, rows, w) hidden units and their derivatives.

    A unit is the smooth ramp x (1 + x / √(2 + x²)) / 2. The first of each layer is an intercept.
    """
    source, at = inputs, 0
    for layer in range(len(units)):
        multiply(source, hidden[at : at + source.shape[1]], units[layer], PLAIN)
        source, at = units[layer], at + source.shape[1]
        values, derivatives = source.ravel(), slopes[layer].ravel()
        for i in range(len(values)):
            x = values[i]
            inverse = ONE / np.sqrt(TWO + x * x)
            gate = HALF + HALF * x * inverse
            values[i], derivatives[i] = x * gate, gate + x * inverse * inverse * inverse
        for i in range(len(source)):
            source[i, 0], slopes[layer, i, 0] = ONE, ZERO
    multiply(source, last[: source.shape[1]], outputs, PLAIN)
    multiply(inputs, last[source.shape[1] :], outputs, ADDED)


@in_order
def backward(
    hidden: qt.Array,
    last: qt.Array,
    inputs: qt.Matrix,
    units: qt.Array,
    slopes: qt.Array,
    signal: qt.Matrix,
) -> None:
    """Carry the outputs' gradient back through the units, which it overwrites.

    ``hidden[0]`` and ``last[0]`` are the layers, and their gradients go to ``[1]``.
    """
    d, w = inputs.shape[1], units.shape[2]
    multiply(inputs, signal, last[1, w:], TRANSPOSED)
    state, at = last, 0
    for layer in range(len(units) - 1, -1, -1):
        multiply(units[layer], signal, state[1, at : at + w], TRANSPOSED)
        back = np.empty((signal.shape[1], w), np.float32)
        for i in range(w):
            for j in range(len(back)):
                back[j, i] = state[0, at + i, j]
        multiply(signal, back, units[layer], PLAIN)
        signal, state, at = units[layer], hidden, d + (layer - 1) * w
        values, derivatives = signal.ravel(), slopes[layer].ravel()
        for i in range(len(values)):
            values[i] *= derivatives[i]
    multiply(inputs, signal, hidden[1, :d], TRANSPOSED)
