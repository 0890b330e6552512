"""Built-in densities."""

import quantour as qt
from quantour_plugins.densities import distilled, stacked
from quantour_plugins.densities.additive.basis import AdditiveBasis
from quantour_plugins.densities.additive.density import AdditiveDensity
from quantour_plugins.densities.em import EMMixture
from quantour_plugins.densities.gibbs import ChainDiagnostics, GibbsMixture, MixturePrior
from quantour_plugins.densities.kde import KernelDensity
from quantour_plugins.densities.linear import LinearDensity


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return (
        stacked.COMPONENTS
        | distilled.COMPONENTS
        | {
            "em": EMMixture,
            "kde": KernelDensity,
            "gibbs": GibbsMixture,
            "additive": AdditiveDensity,
            "linear": LinearDensity,
            "additive_basis": AdditiveBasis,
            "mixture_prior": MixturePrior,
            "chain_diagnostics": ChainDiagnostics,
        }
    )
