"""A piecewise-linear encoding of covariates, which shows a network their fine detail."""

import attrs
import numpy as np

import quantour as qt

# Each hat costs as much time as a covariate, so a wide table gets fewer for each column.
MOST_HATS = 192
HEIGHT = 2
# Standardised values that agree to this many decimals share a knot.
DECIMALS = 5


@attrs.frozen(eq=False)
class Hats(qt.Part):
    """Linear B-splines: each peaks at one knot of one covariate, and is 0 from the next knots on.

    A network learns slow changes long before quick ones, and overfits in between. A hat lets it
    learn one stretch of a date or a location by itself.

    Attributes
    ----------
    columns : (h,) array of int
    knots : (h,) float32 array
    slopes : (2, h) float32 array
        Below and above the knot. Beyond a covariate's outer knots they are 0.
    """

    columns: qt.Indices = attrs.field(factory=lambda: np.zeros(0, int))
    knots: qt.Vector = attrs.field(factory=lambda: np.zeros(0, np.float32))
    slopes: qt.Matrix = attrs.field(factory=lambda: np.zeros((2, 0), np.float32))
    state_shapes = "columns: h < p, knots: h finite, slopes: 2 h finite"

    @classmethod
    def fit(cls, Z: qt.Matrix, n_knots: int) -> "Hats":
        """Put knots at quantiles of standardised covariates, or at each of a few values."""
        ordered = np.sort(Z.round(DECIMALS).T)
        distinct = {j: np.unique(column) for j, column in enumerate(ordered)}
        distinct = {j: values for j, values in distinct.items() if len(values) > 2}
        n_knots = min(n_knots, MOST_HATS // max(len(distinct), 1))
        if n_knots < 3 or not distinct:
            return cls()
        places, columns, knots, slopes = np.linspace(0, len(Z) - 1, n_knots).astype(int), [], [], []
        for j, values in distinct.items():
            own = values if len(values) <= n_knots else np.unique(ordered[j, places])
            steepness = 1 / np.diff(own)
            columns += [j] * len(own)
            knots.append(own)
            slopes.append([np.r_[0, steepness], np.r_[-steepness, 0]])
        return cls(
            np.array(columns),
            np.hstack(knots, dtype=np.float32),
            np.hstack(slopes, dtype=np.float32),
        )

    def __call__(self, Z: qt.Matrix) -> qt.Matrix:
        """Return the hats' heights at standardised covariates: (k, h) float32."""
        gaps = Z.astype(np.float32)[:, self.columns] - self.knots
        heights = np.minimum(gaps * self.slopes[0], gaps * self.slopes[1], out=gaps)
        return HEIGHT * (1 + heights).clip(0)
