"""How long chains run, and what is done when they disagree."""

from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs.chains import Chain, Sampler
from quantour_plugins.densities.gibbs.diagnostics import ChainDiagnostics
from quantour_plugins.densities.gibbs.start import merit, start_chains
from quantour_plugins.densities.gibbs.state import Draws

# What one chain may spend by default, in the units of `Sampler.sweep_work`.
SEARCH_WORK, RUN_WORK, EXTENSION_WORK = 1.5e9, 2e9, 2e9
MOST_EXTENSIONS = 3
SEARCH_ROWS = 8192
MOST_NUMBERS_KEPT = 2e8


class Plan(NamedTuple):
    """The lengths of a run, for each chain."""

    n_search: int
    n_burn: int
    n_draws: int
    thin: int
    n_extensions: int


def plan_run(sampler: Sampler, n_burn: int | None, n_draws: int | None, thin: int | None) -> Plan:
    """Fill in the lengths that were not given.

    More rows need more sweeps, since their posterior has more distinct modes, until the work is
    too much. By then the posterior is so narrow that few draws describe it.
    """
    size, work, (K, G) = sampler.rows.size, sampler.sweep_work, sampler.shape
    sweeps = int(max(150, min(RUN_WORK / work, np.clip(size, 3000, 6000))))
    most_draws = int(np.clip(2e6 / (sampler.n_components * K * (K + G)), 50, 500))
    extends = n_burn is None and thin is None
    n_draws = min(most_draws, sweeps * 2 // 3) if n_draws is None else n_draws
    thin = max(1, sweeps * 2 // 3 // n_draws) if thin is None else thin
    n_burn = sweeps // 3 if n_burn is None else n_burn
    n_search = int(np.clip(SEARCH_WORK / _searcher(sampler).sweep_work, 200, max(2 * size, 2000)))
    if not extends:
        return Plan(min(n_search, (n_burn + n_draws * thin) // 4), n_burn, n_draws, thin, 0)
    costs = np.cumsum(2.0 ** np.arange(1, MOST_EXTENSIONS + 1)) * n_draws * thin * work
    return Plan(n_search, n_burn, n_draws, thin, int((costs <= EXTENSION_WORK).sum()))


def run_chains(
    sampler: Sampler, plan: Plan, streams: list[np.random.Generator]
) -> tuple[Draws, ChainDiagnostics]:
    """Start, burn in and sample, and go on as far as the plan allows while the chains disagree."""
    K, G = sampler.shape
    numbers = len(streams) * plan.n_draws * sampler.n_components * K * (K + G + 1)
    if numbers > MOST_NUMBERS_KEPT:
        raise ValueError(
            f"The kept draws would hold {numbers:,} numbers, and the limit is "
            f"{MOST_NUMBERS_KEPT:,.0f}; lower n_draws and raise thin."
        )
    n_burn, thin, n_restarts = plan.n_burn, plan.thin, 0
    work = plan.n_search * _searcher(sampler).sweep_work
    work += (n_burn + plan.n_draws * thin) * sampler.sweep_work
    with qt.progress("Sampling", len(streams) * work) as report:
        sampler = sampler._replace(report=report)
        chains = start_chains(_searcher(sampler), streams, plan.n_search)
        half = n_burn // 2
        if half >= 20:
            n_kept = min(50, half // 2)
            chains, draws = sampler.advance(chains, half, n_kept, half // 2 // n_kept)
            chains, n_restarts = restart_laggards(chains, draws)
        rest = n_burn - half * (half >= 20)
        chains, draws = sampler.advance(chains, rest + plan.n_draws * thin, plan.n_draws, thin)

    for _ in range(plan.n_extensions):
        if ChainDiagnostics.of(draws, n_burn, thin, n_restarts).converged:
            break
        chains, moved = restart_laggards(chains, draws)
        # What was drawn so far becomes burn-in, so memory stays as it was.
        n_burn, thin, n_restarts = n_burn + plan.n_draws * thin, 2 * thin, n_restarts + moved
        work = len(chains) * plan.n_draws * thin * sampler.sweep_work
        with qt.progress("Sampling longer, as the chains disagree", work) as report:
            sampler = sampler._replace(report=report)
            chains, draws = sampler.advance(chains, plan.n_draws * thin, plan.n_draws, thin)
    return Draws.concatenate(draws), ChainDiagnostics.of(draws, n_burn, thin, n_restarts)


def restart_laggards(chains: list[Chain], draws: list[Draws]) -> tuple[list[Chain], int]:
    """Move the chains that are in a clearly worse mode to the best one's state, and count them."""
    merits = np.array([merit(part) for part in draws])
    best = int(merits.argmax())
    lags = merits < merits[best] - min(part.log_likelihood.std() for part in draws)
    pairs = zip(chains, lags, strict=True)
    return [chain.moved_to(chains[best]) if lag else chain for chain, lag in pairs], int(lags.sum())


def _searcher(sampler: Sampler) -> Sampler:
    return sampler._replace(rows=sampler.rows.head(SEARCH_ROWS))
