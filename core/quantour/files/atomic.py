"""Writing a file so that a failure leaves the old one as it was."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

STANDARD_OUTPUT, STANDARD_ERROR = 1, 2
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DRAFT = ".quantour-"


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose contents take the place of `path` if the block ends well.

    A pipe or a device is written to, and a file that the shell has opened is added to.
    """
    with naming_full_disk(path), _replacing(Path(path)) as stream:
        yield stream


@contextlib.contextmanager
def naming_full_disk(name: str | os.PathLike[str]) -> Iterator[None]:
    """Say which file there was no room for, as a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM and (not error.filename or DRAFT in str(error.filename)):
            raise OSError(error.errno, error.strerror, os.fspath(name)) from None
        raise


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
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
        target = path.resolve()
        try:
            drafts = tempfile.TemporaryDirectory(prefix=DRAFT, dir=target.parent)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        # The draft has the file's own name, since gzip records it.
        with drafts as folder:
            with (draft := Path(folder, target.name)).open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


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
