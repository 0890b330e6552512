"""The columns of an additive model: lines, splines, and their interactions."""

import itertools
from typing import Self

import attrs
import numpy as np

import quantour as qt

# Each spline has this many pieces, or fewer if together they would pass the budget of columns.
PIECES, SPLINE_COLUMNS = 16, 64
# Splines by group, and then products of pairs, are each left out if they would pass this.
INTERACTION_COLUMNS = 100


@attrs.frozen(eq=False)
class AdditiveBasis(qt.Part):
    """Columns in terms, each of which has one ridge penalty.

    A column is the product of two *factors*, which are: 1; each covariate; its hyperbolic tangent;
    and the *bends*. A bend is flat up to one knot, turns as a parabola until the next, and runs on
    straight. So a ridge penalty on the bends is a penalty on a quadratic spline's curvature.

    Attributes
    ----------
    center, scale : (p,) arrays
    limits : (2, p) array
        The covariates' range.
    bent : (B,) array of int
        Each bend's covariate.
    bends : (5, B) array
        Its two knots; the intercept and slope of the line that is taken from it; and its divisor.
    factors : (2, K) array of int
    terms : (K,) array of int
        Each column's term. Term 0 is the intercept.
    """

    center: qt.Vector
    scale: qt.Vector
    limits: qt.Matrix
    bent: qt.Indices
    bends: qt.Matrix
    factors: qt.Indices
    terms: qt.Indices
    state_shapes = (
        "center: p, scale: p, limits: 2 p, bent: B < p, bends: 5 B, factors: 2 K < 1+2*p+B, "
        "terms: K int"
    )

    @classmethod
    def of(cls, X: qt.Matrix) -> Self:
        """Place the knots at quantiles, and choose the terms that the budgets allow."""
        p, limits = X.shape[1], np.array([X.min(axis=0), X.max(axis=0)])
        is_dummy = ((limits[0] == X) | (limits[1] == X)).all(axis=0)
        # By its range, or the penalty would let a rare group have a huge effect.
        scale = np.where(is_dummy, np.ptp(X, axis=0) / 2, X.std(axis=0))
        center, scale = X.mean(axis=0), np.where(scale > 0, scale, 1)
        Z, dummies = (X - center) / scale, np.flatnonzero(is_dummy).tolist()
        pieces = int(np.clip(SPLINE_COLUMNS // max(p - len(dummies), 1), 1, PIECES))
        splines = [_spline(z, pieces) for z in Z.T]
        bent = np.repeat(np.arange(p), [spline.shape[1] for spline in splines])

        curves = [1 + 2 * p + np.flatnonzero(bent == j) for j in np.unique(bent)]
        terms = [[(0, 0)], [(1 + j, 0) for j in range(p)], *([(b, 0) for b in c] for c in curves)]
        by_group = [[(b, 1 + j) for b in curve] for curve in curves for j in dummies]
        pairs = [
            (1 + a, 1 + b) if is_dummy[a] or is_dummy[b] else (1 + p + a, 1 + p + b)
            for a, b in itertools.combinations(range(p), 2)
        ]
        for more in by_group, [pairs]:
            terms += more if sum(map(len, more)) <= INTERACTION_COLUMNS else []
        terms = [term for term in terms if term]
        labels = np.repeat(np.arange(len(terms)), [len(term) for term in terms])
        bends = np.hstack([np.empty((5, 0)), *splines])
        return cls(center, scale, limits, bent, bends, np.concatenate(terms).T, labels)

    def columns(self, X: qt.Matrix) -> qt.Matrix:
        """Return the (k, K) columns at (k, p) rows."""
        Z, (start, end, intercept, slope, size) = (X - self.center) / self.scale, self.bends
        z = Z[:, self.bent]
        bends = (_bend(z, start, end) - intercept - slope * z) / size
        factors = np.hstack([np.ones((len(X), 1)), Z, np.tanh(Z / 2), bends])
        return factors[:, self.factors[0]] * factors[:, self.factors[1]]

    def evaluate(self, X: qt.Matrix, coefficients: qt.Matrix) -> qt.Matrix:
        """Return the (k, C) values of curves with (C, K) coefficients."""
        # Unlike a product of matrices, this gives a row the same bits in any batch.
        return np.einsum("ik,ck->ic", np.ascontiguousarray(self.columns(X)), coefficients)


def _bend(z: qt.Matrix, start: qt.Vector, end: qt.Vector) -> qt.Matrix:
    return (z.clip(start, end) - start) ** 2 / (2 * (end - start)) + (z - end).clip(0)


def _spline(z: qt.Vector, pieces: int) -> qt.Matrix:
    """Return a covariate's bends, which hold no line and together have a mean square of 1."""
    values = np.unique(z.round(3))
    if len(values) < 3:
        return np.empty((5, 0))
    knots = np.quantile(values, np.linspace(0, 1, 1 + min(pieces, len(values) - 2)))
    bends, line = _bend(z[:, None], knots[:-1], knots[1:]), np.c_[np.ones(len(z)), z]
    lines = np.linalg.solve(line.T @ line, line.T @ bends)
    size = np.linalg.norm(bends - line @ lines) / np.sqrt(len(z))
    return np.vstack([knots[:-1], knots[1:], lines, np.full(len(knots) - 1, size)])
