import numpy as np
import pandas as pd

import quantour as qt


def test_a_frame_has_a_line_for_each_row_and_a_column_for_each_level():
    upper = np.array([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
    labels = {"level": [0.5, 0.9], "names": ("a", "b"), "row_labels": pd.Index(["p", "q"])}
    frame = qt.Box([0, 0], upper, **labels).to_frame({"b": [3, np.nan], "a": [1, 1]})
    assert frame.loc["q", ["a_upper_0.5", "b_upper_0.9", "b_lower_0.9"]].tolist() == [3, 8, 0]
    np.testing.assert_allclose(frame["volume_0.9"], [30, 56])
    assert frame.loc["p", ["inside_0.5", "inside_0.9"]].tolist() == [False, True]
    assert frame.loc["q", ["inside_0.5", "inside_0.9"]].all()


def test_a_region_without_marginals_gives_no_verdict_on_a_gap():
    frame = qt.Ellipsoid([0, 0], np.eye(2), 1).to_frame([[0, 0], [0, np.nan], [2, 0]])
    assert frame["inside"].tolist() == [True, pd.NA, False]


def test_one_region_meets_every_outcome():
    box = qt.Box([0], [2])
    assert box.to_frame().columns.tolist() == ["y0_lower", "y0_upper", "volume", "extrapolated"]
    assert box.to_frame([1, 3, 2])["inside"].tolist() == [True, False, True]
