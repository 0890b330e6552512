"""The overfitted Gaussian mixture regression of Camehl, Fok and Gruber, and its Gibbs sampler."""

from quantour_plugins.densities.gibbs.diagnostics import ChainDiagnostics
from quantour_plugins.densities.gibbs.model import GibbsMixture
from quantour_plugins.densities.gibbs.prior import MixturePrior

__all__ = ["ChainDiagnostics", "GibbsMixture", "MixturePrior"]
