"""Small models of each kind that can be exported, with untidy rows to ask them about."""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest

import quantour as qt

SMALL = qt.DistilledDensity(qt.EMMixture(n_components=2), n_components=4, width=16, effort=0.2)
HOSTILE = "</script><img src=x onerror=alert(1)>"
COVARIATES, RESPONSES = ["age", "dose", HOSTILE, "day", "ward"], ["spent", "change", "level"]


class Case(NamedTuple):
    model: Any
    X: pd.DataFrame | None
    Y: pd.DataFrame


def table(n, seed):
    """Labels, gaps and dates; a response with a pile, one with a point mass, and a positive one."""
    rng = np.random.default_rng(seed)
    age, noise = rng.uniform(1, 3, n), rng.normal(size=(n, 3))
    labels = rng.choice(np.array(["a", "<b>", None, "rare"]), n, p=[0.5, 0.3, 0.18, 0.02])
    days = rng.integers(0, 900, n)
    wave = np.sin(days * 2 * np.pi / 365) + (days % 7 == 5)
    return pd.DataFrame(
        {
            "age": age,
            "dose": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n)),
            HOSTILE: labels,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "ward": rng.integers(1, 3, n),
            "spent": np.maximum(age - 1 + noise[:, 0], 0),
            "change": np.where(rng.random(n) < 0.2, 0, 2 * wave + noise[:, 1] * age**2),
            "level": np.exp(age + (labels == "a") + 0.4 * noise.sum(axis=1)),
        }
    )


def distilled(**settings):
    return qt.SuperlevelQuantile(density=SMALL, **settings)


# Each model, with its covariates, its responses and its number of rows.
MODELS = {
    "distilled": (distilled(level=[0.5, 0.9]), COVARIATES, RESPONSES, 600),
    "calibrated": (qt.Conformal(distilled()), COVARIATES, RESPONSES[::2], 600),
    "alone": (qt.Conformal(distilled(transform="log"), confidence=0.9), [], ["level"], 600),
    "power": (
        distilled(transform="yeo-johnson", covariate_transform="log"),
        ["age"],
        ["level"],
        200,
    ),
    "ellipse": (qt.EllipticalQuantile(level=[0.5, 0.9]), COVARIATES, RESPONSES, 1500),
    "plain_ellipse": (qt.EllipticalQuantile(), [], RESPONSES[1:], 200),
    "by_number": (qt.Conformal(qt.EllipticalQuantile(), by="ward"), COVARIATES, RESPONSES, 20_000),
    "folds": (qt.Conformal(qt.EllipticalQuantile(), n_folds=3), COVARIATES, RESPONSES[1:], 600),
    "logs": (qt.Conformal(qt.Transformed(transform={"level": "log"})), ["age"], RESPONSES[1:], 400),
}


@functools.cache
def _case(name):
    model, x, y, n = MODELS[name]
    old, new = table(n, 0), table(200, 1)
    new.loc[0, "age"], new.loc[1, ["age", "day"]], new.loc[2, RESPONSES] = 9, None, -1
    # A new label is accepted if some were rare, as they are in a short table.
    new.loc[3, HOSTILE], new.loc[4, RESPONSES] = "never seen" if n <= 600 else "a", 1e9
    return Case(model.fit(old[x] if x else None, old[y]), new[x] if x else None, new[y])


@pytest.fixture
def fitted():
    """Return a function from a model's name to its `Case`."""
    with qt.ignore_extrapolation():
        yield _case


@pytest.fixture(params=MODELS)
def case(request, fitted):
    return fitted(request.param)
