import json

import numpy as np
import pytest

import quantour as qt
from tests.core.storage import kept
from tests.core.storage.kept import VERSION2, VERSION3
from tests.core.storage.schemas import current

ANSWERS = sorted([*VERSION2.glob("*.json"), *VERSION3.glob("*.json")])


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_file_answers_as_it_did_and_can_be_saved_again(path, tmp_path):
    again = tmp_path / f"{path.stem}.qtr"
    qt.save(kept.load(path.with_suffix(".qtr")), again, keep_rows=True)
    found = kept.answers(path.stem, kept.load(again))
    for question, expected in json.loads(path.read_text()).items():
        np.testing.assert_allclose(found[question], expected, 1e-4, 1e-4, err_msg=question)


@pytest.mark.parametrize("name", kept.PLAIN)
def test_a_version_2_file_of_settings_is_what_was_saved(name):
    assert repr(qt.load(VERSION2 / f"{name}.qtr")) == repr(kept.PLAIN[name])


def test_some_kept_file_holds_each_part_at_its_present_version():
    held = kept.parts_in(*VERSION2.parent.glob("version*/*.qtr"))
    # Only loading a file of format 1 makes this one.
    held.add(("estimator", "conformal_by_level", qt.Conformal.state_version))
    # No built-in density makes this one.
    held.add(("value", "standardised_density", 1))
    lacking = {(*key, version) for key, (version, _) in current().items()} - held
    # A mapped region holds a plugin's wrapper, so only that plugin's tests can store one.
    assert not lacking - {("region", "mapped", 1)}, (
        "add a model to tests/core/storage/kept.py, and run it"
    )
