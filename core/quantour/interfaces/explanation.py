"""Which response makes a row unusual, and in which direction."""

from typing import TYPE_CHECKING, Any

import numpy as np

from quantour.arrays import Array, Vector
from quantour.inputs.tables import Names

if TYPE_CHECKING:
    import pandas as pd

# The levels of a normal's median, and of one standard deviation to either side.
SPREAD = np.array([0.158655, 0.5, 0.841345])
# Beyond this normal score a probability rounds to 0 or 1, and distance must rank the responses.
LARGEST_SCORE = 7.0
# A value that a transform does not take stands this far out on its scale.
FAR = 1e6


def ranks(below: Array, at_most: Array, values: Array, quantiles: Array) -> Array:
    """Return P(Y ≤ y) and the normal score, side by side, given the quantiles at `SPREAD` too.

    A tied value gets the least extreme score of those that it spans.
    """
    from scipy.special import ndtri

    lower, middle, upper = quantiles
    scores = ndtri(np.clip(0.5, np.minimum(below, at_most), np.maximum(below, at_most)))
    distances = 2 * (values - middle) / np.maximum(upper - lower, 1e-150)
    far = np.sign(distances) * LARGEST_SCORE + distances
    return np.stack([at_most, np.where(np.abs(scores) < LARGEST_SCORE, scores, far)], axis=-1)


def explanation(
    names: Names, centiles: Vector, alone: Array, given_rest: Array, index: Any
) -> "pd.DataFrame":
    """Lay out the rows' centiles, and their responses' (n, m, 2) `ranks`, as a data frame."""
    import pandas as pd

    # Responses that move together are each ordinary given the rest, so extremes alone count too.
    scores = np.hstack([alone[..., 1], given_rest[..., 1]])
    worst, judged = np.nan_to_num(np.abs(scores), nan=-1).argmax(axis=1), ~np.isnan(centiles)
    high, worst = scores[np.arange(len(worst)), worst] > 0, worst % len(names)
    columns: dict[str, np.ndarray] = {
        "centile": centiles,
        "reason": np.array([*names, None], dtype=object)[np.where(judged, worst, -1)],
        "direction": np.array(["low", "high", None])[np.where(judged, high, -1)],
    }
    # Far out, a z-score is the distance itself.
    size = np.abs(alone[..., 1])
    z = np.sign(alone[..., 1]) * np.maximum(size.clip(max=LARGEST_SCORE), size - LARGEST_SCORE)
    for j, name in enumerate(names):
        columns |= {f"{name}_centile": alone[:, j, 0], f"{name}_z": z[:, j]}
        columns[f"{name}_given_rest"] = given_rest[:, j, 0]
    return pd.DataFrame(columns, index=index)
