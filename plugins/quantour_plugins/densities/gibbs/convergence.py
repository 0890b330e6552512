"""Split R-hat and the effective sample size, on normal scores (Vehtari and others, 2021)."""

import numpy as np

import quantour as qt

FEWEST_DRAWS = 8


def r_hat(traces: qt.Array) -> qt.Vector:
    """Compare the halves of all chains, in location and in spread: (Q, chains, draws) -> (Q,)."""
    if traces.shape[-1] < FEWEST_DRAWS:
        return np.full(len(traces), np.inf)
    halves = split(traces)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    pairs = (_variances(_normal_scores(values)) for values in (halves, folded))
    return np.sqrt(np.maximum(*(pooled / within for within, pooled in pairs)))


def effective_draws(traces: qt.Array) -> qt.Vector:
    """Return the bulk effective sample size of all chains together: (Q, chains, draws) -> (Q,)."""
    if traces.shape[-1] < FEWEST_DRAWS:
        return np.ones(len(traces))
    scores = _normal_scores(split(traces))
    _, n_halves, length = scores.shape
    within, pooled = _variances(scores)
    spectrum = np.fft.rfft(scores - scores.mean(axis=-1, keepdims=True), 2 * length)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=1))[:, : length // 2 * 2] / length
    correlations = 1 - (within[:, None] - covariances) / pooled[:, None]
    correlations[:, 0] = 1
    # Geyer: sums of neighbouring pairs are positive and falling, so the rest is noise.
    pairs = np.minimum.accumulate(correlations[:, ::2] + correlations[:, 1::2], axis=1).clip(0)
    size = n_halves * length
    return size / np.maximum(2 * pairs.sum(axis=1) - 1, 1 / np.log10(size))


def split(traces: qt.Array) -> qt.Array:
    """Treat each half of a chain as a chain."""
    half = traces.shape[-1] // 2
    return np.concatenate([traces[..., :half], traces[..., traces.shape[-1] - half :]], axis=1)


def _normal_scores(values: qt.Array) -> qt.Array:
    from scipy.special import ndtri

    flat = values.reshape(len(values), -1)
    scores, size = np.empty_like(flat), flat.shape[1]
    np.put_along_axis(scores, flat.argsort(), ndtri((np.arange(size) + 5 / 8) / (size + 1 / 4)), 1)
    return scores.reshape(values.shape)


def _variances(scores: qt.Array) -> tuple[qt.Vector, qt.Vector]:
    within = scores.var(axis=-1, ddof=1).mean(axis=-1)
    return within, within * (1 - 1 / scores.shape[-1]) + scores.mean(axis=-1).var(axis=-1, ddof=1)
