"""Starting each chain in a good mode: a knockout among short runs from scattered states."""

import math

import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs.chains import Chain, Sampler
from quantour_plugins.densities.gibbs.state import Draws, State

SEEDING_ROWS = 2048
MOST_ENTRANTS = 16
SCORED_DRAWS = 50


def start_chains(
    sampler: Sampler, streams: list[np.random.Generator], n_sweeps: int
) -> list[Chain]:
    """Return a chain for each stream, each the winner of its own knockout of about `n_sweeps`.

    Every round drops the worse half, and gives the rest twice as long.
    """
    n_entrants = 2 ** int(np.clip(math.log2(max(n_sweeps, 1) / 200), 1, math.log2(MOST_ENTRANTS)))
    n_rounds = int(math.log2(n_entrants))
    seeder = Seeder(sampler)
    sizes = seeder.sizes(n_entrants)
    chains = [
        Chain(seeder.state(size, rng), rng)
        for stream in streams
        for size, rng in zip(sizes, stream.spawn(n_entrants), strict=True)
    ]
    while n_entrants > 1:
        length = max(10, n_sweeps // (n_rounds * n_entrants))
        n_kept = min(SCORED_DRAWS, length // 2)
        chains, draws = sampler.advance(chains, length, n_kept, length // 2 // n_kept)
        scores = np.reshape([merit(part) for part in draws], (len(streams), n_entrants))
        n_entrants //= 2
        best = np.argsort(-scores, axis=1, kind="stable")[:, :n_entrants]
        chains = [chains[i] for i in (best + 2 * n_entrants * np.arange(len(best))[:, None]).flat]
    return chains


def merit(draws: Draws) -> float:
    """Return the mean log likelihood, less one for each parameter of the occupied components."""
    K, G = draws.slopes.shape[2:]
    parameters = 1 + K * (K + 3) / 2 + K * G / 2
    return float(draws.log_likelihood.mean() - parameters * draws.n_occupied.mean())


class Seeder:
    """Makes first states, whose components share one regression and sit on scattered rows."""

    def __init__(self, sampler: Sampler) -> None:
        self.prior, self.n_components = sampler.prior, sampler.n_components
        self.size = sampler.rows.blocks[:, 0].sum()
        K, G = sampler.shape
        table = sampler.rows.head(SEEDING_ROWS).table()
        self.weights, X, Y = table[:, 0], table[:, 1 : 1 + G], table[:, 1 + G :]
        covariance = qt.weighted_moments(table[:, 1:], self.weights)[1]
        covariance += np.eye(G + K) / len(table)
        self.slopes = np.linalg.solve(covariance[:G, :G], covariance[:G, G:]).T
        self.residuals = Y - X @ self.slopes.T
        self.covariance = covariance[G:, G:] - self.slopes @ covariance[:G, G:]
        self.root = np.linalg.inv(np.linalg.cholesky(self.covariance))

    def sizes(self, count: int) -> list[int]:
        """Return how many components each entrant starts with.

        Most get as many as the rows can support, since a chain empties a component far more easily
        than it fills one. The rest get fewer, since in many dimensions it does neither.
        """
        most = int(np.clip(self.size // (2 * len(self.root) + 4), 1, self.n_components))
        fewer = np.geomspace(1, most, max(1, count // 4), endpoint=False).round().astype(int)
        return [most] * (count - len(fewer)) + fewer.tolist()

    def state(self, size: int, rng: np.random.Generator) -> State:
        """Return a state with `size` components in use."""
        M, (K, G) = self.n_components, self.slopes.shape
        means = np.zeros((M, K))
        means[:size] = self._scatter(size, rng)
        return State(
            log_weights=np.where(np.arange(M) < size, -math.log(size), -1e3),
            means=means,
            slopes=np.tile(self.slopes, (M, 1, 1)),
            roots=np.tile(2 * np.tril(self.root), (M, 1, 1)),
            concentrations=np.full(
                M, self.prior.concentration_shape / (self.prior.concentration_rate * M)
            ),
            shrinkage=np.ones(K),
            center=np.zeros(K),
            slope_center=np.zeros((K, G)),
            slope_variances=np.full(G, self.prior.slope_spread**2 or self.prior.slope_variance),
            scale=np.diag(self.prior.scale),
        )

    def _scatter(self, size: int, rng: np.random.Generator) -> qt.Matrix:
        """Pick rows one by one, each likelier the farther it is from those before (k-means++)."""
        points = np.ascontiguousarray(self.residuals.T)
        picks, distances = [], np.ones(len(self.weights))
        for _ in range(size):
            odds = np.cumsum(self.weights * distances)
            picks.append(np.searchsorted(odds, rng.random() * odds[-1]))
            new = ((points - points[:, picks[-1], None]) ** 2).sum(axis=0)
            distances = np.minimum(distances, new) if len(picks) > 1 else new
        return self.residuals[picks]
