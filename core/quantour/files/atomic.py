"""Writing a file so that a failure leaves the old one as it was."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

STANDARD_OUTPUT, STANDARD_ERROR = 1, 2


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose contents take the place of `path` if the block ends well.

    A pipe or a device is written to, and a file that the shell has opened is added to.
    """
    path = Path(path)
    descriptor = open_descriptor(path)
    if descriptor is not None:
        # Zip files go back to mend their headers, which a file opened with >> does not allow.
        with tempfile.TemporaryFile() as whole, open(descriptor, "wb", closefd=False) as stream:
            yield whole
            whole.seek(0)
            shutil.copyfileobj(whole, stream)
    elif path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
    else:
        with _through_draft(path) as stream:
            yield stream


def open_descriptor(path: Path) -> int | None:
    """Return the descriptor that `path` names, as /dev/stdout and /dev/fd/3 do, or None."""
    if not path.exists():
        return None
    link, folder = path, Path("/dev/fd").resolve()
    while link.is_symlink() and link.parent.resolve() != folder:
        link = link.parent / link.readlink()
    if link.parent.resolve() == folder and link.name.isdigit():
        return int(link.name)
    return next((d for d in (STANDARD_OUTPUT, STANDARD_ERROR) if is_open_as(path, d)), None)


def is_open_as(path: Path, descriptor: int) -> bool:
    """Tell whether a descriptor leads to the file at `path`."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False


@contextlib.contextmanager
def _through_draft(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    draft = target.with_name(f".quantour-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
