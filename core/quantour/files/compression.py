"""Text files that are compressed, as their names say."""

import bz2
import contextlib
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

DAMAGE = (gzip.BadGzipFile, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": None}


def inner_suffix(path: Path) -> str:
    """Return the suffix before that of any compression: ``.tsv`` for ``a.tsv.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def through_compression(stream: IO[bytes], path: Path, mode: Any) -> Any:
    """Open the plain bytes of the file at `path`, which is open as `stream`, in mode r or w."""
    if path.suffix.lower() == ".zip":
        return _only_member(stream, mode, path)
    opener: Any = OPENERS.get(path.suffix.lower())
    return opener(stream, mode) if opener else contextlib.nullcontext(stream)


@contextlib.contextmanager
def _only_member(stream: IO[bytes], mode: Any, path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(stream, mode, zipfile.ZIP_DEFLATED) as archive:
        names = archive.namelist() if mode == "r" else [path.stem]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files; unpack the one with the table.")
        with archive.open(names[0], mode, force_zip64=True) as member:
            yield member
