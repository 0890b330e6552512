"""How well regions cover, and how large they are.

`evaluate` gives everything for a fitted model. The other measures take ``region.contains(Y)`` or
``region.log_volume()``, of shape (n,) or (L, n), and return a number or one for each level.
"""

from quantour.metrics.conditional import (
    cluster_error,
    conditional_error,
    coverage_by,
    worst_slab_coverage,
)
from quantour.metrics.evaluation import evaluate, score
from quantour.metrics.exceedances import exceedance_tests
from quantour.metrics.marginal import (
    coverage,
    coverage_interval,
    empty_share,
    mean_log_volume,
    mean_volume,
)

__all__ = [
    "cluster_error",
    "conditional_error",
    "coverage",
    "coverage_by",
    "coverage_interval",
    "empty_share",
    "evaluate",
    "exceedance_tests",
    "mean_log_volume",
    "mean_volume",
    "score",
    "worst_slab_coverage",
]
