"""With NUMBA_DISABLE_JIT=1 every kernel runs as Python, and answers as it does when compiled."""

import json
import os
import subprocess
import sys

import numpy as np

import quantour as qt

GIBBS = qt.GibbsMixture(n_components=1, n_burn=2, n_draws=4, thin=1, n_chains=1)
ESTIMATORS = {
    "ellipsoid": qt.EllipticalQuantile(),
    "polytope": qt.DirectionalQuantile(n_directions=6),
    "nearest": qt.LocalQuantile(weighting=qt.KNearest(k=30), degree=1),
    "forest": qt.LocalQuantile(weighting=qt.ForestWeights(n_trees=5, leaf_size=40)),
    "mixture": qt.SuperlevelQuantile(density=qt.ShrunkenMixture(2), transform=None),
    "gibbs": qt.SuperlevelQuantile(density=GIBBS, transform=None),
}


def answers():
    from quantour_plugins.densities.stacked.boosted.density import Booster
    from quantour_plugins.densities.stacked.folds import Fold
    from quantour_plugins.densities.stacked.neighbours.kriging import Kriging
    from quantour_plugins.densities.stacked.network.perceptron import Perceptron
    from quantour_plugins.densities.stacked.network.training import Examples, Schedule, train

    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 1))
    Y, found = X + rng.normal(size=(40, 2)), {}
    for name, estimator in ESTIMATORS.items():
        region = estimator.fit(X, Y).predict_region(X[:1])
        found[name] = [region.margin(Y[:1]), region.volume(), *region.bounds()[0].T]

    # A whole stack would take many minutes, so its kernels each take a few steps.
    fold, points = Fold(np.arange(8), np.arange(8, 12)), X.astype(np.float32)
    found["boosting"] = Booster.fit(qt.Sample(X, Y, np.ones(40), (0, 1)), fold, rng).location(X)
    process, rows = Kriging(np.ones((2, 1)), np.ones(4)), np.arange(1, 40)[None]
    found["kriging"] = process.predict(points[:1], points, Y[:, 0].copy(), rows, Y[:1, 0])[2]
    examples = Examples(points[:, None], Y[:, None].astype(np.float32), np.ones(40))
    network = Perceptron.start((1, 16, 2), 2, 2, False, rng)
    found["network"] = train(network, examples, fold, Schedule(0.01, 1, 0.3), rng)[1]
    return {name: np.ravel(values).tolist() for name, values in found.items()}


def test_kernels_run_as_python_without_warnings_and_agree_with_their_compiled_selves():
    command = [sys.executable, "-W", "error::RuntimeWarning", __file__]
    found = json.loads(
        subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    )
    for name, expected in answers().items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-3, atol=1e-4, err_msg=name)


if __name__ == "__main__":
    print(json.dumps(answers()))
