"""The pass over the rows: draw each row's component, and gather the components' statistics."""

import math

import numpy as np

import quantour as qt
from quantour_plugins.densities.fast_math import exp32, log32
from quantour_plugins.densities.gibbs.lanes import load, repeat, store, total
from quantour_plugins.densities.gibbs.state import CHUNK, LANES, Rows, State, Statistics
from quantour_plugins.densities.gibbs.variates import exact

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

# These allocate nothing, and counting references to their arguments took a tenth of a sweep.
per_chunk = exact(_nrt=False)


@exact
def allocate(
    rng: np.random.Generator, rows: Rows, state: State, statistics: Statistics, probes: qt.Vector
) -> float:
    """Draw z_n with probability ∝ κ_m φ(y_n; μ_m + B_m x_n, Σ_m), and return the log likelihood.

    Fills `statistics`, and `probes` with the log density at the first rows.
    """
    blocks, origins, products = rows.blocks, statistics.origins, statistics.products
    n_components, width = products.shape[:2]
    maps, peaks = _whitening_maps(state)
    for m in range(n_components):
        for k in range(origins.shape[1]):
            origins[m, k] = state.means[m, k]
    products.fill(0.0)

    scores, log_densities = np.empty((n_components, CHUNK)), np.empty(CHUNK)
    sums, totals = np.empty((n_components, CHUNK), np.float32), np.empty(CHUNK, np.float32)
    labels, flat = np.empty(CHUNK, np.uint32), blocks.reshape(-1)
    # Rows wait at their component, so that products are summed a full block at a time.
    queues = np.zeros((n_components, CHUNK + LANES), np.uint64)
    lengths, work = np.zeros(n_components, np.uint32), np.empty((width, LANES))
    key, log_likelihood = np.uint64(rng.random() * 2.0**53), repeat(0.0)
    for start in range(0, rows.size, CHUNK):
        first, stop = start // LANES, min(start + CHUNK, rows.size)
        _score(blocks, first, maps, peaks, scores)
        _accumulate_odds(scores, sums, totals, log_densities)
        _choose(key, start, sums, totals, labels)
        _enqueue(start, stop, width, labels, queues, lengths)
        fewest = LANES if stop < rows.size else 1
        _drain(flat, rows.weighted, queues, lengths, fewest, work, statistics)
        for block in range(CHUNK // LANES):
            weights = load(blocks, (first + block, 0, 0))
            log_likelihood = log_likelihood + weights * load(log_densities, (block * LANES,))
        if start == 0:
            for i in range(len(probes)):
                probes[i] = log_densities[i]

    for m in range(n_components):
        for a in range(width):
            for b in range(a):
                products[m, b, a] = products[m, a, b]
    return total(log_likelihood)


@exact
def _whitening_maps(state: State) -> tuple[qt.Array, qt.Matrix]:
    """Return A and c such that log κ_m φ_m(y | x) = c_m - |A_m (1, x, y)|²."""
    n_components, n_modelled, n_regressors = state.slopes.shape
    maps = np.zeros((n_components, n_modelled, 1 + n_regressors + n_modelled))
    peaks = np.empty(n_components)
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
    return maps, peaks


@per_chunk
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


@per_chunk
def _accumulate_odds(
    scores: qt.Matrix, sums: qt.Matrix, totals: qt.Vector, log_densities: qt.Vector
) -> None:
    """Write the running sums of each row's odds, their total, and the mixture's log density.

    Only odds against the likeliest component are rounded to float32, so a component's tightness
    costs no accuracy.
    """
    for i in range(CHUNK):
        log_densities[i], totals[i] = scores[0, i], 0
    for m in range(1, len(scores)):
        for i in range(CHUNK):
            log_densities[i] = scores[m, i] if scores[m, i] > log_densities[i] else log_densities[i]
    for m in range(len(scores)):
        for i in range(CHUNK):
            sums[m, i] = totals[i] = totals[i] + exp32(np.float32(scores[m, i] - log_densities[i]))
    for i in range(CHUNK):
        log_densities[i] += log32(totals[i])


@per_chunk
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


@exact(forceinline=True)
def _uniform(key: np.uint64, position: np.uint64) -> np.float32:
    """Return a number in (0, 1] from SplitMix64, which can jump to a position and so vectorises."""
    bits = key + position * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.float32(np.int32(bits >> np.uint64(40))) + np.float32(1)) * np.float32(2.0**-24)


@per_chunk
def _enqueue(
    start: int, stop: int, width: int, labels: qt.Indices, queues: qt.Indices, lengths: qt.Indices
) -> None:
    """Append each row's place in the flattened blocks to the queue of its component."""
    for i in range(stop - start):
        m, row = labels[i], start + i
        queues[m, lengths[m]] = row + row // LANES * LANES * (width - 1)
        lengths[m] += 1


@per_chunk
def _drain(
    flat: qt.Vector,
    weighted: bool,
    queues: qt.Indices,
    lengths: qt.Indices,
    fewest: int,
    work: qt.Matrix,
    statistics: Statistics,
) -> None:
    """Add queued rows to the lower triangles of the products, until under `fewest` are left."""
    origins, products = statistics
    width = len(work)
    first = width - origins.shape[1]
    for m in range(len(queues)):
        while lengths[m] >= fewest:
            count = min(int(lengths[m]), LANES)
            lengths[m] -= count
            waiting = np.uint64(lengths[m])
            store(work, (0, 0), repeat(1.0))
            for column in range(0 if weighted else 1, width):
                for lane in range(LANES):
                    place = queues[m, waiting + np.uint64(lane)] + np.uint64(column * LANES)
                    work[column, lane] = flat[place]
            for lane in range(count, LANES):
                work[0, lane] = 0.0
            weights = load(work, (0, 0))
            products[m, 0, 0] += total(weights)
            for a in range(1, width):
                values = load(work, (a, 0)) - repeat(origins[m, a - first] if a >= first else 0.0)
                store(work, (a, 0), values)
                scaled = weights * values
                products[m, a, 0] += total(scaled)
                for b in range(1, a + 1):
                    products[m, a, b] += total(scaled * load(work, (b, 0)))
