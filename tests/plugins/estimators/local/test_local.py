import threading

import attrs
import numpy as np
import pandas as pd
import pytest

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

AT = np.linspace(-1.8, 1.8, 13)


def mean(x):
    return np.column_stack([x, x**2])


def scale(x):
    return 0.6 + 0.3 * np.sin(1.5 * x)


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, n)
    return x, mean(x) + scale(x)[:, None] * rng.normal(size=(n, 2))


@attrs.frozen
class Triangular(qt.Weighting):
    width: float = 1.0

    def weights(self, X, at):
        return np.maximum(1 - np.linalg.norm(at[:, None] - X, axis=-1) / self.width, 0)


@pytest.mark.parametrize(
    "estimator",
    [
        qt.EllipticalQuantile(level=[0.8, 0.5]),
        qt.EllipticalQuantile(constraints=["c4", "diagonal"], solver="clarabel"),
        qt.BoxQuantile(level=[0.8, 0.5]),
        qt.ConditionalQuantile(level=0.8),
    ],
)
def test_local_constant_is_the_weighted_fit(estimator):
    x, Y = draw(600)
    weights, at = np.random.default_rng(0).random(600), np.array([1.0, -0.5, 1.0])
    model = qt.LocalQuantile(estimator=estimator, weighting=Triangular(0.8))
    region = model.fit(x, Y, sample_weight=weights).predict_region(at)
    for i, window in enumerate(Triangular(0.8).weights(x[:, None], at[:, None])):
        expected = estimator.fit(Y, sample_weight=window * weights).predict_region()
        np.testing.assert_allclose(region.take(row=i).bounds(), expected.bounds(), atol=1e-3)


@pytest.mark.parametrize("estimator", [qt.BoxQuantile(), qt.ConditionalQuantile()])
def test_local_linear_is_the_weighted_regression(estimator):
    x, Y = draw(600)
    model = qt.LocalQuantile(estimator=estimator, weighting=qt.Epanechnikov(1.0), degree=1)
    expected = estimator.fit(x, Y, sample_weight=(1 - (x - 1.9) ** 2).clip(0)).predict_region([1.9])
    found = model.fit(x, Y).predict_region([0, 1.9])
    np.testing.assert_allclose(found[1:].bounds(), expected.bounds(), atol=1e-5)


@pytest.mark.parametrize("weighting", ["epanechnikov", "gaussian", "knn", "forest"])
def test_automatic_local_linear_finds_the_true_regions(weighting):
    x, Y = draw(4000)
    idle = np.random.default_rng(1).normal(size=4000) * 1e4
    model = qt.LocalQuantile(weighting=weighting, degree=1).fit(np.column_stack([idle, x]), Y)
    region = model.predict_region(np.column_stack([0 * AT, AT]))
    true = np.pi * -2 * np.log(0.1) * scale(AT) ** 2
    assert np.abs(region.volume() / true - 1).mean() < 0.15
    noise = np.random.default_rng(2).normal(size=(2000, 2))
    inside = [region[i].contains(mean(AT)[i] + scale(AT)[i] * noise) for i in range(len(AT))]
    assert np.mean(inside) == pytest.approx(0.9, abs=0.03)


def test_local_linear_removes_the_bias_at_an_edge():
    x, Y = draw(20_000)
    models = [qt.LocalQuantile(weighting=qt.Epanechnikov(0.5), degree=d) for d in (0, 1)]
    errors = [4 - model.fit(x, Y).predict_region([2.0]).center[0, 1] for model in models]
    assert errors[0] > 0.5 > 0.15 > abs(errors[1])


@pytest.mark.parametrize("estimator", ["elliptical", "directional"])
def test_neither_workers_nor_batches_change_the_result(estimator):
    x, Y = draw(3000)
    model = qt.LocalQuantile(estimator=estimator, n_jobs=1).fit(x, Y)
    whole = model.predict_region(x[:60]).volume()
    assert (model.set_params(n_jobs=2).predict_region(x[:60]).volume() == whole).all()
    assert model.predict_region(x[[9, 3]]).volume() == pytest.approx(whole[[9, 3]], rel=1e-9)


@pytest.mark.parametrize("weighting", [qt.Epanechnikov(0.3), qt.GaussianKernel(0.1), Triangular()])
def test_a_fixed_bandwidth_refuses_an_empty_window(weighting):
    model = qt.LocalQuantile(weighting=weighting).fit(*draw(500))
    with pytest.raises(ValueError, match=r'query row 2 .*width=.*"auto" or KNearest'):
        model.predict_region([0, 0, 7, 1])


