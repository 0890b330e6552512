"""Advancing chains side by side, in slices short enough for Ctrl-C and a progress bar."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs.state import Draws, Hyperparameters, Rows, Scratch, State

HEAD_ROWS = 8192

# Work is counted in rough nanoseconds, from sizes alone: a clock would make results irreproducible.
SLICE_WORK = 2e8


class Chain(NamedTuple):
    """A state and its random stream. Advancing a chain uses it up, and returns its successor."""

    state: State
    rng: np.random.Generator


class Sampler(NamedTuple):
    """A posterior to draw from, and where to report the work done."""

    rows: Rows
    prior: Hyperparameters
    n_components: int = 1
    n_jobs: int | None = None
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
        return self.rows.size * row + M * component

    def head(self) -> "Sampler":
        """Return the sampler of the first rows, which are enough to choose among starts."""
        return self._replace(rows=self.rows.head(HEAD_ROWS))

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
            task = functools.partial(_run_slice, self.rows, self.prior, length, numbers)
            results = qt.parallel_map(task, chains, self.n_jobs)
            chains = [chain for chain, _ in results]
            for part, (_, draws) in zip(parts, results, strict=True):
                if len(numbers):
                    part.append(draws)
            self.report(length * len(chains) * self.sweep_work)
        return list(chains), [Draws.concatenate(part) for part in parts]


def _run_slice(
    rows: Rows, prior: Hyperparameters, n_sweeps: int, kept: qt.Indices, chain: Chain
) -> tuple[Chain, Draws]:
    from quantour_plugins.densities.gibbs.sweep import run_sweeps

    # Other processes may receive read-only arrays, for which Numba would compile everything again.
    rows = rows._replace(blocks=np.asarray(rows.blocks).view())
    rows.blocks.flags.writeable = False
    prior = Hyperparameters._make(np.array(value) if np.ndim(value) else value for value in prior)
    state = State(*map(np.array, chain.state))
    draws = Draws.empty(len(kept), state)
    slots = np.full(n_sweeps, -1)
    slots[kept] = np.arange(len(kept))
    run_sweeps(chain.rng, rows, prior, state, Scratch.empty(state), slots, draws)
    return Chain(state, chain.rng), draws
