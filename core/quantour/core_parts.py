"""The core's own parts, registered like anybody else's."""

from quantour import calibration
from quantour.distributions.coordinates import MappedRegion
from quantour.inputs.aggregates import Aggregate
from quantour.inputs.covariates import Covariates
from quantour.inputs.dates import Dates
from quantour.inputs.encodings import Labels, Numbers
from quantour.inputs.ranges import CovariateRange
from quantour.interfaces.joining import RegionList
from quantour.legacy import FencedLimits
from quantour.legacy.conformal import ConformalByLevel
from quantour.mixtures import FixedMixture, MixtureDraws
from quantour.mixtures.density import ConditionalMixture, MarginalMixture
from quantour.part import Part
from quantour.predictive import Limits, Predictive
from quantour.problems.minimize import Solution
from quantour.registry import hookimpl
from quantour.storage.foreign import Fingerprint, Foreign
from quantour.transforms import PointMasses, Transform
from quantour.trees import Forest


@hookimpl
def quantour_components() -> dict[str, type[Part]]:
    return {
        "aggregate": Aggregate,
        "covariates": Covariates,
        "numbers": Numbers,
        "labels": Labels,
        "dates": Dates,
        "support": CovariateRange,
        "list": RegionList,
        "mapped": MappedRegion,
        "foreign": Foreign,
        "fingerprint": Fingerprint,
        "solution": Solution,
        "transform": Transform,
        "possible_values": Limits,
        "limits": FencedLimits,
        "point_masses": PointMasses,
        "predictive": Predictive,
        "mixture_draws": MixtureDraws,
        "fixed_mixture": FixedMixture,
        "marginal_mixture": MarginalMixture,
        "conditional_mixture": ConditionalMixture,
        "conformal_by_level": ConformalByLevel,
        "extra_trees": Forest,
        **calibration.COMPONENTS,
    }
