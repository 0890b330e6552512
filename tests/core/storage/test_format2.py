import json
import zipfile

import numpy as np
import pytest

import quantour as qt
from tests.core.storage import format2
from tests.core.storage.format2 import FOLDER
from tests.core.storage.schemas import current


@pytest.mark.parametrize("name", format2.NAMES)
def test_a_version_2_file_answers_as_it_did_and_can_be_saved_again(name, tmp_path):
    qt.save(format2.load(FOLDER / f"{name}.qtr"), tmp_path / f"{name}.qtr", keep_rows=True)
    found = format2.answers(name, format2.load(tmp_path / f"{name}.qtr"))
    for question, expected in json.loads((FOLDER / f"{name}.json").read_text()).items():
        np.testing.assert_allclose(found[question], expected, 1e-4, 1e-4, err_msg=question)


@pytest.mark.parametrize("name", format2.PLAIN)
def test_a_version_2_file_of_settings_is_what_was_saved(name):
    assert repr(qt.load(FOLDER / f"{name}.qtr")) == repr(format2.PLAIN[name])


def test_some_kept_file_holds_each_part_at_its_present_version():
    kept = set()
    for path in FOLDER.parent.glob("version*/*.qtr"):
        with zipfile.ZipFile(path) as archive:
            parts = json.loads(archive.read("model.json"))["parts"]
        kept |= {(part["kind"], part["name"], part.get("version", 1)) for part in parts}
    lacking = {(*key, version) for key, (version, _) in current().items()} - kept
    assert not lacking, "add a model to tests/core/storage/format2.py, and run it"