@pytest.mark.parametrize("estimator", ["elliptical", "box"])
@pytest.mark.parametrize("weighting", ["epanechnikov", "knn", "forest"])
def test_degenerate_windows_are_widened_or_refused(estimator, weighting):
    x, Y = draw(1500)
    Y[x < -0.5, 1] = 0
    region = qt.LocalQuantile(estimator=estimator, weighting=weighting).fit(x, Y).predict_region(AT)
    assert (region.volume() > 0).all()
    assert region[-3:].contains(mean(AT[-3:])).all()
    fixed = qt.LocalQuantile(estimator=estimator, weighting=qt.KNearest(100)).fit(x, Y)
    with pytest.raises(ValueError, match=r"query row 1 .*k=100"):
        fixed.predict_region([1.0, -1.5])


def test_bandwidths_name_the_columns_of_the_user():
    x, Y = draw(900)
    kind = np.array(list("abc"))[np.arange(900) % 3]
    frame = pd.DataFrame({"one": 1.0, "kind": kind, "x": x})
    weighting = qt.Epanechnikov({"x": 1.2, "kind": 0.5, "one": 1e-9})
    found = qt.LocalQuantile(weighting=weighting).fit(frame, Y).predict_region(frame[1:2])
    alone = qt.LocalQuantile(weighting=qt.Epanechnikov(1.2)).fit(x[kind == "b"], Y[kind == "b"])
    assert found.volume() == pytest.approx(alone.predict_region(x[1:2]).volume(), rel=1e-5)


def test_without_covariates_it_is_the_estimator():
    Y = draw(200)[1]
    expected = qt.EllipticalQuantile(level=0.6).fit(Y).predict_region().volume()
    model = qt.LocalQuantile(level=0.6, degree=1)
    assert model.fit(Y).predict_region().volume() == pytest.approx(expected, rel=1e-5)
    assert model.fit(np.ones(200), Y).predict_region([1, 1]).volume() == pytest.approx(expected)


def test_any_estimator_that_takes_weights_will_do():
    inner = qt.SuperlevelQuantile(level=0.8, density="kde")
    model = qt.LocalQuantile(estimator=inner, weighting=qt.KNearest(150)).fit(*draw(900))
    region = model.predict_region([-1.5, 1.5])
    assert region.contains(mean(np.array([-1.5, 1.5]))).all()
    assert not region.contains(mean(np.array([1.5, -1.5]))).any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"degree": 2}, "degree"),
        ({"weighting": "nearest"}, "knn"),
        ({"weighting": qt.KNearest(3)}, "needs 6 rows"),
        ({"estimator": qt.EllipticalQuantile(solver="none")}, "solver"),
        ({"estimator": "superlevel", "degree": 1}, "degree=0"),
    ],
)
def test_wrong_settings_are_refused_by_fit(settings, message):
    with pytest.raises(ValueError, match=message):
        qt.LocalQuantile(**settings).fit(*draw(300))


@pytest.mark.parametrize(
    ("answer", "message"), [(np.ones((50, 1)), "shape"), (-np.ones((1, 50)), "not negative")]
)
def test_a_faulty_weighting_is_named(answer, message):
    class Faulty(qt.Weighting):
        def weights(self, X, at):
            return answer.repeat(len(at), axis=0)

    with pytest.raises(ValueError, match=f"Faulty.*{message}"):
        qt.LocalQuantile(weighting=Faulty()).fit(*draw(50)).predict_region([0.0])


@pytest.mark.parametrize("weighting", ["epanechnikov", "gaussian", "knn", "forest"])
def test_a_saved_model_predicts_the_same(weighting, tmp_path):
    x, Y = draw(400)
    model = qt.LocalQuantile(weighting=weighting, degree=1).fit(x, Y)
    expected = model.predict_region(AT).volume()
    x[:], Y[:] = 0, 0
    qt.save(model, tmp_path / "model.qtr")
    assert (qt.load(tmp_path / "model.qtr").predict_region(AT).volume() == expected).all()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_n_jobs_binds_the_solver_too(n_jobs, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    threads = set()

    class Watched(qt.NativeSolver):
        def solve_many(self, batch):
            threads.add(threading.get_ident())
            return super().solve_many(batch)

    inner = qt.EllipticalQuantile(level=[0.5, 0.7, 0.9], solver=Watched())
    model = qt.LocalQuantile(estimator=inner, weighting=qt.KNearest(500), n_jobs=n_jobs)
    model.fit(*draw(600)).predict_region(np.linspace(-1, 1, 400))
    assert (threads == {threading.get_ident()}) == (n_jobs == 1)


def test_many_slopes_find_the_true_region():
    rng = np.random.default_rng(0)
    X, slopes = rng.uniform(-1, 1, (20_000, 25)), 10 * rng.normal(size=(25, 2))
    Y = X @ slopes + (1 + X[:, :1] / 5) * rng.normal(size=(20_000, 2))
    model = qt.LocalQuantile(weighting=qt.Epanechnikov(np.inf), degree=1).fit(X, Y)
    at = np.outer([-0.5, 0.5], np.eye(25)[0])
    region = model.predict_region(at)
    np.testing.assert_allclose(region.center, at @ slopes, atol=0.06)
    true = np.pi * -2 * np.log(0.1) * np.array([0.9, 1.1]) ** 2
    assert region.volume() == pytest.approx(true, rel=0.06)


def test_queries_that_differ_only_in_idle_columns_are_fitted_once(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(40, size=2000) / 40, rng.random(2000)])
    model = qt.LocalQuantile(n_jobs=1).fit(X, 5 * X[:, :1] + rng.normal(size=(2000, 2)))
    fit_local, counts = qt.EllipticalQuantile.fit_local, []

    def counted(self, sample, windows, *rest):
        counts.append(windows.shape[0])
        return fit_local(self, sample, windows, *rest)

    monkeypatch.setattr(qt.EllipticalQuantile, "fit_local", counted)
    np.testing.assert_allclose(model.predict_region(X).center, 5 * X[:, [0, 0]], atol=0.6)
    assert sum(counts) == 40


