import numpy as np
import pytest

from quantour.fast_math import exp32, exp64, log32, log64, rough_exp2


@pytest.mark.parametrize(("exp", "kind", "limit"), [(exp32, np.float32, 87), (exp64, float, 708)])
def test_exp_matches_numpy_over_its_range_and_saturates_beyond(exp, kind, limit):
    x = np.linspace(-limit, limit, 5001).astype(kind)
    np.testing.assert_allclose([exp(v) for v in x], np.exp(x), rtol=4 * np.finfo(kind).eps)
    beyond = np.array([-np.inf, -1e30, -limit - 1, limit + 2, 1e30, np.inf, np.nan], kind)
    np.testing.assert_array_equal([exp(v) for v in beyond], [0] * 3 + [np.inf] * 3 + [np.nan])


def test_the_rough_power_of_two_has_five_digits_and_stays_finite():
    x = np.linspace(-120, 120, 5001, dtype=np.float32)
    np.testing.assert_allclose([rough_exp2(v) for v in x], 2.0 ** x.clip(-100, 100), rtol=1e-5)


@pytest.mark.parametrize(("log", "kind", "limit"), [(log32, np.float32, 87), (log64, float, 708)])
def test_log_matches_numpy_over_its_range(log, kind, limit):
    x = np.exp(np.r_[np.linspace(-limit, limit, 5001), np.linspace(-1, 1, 1001)]).astype(kind)
    np.testing.assert_allclose([log(v) for v in x], np.log(x), rtol=4 * np.finfo(kind).eps)
