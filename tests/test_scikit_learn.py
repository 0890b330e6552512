"""Frames, pipelines and scikit-learn's own checks."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import quantour as qt
from tests.core.balls import BallQuantile

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame({"collect": RNG.normal(size=200)})
Y = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["u", "v"])
WEIGHTS, GROUPS = np.linspace(1, 3, 200), np.arange(200) // 4
# The other checks fit a few class labels, call a setting named `transform`, or pin the wording of
# scikit-learn's own messages.
CHECKS = [
    "do_not_raise_errors_in_init_or_set_params",
    "estimator_cloneable",
    "estimator_repr",
    "estimator_sparse_array",
    "estimator_sparse_matrix",
    "estimator_sparse_tag",
    "estimators_fit_returns_self",
    "estimators_overwrite_params",
    "estimators_unfitted",
    "get_params_invariance",
    "mixin_order",
    "no_attributes_set_in_init",
    "parameters_default_constructible",
    "positive_only_tag_during_fit",
    "readonly_memmap_input",
    "set_params",
    "valid_tag_types",
]
ESTIMATORS = [
    qt.BoxQuantile(),
    qt.EllipticalQuantile(),
    qt.SuperlevelQuantile(density="em"),
    qt.LocalQuantile(),
    qt.Conformal(qt.BoxQuantile(level=0.5)),
    qt.Transformed(qt.BoxQuantile(), transform="asinh"),
]
# Boxes can be fitted to class labels.
FITTING = [
    "dict_unchanged",
    "dont_overwrite_parameters",
    "estimators_dtypes",
    "estimators_pickle",
    "fit_check_is_fitted",
    "fit_idempotent",
    "n_features_in",
    "pipeline_consistency",
    "sample_weights_pandas_series",
    "sample_weights_shape",
]


@pytest.mark.parametrize(
    ("estimator", "check"),
    [*product(ESTIMATORS, CHECKS), *product(ESTIMATORS[:1], FITTING)],
    ids=str,
)
def test_scikit_learns_checks(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, sklearn.clone(estimator))


class Witness(BallQuantile):
    def fit_arrays(self, sample, levels):
        self.sample_ = sample
        super().fit_arrays(sample, levels)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_groups_reach_the_end_of_a_calibrated_search(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler = StandardScaler()
        scaler = scaler.set_fit_request(sample_weight=False) if routing else scaler
        pipeline = make_pipeline(scaler, Witness()).set_output(transform="pandas")
        search = GridSearchCV(pipeline, {"witness__stretch": [1, 2]}, cv=GroupKFold(3))
        model = qt.Conformal(search).fit(X, y=Y, sample_weight=WEIGHTS, groups=GROUPS)
    sample = model.estimator_.best_estimator_[-1].sample_
    assert set(np.bincount(sample.groups)) == {4}
    assert np.ptp(sample.weights) > 0.5
    assert model.n_features_in_ == 1


def test_indexes_in_different_orders_are_refused_wherever_rows_are_paired():
    shuffled = Y.sample(frac=1, random_state=0)
    plain = qt.SuperlevelQuantile(density="em").fit(X, Y)
    calibrated = qt.Conformal(qt.Transformed(plain, transform="asinh")).fit(X, Y)
    for pairing in [
        lambda: qt.BoxQuantile().fit(X, shuffled),
        lambda: qt.BoxQuantile().fit(X, Y, sample_weight=shuffled.u.abs()),
        lambda: qt.Conformal("box").fit(X, Y, groups=shuffled.u > 0),
        lambda: qt.compare({"box": qt.BoxQuantile()}, {"table": (X, shuffled)}),
        lambda: qt.metrics.evaluate(plain, X, shuffled),
        lambda: plain.predict_region(X, given={"u": shuffled.u}),
        lambda: calibrated.predict_region(X)[:].contains(shuffled),
        *(lambda m=m: m.centile(X, shuffled) for m in (plain, calibrated)),
        *(lambda m=m: m.log_density(X, shuffled) for m in (plain, calibrated)),
    ]:
        with pytest.raises(ValueError, match="same labels"):
            pairing()


def test_arrow_tables_are_split_and_calibrated_as_frames_are():
    tables = [pa.Table.from_pandas(frame) for frame in (X, Y)]
    found, expected = (
        qt.Conformal(qt.EllipticalQuantile()).fit(*data).predict_region(data[0]).volume()
        for data in (tables, (X, Y))
    )
    np.testing.assert_allclose(found, expected)
