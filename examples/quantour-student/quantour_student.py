"""An example plugin: Student-t regression, first plainly and then as a mixture of Gaussians."""

import attrs
import numpy as np
from scipy import special, stats

import quantour as qt


@attrs.frozen(eq=False)
class Student(qt.Density):
    """y = (1, x) B + e, where e is multivariate Student-t."""

    degrees: float = 5.0
    slopes_: qt.Matrix = qt.learnt()
    shape_: qt.Matrix = qt.learnt()

    def fit(self, X, Y, sample_weight):
        design, weights = np.column_stack([np.ones(len(X)), X]), sample_weight
        for _ in range(30):
            roots = np.sqrt(weights)[:, None]
            slopes = np.linalg.lstsq(roots * design, roots * Y)[0]
            errors = Y - design @ slopes
            shape = (weights * errors.T) @ errors / weights.sum()
            squares = (errors @ np.linalg.inv(shape) * errors).sum(axis=1)
            weights = sample_weight / (self.degrees + squares)
        return attrs.evolve(self, slopes_=slopes, shape_=shape)

    def centers(self, X):
        return (self.slopes_[0] + X @ self.slopes_[1:])[:, None]

    def log_density(self, X, Y):
        errors = stats.multivariate_t(shape=self.shape_, df=self.degrees)
        return errors.logpdf(Y - self.centers(X)).reshape(Y.shape[:2])

    def sample(self, X, size, rng):
        normals = rng.standard_normal((len(X), size, len(self.shape_)))
        precisions = rng.chisquare(self.degrees, (len(X), size, 1)) / self.degrees
        return self.centers(X) + normals @ np.linalg.cholesky(self.shape_).T / precisions**0.5


@attrs.frozen(eq=False)
class StudentMixture(qt.mixtures.MixtureDensity, Student):
    """The same fit. A Student-t is a normal with a random precision, here from a quadrature."""

    n_components: int = 8

    def components(self, X):
        nodes, weights = special.roots_genlaguerre(self.n_components, self.degrees / 2 - 1)
        variances = self.degrees / 2 / nodes
        return qt.mixtures.RowMixtures(
            weights=np.tile(weights / weights.sum(), (len(X), 1)),
            means=self.centers(X).repeat(self.n_components, axis=1),
            covariances=np.tile(self.shape_ * variances[:, None, None], (len(X), 1, 1, 1)),
        )


@qt.hookimpl
def quantour_components():
    return {"student": Student, "student_mixture": StudentMixture}
