"""Penalised curves for a location, a scale and a correlation, fitted by Fisher scoring.

The likelihood is that of a t, so that outliers do not bend the curves. It need not be the true one:
smoothing and posterior draws rest on the scores' observed spread, summed within groups.
"""

import itertools

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

import quantour as qt

FREEDOM = 8
# Scoring ends when a step moves the curve by less than this, in standard errors of one row.
TOLERANCE, MOST_STEPS = 0.004, 40
# Fewer groups than the first number cannot show their own spread, so the rows stand in for them.
# The second number of independent units is enough, and any more are merged.
FEWEST_UNITS, MOST_UNITS = 10, 1000
# Updates of the ridges in each step, and their range, in units of a row's information.
SMOOTHING_STEPS, RIDGES = 3, np.array([1e-8, 1e8])
# Ridges of scales and correlations are this many times what the marginal likelihood asks for.
# Their chance wiggles cost a region much, and on held-out rows stiffer curves do better.
STIFFNESS = 2.5


class Design:
    """The (n, K) columns, their terms, and the rows' weights and units: what all curves share."""

    def __init__(self, columns: qt.Matrix, terms: qt.Indices, sample: qt.Sample) -> None:
        self.columns, self.terms, self.weights = columns, terms, sample.weights
        enough = sample.units.max() + 1 >= FEWEST_UNITS
        self.units = (sample.units if enough else np.arange(len(columns))) % MOST_UNITS
        self.gram = (columns.T * self.weights) @ columns

    def information(self, by_row: qt.Vector | float) -> qt.Matrix:
        """Return the (K, K) information, given that of each row or of all alike."""
        if isinstance(by_row, float):
            return by_row * self.gram
        return (self.columns.T * (self.weights * by_row)) @ self.columns

    def totals(self, scores: qt.Vector) -> qt.Matrix:
        """Return each unit's sum of the columns times the rows' weighted scores."""
        places = self.units, np.arange(len(scores))
        return sparse.csr_array((self.weights * scores, places)) @ self.columns


class Curve:
    """One parameter as a function of the covariates, and the state of its fit.

    Attributes
    ----------
    coefficients : (K,) array
    values, left_out : (n,) arrays
        The curve at each row, and what it would be there without that row.
    root : (K, K) array
        Times its transpose, the inverse of the penalised information.
    dispersion : float
        How many times the scores' variance exceeds the information, as weights and groups make it.
    """

    def __init__(self, design: Design, start: float, stiffness: float = 1.0) -> None:
        self.design, self.stiffness, self.dispersion = design, stiffness, 1.0
        self.values = np.full(len(design.weights), start)
        self.ridges = np.r_[0, np.full(design.terms[-1], 10.0)]

    def step(self, scores: qt.Vector, information: qt.Vector | float) -> bool:
        """Take a step, given each row's score and its information. Tell whether it was small."""
        design, before = self.design, self.values
        weights, target = design.weights * information, before + scores / information
        self._solve(design.information(information), (weights * target) @ design.columns)
        self.values, whitened = design.columns @ self.coefficients, design.columns @ self.root
        leverages = (weights * np.einsum("ik,ik->i", whitened, whitened)).clip(max=1 - 1e-9)
        self.left_out = target - (target - self.values) / (1 - leverages)
        self.scores = information * (target - self.values) / np.sqrt(1 - leverages)
        spread = np.square(design.totals(self.scores) @ self.root).sum()
        self.dispersion = max(1.0, spread / leverages.sum())
        return bool(np.mean(weights * (self.values - before) ** 2) < TOLERANCE**2)

    def _solve(self, information: qt.Matrix, right: qt.Vector) -> None:
        """Find the coefficients, and move the ridges by the rule of Fellner and Schall.

        A term's ridge becomes the dispersion × its degrees of freedom / its sum of squares.
        """
        terms, bounds = self.design.terms, RIDGES * information[0, 0] / len(self.values)
        for _ in range(SMOOTHING_STEPS):
            self.penalty = self.ridges[terms]
            self.root = lapack.dtrtri(np.linalg.cholesky(information + np.diag(self.penalty)).T)[0]
            self.coefficients = self.root @ (right @ self.root)
            freedom = np.bincount(terms, 1 - self.penalty * np.square(self.root).sum(axis=1))
            squares = np.bincount(terms, self.coefficients**2) + 1e-200
            self.ridges[1:] = (self.stiffness * self.dispersion * freedom / squares)[1:].clip(
                *bounds
            )

    def errors(
        self, multipliers: qt.Matrix, rng: np.random.Generator, with_mean: bool
    ) -> qt.Matrix:
        """Draw (D, K) errors of the coefficients, given a standard normal g for each draw and unit.

        They are H⁻¹(Σ g s + √(dispersion × penalty) z), with H the penalised information, s a
        unit's score and z standard normal. If the t is right, that is Laplace's approximation.
        Unless `with_mean`, the curve's mean keeps only the error that groups add.
        """
        design, totals = self.design, self.design.totals(self.scores)
        prior = rng.standard_normal((len(multipliers), len(self.penalty)))
        pulls = multipliers @ totals + prior * np.sqrt(self.dispersion * self.penalty)
        errors = pulls @ self.root @ self.root.T
        if not with_mean:
            share = np.square(design.weights * self.scores).sum() / np.square(totals[:, 0]).sum()
            means = errors @ design.gram[0] / design.gram[0, 0]
            errors[:, 0] -= (1 - np.sqrt(max(1 - share, 0))) * means
        return errors


