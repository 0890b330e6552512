"""Run these once the package is installed."""

import numpy as np
import pytest
from quantour_diamonds import Diamond, DiamondQuantile

import quantour as qt

PENGUINS = qt.datasets.penguins()
X, Y = PENGUINS[["body_mass_g"]], PENGUINS[["bill_length_mm", "bill_depth_mm"]]


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_it_keeps_the_promises_of_its_interfaces(n_covariates):
    qt.testing.check_estimator(DiamondQuantile(), n_covariates)


def test_the_area_is_half_the_product_of_the_diagonals():
    diamond = Diamond(center=np.zeros(2), scale=np.array([1.0, 3.0]), radius=np.array(2.0))
    assert diamond.volume() == pytest.approx(4 * 12 / 2, rel=0.01)


def test_calibration_and_saving(tmp_path):
    fitted = DiamondQuantile().fit(X[::2], Y[::2])
    model = qt.Conformal(estimator=fitted, prefit=True).fit(X[1::2], Y[1::2])
    qt.save(model, tmp_path / "model.qtr")
    inside = qt.load(tmp_path / "model.qtr").predict_region(X[1::2]).contains(Y[1::2])
    assert inside.sum() == np.ceil(0.9 * (len(inside) + 1))


def test_a_study():
    study = qt.compare({"diamond": DiamondQuantile()}, {"penguins": (X, Y)}, random_state=0)
    assert study.table["coverage"].mean() == pytest.approx(0.9, abs=0.05)


def test_a_plot():
    axes = DiamondQuantile().fit(Y).predict_region().plot(Y)
    assert axes.get_xlabel() == "bill_length_mm" and axes.lines
