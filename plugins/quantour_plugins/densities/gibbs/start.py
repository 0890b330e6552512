"""Starting the chains in good modes: a knockout among short runs from scattered states."""

import math

import numpy as np

import quantour as qt
from quantour.mixtures import seed_clusters
from quantour_plugins.densities.gibbs.chains import Chain, Sampler
from quantour_plugins.densities.gibbs.state import Draws, State

SEEDING_ROWS = 2048
# A knockout has as many entrants as get this many sweeps each in its first round.
MOST_ENTRANTS, FIRST_ROUND = 32, 150
SCORED_DRAWS = 50
# The numbers of components to choose among, and the work of one chain's trial of each.
SIZES, TRIAL_WORK = (10, 20, 30), 1e8
# Even among too many clusters a few components die, so this share of them counts as all.
FULL = 0.7


def choose_size(sampler: Sampler, rng: np.random.Generator) -> int:
    """Return how many components to allow: 10, or more while short runs fill them and gain."""
    seeder, best, chosen = Seeder(sampler), -math.inf, SIZES[0]
    sizes = [size for size in SIZES if size <= seeder.supported]
    if len(sizes) < 2:
        return chosen
    length = int(np.clip(TRIAL_WORK / sampler._replace(n_components=SIZES[1]).sweep_work, 30, 200))
    for size in sizes:
        chains = [Chain(seeder.state(size, size, stream), stream) for stream in rng.spawn(2)]
        draws = Draws.concatenate(_trial(sampler._replace(n_components=size), chains, length)[1])
        occupied = draws.n_occupied.mean()
        if penalised_fit(draws) > best and occupied > chosen:
            chosen = size
        if penalised_fit(draws) <= best or occupied < FULL * size:
            break
        best = penalised_fit(draws)
    return chosen


def start_chains(
    sampler: Sampler, n_chains: int, n_sweeps: int, rng: np.random.Generator
) -> list[Chain]:
    """Return the winners of a knockout of about `n_sweeps` in all.

    Every round drops the worse half, and gives the rest twice as long. No chain descends from
    another, so their agreement means something.
    """
    n_rounds, n_entrants = 1, 2 * n_chains
    while 2 * n_entrants <= min(MOST_ENTRANTS, n_sweeps / (n_rounds + 1) / FIRST_ROUND):
        n_rounds, n_entrants = n_rounds + 1, 2 * n_entrants
    seeder, M = Seeder(sampler), sampler.n_components
    entries = zip(seeder.sizes(n_entrants, M), rng.spawn(n_entrants), strict=True)
    chains = [Chain(seeder.state(size, M, stream), stream) for size, stream in entries]
    for _ in range(n_rounds):
        chains, draws = _trial(sampler, chains, max(20, n_sweeps // (n_rounds * len(chains))))
        best = np.argsort([-penalised_fit(part) for part in draws], kind="stable")[
            : len(chains) // 2
        ]
        chains = [chains[i] for i in best]
    return chains


def penalised_fit(draws: Draws) -> float:
    """Return the mean log likelihood, less one for each parameter of the occupied components."""
    K, G = draws.slopes.shape[2:]
    parameters = 1 + K * (K + 3) / 2 + K * G / 2
    return float(draws.log_likelihood.mean() - parameters * draws.n_occupied.mean())


def _trial(sampler: Sampler, chains: list[Chain], length: int) -> tuple[list[Chain], list[Draws]]:
    """Advance the chains, and keep some draws from the second half."""
    n_kept = min(SCORED_DRAWS, length // 2)
    return sampler.advance(chains, length, n_kept, length // 2 // n_kept)


class Seeder:
    """Makes first states, whose components share one regression and sit on scattered rows."""

    def __init__(self, sampler: Sampler) -> None:
        self.prior, (K, G) = sampler.prior, sampler.shape
        # The most components for which there are rows enough.
        self.supported = max(1, int(sampler.rows.blocks[:, 0].sum()) // (2 * K + 4))
        table = sampler.rows.head(SEEDING_ROWS).table()
        self.weights, X, Y = table[:, 0], table[:, 1 : 1 + G], table[:, 1 + G :]
        covariance = qt.weighted_moments(table[:, 1:], self.weights)[1]
        covariance += np.eye(G + K) / len(table)
        self.slopes = np.linalg.solve(covariance[:G, :G], covariance[:G, G:]).T
        self.residuals = Y - X @ self.slopes.T
        noise = covariance[G:, G:] - self.slopes @ covariance[:G, G:]
        self.root = np.linalg.inv(np.linalg.cholesky(noise))

    def sizes(self, count: int, n_components: int) -> list[int]:
        """Return how many components each entrant starts with.

        Most get as many as the rows can support, since a chain empties a component far more easily
        than it fills one. The rest get fewer, since in many dimensions it does neither.
        """
        most = min(self.supported, n_components)
        fewer = np.geomspace(1, most, max(1, count // 4), endpoint=False).round().astype(int)
        return [most] * (count - len(fewer)) + fewer.tolist()

    def state(self, size: int, n_components: int, rng: np.random.Generator) -> State:
        """Return a state with `size` components in use."""
        M, (K, G) = n_components, self.slopes.shape
        means = np.zeros((M, K))
        means[:size] = self.residuals[seed_clusters(self.residuals, self.weights, size, rng)[0]]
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
            scale=self.prior.scale.copy(),
        )
