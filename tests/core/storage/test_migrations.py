import types
from typing import ClassVar

import attrs
import numpy as np
import pytest
from scipy import stats
from sklearn import config_context

import quantour as qt
from quantour import registry
from tests.core.storage.families import FOLDER, X, Y, measure
from tests.core.storage.test_archive import Crate, edit, reloaded


@attrs.frozen
class Ruler(qt.Part):
    """Version 1 had `cm`, and version 2 had `metres` but no `colour`."""

    metres: float = 1.0
    colour: str = "red"
    owner: object = attrs.field(default=None, metadata={"saved": False})
    state_version = 3
    former_names: ClassVar = {("value", "blue_ruler"): {"blue": True}, ("value", "notch"): None}

    @classmethod
    def upgrade_state(cls, state, version):
        if version == 1:
            state["metres"] = state.pop("cm") / 100
        if version == 2:
            state["colour"] = "blue" if state.pop("blue", False) else "plain"
        return state


@attrs.frozen
class Ledger(qt.Part):
    def holds_rows_unasked(self):
        return True


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Undeclared(qt.BoxQuantile):
    def fit_arrays(self, sample, levels):
        super().fit_arrays(sample, levels)
        self.n_rows_ = len(sample.Y)


@qt.hookimpl
def quantour_components():
    return {"ruler": Ruler, "ledger": Ledger, "undeclared": Undeclared}


qt.register(types.SimpleNamespace(quantour_components=quantour_components))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.qtr"


def written_as(path, name, version, state):
    """Load a crate whose content an earlier release wrote."""
    qt.save(Crate(Ruler()), path)
    edit(path, '"ruler"', f'"{name}"')
    edit(path, '3, "state": {"metres": 1.0, "colour": "red"}', f'{version}, "state": {state}')
    return qt.load(path).content


@pytest.mark.parametrize(
    ("name", "version", "state", "expected"),
    [
        ("ruler", 1, '{"cm": 30}', Ruler(0.3, "plain")),
        ("ruler", 2, '{"metres": 2}', Ruler(2, "plain")),
        ("blue_ruler", 1, '{"cm": 30}', Ruler(0.3, "blue")),
        ("notch", 1, '{"at": 5}', {"at": 5}),
    ],
)
def test_an_earlier_state_is_upgraded(name, version, state, expected, path):
    assert written_as(path, name, version, state) == expected


@pytest.mark.parametrize(
    ("version", "state", "message"),
    [
        (3, '{"metres": 2}', "Ruler lacks its field 'colour'"),
        (3, '{"metres": 2, "colour": "red", "cm_": 1}', "Ruler has no field 'cm_'"),
        (1, '{"metres": 2}', "Ruler lacks its field 'cm'"),
        (4, "{}", "newer Ruler, version 4"),
    ],
)
def test_a_declared_state_must_be_exact(version, state, message, path):
    with pytest.raises(ValueError, match=message):
        written_as(path, "ruler", version, state)


def test_a_new_version_without_a_step_is_refused(path, monkeypatch):
    qt.save(Ledger(), path, keep_rows=True)
    monkeypatch.setattr(Ledger, "state_version", 2)
    with pytest.raises(ValueError, match="no upgrade from version 1"):
        qt.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"fence_"', '"wall_"', "has no field 'wall_'"),
        (', "regressors_": []', "", "lacks its field 'regressors_'"),
    ],
)
def test_an_estimators_fitted_attributes_must_be_exact(old, new, message, path):
    qt.save(qt.BoxQuantile().fit(X, Y), path)
    edit(path, old, new)
    with pytest.raises(ValueError, match=message):
        qt.load(path)


def test_only_a_class_that_declares_nothing_saves_undeclared_attributes(path):
    assert reloaded(Undeclared().fit(X, Y), path).n_rows_ == len(Y)
    model = qt.BoxQuantile().fit(X, Y)
    model.n_rows_ = len(Y)
    with pytest.raises(ValueError, match="cannot be saved.*no field 'n_rows_'"):
        qt.save(model, path)


def test_unsaved_fields_and_routing_requests_are_left_out(path):
    assert reloaded(Ruler(owner=len), path).owner is None
    with config_context(enable_metadata_routing=True):
        model = qt.BoxQuantile().set_fit_request(groups=False).fit(X, Y)
    np.testing.assert_array_equal(reloaded(model, path).fence_, model.fence_)


def test_rows_are_saved_only_when_asked(path):
    model = Crate([Ledger()])
    with pytest.raises(ValueError, match=r"model.content\[0\] holds training rows.*keep_rows=True"):
        qt.save(model, path)
    assert not path.exists()
    qt.save(model, path, keep_rows=True)
    assert qt.load(path).content == [Ledger()]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("neighbours", '"n_candidates": 96', '"n_candidates": 32'),
        ("neighbours", '"largest_leaf": 12', '"largest_leaf": 3'),
        ("network", "[-2.5, 6.0]", "[1.0, 6.0]"),
    ],
)
def test_answers_follow_the_constants_in_the_file(name, old, new, path):
    before = measure(reloaded(qt.load(FOLDER / f"{name}.qtr"), path).predict_region(X[:3]))
    edit(path, old, new)
    assert measure(qt.load(path).predict_region(X[:3])) != before


def test_a_calibration_by_level_is_nested_once_refitted(path):
    model = qt.load(FOLDER / "conformal.qtr")
    assert isinstance(model, qt.Conformal) and len(model.level_scores_) > 1
    fresh = qt.Conformal(**model.get_params(deep=False)).fit(X, Y)
    found = reloaded(model.fit(X, Y), path).predict_region(X[:3])
    assert measure(found) == measure(fresh.predict_region(X[:3]))


@attrs.frozen
class Margins(qt.Part):
    law_: object = qt.learnt(saved=(lambda law: law.args, lambda args: stats.gamma(*args)))


def test_a_field_may_say_how_it_is_saved(path, monkeypatch):
    catalogue = [registry.Component("value", "margins", Margins, "")]
    monkeypatch.setattr(registry, "_catalogue", lambda: catalogue)
    assert reloaded(Margins(law_=stats.gamma(3, 0, 2)), path).law_.mean() == 6
    assert reloaded(Margins(), path).law_ is None
