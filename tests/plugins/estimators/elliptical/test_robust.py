"""EllipticalQuantile(robust=True)."""

import numpy as np
import pytest
from sklearn.covariance import MinCovDet

import quantour as qt

AT = np.linspace(-0.7, 0.7, 5)


def data(covariate, n=1200, size=1e3):
    """Return x, clean responses, and the same with 2% of gross outliers."""
    rng = np.random.default_rng(0)
    x, clean = rng.uniform(-1, 1, n), rng.normal(size=(n, 2))
    if covariate:
        clean = clean * np.exp(x / 2)[:, None] + 2 * x[:, None]
    dirty = clean.copy()
    dirty[: n // 50, 0] += size * rng.uniform(0.03, 1, n // 50)
    return x if covariate else None, clean, dirty


@pytest.mark.parametrize("size", [1e3, 1e9])
@pytest.mark.parametrize(
    ("covariate", "constraints", "local"),
    [
        (False, "c2", None),
        (False, ["c4", "zero_center"], None),
        (True, "c2", None),
        (True, "diagonal", None),
        (True, "c2", {"weighting": qt.KNearest(300)}),
        (True, "spherical", {"weighting": qt.KNearest(500), "degree": 1}),
        (True, "c2", {}),
    ],
)
def test_outliers_hardly_move_the_volume(covariate, constraints, local, size):
    x, clean, dirty = data(covariate, size=size)

    def volume(Y, robust):
        model = qt.EllipticalQuantile(constraints=constraints, robust=robust)
        model = model if local is None else qt.LocalQuantile(estimator=model, **local)
        return model.fit(x, Y).predict_region(AT if covariate else None).volume().mean()

    ordinary = volume(clean, False)
    assert volume(clean, True) == pytest.approx(ordinary, rel=0.05)
    assert 1 < volume(dirty, True) / ordinary < 1.25
    assert size > 1e3 or volume(dirty, False) > 3 * ordinary


@pytest.mark.parametrize("covariate", [False, True])
def test_outliers_count_as_outside_by_their_weight(covariate):
    x, _, Y = data(covariate)
    weights, levels = np.random.default_rng(1).uniform(1, 3, 1200), [0.5, 0.9]
    weights[:24] *= 3
    model = qt.EllipticalQuantile(level=levels, robust=True).fit(x, Y, weights)
    inside = model.predict_region(x).contains(Y)
    assert np.average(inside, axis=1, weights=weights) == pytest.approx(levels, abs=0.004)
    assert model.outlier_share_ == pytest.approx(weights[:24].sum() / weights.sum(), abs=0.002)


def test_a_window_is_fitted_as_its_rows_would_be():
    x, _, Y = data(True)
    model = qt.EllipticalQuantile(robust=True)
    local = qt.LocalQuantile(estimator=model, weighting=qt.Epanechnikov(0.5)).fit(x, Y)
    for at, region in zip(AT, local.predict_region(AT), strict=True):
        weights = local.weighting_.weights(x[:, None], np.array([[at]])).toarray()[0]
        alone = model.fit(Y, sample_weight=weights).predict_region()
        assert np.r_[region.center, region.kappa] == pytest.approx(np.r_[alone.center, alone.kappa])


def test_a_fifth_of_clustered_outliers_as_the_peer_finds_them():
    rng = np.random.default_rng(0)
    Y = (rng.normal(size=(500, 4)) + 12 * (np.arange(500) < 100)[:, None]) @ rng.normal(size=(4, 4))
    model = qt.EllipticalQuantile(level=0.5, robust=True).fit(Y)
    peer = MinCovDet(random_state=0).fit(Y)
    assert model.outlier_share_ == pytest.approx(0.2)
    assert peer.mahalanobis(model.predict_region().center[None]) < 0.05


def test_a_mistyped_covariate_is_an_outlier_and_a_rare_label_is_not():
    x, Y, _ = data(True)
    rare = np.arange(1200) >= 1195
    X, Y = np.c_[x, rare], Y + 50 * rare[:, None]
    X[0, 0] = 1000
    model = qt.EllipticalQuantile(robust=True).fit(X, Y)
    assert model.outlier_share_ == pytest.approx(1 / 1200)
    assert np.abs(model.center_[0, 1:] - [[2], [50]]).max() < 1


def test_refusals():
    Y = np.random.default_rng(0).gamma(5, size=(300, 2))
    Y[:250, 0] = Y[:250, 1]
    with pytest.raises(ValueError, match="robust=True sets aside"):
        qt.EllipticalQuantile(robust=True).fit(Y)
    with pytest.raises(ValueError, match="robust must be"):
        qt.EllipticalQuantile(robust="no").fit(Y)


def test_it_conforms():
    qt.testing.check_estimator(qt.EllipticalQuantile(robust=True))


@pytest.mark.parametrize("degree", [None, 0, 1])
def test_outliers_names_the_planted_rows_in_any_company(degree, tmp_path):
    x, _, Y = data(True)
    model = qt.EllipticalQuantile(robust=True)
    if degree is not None:
        model = qt.LocalQuantile(estimator=model, weighting=qt.KNearest(300), degree=degree)
    qt.save(model.fit(x, Y), tmp_path / "model.qtr")
    assert model.outliers(x[:100], Y[:100]).tolist() == [True] * 24 + [False] * 76
    assert qt.load(tmp_path / "model.qtr").outliers(x[:24], Y[:24]).all()
    # The same outcome is ordinary where the spread is wide, and far where it is narrow.
    assert model.outliers([-0.9, 0.9], [[5, 5], [5, 5]]).tolist() == [True, False]


def test_outliers_are_the_rows_left_out_of_the_loss():
    Y = np.random.default_rng(0).standard_t(2, size=(500, 2))
    model = qt.EllipticalQuantile(robust=True).fit(Y)
    assert model.outliers(Y).sum() > 10
    np.testing.assert_array_equal(model.outliers(Y), model.row_duals(Y) == 0)
    assert qt.Conformal(model).fit(Y).outliers([[0, 0], [99, 0]]).tolist() == [False, True]
    with pytest.raises(ValueError, match="robust=True"):
        qt.EllipticalQuantile().fit(Y).outliers(Y)


@pytest.mark.parametrize("covariate", [False, True])
@pytest.mark.parametrize("zeros", [0.4, 0.6, 0.7, 0.9])
def test_a_response_that_is_mostly_zero_has_only_its_true_outliers(zeros, covariate):
    x, _, _ = data(covariate)
    rng = np.random.default_rng(0)
    Y = np.c_[rng.gamma(2, size=1200) * (rng.random(1200) > zeros), rng.normal(size=1200)]
    Y[:12, 0] = 1000
    far = qt.EllipticalQuantile(robust=True).fit(x, Y).outliers(x, Y)
    assert far[:12].all() and far[12:].mean() < 0.025
