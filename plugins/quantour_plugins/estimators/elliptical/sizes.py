"""How the size κ of a parametric fit depends on the covariates."""

from typing import Self

import attrs
import numpy as np

import quantour as qt

ROWS_PER_TERM, MOST_KNOTS, MOST_TERMS = 150, 5, 60


@attrs.frozen(eq=False)
class SizeCurve(qt.Part):
    """κ for each level: quadratic in x̃ = (1, x), or else log-additive and piecewise linear in x.

    Attributes
    ----------
    origin, transform : (p,) and (r, p) arrays
        The quadratic is in the standardised covariates, transform (x - origin).
    quadratic : (L, 1 + r, 1 + r) array
    logged : (L,) array of bool
        The levels at which `spline` serves instead.
    knot_columns, knots : arrays
        The spline's terms are 1, x - origin, and max(x[column] - knot, 0).
    spline : (L, terms) array
    limits : (L, 2) array
        The range to which κ is held. Its floor is the least κ at an ordinary training row.
    """

    origin: qt.Vector
    transform: qt.Matrix
    quadratic: qt.Array
    logged: qt.Mask
    knot_columns: qt.Indices
    knots: qt.Vector
    spline: qt.Matrix
    limits: qt.Matrix
    state_shapes = (
        "origin: p, transform: r p, quadratic: L 1+r 1+r, logged: L bool, knot_columns: k < p, "
        "knots: k, spline: L 1+p+k, limits: L 2"
    )
    by_level = ("quadratic", "logged", "spline", "limits")

    @classmethod
    def of(
        cls,
        sample: qt.Sample,
        rows: float,
        origin: qt.Vector,
        transform: qt.Matrix,
        quadratic: qt.Array,
    ) -> Self:
        """Start from the convex fit's quadratics, with as many knots as `rows` can bear."""
        X, n_levels = sample.X, len(quadratic)
        terms = min(int(rows / ROWS_PER_TERM), MOST_TERMS)
        smooth = np.flatnonzero([((x.min() < x) & (x < x.max())).any() for x in X.T])
        count = int(np.clip((terms - X.shape[1]) // max(1, len(smooth)), 0, MOST_KNOTS))
        # Knots crowd towards the ends, where a small spread bends its logarithm most.
        places = (1 - np.cos(np.pi * np.arange(1, count + 1) / (count + 1))) / 2
        knots = np.array([qt.weighted_quantile(X[:, j], sample.weights, places) for j in smooth])
        return cls(
            origin=origin,
            transform=transform,
            quadratic=quadratic,
            logged=np.zeros(n_levels, dtype=bool),
            knot_columns=smooth.repeat(count),
            knots=knots.ravel(),
            spline=np.zeros((n_levels, 1 + X.shape[1] + knots.size)),
            limits=np.tile([-np.inf, np.inf], (n_levels, 1)),
        )

    def at(self, i: int) -> Self:
        """Return the curve of one level."""
        return attrs.evolve(self, **{name: getattr(self, name)[[i]] for name in self.by_level})

    def times(self, factors: qt.Vector) -> Self:
        """Return the curve with each level's κ multiplied by a positive factor."""
        spline, f = self.spline.copy(), factors[:, None]
        spline[:, :1] += np.log(f)
        quadratic = self.quadratic * f[..., None]
        return attrs.evolve(self, quadratic=quadratic, spline=spline, limits=self.limits * f)

    def terms(self, X: qt.Matrix, used: qt.Mask | None = None) -> qt.Matrix:
        """Return the spline's terms, without the constant; 0 for a column that is not `used`."""
        columns = np.r_[: X.shape[1], self.knot_columns]
        terms = X.take(columns, axis=1)
        terms -= np.r_[self.origin, self.knots]
        if used is not None:
            terms[:, ~used[columns]] = 0
        floors = np.repeat([-np.inf, 0], [len(self.origin), len(self.knots)])
        return np.maximum(terms, floors, out=terms)

    def __call__(self, X: qt.Matrix) -> qt.Matrix:
        """Return the (L, n) sizes."""
        kappa = np.empty_like(X, float, "C", shape=(len(self.logged), len(X)))
        quadratic, spline = self.quadratic[~self.logged], self.spline[self.logged]
        for rows in qt.batches(len(X), self.spline.size, budget=2**17):
            if len(quadratic):
                x = self.transform @ (X[rows] - self.origin).T
                x = np.vstack([np.ones(x.shape[1]), x])
                kappa[~self.logged, rows] = np.einsum("lin,in->ln", quadratic @ x, x)
            if len(spline):
                logs = spline[:, :1] + spline[:, 1:] @ self.terms(X[rows]).T
                kappa[self.logged, rows] = np.exp(logs.clip(max=700))
        return kappa.clip(self.limits[:, :1], self.limits[:, 1:], out=kappa)
