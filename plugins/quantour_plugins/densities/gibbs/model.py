"""The Bayesian mixture density."""

from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import MixtureRegression, choose_covariates, split_covariates
from quantour_plugins.densities.gibbs.chains import Sampler
from quantour_plugins.densities.gibbs.diagnostics import ChainDiagnostics
from quantour_plugins.densities.gibbs.prior import MixturePrior, resolve_prior
from quantour_plugins.densities.gibbs.run import plan_run, run_chains
from quantour_plugins.densities.gibbs.start import SIZES, choose_size, start_chains
from quantour_plugins.densities.gibbs.units import Units, standardise
from quantour_plugins.densities.sample_density import SampleDensity

MOST_COMPONENTS, MOST_CHAINS = 200, 256
# One chain imputes: its work, and the fewest and the most sweeps.
IMPUTING_WORK, IMPUTING_SWEEPS = 3e8, (60, 1000)
# The run that compares joint covariates with linear ones.
TRIAL = {"n_burn": 150, "n_draws": 15, "thin": 5, "n_chains": 2, "random_state": 0}


@attrs.frozen(eq=False, slots=False)
class GibbsMixture(SampleDensity, MixtureRegression):
    """An overfitted mixture of Gaussian regressions, sampled by Gibbs sweeps.

    f(y | x) = Σ κ_m φ(y; μ_m + B_m x, Σ_m), averaged over the posterior. The prior empties the
    components that are not needed. Weighted rows count as Kish's effective number of rows.

    Parameters
    ----------
    n_components : int, optional
        The most components that the data may use: by default 10, 20 or 30, as short trials
        suggest, or the paper's 5 with its prior.
    n_burn, n_draws, thin : int, optional
        Each chain discards `n_burn` sweeps, then keeps `n_draws`, one in every `thin`. Lengths that
        are given are run exactly. By default they suit the size of the data, and if neither
        `n_burn` nor `thin` is given they grow if the chains disagree.
    n_chains : int, optional
        By default 8; 4 on large tables or with under 10 components; 2 if `n_burn` or `thin` is
        given. Chains trapped in worse modes are left out. Where the modes are many, the density
        averages over them.
    covariates : {"auto", "joint", "linear"}
        Joint covariates are modelled with the responses, so the weights vary with them. Linear ones
        are regressors. ``"auto"`` makes up to six continuous ones joint, the least linear first,
        if that predicts held-out rows clearly better.
    prior : {"default", "paper"} or MixturePrior
        ``"paper"`` is that of Camehl, Fok and Gruber's application, on standardised columns.
    random_state, n_jobs : optional
        By default, those of the estimator. The draws do not depend on `n_jobs`.

    Attributes
    ----------
    draws_ : MixtureDraws
        The kept draws, chain after chain, in the units of the data.
    diagnostics_ : ChainDiagnostics
        ``r_hat``, ``ess``, ``n_occupied``, ``converged``, ``used`` and the traces behind them.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> rng = np.random.default_rng(0)
    >>> Y = rng.normal(size=(400, 2)) + 8 * rng.integers(2, size=(400, 1))
    >>> density = qt.GibbsMixture(random_state=0).fit(np.empty((400, 0)), Y, np.ones(400))
    >>> int(np.median(density.diagnostics_.n_occupied)), density.diagnostics_.converged
    (2, True)
    """

    takes_intervals = True

    n_components: int | None = None
    n_burn: int | None = None
    n_draws: int | None = None
    thin: int | None = None
    n_chains: int | None = None
    covariates: Any = "auto"
    prior: str | MixturePrior = "default"
    random_state: Any = None
    n_jobs: int | None = None
    diagnostics_: ChainDiagnostics = qt.learnt()

    def check_sample(self, sample: qt.Sample) -> None:
        # Fewer rows could be fitted exactly, and the learnt scale would shrink to nothing.
        n_columns = sample.X.shape[1] + sample.Y.shape[1]
        sample.require_rows(n_columns + 2, f"a mixture of {n_columns} responses and covariates")
        sample.require_spread()

    def fit_sample(self, sample: qt.Sample) -> Self:
        n_components = _count(self.n_components, "n_components", most=MOST_COMPONENTS)
        n_chains = _count(self.n_chains, "n_chains", most=MOST_CHAINS)
        n_burn = _count(self.n_burn, "n_burn", least=0)
        n_draws, thin = _count(self.n_draws, "n_draws"), _count(self.thin, "thin")
        if not isinstance(self.prior, MixturePrior):
            qt.check_choice(self.prior, "prior, if not a qt.MixturePrior,", ("default", "paper"))
        # The seed moves the chains, but no choice of the model.
        rng, fixed = qt.random_stream(qt.check_seed(self.random_state)), qt.random_stream(0, 6)

        self.check_sample(sample)
        joint, linear = choose_covariates(
            attrs.evolve(sample, intervals=None), self.covariates, self._trial
        )
        sampler, units = self._sampler(sample, joint, linear, fixed)
        if n_components is None:
            n_components = 5 if self.prior == "paper" else choose_size(sampler.head(), fixed)
        sampler = sampler._replace(n_components=n_components)
        plan = plan_run(sampler, n_chains, n_burn, n_draws, thin)
        draws, diagnostics = run_chains(sampler, plan, len(units.joint), rng)
        draws = draws if self.prior == "paper" else draws.without_small_components()
        return attrs.evolve(self, draws_=units.restore(draws), diagnostics_=diagnostics)

    def impute(self, sample: qt.Sample) -> qt.Matrix:
        """Return the responses, with one posterior draw of each that is not exact."""
        rng, Y = qt.random_stream(qt.check_seed(self.random_state), 8), sample.Y.copy()
        sampler, units = self._sampler(sample, *split_covariates(sample.X, Y, self.covariates), rng)
        sampler = sampler._replace(n_components=self.n_components or SIZES[0])
        if (latent := sampler.latent) is not None:
            sweeps = int(np.clip(IMPUTING_WORK / sampler.sweep_work, *IMPUTING_SWEEPS))
            (chain,), _ = sampler.advance(
                start_chains(sampler.head(), 1, sweeps, rng), sweeps, 1, 1
            )
            j = len(units.linear) + latent.columns
            values = units.centers[j] + units.scales[j] * chain.latent_values
            Y[units.order[latent.rows], latent.columns - len(units.joint)] = values
        return Y

    def _sampler(
        self,
        sample: qt.Sample,
        joint: tuple[int, ...],
        linear: tuple[int, ...],
        rng: np.random.Generator,
    ) -> tuple[Sampler, Units]:
        # A constant has no spread to model.
        linear += tuple(j for j in joint if not np.ptp(sample.X[:, j]))
        rows, units, latent = standardise(
            sample, tuple(j for j in joint if j not in linear), linear, rng
        )
        prior = resolve_prior(self.prior, len(units.ranges), len(units.linear))
        return Sampler(rows, prior.hyperparameters(units.ranges), 1, self.n_jobs, latent), units

    def _trial(self, sample: qt.Sample, joint: tuple[int, ...]) -> Self:
        size = self.n_components or (5 if self.prior == "paper" else SIZES[0])
        return self.with_params(covariates=joint, n_components=size, **TRIAL).fit_sample(sample)

    def settled(self) -> Self:
        size, joint = self.draws_.weights.shape[1], tuple(map(int, self.draws_.joint))
        return attrs.evolve(self, n_components=size, covariates=joint)

    def summary(self) -> str:
        """Return a few lines on the run and on whether to trust it."""
        diagnostics = self._diagnostics().summary()
        return f"{super().summary()}\n{diagnostics}".strip()

    def plot_diagnostics(self, axes: Any = None) -> Any:
        """Draw two traces and the number of occupied components, and return the three axes."""
        return self._diagnostics().plot(axes)

    def to_arviz(self) -> Any:
        """Return the label-free traces for ArviZ, which is the extra ``quantour[arviz]``."""
        diagnostics = self._diagnostics()
        try:
            import arviz
        except ImportError as error:
            raise ImportError("to_arviz needs ArviZ: pip install 'quantour[arviz]'.") from error
        posterior = {
            "total_log_likelihood": diagnostics.log_likelihood,
            "log_density": diagnostics.log_density,
            "n_occupied": diagnostics.n_occupied,
        }
        dims = {"log_density": ["row"]}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=posterior, dims=dims)
        return arviz.from_dict({"posterior": posterior}, dims=dims)

    def _diagnostics(self) -> ChainDiagnostics:
        if self.diagnostics_ is None:
            raise ValueError(
                "This GibbsMixture is not fitted. Use the copy that fit returns, which a fitted "
                "SuperlevelQuantile holds as density_."
            )
        return self.diagnostics_


def _count(value: int | None, name: str, **limits: int) -> int | None:
    return None if value is None else qt.check_count(value, name, **limits)
