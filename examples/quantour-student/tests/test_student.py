import numpy as np
import pytest
from quantour_student import Student, StudentMixture
from scipy import stats

import quantour as qt


@pytest.mark.parametrize("density", [Student(), StudentMixture()])
def test_it_keeps_the_promises_of_a_density(density):
    qt.testing.check_density(density)


@pytest.mark.parametrize(
    "density",
    ["student", "student_mixture", qt.StackedDensity(members=["student", "student_mixture"])],
)
def test_the_region_is_the_true_disc(density):
    Y = stats.multivariate_t(shape=np.eye(2), df=5).rvs(20_000, random_state=0)
    region = qt.SuperlevelQuantile(density=density, transform=None).fit(Y).predict_region()
    assert region.volume() == pytest.approx(np.pi * 2 * stats.f.ppf(0.9, 2, 5), rel=0.05)
