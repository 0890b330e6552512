"""Steps of a path that never vary, such as solar output at night."""

import numpy as np

import quantour as qt

# Such a step counts as uncertain by this share of the usual step's spread.
BLUR = 0.02


def constant_steps(Y: qt.Matrix) -> qt.Mask:
    """Mark the responses that never vary, if several others do, as along a path."""
    constant = np.ptp(Y, axis=0) == 0
    return constant & (np.count_nonzero(~constant) > 1)


def blur_constant_steps(rows: qt.Rows, predictions: qt.Matrix | float = 0.0) -> qt.Rows:
    """Add a little noise to those responses, without which no region has any volume."""
    if not (constant := constant_steps(rows.values)).any():
        return rows
    size = BLUR * np.median((rows.values - predictions).std(axis=0)[~constant])
    noise = qt.random_stream(0).normal(0, size, rows.values.shape)
    return rows.with_responses(rows.values + constant * noise)
