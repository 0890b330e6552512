import numpy as np

from quantour.files.rounding import rounded


def test_seven_digits_at_any_scale():
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-40, 40, 2000)
    assert rounded(values).tolist() == [float(f"{value:.7g}") for value in values]


def test_a_narrow_region_far_from_zero_keeps_its_width():
    ends = 1e9 + np.array([0.12345, 0.12399])
    assert np.diff(rounded(ends, np.diff(ends))) == np.diff(ends)


def test_bounds_move_outwards_unless_they_are_round():
    values = np.array([1 / 3, -2 / 3, 0.3, 1.1, 100, 0, np.inf, -np.inf])
    assert rounded(values, direction=1).tolist() == [0.3333334, -0.6666666, *values[2:]]
    assert rounded(values, direction=-1).tolist() == [0.3333333, -0.6666667, *values[2:]]