def test_a_local_density_answers_as_the_fit_to_its_window_does():
    x, Y = draw(600)
    inner, at = qt.SuperlevelQuantile(level=[0.5, 0.9], density="em"), np.array([1.0, -1.0, 1.0])
    model = qt.LocalQuantile(estimator=inner, weighting=Triangular(0.5)).fit(x, Y)
    new, second = np.add(mean(at), [[0.2, 0], [1, 1], [-1, 0.5]]), [0.5, 1.0, 2.0]
    centiles, logs = model.centile(at, new), model.log_density(at, new)
    quantiles, given = (
        model.predict_quantile(at, 0),
        model.predict_quantile(at, 0, 0.3, {1: second}),
    )
    for i, window in enumerate(Triangular(0.5).weights(x[:, None], at[:, None])):
        fit = inner.fit(Y, sample_weight=window)
        assert centiles[i] == pytest.approx(fit.centile(new[[i]])[0])
        assert logs[i] == pytest.approx(fit.log_density(new[[i]])[0])
        assert quantiles[:, i] == pytest.approx(fit.predict_quantile(output=0))
        assert given[i] == pytest.approx(fit.predict_quantile(None, 0, 0.3, {1: second[i]}))
    assert (model.predict_region(at).contains(new) == (centiles <= [[0.5], [0.9]])).all()
    with pytest.raises(ValueError, match="query row 1"):
        model.centile([0, 9], new[:2])
    with pytest.raises(ValueError, match="Y has 3 rows but X has 2"):
        model.centile([0, 1], new)
    assert model.fit(Y).centile(new) == pytest.approx(inner.fit(Y).centile(new))
    assert not hasattr(qt.LocalQuantile(), "centile")


@pytest.mark.parametrize("weighting", ["epanechnikov", qt.KNearest(200)])
def test_a_response_that_is_another_times_the_covariate_gives_no_vast_regions(weighting):
    rng = np.random.default_rng(0)
    income, share = rng.lognormal(1, 0.45, 900), rng.exponential(0.09, 900)
    Y = np.column_stack([(share * income).round(3), share])
    region = qt.LocalQuantile(weighting=weighting, degree=1).fit(income, Y).predict_region(income)
    assert region.volume().max() < 3 * qt.EllipticalQuantile().fit(Y).predict_region().volume()
    assert region.contains(Y).mean() > 0.85


@attrs.frozen
class Circular(qt.Weighting):
    def offsets(self, X, at):
        return (X - at + 180) % 360 - 180

    def weights(self, X, at):
        return np.abs(self.offsets(X.T, at)) < 30


@pytest.mark.parametrize("estimator", ["elliptical", "box"])
def test_a_weighting_with_its_own_offsets_has_no_seam(estimator):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 360, 3000)
    Y = 8 * np.sin(np.radians(angle))[:, None] + rng.normal(size=(3000, 2))
    model = qt.LocalQuantile(estimator=estimator, weighting=Circular(), degree=1)
    at_seam = model.fit(angle, Y).predict_region([1.0, 359.0]).bounds()
    turned = model.fit((angle + 180) % 360, Y).predict_region([181.0, 179.0]).bounds()
    np.testing.assert_allclose(at_seam, turned, atol=1e-4)


def test_a_local_density_covers_its_level():
    inner = qt.SuperlevelQuantile(density="em")
    model = qt.LocalQuantile(estimator=inner, weighting=qt.KNearest(150)).fit(*draw(2000))
    at = AT.repeat(300)
    new = mean(at) + scale(at)[:, None] * np.random.default_rng(1).normal(size=(len(at), 2))
    assert model.predict_region(at).contains(new).mean() == pytest.approx(0.9, abs=0.03)
