"""Each response's quantiles given the other responses."""

import attrs
import numpy as np

from quantour_plugins.estimators.rivals.faces import Faces, check_slanted
from quantour_plugins.estimators.rivals.half_spaces import HalfSpaceEstimator


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class ConditionalQuantile(HalfSpaceEstimator):
    """Each response between two linear quantiles, given the covariates and the other responses.

    The region is a polytope with 2m faces. If they leave it unbounded, as skewed responses can,
    it is cut off at the range of the training residuals.

    Parameters
    ----------
    level : float or list of floats
        A lower bound on the coverage: each face leaves out (1 - level) / 2m.
    solver : Solver or its name

    Attributes
    ----------
    objective_ : (2m,) or (L, 2m) array
        The weighted mean check loss of each upper face, and then of each lower face.

    Examples
    --------
    >>> import quantour as qt
    >>> bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
    >>> region = ConditionalQuantile(level=0.8).fit(bills).predict_region()
    >>> print(region.contains(bills).mean() >= 0.8)
    True
    """

    def check_size(self, n_outputs: int, has_covariates: bool) -> None:
        check_slanted(n_outputs)

    def faces(self, m: int) -> Faces:
        axes = np.eye(m)
        others = np.stack([np.delete(axes, j, axis=0) for j in range(m)])
        return Faces(np.vstack([axes, -axes]), np.concatenate([others, others]))
