import attrs
import numpy as np
import pytest
from scipy import special, stats

from quantour_plugins.densities.stacked.network.descent_kernel import descend
from quantour_plugins.densities.stacked.network.perceptron import Perceptron
from quantour_plugins.densities.stacked.network.product_kernel import multiply

each_shape = pytest.mark.parametrize(
    ("m", "slots", "run", "relative"),
    [(1, 1, 3, False), (3, 1, 2, False), (4, 3, 1, True), (2, 2, 2, True)],
)


@pytest.mark.parametrize("shape", [(1, 1, 16), (7, 300, 32), (131, 5, 48)])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("add", [False, True])
def test_product_matches_numpy_and_writes_nothing_beyond(shape, transpose, add):
    (n, k, w), rng = shape, np.random.default_rng(0)
    left, right, out = (rng.standard_normal(s, np.float32) for s in [(n, k), (k, w), (n + 6, w)])
    expected = np.vstack([left @ right + add * out[:n], out[n:]])
    multiply(left.T.copy() if transpose else left, right, out[:n], (transpose, add))
    np.testing.assert_allclose(out, expected, atol=1e-4)


def problem(m, slots, run, relative, n=6):
    rng = np.random.default_rng(m)
    network = Perceptron.start((4, 16, 3), m, run, relative, rng)
    network.last[:, : run * (1 + m + m * (m + 1) // 2)] += 0.1 * rng.standard_normal(
        (20, run * (1 + m + m * (m + 1) // 2))
    )
    features = rng.standard_normal((n, slots, 4), np.float32)
    targets = 0.7 * rng.standard_normal((n, slots, m), np.float32)
    return network, features, targets, rng.uniform(0.5, 2, n)


def slow_scores(network, features, targets):
    """The network by NumPy, and the density that prediction uses by SciPy, at the response 0."""
    (n, _, m), units = targets.shape, features.astype(float)
    for layer in np.split(network.hidden, [4, 20]):
        x = units @ layer
        units = x * (1 + x / np.sqrt(2 + x**2)) / 2
        units[..., 0] = 1
    size = 1 + m + m * (m + 1) // 2
    outputs = np.concatenate([units, features], axis=2) @ network.last[:, : network.run * size]
    anchors = -targets.repeat(network.run, axis=1)
    rows = network.mixtures(outputs.reshape(n, -1, size), anchors, np.eye(m))
    logs = [
        [stats.multivariate_normal(*part).logpdf(np.zeros(m)) for part in zip(*row, strict=True)]
        for row in zip(rows.means, rows.covariances, strict=True)
    ]
    return special.logsumexp(logs, b=rows.weights, axis=1)


@each_shape
def test_training_scores_the_density_that_prediction_uses(m, slots, run, relative):
    network, features, targets, _ = problem(m, slots, run, relative)
    expected = slow_scores(network, features, targets)
    np.testing.assert_allclose(network.score(features, targets), expected, atol=1e-4)


@each_shape
def test_gradient_matches_finite_differences(m, slots, run, relative):
    # Among so few rows, no gradient is long enough beside the mean to be shortened.
    network, *examples = problem(m, slots, run, relative, n=3)
    states = tuple(np.stack([a, *[0 * a] * 4]) for a in (network.hidden, network.last))
    batches, space = np.array([[2, 0, 1]]), network.space(3 * slots)
    descend(
        states,
        tuple(examples),
        batches,
        np.zeros(1),
        0,
        0.0,
        run,
        relative,
        space,
        np.empty((1, 3)),
    )
    rng = np.random.default_rng(0)
    for name, (layer, gradient, *_) in zip(("hidden", "last"), states, strict=True):
        step = 1e-6 * rng.standard_normal(layer.shape) * (layer != 0)
        moved = (attrs.evolve(network, **{name: layer + sign * step}) for sign in (-1, 1))
        before, after = (slow_scores(each, *examples[:2]) @ examples[2] / 3 for each in moved)
        assert (gradient * step).sum() == pytest.approx((before - after) / 2, rel=2e-3)
