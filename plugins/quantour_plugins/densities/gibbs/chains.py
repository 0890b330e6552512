"""Advancing chains side by side, in slices short enough for Ctrl-C and a progress bar."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs.state import (
    Draws,
    Hyperparameters,
    Latent,
    Rows,
    Scratch,
    State,
)

HEAD_ROWS = 8192

# Work is counted in rough nanoseconds, from sizes alone: a clock would make results irreproducible.
SLICE_WORK = 2e8


class Chain(NamedTuple):
    """A state and its random stream. Advancing a chain uses it up, and returns its successor."""

    state: State
    rng: np.random.Generator
    latent_values: qt.Vector = np.zeros(0)


class Sampler(NamedTuple):
    """A posterior to draw from, and where to report the work done."""

    rows: Rows
    prior: Hyperparameters
    n_components: int = 1
    n_jobs: int | None = None
    latent: Latent | None = None
    report: Callable[[float], None] = lambda work: None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of modelled columns and of regressors."""
        n_modelled = len(self.prior.ranges)
        return n_modelled, self.rows.blocks.shape[1] - 1 - n_modelled

    @property
    def sweep_work(self) -> float:
        """The work of one sweep."""
        (K, G), M = self.shape, self.n_components
        row = 1.6 + 0.25 * (K + G) + 0.02 * (K + G) ** 2 + M * (0.27 + 0.014 * K * (K + 2 * G + 3))
        component = 500 + 15 * K**2 + 0.2 * K**3 + (G > 0) * K * (400 + 100 * K + 3 * G**2)
        drawn = 0 if self.latent is None else len(self.latent.rows)
        row_draws = min(drawn, self.rows.size) * M * (5 + 0.3 * K * (K + 2 * G))
        return self.rows.size * row + M * component + (drawn > 0) * 2e4 + 50 * drawn + row_draws

    def head(self) -> "Sampler":
        """Return the sampler of the first rows, which are enough to choose among starts."""
        rows = self.rows.head(HEAD_ROWS)
        return self._replace(rows=rows, latent=self.latent and self.latent.head(rows.size))

    def advance(
        self, chains: Sequence[Chain], n_sweeps: int, n_kept: int, thin: int
    ) -> tuple[list[Chain], list[Draws]]:
        """Run each chain for `n_sweeps`, and keep `n_kept` draws, `thin` apart, from the end."""
        kept = n_sweeps - 1 - thin * np.arange(n_kept)[::-1]
        step = max(1, int(SLICE_WORK / self.sweep_work))
        parts: list[list[Draws]] = [[] for _ in chains]
        for start in range(0, n_sweeps, step):
            length = min(step, n_sweeps - start)
            numbers = kept[slice(*np.searchsorted(kept, [start, start + length]))] - start
            task = functools.partial(
                _run_slice, self.rows, self.latent, self.prior, length, numbers
            )
            results = qt.parallel_map(task, chains, self.n_jobs)
            chains = [chain for chain, _ in results]
            for part, (_, draws) in zip(parts, results, strict=True):
                if len(numbers):
                    part.append(draws)
            self.report(length * len(chains) * self.sweep_work)
        return list(chains), [Draws.concatenate(part) for part in parts]


def _run_slice(
    rows: Rows,
    latent: Latent | None,
    prior: Hyperparameters,
    n_sweeps: int,
    kept: qt.Indices,
    chain: Chain,
) -> tuple[Chain, Draws]:
    from quantour_plugins.densities.gibbs.sweep import run_sweeps

    if latent is not None:
        # Each chain has values of its own.
        own, places = (
            Rows.empty(rows.size, rows.blocks.shape[1]).blocks,
            latent.places(chain.state.slopes.shape[2]),
        )
        own[:] = rows.blocks
        own[tuple(at[: len(chain.latent_values)] for at in places)] = chain.latent_values
        rows, latent = rows._replace(blocks=own), Latent._make(map(np.array, latent))
    # Other processes may receive read-only arrays, for which Numba would compile everything again.
    rows = rows._replace(blocks=np.asarray(rows.blocks).view())
    rows.blocks.flags.writeable = False
    prior = Hyperparameters._make(np.array(value) if np.ndim(value) else value for value in prior)
    state = State(*map(np.array, chain.state))
    draws = Draws.empty(len(kept), state)
    slots = np.full(n_sweeps, -1)
    slots[kept] = np.arange(len(kept))
    scratch = Scratch.empty(state)
    if latent is None:
        run_sweeps(chain.rng, rows, prior, state, scratch, slots, draws)
        return Chain(state, chain.rng), draws
    from quantour_plugins.densities.gibbs.latent import draw_latent

    for slot in slots[:, None]:
        run_sweeps(chain.rng, rows, prior, state, scratch, slot, draws)
        draw_latent(chain.rng, own, latent, state)
    return Chain(state, chain.rng, own[places]), draws
