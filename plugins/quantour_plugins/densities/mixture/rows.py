"""One Gaussian mixture for each query row."""

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False)
class RowMixtures:
    """A mixture of M Gaussians in m dimensions for each of k rows.

    Attributes
    ----------
    weights : (k, M) array
        Each row sums to 1. Components of weight 0 cost nothing.
    means : (k, M, m) array
    covariances : (k, M, m, m) array
    """

    weights: qt.Array
    means: qt.Array
    covariances: qt.Array

    def log_density(self, Y: qt.Array) -> qt.Array:
        """Evaluate s points for each row: (k, s, m) -> (k, s)."""
        from scipy.special import logsumexp

        L = np.linalg.cholesky(self.covariances)
        e = np.linalg.inv(L) @ (Y[:, None] - self.means[:, :, None]).swapaxes(-1, -2)
        c = np.log(np.diagonal(L, axis1=-1, axis2=-2) * np.sqrt(2 * np.pi)).sum(-1)
        return logsumexp(-0.5 * (e**2).sum(2) - c[..., None], b=self.weights[..., None], axis=1)

    def sample(self, size: int, rng: np.random.Generator) -> qt.Array:
        """Draw independently for each row: (k, size, m)."""
        k, _, m = self.means.shape
        chosen = np.stack([rng.choice(len(w), size, p=w) for w in self.weights])
        at = np.arange(k)[:, None], chosen
        noise = rng.standard_normal((k, size, m, 1))
        return self.means[at] + (np.linalg.cholesky(self.covariances)[at] @ noise)[..., 0]
