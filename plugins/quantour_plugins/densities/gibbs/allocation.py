"""The pass over the rows: draw each row's component, and gather the components' statistics."""

import math

import numpy as np

import quantour as qt
from quantour.fast_math import exp32, log32
from quantour_plugins.densities.gibbs.state import CHUNK, LANES, Rows, Scratch, State, Statistics
from quantour_plugins.densities.gibbs.variates import step
from quantour_plugins.densities.lanes import load, repeat, store, total

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

row_pass = qt.compiled(fastmath=False)


@row_pass
def draw_allocations(
    rng: np.random.Generator, rows: Rows, state: State, scratch: Scratch, probes: qt.Vector
) -> float:
    """z_n ~ Categorical, with odds κ_m φ(y_n; μ_m + B_m x_n, Σ_m). Fills `scratch.statistics`.

    Unless `probes` is empty, it gets the log density at the first rows, and the log likelihood is
    returned.
    """
    statistics, maps, peaks, scores, tops, odds, totals, labels, queues, lengths, batch = scratch
    blocks, origins, products = rows.blocks, statistics.origins, statistics.products
    n_components, width = products.shape[:2]
    _whiten(state, maps, peaks)
    for m in range(n_components):
        for k in range(origins.shape[1]):
            origins[m, k] = state.means[m, k]
    products.fill(0.0)

    key, log_likelihood = np.uint64(rng.random() * 2.0**53), repeat(0.0)
    flat = blocks.reshape(-1)
    for start in range(0, rows.size, CHUNK):
        first, stop = start // LANES, min(start + CHUNK, rows.size)
        _score(blocks, first, maps, peaks, scores)
        _accumulate_odds(scores, tops, odds, totals)
        if len(probes):
            for i in range(CHUNK):
                tops[i] += log32(totals[i])
            for i in range(start, min(stop, len(probes))):
                probes[i] = tops[i - start]
            for block in range(CHUNK // LANES):
                weights = load(blocks, (first + block, 0, 0))
                log_likelihood = log_likelihood + weights * load(tops, (block * LANES,))
        _choose(key, start, odds, totals, labels)
        _enqueue(start, stop, width, labels, queues, lengths)
        fewest = LANES if stop < rows.size else 1
        _drain(flat, rows.weighted, queues, lengths, fewest, batch, statistics)

    for m in range(n_components):
        for a in range(width):
            for b in range(a):
                products[m, b, a] = products[m, a, b]
    return total(log_likelihood)


@step
def _whiten(state: State, maps: qt.Array, peaks: qt.Vector) -> None:
    """Write A and c such that log κ_m φ_m(y | x) = c_m - |A_m (1, x, y)|²."""
    n_components, n_modelled, n_regressors = state.slopes.shape
    maps.fill(0.0)
    for m in range(n_components):
        peaks[m] = state.log_weights[m]
        for k in range(n_modelled):
            peaks[m] += math.log(state.roots[m, k, k]) - LOG_ROOT_TWO_PI
            for j in range(k + 1):
                entry = state.roots[m, k, j] * math.sqrt(0.5)
                maps[m, k, 0] -= entry * state.means[m, j]
                for g in range(n_regressors):
                    maps[m, k, 1 + g] -= entry * state.slopes[m, j, g]
                maps[m, k, 1 + n_regressors + j] = entry


@row_pass
def _score(
    blocks: qt.Array, first: int, maps: qt.Array, peaks: qt.Vector, scores: qt.Matrix
) -> None:
    """Write log κ_m φ_m for a chunk of rows."""
    n_components, n_modelled, width = maps.shape
    for block in range(CHUNK // LANES):
        for m in range(n_components):
            score = repeat(peaks[m])
            for k in range(n_modelled):
                residual = repeat(maps[m, k, 0])
                for column in range(1, width - n_modelled + k + 1):
                    values = load(blocks, (first + block, column, 0))
                    residual = residual + repeat(maps[m, k, column]) * values
                score = score - residual * residual
            store(scores, (m, block * LANES), score)


@row_pass
def _accumulate_odds(
    scores: qt.Matrix, tops: qt.Vector, odds: qt.Matrix, totals: qt.Vector
) -> None:
    """Write each row's top score, the running sums of the odds against it, and their total.

    Only those odds are rounded to float32, so a component's tightness costs no accuracy.
    """
    for i in range(CHUNK):
        tops[i], totals[i] = scores[0, i], 0
    for m in range(1, len(scores)):
        for i in range(CHUNK):
            tops[i] = scores[m, i] if scores[m, i] > tops[i] else tops[i]
    # A loop without float64 takes twice as many rows at a time, so the rounding has its own.
    for m in range(len(scores)):
        for i in range(CHUNK):
            odds[m, i] = scores[m, i] - tops[i]
    for m in range(len(scores)):
        for i in range(CHUNK):
            odds[m, i] = totals[i] = totals[i] + exp32(odds[m, i])


@row_pass
def _choose(
    key: np.uint64, start: int, sums: qt.Matrix, totals: qt.Vector, labels: qt.Indices
) -> None:
    """Draw a chunk's labels by inversion. `totals` is overwritten."""
    for i in range(CHUNK):
        totals[i] *= _uniform(key, np.uint64(start + i))
        labels[i] = 0
    for m in range(len(sums) - 1):
        for i in range(CHUNK):
            labels[i] += sums[m, i] < totals[i]


@row_pass
def _uniform(key: np.uint64, position: np.uint64) -> np.float32:
    """Return a number in (0, 1] from SplitMix64, which can jump to a position and so vectorises."""
    bits = key + position * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.float32(np.int32(bits >> np.uint64(40))) + np.float32(1)) * np.float32(2.0**-24)


@row_pass
def _enqueue(
    start: int, stop: int, width: int, labels: qt.Indices, queues: qt.Indices, lengths: qt.Indices
) -> None:
    """Append each row's place in the flattened blocks to the queue of its component."""
    for first in range(start, stop, LANES):
        for lane in range(np.uint64(min(LANES, stop - first))):
            m = labels[np.uint64(first - start) + lane]
            queues[m, lengths[m]] = np.uint64(first * width) + lane
            lengths[m] += 1


@row_pass
def _drain(
    flat: qt.Vector,
    weighted: bool,
    queues: qt.Indices,
    lengths: qt.Indices,
    fewest: int,
    batch: qt.Matrix,
    statistics: Statistics,
) -> None:
    """Add queued rows to the lower triangles of the products, until under `fewest` are left."""
    origins, products = statistics
    width = len(batch)
    first = width - origins.shape[1]
    for m in range(len(queues)):
        while lengths[m] >= fewest:
            count = min(int(lengths[m]), LANES)
            lengths[m] -= count
            waiting = np.uint64(lengths[m])
            store(batch, (0, 0), repeat(1.0))
            for column in range(0 if weighted else 1, width):
                for lane in range(LANES):
                    place = queues[m, waiting + np.uint64(lane)] + np.uint64(column * LANES)
                    batch[column, lane] = flat[place]
            for lane in range(count, LANES):
                batch[0, lane] = 0.0
            weights = load(batch, (0, 0))
            products[m, 0, 0] += total(weights)
            for a in range(1, width):
                values = load(batch, (a, 0)) - repeat(origins[m, a - first] if a >= first else 0.0)
                store(batch, (a, 0), values)
                scaled = weights * values
                products[m, a, 0] += total(scaled)
                for b in range(1, a + 1):
                    products[m, a, b] += total(scaled * load(batch, (b, 0)))
