import numpy as np
import pytest
from scipy import special, stats

from quantour_plugins.densities.stacked import perceptron


def problem(m, slots, per_slot, n=6):
    rng = np.random.default_rng(m)
    layers = perceptron.start(4, 5, 2, per_slot * perceptron.n_outputs(m), rng)
    layers[-1] += 0.15 * rng.standard_normal(layers[-1].shape)
    arrays = rng.standard_normal((n, slots, 4)), 0.7 * rng.standard_normal((n, slots, m))
    examples = perceptron.Examples(*(a.astype(np.float32) for a in arrays), rng.uniform(0.5, 2, n))
    return [layer.astype(np.float32) for layer in layers], examples


def slow_scores(layers, examples, m):
    """The density that prediction uses, by SciPy, at the response 0."""
    outputs = perceptron.forward(layers, examples.features.astype(float))[0]
    outputs = outputs.reshape(len(outputs), -1, perceptron.n_outputs(m))
    anchors = -examples.targets.repeat(outputs.shape[1] // examples.targets.shape[1], axis=1)
    rows = perceptron.mixtures(outputs, anchors, np.eye(m))
    logs = [
        [stats.multivariate_normal(*part).logpdf(np.zeros(m)) for part in zip(*row, strict=True)]
        for row in zip(rows.means, rows.covariances, strict=True)
    ]
    return special.logsumexp(logs, b=rows.weights, axis=1)


SHAPES = [(1, 1, 3), (3, 1, 2), (4, 3, 1)]


@pytest.mark.parametrize(("m", "slots", "per_slot"), SHAPES)
def test_training_scores_the_density_that_prediction_uses(m, slots, per_slot):
    layers, examples = problem(m, slots, per_slot)
    expected = slow_scores(layers, examples, m)
    np.testing.assert_allclose(perceptron.score(layers, examples), expected, atol=1e-4)


@pytest.mark.parametrize(("m", "slots", "per_slot"), SHAPES)
def test_gradient_matches_finite_differences(m, slots, per_slot):
    # Of three rows, none can have a gradient three times the mean, so none is shortened.
    layers, examples = problem(m, slots, per_slot, n=3)
    gradients = [np.empty_like(layer) for layer in layers]
    perceptron.backward(layers, examples, gradients)
    rng = np.random.default_rng(0)
    for i, gradient in enumerate(gradients):
        step = 1e-6 * rng.standard_normal(gradient.shape)
        moved = [[*layers[:i], layers[i] + sign * step, *layers[i + 1 :]] for sign in (-1, 1)]
        before, after = (slow_scores(each, examples, m) @ examples.weights / 3 for each in moved)
        assert (gradient * step).sum() == pytest.approx((before - after) / 2, rel=2e-3)
