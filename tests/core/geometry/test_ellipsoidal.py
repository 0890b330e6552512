import numpy as np
import pytest
from scipy import special

import quantour as qt
from quantour.transforms import Transform


def autoregression(m):
    return 0.8 ** np.abs(np.subtract.outer(range(m), range(m)))


@pytest.mark.parametrize("m", [7, 100])
def test_the_volume_of_an_ellipsoid_of_logarithms_is_a_bessel_function(m):
    scatter, center = 0.1 * m * autoregression(m), np.linspace(0, 1, m)
    inner = qt.Ellipsoid(center, np.linalg.inv(scatter), [1, -1], level=[0.9, 0.1])
    logs = Transform.learn(["log"] * m, np.ones((1, m)))
    found = qt.TransformedRegion(inner, logs, **inner.labels()).log_volume()
    a = np.sqrt(scatter.sum())
    mean = special.gammaln(m / 2 + 1) + m / 2 * np.log(2 / a) + np.log(special.ive(m / 2, a)) + a
    np.testing.assert_allclose(
        found, [inner[0].log_volume() + center.sum() + mean, -np.inf], atol=1e-3
    )


@pytest.mark.parametrize("name", ["logit", "asinh"])
def test_other_transforms_agree_with_uniform_draws(name):
    m, rng = 12, np.random.default_rng(0)
    transform = Transform.learn([name] * m, rng.uniform(size=(50, m)) ** 3)
    root = 2 * np.linalg.cholesky(autoregression(m))
    inner = qt.Ellipsoid(np.ones(m), np.linalg.inv(root @ root.T), 1)
    sphere = rng.normal(size=(100_000, m + 2))
    ball = (sphere / np.linalg.norm(sphere, axis=1, keepdims=True))[:, :m]
    mean = np.exp(transform.log_stretch(1 + ball @ root.T)).mean()
    found = qt.TransformedRegion(inner, transform).log_volume()
    assert found == pytest.approx(inner.log_volume() + np.log(mean), abs=0.06)


@pytest.mark.parametrize("m", [8, 60])
def test_a_cross_conformal_volume_agrees_with_importance_sampling(m):
    root = np.linalg.cholesky(autoregression(m))
    normals = np.random.default_rng(0).normal(size=(30_400, m))
    model = qt.Conformal(qt.EllipticalQuantile() if m < 50 else qt.SuperlevelQuantile(), n_folds=3)
    region = model.fit(normals[:400] @ root.T).predict_region()
    wide = (1 + 2 / m**0.5) ** 0.5 * root
    logs = (normals**2 + np.log(2 * np.pi)).sum(axis=1) / 2 + np.linalg.slogdet(wide)[1]
    expected = special.logsumexp(logs[region.contains(normals @ wide.T)]) - np.log(len(normals))
    assert region.log_volume() == pytest.approx(expected, abs=0.15)
