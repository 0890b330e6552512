import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import quantour as qt

Y = np.random.default_rng(0).normal(size=(100, 2))


def test_nested_settings_replace_frozen_parts_and_names():
    model = qt.EllipticalQuantile(solver="native").set_params(solver__tolerance=1e-9)
    other = clone(model).set_params(solver__max_iterations=50)
    assert model.solver == qt.NativeSolver(tolerance=1e-9)
    assert other.solver == qt.NativeSolver(tolerance=1e-9, max_iterations=50)
    assert other.get_params()["solver__max_iterations"] == 50
    with pytest.raises(ValueError, match="no setting 'speed'"):
        model.set_params(solver__speed=1)


def test_a_failed_fit_leaves_the_previous_one():
    model = qt.EllipticalQuantile()
    with pytest.raises(NotFittedError):
        model.predict_region()
    volume = model.fit(Y).predict_region().volume()
    with pytest.raises(ValueError, match="quadric"):
        model.fit(np.column_stack([Y, Y[:, 0] > 0]))
    assert model.predict_region().volume() == volume


def test_every_flat_name_resolves_and_importing_loads_nothing_heavy():
    assert all(getattr(qt, name) is not None for name in qt.__all__)
    code = "import quantour, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "cvxpy", "numba", "matplotlib", "pandas"} & set(loaded)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [("fixed_center", "takes arguments"), (["c2", "diagonal"], "has no settings")],
)
def test_a_nested_setting_that_reaches_no_part_is_refused(constraints, message):
    with pytest.raises(ValueError, match=message):
        qt.EllipticalQuantile(constraints=constraints).set_params(constraints__s=[0, 0])


def test_the_extrapolation_warning_points_at_the_users_line():
    model = qt.Conformal(qt.EllipticalQuantile()).fit(Y[:, 0], Y[:, 1])
    with pytest.warns(qt.ExtrapolationWarning) as caught:
        qt.predict_region(model, [100.0])
    assert [warning.filename for warning in caught] == [__file__]


def test_a_part_that_is_defined_and_registered_again_replaces_itself(monkeypatch):
    catalogue = qt.components()
    monkeypatch.setattr("quantour.registry._catalogue", lambda: catalogue)
    for _ in range(2):

        class Rerun(qt.Diagonal):
            pass

        class Plugin:
            @qt.hookimpl
            def quantour_components(self):
                return {"rerun": Rerun}

        qt.register(Plugin())
        assert type(qt.resolve("rerun", qt.Constraint)) is Rerun
