"""The step that draws each value that is not exact from its truncated conditional."""

import math

import numpy as np
from numpy.random import Generator

import quantour as qt
from quantour_plugins.densities.gibbs.state import LANES, Latent, State

# Components with a lower log weight are passed over.
EMPTY = -40.0
step = qt.compiled(fastmath=False)


@step
def draw_latent(rng: Generator, blocks: qt.Array, latent: Latent, state: State) -> None:
    """Draw each incomplete row's component, and then its latent values one by one, in `blocks`."""
    M, K, G = state.slopes.shape
    white, residuals, peaks = np.empty((M, K)), np.empty(K), np.empty(M)
    for m in range(M):
        peaks[m] = state.log_weights[m]
        for k in range(K):
            peaks[m] += math.log(state.roots[m, k, k])
    odds, last, chosen = np.empty(M), -1, 0
    for cell in range(len(latent.rows)):
        row, j = latent.rows[cell], latent.columns[cell]
        block, lane = row // LANES, row % LANES
        if row != last:
            last, top, total = row, -math.inf, 0.0
            for m in range(M):
                odds[m] = peaks[m] if state.log_weights[m] > EMPTY else -math.inf
                for k in range(K if state.log_weights[m] > EMPTY else 0):
                    residual, own = blocks[block, 1 + G + k, lane] - state.means[m, k], 0.0
                    for g in range(G):
                        residual -= state.slopes[m, k, g] * blocks[block, 1 + g, lane]
                    residuals[k] = residual
                    for i in range(k + 1):
                        own += state.roots[m, k, i] * residuals[i]
                    white[m, k], odds[m] = own, odds[m] - own * own / 2
                top = max(top, odds[m])
            for m in range(M):
                odds[m] = total = total + math.exp(odds[m] - top)
            chosen, total = 0, total * (1 - rng.random())
            while chosen < M - 1 and odds[chosen] < total:
                chosen += 1
        precision, pull, old = 0.0, 0.0, blocks[block, 1 + G + j, lane]
        for k in range(j, K):
            precision += state.roots[chosen, k, j] * state.roots[chosen, k, j]
            pull += state.roots[chosen, k, j] * white[chosen, k]
        mean, root = old - pull / precision, math.sqrt(precision)
        low, high = (latent.lower[cell] - mean) * root, (latent.upper[cell] - mean) * root
        blocks[block, 1 + G + j, lane] = new = mean + draw_truncated(rng, low, high) / root
        for k in range(j, K):
            white[chosen, k] += state.roots[chosen, k, j] * (new - old)


@step
def draw_truncated(rng: Generator, low: float, high: float) -> float:
    """Draw a standard normal between two limits, by rejection (Robert, 1995)."""
    sign = 1.0
    if high < -low:
        sign, low, high = -1.0, -high, -low
    while True:
        if low > 0.5:
            excess = -math.log1p(rng.random() * math.expm1(low * (low - high))) / low
            value, fall = low + excess, excess * excess / 2
        elif high - low < 2.5:
            value = low + rng.random() * (high - low)
            fall = value * value / 2
        else:
            value = rng.standard_normal()
            fall = math.inf if value < low or value > high else 0.0
        # Written so that NaN ends the loop, which nothing could interrupt.
        if not (fall > -math.log(1 - rng.random())):
            return sign * value
