import functools
import io
import json
import pickle
import types
import zipfile

import attrs
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import quantour as qt


@attrs.frozen(eq=False, slots=False)
class Crate(qt.Part):
    content: object
    spare: tuple = attrs.field(factory=list, converter=tuple)

    @functools.cached_property
    def cache(self):
        return LinearRegression()


@attrs.frozen
class Stranger(qt.Part):
    pass


@qt.hookimpl
def quantour_components():
    return {"crate": Crate}


qt.register(types.SimpleNamespace(quantour_components=quantour_components))


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.qtr"
    qt.save(Crate(np.arange(1000.0)), path)
    return path


def reloaded(part, path):
    qt.save(part, path)
    return qt.load(path)


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def edit(path, old, new):
    rewrite(path, "model.json", lambda text: text.replace(old.encode(), new.encode()))


@pytest.mark.parametrize(
    "value",
    [
        [1, (2.0, [None, True], ()), "α", 10**30, -0.0, 0.1 + 0.2],
        (float("nan"), float("inf"), -float("inf")),
        {1: "a", "1": "b", (0, 1): {"tuple": [1]}},
        (np.float32(0.1), np.float64("nan"), np.int8(3), np.True_, np.str_("a")),
        np.array(2.5),
        np.zeros((5, 0), dtype=np.float32),
        np.array(["a", "βγ"]),
        np.array(["a", "βγ"], dtype=np.dtypes.StringDType()),
        np.array([[None, "a"], [(1, 2), [3.0]]], dtype=object),
        np.arange(24, dtype=np.uint16).reshape(4, 6)[::-2, ::3],
    ],
    ids=repr,
)
def test_values_come_back_with_their_types(value, path):
    assert repr(reloaded(Crate(value), path).content) == repr(value)


def test_arrays_keep_the_layout_that_kernels_are_compiled_for(path):
    rows, columns = reloaded(Crate([np.ones((2, 3)), np.ones((3, 2)).T]), path).content
    assert rows.flags.c_contiguous and columns.flags.f_contiguous and rows.flags.writeable


def test_broadcast_arrays_are_stored_once(path):
    wide = np.broadcast_to(np.arange(3.0), (2, 10**8, 3))
    loaded = reloaded(Crate(wide), path).content
    assert path.stat().st_size < 1000
    assert loaded.shape == wide.shape and loaded[1, -1].tolist() == [0, 1, 2]


def test_what_was_shared_stays_shared(path):
    array = np.ones(1000)
    inner = Crate(array)
    first, second, third = reloaded(Crate([inner, inner, array]), path).content
    assert first is second and first.content is third


@pytest.mark.parametrize(
    "stream",
    [np.random.default_rng(1), np.random.Generator(np.random.Philox(1)), np.random.RandomState(1)],
)
def test_a_random_stream_goes_on_where_it_was(stream, path):
    stream.normal()
    assert reloaded(Crate(stream), path).content.normal() == stream.normal()


def test_cached_properties_are_left_out(path):
    crate = Crate(1)
    assert crate.cache is vars(crate)["cache"]
    assert "cache" not in vars(reloaded(crate, path))


def test_a_batch_of_unlike_regions(path):
    disc = qt.Ellipsoid(center=[0, 0], matrix=np.eye(2), kappa=1, level=0.5)
    other = attrs.evolve(disc, kappa=4, names=("a", "b"))
    batch = qt.Region.concatenate([disc, other])
    assert batch.members.dtype == object
    np.testing.assert_allclose(reloaded(batch, path).volume(), [np.pi, 4 * np.pi])


def test_the_file_is_strict_json_and_arrays_and_always_the_same(path):
    qt.save(Crate([np.nan, np.ones(2)]), path)
    first = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["model.json", "arrays/0.npy"]
        document = json.loads(archive.read("model.json"), parse_constant=pytest.fail)
    assert document["version"] == 3
    assert (document["parts"][0]["kind"], document["parts"][0]["name"]) == ("value", "crate")
    qt.save(qt.load(path), path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Crate({"a": [LinearRegression()]}), r"model.content\['a'\]\[0\] is a LinearRegression"),
        (Crate(len), "model.content is a builtin_function"),
        (Crate(np.ma.array([1.0])), "MaskedArray"),
        (Crate(np.zeros(1, dtype="f,f")), "model.content is an array of"),
        (Crate(Stranger()), "Stranger.*not registered"),
        (LinearRegression(), "A LinearRegression cannot be saved"),
    ],
)
def test_other_state_is_refused_by_name_and_the_old_file_stays(model, message, path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        qt.save(model, path)
    assert path.read_bytes() == before


def test_a_cycle_is_refused(path):
    crate = Crate([])
    crate.content.append(crate)
    with pytest.raises(ValueError, match="refers back"):
        qt.save(crate, path)


@pytest.mark.parametrize("size", [0, 3, 100, -10])
def test_a_truncated_file(size, path):
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(ValueError, match="truncated"):
        qt.load(path)


def test_a_flipped_bit(path):
    content = bytearray(path.read_bytes())
    content[4000] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged.*CRC"):
        qt.load(path)


def test_foreign_files(path, tmp_path):
    edit(path, '"format": "quantour"', '"format": "other"')
    np.savez(tmp_path / "arrays.npz", a=1)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps([1]))
    for foreign in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not a quantour model file"):
            qt.load(foreign)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 3', '"version": 4', "newer format, version 4"),
        ('"version": 1', '"version": 2', "has a newer Crate, version 2"),
        ('"crate"', '"os.system"', "missing plugin: no value named 'os.system'"),
        ('"spare"', '"__class__"', "not match.*no field '__class__'"),
        ('"spare"', '"get_params"', "not match.*no field 'get_params'"),
        ('"content": {"array": 0}, ', "", "not match.*lacks its field 'content'"),
        ('{"array": 0}', '{"array": 7}', "damaged"),
        ('{"array": 0}', '{"part": 0}', "damaged"),
        ('{"array": 0}', '{"call": 0}', "damaged.*no known kind"),
        pytest.param('{"array": 0}', "[" * 10**5, "damaged", id="deep"),
    ],
)
def test_an_edited_document(old, new, message, path):
    edit(path, old, new)
    with pytest.raises(ValueError, match=message):
        qt.load(path)


def test_a_field_newer_than_the_file_takes_its_default(path):
    edit(path, ', "spare": {"tuple": []}', "")
    assert qt.load(path).spare == ()


def test_a_pickled_member_is_not_unpickled(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]))
    rewrite(path, "arrays/0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="holds object values"):
        qt.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda npy: npy.replace(b"(1000,), }" + b" " * 9, b"(1000000000000,), }"), "not the size"),
        (lambda npy: npy + bytes(2**25), "the limit is"),
    ],
)
def test_an_oversized_member_is_refused_before_it_is_read(change, message, path):
    rewrite(path, "arrays/0.npy", change)
    with pytest.raises(ValueError, match=message):
        qt.load(path)
