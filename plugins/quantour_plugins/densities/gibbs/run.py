"""How long chains run, and what is done when they disagree."""

from typing import NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs.chains import Sampler
from quantour_plugins.densities.gibbs.diagnostics import ChainDiagnostics
from quantour_plugins.densities.gibbs.start import SIZES, penalised_fit, start_chains
from quantour_plugins.densities.gibbs.state import Draws

# What the stages of a default run may spend over all chains, in the units of `Sampler.sweep_work`.
SEARCH_WORK, RUN_WORK, EXTENSION_WORK = 1.2e9, 1.6e9, 4e8
# The chains are doubled if effects have a Monte Carlo error over this share of their deviation.
EFFECT_ERROR = 0.2
FEWEST_SWEEPS, MOST_SWEEPS, MOST_DRAWS = 30, 1500, 1000
MOST_NUMBERS_KEPT, N_PROBES = 2e8, 32
# A gap in penalised log likelihood that sampling noise does not explain.
CLEAR_GAP = 3.0
# Chains that differ by less than this, and far less than all chains do, share a mode.
ONE_MODE = 0.08


class Plan(NamedTuple):
    """The lengths of a run. The search is shared, and the rest are for each chain."""

    n_chains: int
    n_search: int
    n_burn: int
    n_draws: int
    thin: int
    free: bool
    adds_chains: bool


def plan_run(
    sampler: Sampler,
    n_chains: int | None,
    n_burn: int | None,
    n_draws: int | None,
    thin: int | None,
) -> Plan:
    """Fill in the lengths that were not given.

    More rows need a longer search, since their posterior has more distinct modes, until the work is
    too much. By then the posterior is so narrow that few draws describe it.
    """
    work, (K, G), M = sampler.sweep_work, sampler.shape, sampler.n_components
    free = n_burn is None and thin is None
    adds_chains = free and n_chains is None and n_draws is None
    if n_chains is None:
        # A large mixture has many modes, and more chains see more of them, if each has time to
        # settle. A small one has a best mode to find, which the very best entrants do more surely.
        many = sampler.n_components >= SIZES[0] and 8 * MOST_SWEEPS * work <= RUN_WORK
        n_chains = 2 if not free else 8 if many else 4
    sweeps = int(np.clip(RUN_WORK / n_chains / work, FEWEST_SWEEPS, MOST_SWEEPS))
    most_draws = max(25, int(min(4e6 / (M * K * (K + G)), MOST_DRAWS)) // n_chains)
    n_draws = min(most_draws, sweeps * 2 // 3) if n_draws is None else n_draws
    thin = max(1, round(sweeps * 2 / 3 / n_draws)) if thin is None else thin
    n_burn = sweeps // 3 if n_burn is None else n_burn
    if (numbers := n_chains * n_draws * M * K * (K + G + 1)) > MOST_NUMBERS_KEPT:
        raise ValueError(
            f"The kept draws would hold {numbers:,} numbers, and the limit is "
            f"{MOST_NUMBERS_KEPT:,.0f}; lower n_draws and raise thin."
        )
    head = sampler.head()
    n_search = int(min(SEARCH_WORK / head.sweep_work, max(4 * head.rows.size, 4000)))
    if not free:
        # A short run gets a short search, though longer with more rows, where modes are traps.
        share = n_burn * head.rows.size // 4000 + (n_burn + n_draws * thin) // 8
        n_search = min(n_search, n_chains * share)
    return Plan(n_chains, n_search, n_burn, n_draws, thin, free, adds_chains)


def run_chains(
    sampler: Sampler, plan: Plan, n_joint: int, rng: np.random.Generator
) -> tuple[Draws, ChainDiagnostics]:
    """Search, burn in and sample; go on if the chains disagree, and then pool their draws."""
    n_chains, n_search, n_burn, n_draws, thin, free, _ = plan
    work = n_search * sampler.head().sweep_work
    work += n_chains * (n_burn + n_draws * thin) * sampler.sweep_work
    with qt.progress("Sampling", work) as report:
        sampler = sampler._replace(report=report)
        chains = start_chains(sampler.head(), n_chains, n_search, rng)
        chains, draws = sampler.advance(chains, n_burn + n_draws * thin, n_draws, thin)
        if not all(np.isfinite(part.log_likelihood).all() for part in draws):
            raise qt.SolverError("The sampler overflowed; use a less extreme prior.")
        probes = draws[0].invent_rows(N_PROBES, qt.random_stream(0))
        traces = ChainDiagnostics.of(draws, probes)
        sampling = n_chains * n_draws * thin * sampler.sweep_work
        if free and not traces.converged and 2 * sampling <= EXTENSION_WORK:
            # What was drawn so far becomes burn-in, so memory stays as it was.
            n_burn, thin = n_burn + n_draws * thin, 2 * thin
            chains, draws = sampler.advance(chains, n_draws * thin, n_draws, thin)
            traces = ChainDiagnostics.of(draws, probes)
        if plan.adds_chains and _effect_error(draws, probes, n_joint) > EFFECT_ERROR:
            # Such chains sit in different modes, so more of them help where longer ones do not.
            more = start_chains(sampler.head(), n_chains, n_search, rng)
            draws += sampler.advance(more, n_burn + n_draws * thin, n_draws, thin)[1]
            draws, thin = [Draws(*(array[1::2] for array in part)) for part in draws], 2 * thin
            traces = ChainDiagnostics.of(draws, probes)
    used = _untrapped(draws, traces)
    # Copies of good chains stand in for trapped ones, so the number of draws is as it was asked.
    pooled = Draws.concatenate([draws[c] for c in np.resize(np.flatnonzero(used), len(used))])
    return pooled, attrs.evolve(traces, used=used, n_burn=n_burn, thin=thin)


def _effect_error(chains: list[Draws], probes: qt.Matrix, n_joint: int) -> float:
    """Return the Monte Carlo error of effects on the means, over their posterior deviation."""
    if not n_joint + chains[0].slopes.size:
        return 0.0
    effects = np.diff([part.response_means(probes[:8], n_joint) for part in chains])
    between = effects.mean(axis=1).var(axis=0, ddof=1) / len(chains)
    return float(np.sqrt(np.mean(between / (effects.var(axis=(0, 1)) + 1e-300))))


def _untrapped(draws: list[Draws], everyone: ChainDiagnostics) -> qt.Mask:
    """Mark the chains to pool.

    Where there are few modes, chains in clearly worse ones than the best are trapped, and are left
    out. The sign of few modes is that two chains found the best, or that all the rest found one
    other. Without it there are more than a run can rank, and their average predicts better than
    the best of them.
    """
    if everyone.converged:
        return everyone.used
    limit = min(everyone.disagreement / 2, ONE_MODE)

    def agree(chosen: qt.Mask) -> bool:
        group = attrs.evolve(everyone, used=chosen)
        return group.converged or (chosen.sum() > 1 and group.disagreement < limit)

    penalised_fits = np.array([penalised_fit(part) for part in draws])
    for least in np.unique(penalised_fits)[1:]:
        used = penalised_fits >= least
        clear = penalised_fits[~used].mean() < penalised_fits[used].mean() - CLEAR_GAP
        if clear and agree(used if used.sum() > 1 else ~used) and (len(used) > 2 or agree(used)):
            return used
    return everyone.used
