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
