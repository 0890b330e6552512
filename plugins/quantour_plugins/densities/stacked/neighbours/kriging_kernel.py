"""The compiled prediction of a Gaussian process from a few rows near each query."""

import numpy as np

import quantour as qt
from quantour.fast_math import exp32

cholesky, cholesky_solve = qt.kernels.cholesky, qt.kernels.cholesky_solve

# The rows that a prediction rests on.
SIZE = 32
PAIRS = SIZE * (SIZE + 1) // 2
# The covariances are rounded to float32, which this much more variance makes up for.
JITTER = 3e-6
# The degrees of freedom of the Student's t that scores a prediction.
DEGREES_OF_FREEDOM = 4.0
ONE = np.float32(1)


@qt.compiled(fastmath={"contract"})
def _covariances(squares: qt.Matrix, rates: qt.Matrix, variances: qt.Vector, out: qt.Array) -> None:
    """From (d, pairs) squared gaps, write each term's correlation and its derivative by −r²/2.

    They go to ``out[0]`` and ``out[1]``, and the sum of the covariances to ``out[0, -1]``.
    """
    total = out[0, -1]
    for i in range(len(total)):
        total[i] = variances[-2]
    for term in range(len(rates)):
        values, slopes, variance = out[0, term], out[1, term], np.float32(variances[term])
        for i in range(len(total)):
            values[i] = 1e-12
        for j in range(len(squares)):
            rate = np.float32(rates[term, j])
            for i in range(len(total)):
                values[i] += rate * squares[j, i]
        for i in range(len(total)):
            r = np.sqrt(values[i])
            decay = exp32(-min(r, np.float32(30)))
            values[i] = decay if term == 1 else decay * (ONE + r)
            slopes[i] = decay / r if term == 1 else decay
        for i in range(len(total)):
            total[i] += variance * values[i]


@qt.compiled
def krige(
    queries: qt.Matrix,
    points: qt.Matrix,
    values: qt.Vector,
    candidates: qt.Indices,
    rates: qt.Matrix,
    variances: qt.Vector,
    truths: qt.Vector,
    moments: qt.Matrix,
    influence: qt.Matrix,
    gradient: qt.Vector,
) -> None:
    """Predict each of k queries from the `SIZE` candidates that covary most with it.

    Parameters
    ----------
    candidates : (k, count) array
        Rows of `points` and `values`, or -1.
    rates, variances
        As `Kriging` describes them.
    truths : (k,) or (0,) array
        If given, the gradient of their log likelihood by the rates and then the variances is added
        to `gradient`.
    moments : (k, 3) array
        Filled with the mean, the variance, and the mean square of the whitened neighbours.
    influence : (k, count) array
        Filled with the weight in the mean of each candidate that is used.
    """
    (terms, d), count = rates.shape, candidates.shape[1]
    to_query, ranking = (
        np.empty((d, count), np.float32),
        np.empty((2, terms + 1, count), np.float32),
    )
    squares, parts = np.empty((d, PAIRS), np.float32), np.empty((2, terms + 1, PAIRS), np.float32)
    # The query comes after its neighbours.
    near, by_pairs = np.empty((d, SIZE + 1), np.float32), np.empty(PAIRS, np.float32)
    matrix, places = np.empty((SIZE, SIZE)), np.zeros(count, np.int64)
    beta, alpha, diagonal = np.empty(SIZE + 1), np.empty(SIZE + 1), 0.0
    for term in range(terms + 2):
        diagonal += variances[term] * (1 + JITTER)
    for q in range(len(queries)):
        rows, closeness, total = candidates[q], ranking[0, -1], parts[0, -1]
        for i in range(count):
            for j in range(d):
                gap = points[rows[i], j] - queries[q, j]
                to_query[j, i] = gap * gap
        _covariances(to_query, rates, variances, ranking)
        for i in range(count):
            closeness[i] = closeness[i] if rows[i] >= 0 else -ONE
        for i in range(count):
            rank, own = 0, closeness[i]
            for other in range(count):
                rank += (closeness[other] > own) | ((closeness[other] == own) & (other < i))
            places[rank] = i
        for j in range(d):
            for i in range(SIZE + 1):
                near[j, i] = points[rows[places[i]], j] if i < SIZE else queries[q, j]
            for i in range(1, SIZE + 1):
                first = np.uint64(i * (i - 1) // 2)
                for other in range(i):
                    gap = near[j, i] - near[j, other]
                    squares[j, first + np.uint64(other)] = gap * gap
        _covariances(squares, rates, variances, parts)

        # Missing candidates rank last, and are made independent of everything.
        for i in range(SIZE):
            present = rows[places[i]] >= 0
            for other in range(i):
                matrix[i, other] = present * total[np.uint64(i * (i - 1) // 2 + other)]
            matrix[i, i] = diagonal
            beta[i], alpha[i] = present * total[PAIRS - SIZE + i], present * values[rows[places[i]]]
        cholesky(matrix)
        cholesky_solve(matrix, beta[:SIZE])
        cholesky_solve(matrix, alpha[:SIZE])
        mean, variance, dispersion = 0.0, diagonal, 0.0
        for i in range(SIZE):
            mean += beta[i] * values[rows[places[i]]]
            variance -= beta[i] * total[PAIRS - SIZE + i]
            dispersion += alpha[i] * values[rows[places[i]]] / SIZE
            influence[q, places[i]] = beta[i]
        variance = max(variance, JITTER * diagonal / 2)
        moments[q, 0], moments[q, 1], moments[q, 2] = mean, variance, dispersion
        if not len(truths):
            continue

        # With β = (K⁻¹k, −1) and α = (K⁻¹y, 0), d mean = −β'dK α and d variance = β'dK β.
        error, beta[SIZE], alpha[SIZE] = truths[q] - mean, -1.0, 0.0
        t_weight = (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * variance + error * error)
        by_mean, by_variance = t_weight * error, (t_weight * error * error - 1) / (2 * variance)
        on_diagonal = off_diagonal = 0.0
        for i in range(SIZE + 1):
            alpha[i] = by_variance * beta[i] - by_mean * alpha[i]
            on_diagonal += alpha[i] * beta[i]
            for other in range(i):
                by_pair = alpha[i] * beta[other] + alpha[other] * beta[i]
                by_pairs[np.uint64(i * (i - 1) // 2 + other)] = by_pair
                off_diagonal += by_pair
        gradient[-1] += on_diagonal
        gradient[-2] += on_diagonal + off_diagonal
        for term in range(terms):
            by_size = np.float32(on_diagonal)
            for i in range(PAIRS):
                by_size += by_pairs[i] * parts[0, term, i]
            gradient[terms * d + term] += by_size
            for j in range(d):
                by_rate = np.float32(0)
                for i in range(PAIRS):
                    by_rate += by_pairs[i] * parts[1, term, i] * squares[j, i]
                gradient[term * d + j] -= by_rate * variances[term] / 2
