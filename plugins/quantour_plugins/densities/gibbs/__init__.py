"""The overfitted Gaussian mixture regression of Camehl, Fok and Gruber, and its Gibbs sampler."""

import quantour as qt
from quantour_plugins.densities.gibbs.diagnostics import ChainDiagnostics
from quantour_plugins.densities.gibbs.model import GibbsMixture
from quantour_plugins.densities.gibbs.prior import MixturePrior

__all__ = ["COMPONENTS", "ChainDiagnostics", "GibbsMixture", "MixturePrior"]

COMPONENTS: dict[str, type[qt.Part]] = {
    "gibbs": GibbsMixture,
    "mixture_prior": MixturePrior,
    "chain_diagnostics": ChainDiagnostics,
}
