"""What a run records about itself, and how it is shown."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs import convergence
from quantour_plugins.densities.gibbs.state import Draws

LARGEST_R_HAT = 1.05
# With many rows the posterior is so narrow that R-hat sees differences of no consequence.
NEGLIGIBLE = 0.02


@attrs.frozen(eq=False, slots=False, repr=False)
class ChainDiagnostics(qt.Part):
    """Traces of quantities that do not depend on the components' labels, which switch.

    The densities are those of the standardised responses and joint covariates together.

    Attributes
    ----------
    log_likelihood, n_occupied : (chains, draws) array
    log_density : (chains, draws, P) array
        At 32 points that are drawn from the fit. At training rows, it would give them away.
    used : (chains,) array of bool
        False for a chain that was trapped in a worse mode. The density and the measures leave it
        out.
    n_burn, thin : int
        As they were run, extensions included.
    """

    log_likelihood: qt.Matrix
    n_occupied: qt.Indices
    log_density: qt.Array
    used: qt.Mask
    n_burn: int
    thin: int
    state_shapes = "log_likelihood: C D, n_occupied: C D, log_density: C D _, used: C bool"

    @classmethod
    def of(cls, chains: Sequence[Draws], probes: qt.Matrix) -> "ChainDiagnostics":
        """Collect the traces of these chains, with their log densities at some points."""
        log_likelihood = np.array([draws.log_likelihood for draws in chains])
        n_occupied = np.array([draws.n_occupied for draws in chains])
        log_density = np.array([draws.log_density(probes) for draws in chains])
        return cls(log_likelihood, n_occupied, log_density, np.full(len(chains), True), 0, 1)

    @property
    def r_hat(self) -> float:
        """The largest split R-hat, over the log likelihood and the log densities."""
        return float(self._r_hats.max())

    @property
    def ess(self) -> float:
        """The smallest effective sample size, over the log likelihood and the log densities."""
        return float(self._effective_draws.min())

    @property
    def disagreement(self) -> float:
        """The root mean square by which half a chain's log density differs from the whole run's."""
        if self.log_density.shape[1] < convergence.FEWEST_DRAWS:
            return np.inf
        halves = convergence.split(self._traces[1:, self.used]).mean(axis=-1)
        return float(np.sqrt(halves.var(axis=1).mean()))

    @property
    def converged(self) -> bool:
        """Whether R-hat is at most 1.05, or the chains' densities agree within 2% anyway."""
        return self.disagreement <= NEGLIGIBLE or self.r_hat <= LARGEST_R_HAT

    def summary(self) -> str:
        """Return a few lines on the run and on whether to trust it."""
        n_chains, n_draws = self.log_likelihood.shape
        occupied = self.n_occupied[self.used]
        low, middle, high = np.quantile(occupied, [0.05, 0.5, 0.95], method="nearest")
        return (
            f"Chains: {n_chains}, each with {n_draws:,} draws, one in {self.thin:,} sweeps after "
            f"{self.n_burn:,}\n"
            f"Occupied components: {middle} (90%: {low} to {high})\n"
            f"Largest R-hat: {self.r_hat:.3f}; smallest effective sample size: {self.ess:,.0f}\n"
            f"Densities differ by {self.disagreement:.1%} between halves of chains\n"
            f"{self._verdict()}"
        )

    def plot(self, axes: Any = None) -> Any:
        """Draw the log likelihood, the slowest density and the occupied components."""
        import matplotlib.pyplot as plt

        if axes is None:
            _, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
        if np.size(axes) != 3:
            raise ValueError(f"axes must be three matplotlib axes; got {np.size(axes)}.")
        *panels, bars = np.ravel(axes)
        sweeps = self.n_burn + self.thin * np.arange(1, self.log_likelihood.shape[1] + 1)
        slowest = 1 + int(self._r_hats[1:].argmax())
        shown = {"log likelihood": 0, "log density, slowest row": slowest}
        for panel, (label, index) in zip(panels, shown.items(), strict=True):
            panel.plot(sweeps, self._traces[index].T, linewidth=0.6, alpha=0.8)
            title = f"R-hat {self._r_hats[index]:.3f}, ESS {self._effective_draws[index]:,.0f}"
            panel.set(xlabel="sweep", ylabel=label, title=title)
        edges = np.arange(self.n_occupied.min() - 1.5, self.n_occupied.max() + 2)
        labels = [f"chain {c}" + ("" if used else ", left out") for c, used in enumerate(self.used)]
        bars.hist(list(self.n_occupied), edges, stacked=True, rwidth=0.8, label=labels)
        bars.set(xlabel="occupied components", ylabel="draws")
        bars.locator_params(axis="x", integer=True)
        bars.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        return axes

    def __repr__(self) -> str:
        return self.summary()

    def _verdict(self) -> str:
        n_chains, n_used = len(self.used), self.used.sum()
        if n_used < n_chains:
            return f"{n_chains - n_used} of the chains stayed in worse modes, and were left out."
        if n_chains == 1:
            return f"The chain's halves {'agree' if self.converged else 'disagree'}."
        if self.converged:
            return "The chains agree."
        return "The chains disagree: the density averages them, and intervals include their spread."

    @functools.cached_property
    def _traces(self) -> qt.Array:
        return np.concatenate([self.log_likelihood[None], np.moveaxis(self.log_density, -1, 0)])

    @functools.cached_property
    def _r_hats(self) -> qt.Vector:
        return convergence.r_hat(self._traces[:, self.used])

    @functools.cached_property
    def _effective_draws(self) -> qt.Vector:
        return convergence.effective_draws(self._traces[:, self.used])
