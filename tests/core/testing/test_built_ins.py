"""Every built-in part passes the check of its interface, which also saves and loads it."""

import numpy as np
import pytest

import quantour as qt
from quantour import registry

ARGUMENTS = {
    "fixed_center": {"s": [1, 2]},
    "transformed": {"transform": "asinh"},
    "orthogonal_b": {"u": [1, -1]},
    "gibbs": {"n_burn": 100, "n_draws": 40, "thin": 1, "n_chains": 1, "random_state": 0},
}
# These come out of other densities' methods, and are checked through them.
DERIVED = ("conditional_mixture", "conditioned_pool", "fixed_mixture", "marginal_mixture")
NEED_PREDICTIONS = ("around", "offset_superlevel", "online", "filtered_errors")
Y = np.random.default_rng(0).normal(size=(200, 2))


def built_ins(kind, without=()):
    parts = [
        part for part in registry.components(kind) if part.plugin.startswith("quantour_plugins")
    ]
    return [
        pytest.param(part.cls(**ARGUMENTS.get(part.name, {})), id=part.name)
        for part in parts
        if part.name not in without
    ]


@pytest.mark.parametrize("constraint", built_ins("constraint"))
def test_constraints(constraint):
    qt.testing.check_constraint(constraint)


@pytest.mark.parametrize("solver", built_ins("solver"))
def test_solvers(solver):
    if isinstance(solver, qt.MosekSolver) and (reason := solver.decline(None)):
        pytest.skip(reason)
    qt.testing.check_solver(solver)


@pytest.mark.parametrize("weighting", built_ins("weighting"))
def test_weightings(weighting):
    qt.testing.check_weighting(weighting)


@pytest.mark.parametrize("n_covariates", [0, 1])
@pytest.mark.parametrize("density", built_ins("density", without=DERIVED))
def test_densities(density, n_covariates):
    qt.testing.check_density(density, n_covariates)


@pytest.mark.parametrize("n_covariates", [0, 1])
@pytest.mark.parametrize(
    "estimator", built_ins("estimator", without=["superlevel", "local", *NEED_PREDICTIONS])
)
def test_check_loss_estimators(estimator, n_covariates):
    qt.testing.check_estimator(estimator, n_covariates)


COMBINATIONS = {
    "superlevel": lambda: qt.SuperlevelQuantile(density=qt.GibbsMixture(**ARGUMENTS["gibbs"])),
    "grid": lambda: qt.SuperlevelQuantile(density="em", level_set="grid"),
    "even_grid": lambda: qt.SuperlevelQuantile(density="em", level_set="even_grid"),
    "local": lambda: qt.LocalQuantile(estimator=qt.EllipticalQuantile()),
    "local_linear": lambda: qt.LocalQuantile(estimator=qt.BoxQuantile(), weighting="knn", degree=1),
    "conformal": lambda: qt.Conformal(estimator=qt.SuperlevelQuantile(density="em")),
    "cross_conformal": lambda: qt.Conformal(estimator=qt.EllipticalQuantile(), n_folds=3),
    "global": lambda: qt.SuperlevelQuantile(density="em", level_set="global"),
    "robust": lambda: qt.EllipticalQuantile(robust=True),
    "online": lambda: qt.Online(qt.EllipticalQuantile()),
}


@pytest.mark.parametrize("name", COMBINATIONS)
def test_estimators_with_parts(name):
    qt.testing.check_estimator(COMBINATIONS[name]())


@pytest.mark.parametrize("errors", [None, "elliptical"])
def test_around(errors):
    qt.testing.check_estimator(qt.Around(estimator=errors), n_covariates=2)


@pytest.mark.parametrize("rule", [qt.calibration.Expectation(), qt.calibration.Tolerance()])
def test_calibrators(rule):
    qt.testing.check_calibrator(rule)


@pytest.mark.parametrize(
    "wrap", [qt.Conformal, qt.Band, lambda m: qt.Transformed(m, transform="asinh")]
)
def test_wrappers(wrap):
    qt.testing.check_wrapper(wrap(qt.SuperlevelQuantile(density="em")))
