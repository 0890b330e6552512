"""Golden files with one array changed must not load."""

import functools
import json
import zipfile

import attrs
import numpy as np
import pytest

import quantour as qt
from quantour.storage.decoding import Decoder, ModelFileError
from quantour.storage.shapes import declarations
from quantour.storage.state import schema
from tests.core.storage.families import FOLDER
from tests.core.storage.schemas import BUILT_IN
from tests.core.storage.test_archive import edit

NAMES = sorted(path.stem for path in FOLDER.glob("*.qtr"))
# Reports of the fit, which no answer reads, and lists that are sound at any length.
FREE = {"objective", "objective_", "iterations", "gap", "multipliers", "columns_", "level"}
FREE |= {"fitted_level_"}
FREE_IN_CONFORMAL = {"level_", "kept"}


def arrays_in(code):
    if isinstance(code, dict) and "array" in code:
        yield code["array"]
    elif isinstance(code, dict | list) and "broadcast" not in code:
        for item in code.values() if isinstance(code, dict) else code:
            yield from arrays_in(item)


@functools.cache
def contents(name):
    """Return a file's parts, its arrays, and the first array of each kind of field."""
    parts = json.loads(zipfile.ZipFile(FOLDER / f"{name}.qtr").read("model.json"))["parts"]
    with np.load(FOLDER / f"{name}.qtr") as file:
        arrays = [file[f"arrays/{i}"] for i in range(len(file) - 1)]
    fields = {}
    for part in parts:
        for field, code in part["state"].items():
            for index in arrays_in(code):
                if arrays[index].size > 1:
                    fields.setdefault((part["name"], field), index)
    return parts, arrays, fields


def opens(name, index, changed):
    parts, arrays, _ = contents(name)
    try:
        Decoder(parts, lambda i: changed if i == index else arrays[i], None)
    except ModelFileError as error:
        assert "arrays disagree" in str(error)
        return False
    return True


@pytest.mark.parametrize("name", NAMES)
def test_a_halved_array_is_refused(name):
    parts, arrays, fields = contents(name)
    assert opens(name, None, None)
    halves = {key: arrays[i][: len(arrays[i]) // 2] for key, i in fields.items()}
    free = FREE | FREE_IN_CONFORMAL if parts[-1]["name"] == "conformal" else FREE
    opened = [k for k, i in fields.items() if k[1] not in free and opens(name, i, halves[k])]
    assert not opened


@pytest.mark.parametrize("value", [-(2**14), 2**14])
@pytest.mark.parametrize("name", ["every_member", "forest", "log_additive", "cross_conformal"])
def test_an_index_out_of_range_is_refused(name, value):
    _, arrays, fields = contents(name)
    for key, index in fields.items():
        if arrays[index].dtype.kind == "i" and key[1] not in ("iterations", "n_occupied"):
            changed = arrays[index].copy()
            changed.flat[0] = value
            assert not opens(name, index, changed), key


@pytest.mark.parametrize(
    ("field", "change"),
    [
        (("extra_trees", "children"), lambda links: np.minimum(links, 0)),
        (("extra_trees", "children"), lambda links: links.astype(float)),
        (("leaf_index", "starts"), lambda starts: starts[::-1]),
        (("perceptron", "last"), lambda layer: layer[:, :-1].copy()),
        (("perceptron", "hidden"), lambda layer: np.broadcast_to(layer[:1], layer.shape)),
        (("booster", "values"), lambda values: values[:, :8]),
        (("kriging", "rates"), lambda rates: rates * np.nan),
        (("neighbour_archive", "Y"), lambda Y: Y[:, :1]),
        (("neighbour_archive", "Y"), lambda Y: Y[:, 0]),
    ],
)
def test_what_else_a_kernel_trusts_is_checked(field, change):
    _, arrays, fields = contents("every_member")
    assert not opens("every_member", fields[field], change(arrays[fields[field]]))


def test_load_names_the_part_and_the_field(tmp_path):
    path, disc = tmp_path / "disc.qtr", qt.Ellipsoid(center=[0, 0], matrix=np.eye(2), kappa=1)
    qt.save(disc, path)
    edit(path, '"names": {"tuple": []}', '"names": {"tuple": ["a", "b", "c"]}')
    with pytest.raises(ValueError, match="disc.qtr is damaged.*Ellipsoid, center has a size of 2"):
        qt.load(path)
    with pytest.raises(ValueError, match="cannot be saved.*matrix"):
        qt.save(attrs.evolve(disc, matrix=np.eye(3)), path)


def test_shapes_are_declared_only_for_saved_fields():
    for part in BUILT_IN:
        always, fitted = schema(part.cls)
        declared = {name.partition(".")[0] for name in declarations(part.cls)}
        assert declared <= {*always, *fitted}, part.name
