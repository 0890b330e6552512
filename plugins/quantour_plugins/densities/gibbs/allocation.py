"""The pass over the rows: draw each row's component, and gather the components' statistics."""

import math

import numpy as np

import quantour as qt
from quantour.fast_math import LOG2_E, log32, rough_exp2
from quantour.kernels import in_order, short_loops
from quantour.lanes import runs_of, store, total
from quantour_plugins.densities.gibbs.state import (
    CHUNK,
    LANES,
    QUEUE,
    Rows,
    Scratch,
    State,
    Statistics,
)

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# While no term of a whitened residual is larger, float32 gives the odds to about five digits.
LARGEST_SINGLE_TERM = 100.0
SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)

load, repeat, gather = runs_of(LANES)


@qt.compiled(inline="always")
def draw_allocations(
    rng: np.random.Generator, rows: Rows, state: State, scratch: Scratch, scored: bool
) -> float:
    """z_n ~ Categorical, with odds κ_m φ(y_n; μ_m + B_m x_n, Σ_m). Fills `scratch.statistics`.

    Returns the log likelihood if the sweep is `scored`.
    """
    blocks, scores, tops, totals = rows.blocks, scratch.scores, scratch.tops, scratch.totals
    logs, queues, ends = scratch.log_densities, scratch.queues, scratch.ends
    _prepare(state, scratch)
    key, log_likelihood = np.uint64(rng.random() * 2.0**53), repeat(0.0)
    flat, width = blocks.reshape(-1), blocks.shape[1]
    for start in range(0, rows.size, CHUNK):
        first, stop = start // LANES, min(start + CHUNK, rows.size)
        _narrow(blocks, first, scratch.single_rows)
        for m in range(len(scores)):
            if scratch.tight[m]:
                _score(blocks, first, scratch.maps, m, scratch.peaks[m], scores)
            else:
                peak = np.float32(scratch.peaks[m])
                _score(scratch.single_rows, 0, scratch.single_maps, m, peak, scores)
        _accumulate_odds(scores, tops, totals)
        if scored:
            _log_densities(tops, totals, logs)
            for block in range(CHUNK // LANES):
                weights = load(blocks, (first + block, 0, 0))
                log_likelihood = log_likelihood + weights * load(logs, (block * LANES,))
        _choose(key, start, scores, totals, scratch.labels)
        _enqueue(start, stop, width, scratch.labels, queues, ends)
        fewest = LANES if stop < rows.size else 1
        _drain(flat, rows.weighted, queues, ends, fewest, scratch.batch, scratch.statistics)
    _mirror(scratch.statistics.products)
    return total(log_likelihood)


@in_order
def _prepare(state: State, scratch: Scratch) -> None:
    """Write A and c such that log₂ κ_m φ_m(y | x) = c_m - |A_m (1, x, y)|², and clear the sums."""
    short_loops()
    n_components, n_modelled, n_regressors = state.slopes.shape
    maps, (origins, products) = scratch.maps, scratch.statistics
    maps.fill(0.0)
    products.fill(0.0)
    for m in range(n_components):
        peak, largest = state.log_weights[m], 0.0
        for k in range(n_modelled):
            origins[m, k] = state.means[m, k]
            peak += math.log(state.roots[m, k, k]) - LOG_ROOT_TWO_PI
            for j in range(k + 1):
                entry = state.roots[m, k, j] * math.sqrt(LOG2_E / 2)
                maps[m, k, 0] -= entry * state.means[m, j]
                reach = 1 + abs(state.means[m, j])
                for g in range(n_regressors):
                    maps[m, k, 1 + g] -= entry * state.slopes[m, j, g]
                    reach = max(reach, abs(state.slopes[m, j, g]))
                maps[m, k, 1 + n_regressors + j] = entry
                largest = max(largest, abs(entry) * reach)
            for column in range(maps.shape[2]):
                scratch.single_maps[m, k, column] = maps[m, k, column]
        scratch.peaks[m], scratch.tight[m] = peak * LOG2_E, largest > LARGEST_SINGLE_TERM


@in_order
def _mirror(products: qt.Array) -> None:
    short_loops()
    for m in range(len(products)):
        for a in range(products.shape[1]):
            for b in range(a):
                products[m, b, a] = products[m, a, b]


@in_order
def _narrow(blocks: qt.Array, first: int, single_rows: qt.Array) -> None:
    """Copy a chunk's rows to float32."""
    short_loops()
    for block in range(CHUNK // LANES):
        for column in range(1, blocks.shape[1]):
            store(single_rows, (block, column, 0), load(blocks, (first + block, column, 0)))


@in_order
def _score(
    blocks: qt.Array, first: int, maps: qt.Array, m: int, peak: float, scores: qt.Matrix
) -> None:
    """Write log₂ κ_m φ_m for a chunk of rows, in the precision of the blocks."""
    short_loops()
    _, n_modelled, width = maps.shape
    for block in range(CHUNK // LANES):
        score = repeat(peak)
        for k in range(n_modelled):
            values = load(blocks, (first + block, 1, 0))
            residual = repeat(maps[m, k, 0]) + repeat(maps[m, k, 1]) * values
            for column in range(2, width - n_modelled + k + 1):
                values = load(blocks, (first + block, column, 0))
                residual = residual + repeat(maps[m, k, np.uint64(column)]) * values
            score = score - residual * residual
        store(scores, (m, block * LANES), score)


@in_order
def _accumulate_odds(scores: qt.Matrix, tops: qt.Vector, totals: qt.Vector) -> None:
    """Write each row's top score; replace the scores by running sums of the odds against it."""
    size = len(tops)
    for i in range(size):
        tops[i], totals[i] = scores[0, i], 0
    for m in range(1, len(scores)):
        for i in range(size):
            top, score = tops[i], scores[m, i]
            tops[i] = score if score > top else top
    for m in range(len(scores)):
        for i in range(size):
            scores[m, i] = totals[i] = totals[i] + rough_exp2(scores[m, i] - tops[i])


@in_order
def _log_densities(tops: qt.Vector, totals: qt.Vector, logs: qt.Vector) -> None:
    for i in range(len(logs)):
        logs[i] = tops[i] * np.float32(1 / LOG2_E) + log32(totals[i])


@in_order
def _choose(
    key: np.uint64, start: int, sums: qt.Matrix, totals: qt.Vector, labels: qt.Indices
) -> None:
    """Draw a chunk's labels by inversion. `totals` is overwritten."""
    # SplitMix64 can jump to any position, and so vectorises. Each output serves two rows.
    half, counter = len(totals) // 2, key + np.uint64(start) * SPLITMIX_STEP
    for i in range(half):
        counter += SPLITMIX_STEP
        bits = _mix(counter)
        totals[i] *= _uniform(bits >> np.uint64(40))
        totals[np.uint64(half + i)] *= _uniform(bits >> np.uint64(8) & np.uint64(2**24 - 1))
    for i in range(len(totals)):
        labels[i] = 0
    for m in range(len(sums) - 1):
        for i in range(len(totals)):
            labels[i] += sums[m, i] < totals[i]


@in_order
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@in_order
def _uniform(bits: np.uint64) -> np.float32:
    """Turn 24 random bits into a number in (0, 1]."""
    return (np.float32(np.int32(bits)) + np.float32(1)) * np.float32(2.0**-24)


@in_order
def _enqueue(
    start: int, stop: int, width: int, labels: qt.Indices, queues: qt.Indices, ends: qt.Indices
) -> None:
    """Append each row's place in the flattened blocks to the queue of its component."""
    short_loops()
    for first in range(start, stop, LANES):
        for lane in range(np.uint64(min(LANES, stop - first))):
            m = labels[np.uint64(first - start) + lane]
            end = ends[m]
            queues[end], ends[m] = np.uint64(first * width) + lane, end + np.uint32(1)


@in_order
def _drain(
    flat: qt.Vector,
    weighted: bool,
    queues: qt.Indices,
    ends: qt.Indices,
    fewest: int,
    batch: qt.Matrix,
    statistics: Statistics,
) -> None:
    """Add queued rows to the lower triangles of the products, until under `fewest` are left."""
    short_loops()
    origins, products = statistics
    width = len(batch)
    first = width - origins.shape[1]
    for m in range(len(ends)):
        while ends[m] - m * QUEUE >= fewest:
            count = min(ends[m] - m * QUEUE, LANES)
            ends[m] -= count
            waiting = np.int64(ends[m])
            weights = gather(flat, 0, queues, waiting) if weighted else repeat(1.0)
            if count < LANES:
                store(batch, (0, 0), weights)
                for lane in range(count, LANES):
                    batch[0, lane] = 0.0
                weights = load(batch, (0, 0))
            products[m, 0, 0] += total(weights)
            for a in range(1, width):
                origin = repeat(origins[m, a - first] if a >= first else 0.0)
                values = gather(flat, a * LANES, queues, waiting) - origin
                store(batch, (a, 0), values)
                scaled = weights * values
                products[m, a, 0] += total(scaled)
                for b in range(1, a + 1):
                    products[m, a, b] += total(scaled * load(batch, (b, 0)))
