import numpy as np
import pandas as pd
import pytest
from scipy import stats

from quantour.metrics import exceedance_tests


def test_the_p_values_are_those_of_g_tests():
    inside = np.random.default_rng(0).random(500) < 0.87
    found = exceedance_tests(inside, 0.9).iloc[0]
    rate = stats.power_divergence([inside.sum(), (~inside).sum()], [450, 50], lambda_=0)
    runs = stats.chi2_contingency(pd.crosstab(inside[:-1], inside[1:]), False, lambda_=0)
    both = stats.chi2.sf(rate.statistic + runs.statistic, 2)
    assert found.tolist() == pytest.approx(
        [0.9, 500, (~inside).sum(), 50, rate.pvalue, runs.pvalue, both]
    )


def test_overlapping_horizons_and_gaps_are_no_evidence():
    inside = np.random.default_rng(0).random((2, 300)) < [[0.5], [0.9]]
    overlapping = inside.repeat(3, axis=1)
    assert (exceedance_tests(overlapping, [0.5, 0.9])["independence"] < 1e-6).all()
    expected = exceedance_tests(inside, [0.5, 0.9])
    pd.testing.assert_frame_equal(exceedance_tests(overlapping, [0.5, 0.9], delay=3), expected)
    gaps = np.ma.array(np.pad(inside, [(0, 0), (0, 50)]), mask=[np.arange(350) >= 300] * 2)
    pd.testing.assert_frame_equal(exceedance_tests(gaps, [0.5, 0.9]), expected)
    assert exceedance_tests([True] * 5, 0.9)["independence"].tolist() == [1]
