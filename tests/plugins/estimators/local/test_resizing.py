import attrs
import numpy as np
import pytest

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")


def steep(n, seed, m=2):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 1))
    return x, 20 * x ** np.arange(1, m + 1) + (0.3 + 0.2 * x) * rng.normal(size=(n, m))


def coverage(model, n, m=2, samples=6):
    """Return the share of new rows inside, with the resizing and without it."""
    shares = []
    for seed in range(samples):
        X, Y = steep(600, 100 + seed, m)
        region = model.fit(*steep(n, seed, m)).predict_region(X).batched()
        shares.append([r.contains(Y) for r in (region, region.expand(-model.expansions_[:, None]))])
    return np.mean(shares, axis=(0, 3))


def test_small_samples_cover_their_level_of_new_rows():
    resized, plain = coverage(qt.LocalQuantile(level=[0.9], degree=1), 200)
    assert resized == pytest.approx(0.9, abs=0.02)
    assert plain < 0.87


def test_a_steep_trend_does_not_inflate_local_constant_regions():
    levels = np.linspace(0.3, 0.9, 7)
    resized, plain = coverage(qt.LocalQuantile(level=levels), 400)
    assert resized == pytest.approx(levels, abs=0.035)
    assert plain[2] > 0.58


def test_conditional_regions_grow_to_their_level_and_never_shrink():
    model = qt.LocalQuantile(estimator="conditional", level=[0.5, 0.9], degree=1)
    resized, plain = coverage(model, 200, m=3, samples=3)
    assert resized[0] == plain[0] > 0.5
    assert resized[1] > 0.88 > plain[1]


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Ball(qt.Estimator):
    covers = "exactly"
    level: float = 0.5

    def fit_arrays(self, sample, levels):
        self.center_ = sample.moments[0]
        distances = ((sample.Y - self.center_) ** 2).sum(axis=1)
        self.kappa_ = qt.weighted_quantile(distances, sample.weights, self.level)

    def predict_arrays(self, X, levels):
        return qt.Ellipsoid(self.center_, np.eye(2), self.kappa_, level=levels, n_rows=len(X))


def test_any_estimator_and_any_windows_can_be_resized():
    model = qt.LocalQuantile(estimator=Ball(), weighting=qt.KNearest(100), adaptive=True)
    resized, plain = coverage(model, 300, samples=2)
    assert resized == pytest.approx(0.5, abs=0.06)
    assert plain > 0.7


@pytest.mark.parametrize(
    "settings",
    [{"weighting": qt.Epanechnikov(0.2)}, {"estimator": "directional"}, {"adaptive": False}],
)
def test_fixed_windows_and_directional_regions_are_left_alone(settings):
    assert not qt.LocalQuantile(**settings).fit(*steep(200, 0)).expansions_.any()


def test_the_solver_does_not_change_the_resizing():
    native, conic = (
        qt.LocalQuantile(estimator=qt.EllipticalQuantile(solver=name)).fit(*steep(200, 0))
        for name in ("native", "clarabel")
    )
    assert native.expansions_ == conic.expansions_ != 0


def test_a_sample_without_a_row_to_spare_is_answered():
    X, Y = steep(6, 0)
    assert qt.LocalQuantile().fit(X, Y).predict_region(X).contains(Y).all()


@pytest.mark.parametrize("weighting", ["epanechnikov", "knn"])
def test_copied_rows_are_tuned_and_resized_as_weights_are(weighting):
    (X, Y), counts = steep(200, 0), np.random.default_rng(0).poisson(1, size=200)
    model = qt.LocalQuantile(weighting=weighting, degree=1)
    copied = model.fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0)).predict_region(X)
    weighted = model.fit(X, Y, sample_weight=counts).predict_region(X)
    np.testing.assert_allclose(copied.volume(), weighted.volume(), rtol=1e-5)


@attrs.frozen
class Scaled(qt.Weighting):
    scale: float

    def weights(self, X, at):
        return self.scale * np.exp(-100 * (at - X.T) ** 2)

    def is_automatic(self):
        return True


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_weighting_may_be_on_any_scale(scale):
    X, Y = steep(200, 0)
    scaled, plain = (qt.LocalQuantile(weighting=Scaled(s)).fit(X, Y) for s in (scale, 1))
    assert scaled.expansions_ == pytest.approx(plain.expansions_, rel=1e-4)
    assert plain.expansions_.all()
