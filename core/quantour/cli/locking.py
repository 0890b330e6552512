"""Taking turns at a model file, so that no run overwrites what another has just saved."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from quantour.cli.messages import tell
from quantour.files.atomic import open_descriptor


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other run holds the file at `path`, and hold it for the block."""
    if not path.is_file() or open_descriptor(path) is not None:
        yield
        return
    # Saving replaces the model's file, so the lock is on another, beside it.
    target = path.resolve()
    marker = target.with_name(f".{target.name}.lock")
    lock = filelock.FileLock(marker)
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        tell(f"Waiting for another run to finish with {path}.")
        held = lock.acquire()
    with held:
        try:
            yield
        finally:
            # filelock tries again if the file that it has locked turns out to be deleted.
            # Windows refuses this, and there filelock removes the file itself.
            with contextlib.suppress(OSError):
                marker.unlink()
