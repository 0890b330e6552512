"""The guarantee, for every estimator and wrapper, on exchangeable rows of every awkward kind."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import quantour as qt
from tests.core.balls import BallQuantile

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

TRAINING, BAG, LEVELS = 160, 12, [0.3, 0.5, 0.75, 0.9]


def em():
    return qt.SuperlevelQuantile(density=qt.EMMixture(n_components=2))


MODELS = {
    "elliptical": qt.EllipticalQuantile,
    "local": lambda: qt.LocalQuantile(weighting=qt.KNearest(k=80)),
    "directional": qt.DirectionalQuantile,
    "box": qt.BoxQuantile,
    "conditional": qt.ConditionalQuantile,
    "transport": qt.TransportQuantile,
    "superlevel": em,
    "band": lambda: qt.Band(em()),
    "transformed": lambda: qt.Transformed(em(), transform="asinh"),
    "around": lambda: qt.Around(lambda X: np.full((len(X), 2), 3.0), estimator=em()),
    "pipeline": lambda: make_pipeline(StandardScaler(), em()),
}


def draw(design, n, rng):
    X = pd.DataFrame({"x": rng.normal(size=n)})
    Y = 3 + 0.3 * X.to_numpy() + rng.normal(size=(n, 100 if design == "many" else 2))
    if design == "ties":
        return X.round(), Y.round()
    if design == "equal rows":
        # Of the last rows, three are the worst and equal, and two more are equal.
        rows = np.r_[: n - 6, [n - 6] * 3, [n - 3] * 2, n - 1]
        Y[n - 6] += 4
        return X.iloc[rows], Y[rows]
    if design == "rare labels":
        return X.assign(
            shop=np.where(rng.random(n) < 0.3, rng.integers(10**6, size=n), 0).astype(str) + "a"
        ), Y
    if design in ("near zero", "many"):
        # Only held-out rows happen to be negative.
        Y[:TRAINING] = np.abs(Y[:TRAINING])
        Y[-3:, 0] = -rng.uniform(0, 0.3, 3)
    return X, Y


def cases():
    for name in MODELS:
        yield from ((name, design) for design in ("ties", "equal rows", "near zero"))
        if name != "pipeline":
            yield name, "rare labels"
    yield from ((name, "many") for name in ("superlevel", "band"))


@pytest.mark.parametrize(("name", "design"), list(cases()))
def test_a_new_rows_rank_is_uniform(name, design):
    """Each row of a bag is the new one in turn, which averages over their orders without noise.

    The k-th smallest of the other scores must then hold k rows: more only if scores tie, or by
    the rounding up of the threshold.
    """
    X, Y = draw(design, TRAINING + BAG, np.random.default_rng(0))
    model = qt.Band(qt.SuperlevelQuantile()) if design == "many" else MODELS[name]()
    model = model.estimator if (name, design) == ("superlevel", "many") else model
    fitted = model.fit(X[:TRAINING], Y[:TRAINING])
    X, Y = X[TRAINING:].reset_index(drop=True), Y[TRAINING:]
    with qt.accept_new_labels():
        scores, hits = np.sort(qt.predict_region(fitted, X).margin(Y)), 0
        for row in range(BAG):
            rest = np.delete(np.arange(BAG), row)
            # Equal rows count as fewer, so their bag may be too small for the last level.
            levels = LEVELS[:3] if design in ("ties", "equal rows") else LEVELS
            calibrated = qt.Conformal(fitted, level=levels, prefit=True).fit(X.iloc[rest], Y[rest])
            hits += calibrated.predict_region(X.iloc[[row]]).contains(Y[[row]])[:, 0]
    ranks = np.array([math.ceil(BAG * level) for level in levels])
    assert (hits >= ranks).all()
    spare = 2 if design in ("ties", "equal rows") else 0
    assert (
        hits <= scores.searchsorted(scores[(ranks + spare).clip(max=BAG - 1)] + 1e-9, "right")
    ).all()


def test_a_pipeline_is_calibrated_on_labels_that_it_never_saw():
    def shops(n, rng):
        once = rng.random(n) < 0.2
        names = np.where(once, rng.integers(10**6, 10**9, n), rng.integers(5, size=n)).astype(str)
        return pd.DataFrame({"shop": "s" + names}), rng.normal(size=(n, 2)) * (
            1 + 2 * once[:, None]
        )

    rng = np.random.default_rng(0)
    encoder = OneHotEncoder(handle_unknown="ignore", min_frequency=20, sparse_output=False)
    model, (X, Y) = qt.Conformal(make_pipeline(encoder, BallQuantile())), shops(2000, rng)
    shares = [model.fit(*shops(600, rng)).predict_region(X).contains(Y).mean() for _ in range(20)]
    assert np.mean(shares) == pytest.approx(0.903, abs=0.015)


def test_an_encoder_that_refuses_new_labels_sees_them_all():
    X, Y = (
        pd.DataFrame({"shop": [*"abcdef", *"g" * 94]}),
        np.random.default_rng(0).normal(size=(100, 2)),
    )
    for seed in range(5):
        model = make_pipeline(OneHotEncoder(sparse_output=False), BallQuantile())
        assert qt.Conformal(model, random_state=seed).fit(X, Y).predict_region(X).shape == (100,)


@pytest.mark.parametrize("confidence", [None, 0.95])
def test_equal_rows_each_count(confidence):
    """Popular products recur, and are wilder than the others."""
    rng = np.random.default_rng(0)
    catalogue = np.vstack([3 * rng.normal(size=(300, 2)), rng.normal(size=(10**5, 2))])
    odds = np.r_[np.full(300, 0.4 / 300), np.full(10**5, 0.6 / 10**5)]
    model, shares = qt.Conformal(BallQuantile(), confidence=confidence), []
    for _ in range(30):
        model.fit(catalogue[rng.choice(len(odds), 4000, p=odds)])
        shares.append(odds @ model.predict_region().contains(catalogue))
    assert 0.89 < np.quantile(shares, 0.1 if confidence else 0.5) < 0.93


def test_a_cross_fitted_band_is_its_limits():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(60, 1)), 2 * rng.normal(size=(4000, 2))
    model = qt.Conformal(qt.Band(em(), sides={1: "upper"}), level=[0.5, 0.95])
    regions = model.fit(X, X + rng.normal(size=(60, 2))).predict_region(X[:1])[:, 0]
    assert model.cross_fitted_
    for region in *regions, regions[1].expand(0.5):
        lower, upper = region.bounds()
        assert np.array_equal(((lower <= new) & (new <= upper)).all(axis=1), region.contains(new))
    assert np.array_equal(model.centile(X[[0] * 4000], new) <= 0.5, regions[0].contains(new))


def test_a_cross_fitted_box_has_the_limits_of_cv_plus():
    Y = np.random.default_rng(0).gamma(2, size=(49, 2))
    model = qt.Conformal(qt.BoxQuantile(level=0.8), n_folds=7).fit(Y)
    (scores,), fits = model.scores_, model.estimators_
    pairs = zip(scores.margins, scores.folds, strict=True)
    boxes = np.sort([fits[k].predict_region().expand(t).bounds() for t, k in pairs], axis=0)
    np.testing.assert_allclose(model.predict_region().bounds(), [boxes[-40, 0], boxes[39, 1]])


@pytest.mark.parametrize("n_folds", ["auto", 3])
def test_a_cross_fitted_model_answers_from_all_its_rows(n_folds):
    Y = np.random.default_rng(0).normal(size=(60, 2))
    expected = em().fit(Y).predict_quantile(output=0)
    assert qt.Conformal(em(), n_folds=n_folds).fit(Y).predict_quantile(output=0) == expected


def test_the_summary_describes_the_calibrated_region():
    model = qt.Conformal(
        qt.EllipticalQuantile(level=0.5).fit(
            np.eye(2)[[0, 1] * 20] + np.random.default_rng(1).normal(size=(40, 2))
        ),
        level=0.9,
        prefit=True,
    )
    region = model.fit(np.random.default_rng(0).normal(size=(200, 2))).predict_region()
    assert f"kappa {region.kappa:.5g}, volume {region.volume():.5g}" in model.summary()


class Careless(qt.Calibrator):
    def rank(self, size, levels):
        return size * levels - 5


@pytest.mark.parametrize(
    ("settings", "options", "claim"),
    [
        ({}, {}, "at least 0.9 on average\n"),
        ({"confidence": 0.95}, {}, "at least 0.9 with confidence 0.95"),
        ({"confidence": 0.95}, {"groups": range(400)}, "at least 0.9 with confidence 0.95"),
        ({"calibrator": Careless()}, {}, "at least 0.841 on average"),
        ({"n_folds": 4}, {}, "at least 0.72 on average, and near 0.9 in practice"),
        ({}, {"groups": np.arange(400) % 100}, "at least 0.9 on average, for a row of a new group"),
        ({}, {"groups": np.arange(400) % 150}, "no exact bound, as the groups differ in size"),
        ({}, {"sample_weight": np.linspace(1, 2, 400)}, "about 0.9 on average; there is no exact"),
    ],
)
def test_the_summary_states_the_guarantee_that_the_fit_has(settings, options, claim):
    Y = np.random.default_rng(0).normal(size=(400, 2))
    assert claim in qt.Conformal(BallQuantile(), **settings).fit(Y, **options).summary()
