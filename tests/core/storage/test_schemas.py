from tests.core.storage.schemas import current, faults, pinned


def test_every_part_saves_what_is_pinned():
    assert not list(faults(pinned(), current()))
    stale = [key for key, now in current().items() if pinned().get(key) != now]
    assert not stale, "run python tests/core/storage/schemas.py"


def test_a_change_needs_a_new_version_and_a_retired_name_needs_an_heir():
    old = {("value", "crate"): (1, ["a"])}
    assert "state_version" in next(faults(old, {("value", "crate"): (1, ["b"])}))
    assert "former_names" in next(faults(old, {}))
    assert not list(faults(old, {("value", "crate"): (2, ["b"])}))