def fit_curves(design: Design, Y: qt.Matrix) -> tuple[list[Curve], qt.Matrix]:
    """Return the locations, log scales and partial correlations, and the whitened residuals.

    Each row's residuals are from the curves without that row, and so are as wide as a new row's.
    """
    locations, scales, residuals = zip(*(_response(design, y) for y in Y.T), strict=True)
    curves, E = [*locations, *scales], np.column_stack(residuals)
    for i, j in itertools.combinations(range(Y.shape[1]), 2):
        curves.append(_correlation(design, E[:, i], E[:, j]))
        z = curves[-1].left_out
        E[:, j] = E[:, j] * np.cosh(z) - E[:, i] * np.sinh(z)
    return curves, E


def _response(design: Design, y: qt.Vector) -> tuple[Curve, Curve, qt.Vector]:
    """Return the location, the log scale, and the standardised residuals."""
    location, scale = Curve(design, float(np.median(y))), Curve(design, np.log(y.std()), STIFFNESS)
    information = 2 * FREEDOM / (FREEDOM + 3)
    location.ridges /= y.var()
    for _ in range(MOST_STEPS):
        precision, errors = np.exp(-2 * scale.values), y - location.values
        scores = precision * errors * (FREEDOM + 1) / (FREEDOM + precision * errors**2)
        done = location.step(scores, precision * (FREEDOM + 1) / (FREEDOM + 3))
        squares = precision * (y - location.left_out) ** 2
        if scale.step((FREEDOM + 1) * squares / (FREEDOM + squares) - 1, information) and done:
            break
    return location, scale, (y - location.left_out) * np.exp(-scale.left_out)


def _correlation(design: Design, a: qt.Vector, b: qt.Vector) -> Curve:
    """Return Fisher's z of the correlation of two standardised residuals.

    Their sum and difference are uncorrelated, and z is the log of the ratio of their scales.
    """
    sums, gaps = (a + b) ** 2, (a - b) ** 2
    curve = Curve(design, np.log(np.median(sums) / np.median(gaps)) / 2, STIFFNESS)
    for _ in range(MOST_STEPS):
        ratio = np.exp(2 * curve.values)
        along, across = sums * (1 + 1 / ratio) / 4, gaps * (1 + ratio) / 4
        scores = (FREEDOM + 2) * (along - across) / (FREEDOM + along + across) / 2
        if curve.step(scores, (FREEDOM + 2) / (FREEDOM + 4)):
            break
    return curve
