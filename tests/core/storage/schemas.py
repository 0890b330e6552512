"""What each built-in part saves. ``python tests/core/storage/schemas.py`` pins it anew."""

from itertools import chain
from pathlib import Path

from quantour import registry
from quantour.storage.state import OWN_PACKAGES, is_added, schema

PINS = Path(__file__).with_name("schemas.txt")
BUILT_IN = [c for c in registry.components() if c.plugin.partition(".")[0] in OWN_PACKAGES]


def current():
    """Return the version and the fields of each (kind, name)."""
    return {
        (c.kind, c.name): (
            c.cls.state_version,
            sorted(name for name in chain(*schema(c.cls)) if not is_added(c.cls, name)),
        )
        for c in BUILT_IN
    }


def pinned():
    lines = map(str.split, PINS.read_text().splitlines())
    return {(kind, name): (int(version), fields) for kind, name, version, *fields in lines}


def faults(old, new):
    """Yield the changes that would break saved files."""
    retired = {key for c in BUILT_IN for key in c.cls.former_names}
    for key, (version, fields) in old.items():
        if key not in new and key not in retired:
            yield f"{key} is gone: list it in the former_names of the class that takes it over."
        elif key in new and new[key] != (version, fields) and new[key][0] <= version:
            yield (
                f"{key} changed in {sorted(set(fields) ^ set(new[key][1]))}: raise its "
                f"state_version and extend upgrade_state, or, if version {version} was never "
                f"released, delete its line in {PINS.name}."
            )


if __name__ == "__main__":
    if found := list(faults(pinned(), current())):
        raise SystemExit("\n".join(found))
    pins = sorted((pinned() | current()).items())
    PINS.write_text("".join(" ".join([*key, str(v), *fields]) + "\n" for key, (v, fields) in pins))
