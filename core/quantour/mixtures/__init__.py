"""Gaussian mixtures: one for each row, and regressions that give them."""

from quantour.mixtures.covariates import (
    affordable,
    choose_covariates,
    is_continuous,
    split_covariates,
)
from quantour.mixtures.density import MixtureDensity
from quantour.mixtures.draws import MixtureDraws
from quantour.mixtures.em import (
    FEWEST_ROWS,
    FLOOR,
    Estimate,
    Regression,
    representative_rows,
    seed_clusters,
)
from quantour.mixtures.pooling import blend, pool
from quantour.mixtures.regression import FixedMixture, MixtureRegression
from quantour.mixtures.rows import RowMixtures
from quantour.mixtures.students import (
    FEW_RESPONSES,
    RowStudents,
    banded,
    fit_tails,
    has_many_responses,
    student_log_density,
)

__all__ = [
    "FEWEST_ROWS",
    "FEW_RESPONSES",
    "FLOOR",
    "Estimate",
    "FixedMixture",
    "MixtureDensity",
    "MixtureDraws",
    "MixtureRegression",
    "Regression",
    "RowMixtures",
    "RowStudents",
    "affordable",
    "banded",
    "blend",
    "choose_covariates",
    "fit_tails",
    "has_many_responses",
    "is_continuous",
    "pool",
    "representative_rows",
    "seed_clusters",
    "split_covariates",
    "student_log_density",
]
