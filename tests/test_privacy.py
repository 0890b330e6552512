"""A file that claims to hold no rows gives none back."""

import io
import zipfile

import numpy as np
import pytest
from scipy import stats

import quantour as qt


def numbers(model, path):
    qt.save(model, path)
    with zipfile.ZipFile(path) as file:
        arrays = [np.load(io.BytesIO(file.read(n))) for n in file.namelist() if n.endswith(".npy")]
    return np.concatenate([a.ravel() for a in arrays if a.dtype.kind == "f"])


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_and_weights_do_not_tell_members_from_strangers(weighted, tmp_path):
    rng = np.random.default_rng(0)
    (old, members, strangers), weights = rng.normal(size=(3, 400, 2)), rng.uniform(0.2, 1, 400)
    fitted = qt.SuperlevelQuantile(density="em").fit(old)
    model = qt.Conformal(fitted, prefit=True).fit(
        members, sample_weight=weights if weighted else None
    )
    stored = numbers(model, tmp_path / "m.qtr")
    near, far = (
        np.abs(fitted.predict_region().margin(Y)[:, None] - stored).min(axis=1)
        for Y in (members, strangers)
    )
    assert near.min() > 1e-7
    assert stats.mannwhitneyu(far, near).statistic / 400**2 < 0.72
    assert np.isclose(stored[:, None], weights / weights.max(), rtol=1e-9).any(axis=0).sum() <= 1


@pytest.mark.parametrize("density", ["gibbs", "em", "shrunken_mixture"])
def test_no_component_sits_on_an_unusual_row(density):
    Y = np.random.default_rng(0).normal(size=(400, 2))
    Y[:3] = [[30, 0], [0, -25], [40, 40]]
    model = qt.SuperlevelQuantile(density=density, transform=None).fit(Y)
    means = model.transform_.inverse(model.density_.draws_.intercepts).reshape(-1, 1, 2)
    assert np.linalg.norm(means - Y[:3], axis=2).min() > 0.3


def test_the_traces_of_chains_are_at_no_training_row():
    Y = np.random.default_rng(0).normal(size=(200, 2))
    density = qt.GibbsMixture(random_state=0, n_components=1).fit(Y[:, :0], Y, np.ones(200))
    draws, traces = density.posterior_draws()[:40], density.diagnostics_.log_density[0, :40]
    at_rows = np.array([draw.log_density(Y[:1, :0], Y[None])[0] for draw in draws])
    assert (traces[:, :, None] - at_rows[:, None]).std(axis=0).min() > 1e-4
