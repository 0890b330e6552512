"""What the Gaussian-mixture densities share: conditioning, evaluation and sampling."""

import quantour as qt
from quantour_plugins.densities.mixture.covariates import split_covariates
from quantour_plugins.densities.mixture.density import MixtureDensity
from quantour_plugins.densities.mixture.draws import MixtureDraws
from quantour_plugins.densities.mixture.regression import FixedMixture, MixtureRegression
from quantour_plugins.densities.mixture.rows import RowMixtures

__all__ = [
    "COMPONENTS",
    "FixedMixture",
    "MixtureDensity",
    "MixtureDraws",
    "MixtureRegression",
    "RowMixtures",
    "split_covariates",
]

COMPONENTS: dict[str, type[qt.Part]] = {
    "mixture_draws": MixtureDraws,
    "fixed_mixture": FixedMixture,
}
