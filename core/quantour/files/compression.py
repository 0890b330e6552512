"""Text files that are compressed, as their names say."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from pandas.io.common import get_handle, infer_compression


def inner_name(path: Path) -> Path:
    """Return a file's name without the suffix of its compression.

    Examples
    --------
    >>> print(inner_name(Path("a.tsv.gz")), inner_name(Path("a.tsv")))
    a.tsv a.tsv
    """
    return path.with_suffix("") if infer_compression(path.name, "infer") else path


@contextlib.contextmanager
def through_compression(stream: IO[bytes], path: Path, mode: str) -> Iterator[IO[bytes]]:
    """Yield a stream of the plain bytes of the file at `path`, which is open as `stream`."""
    method = infer_compression(path.name, "infer")
    options = {"archive_name": path.stem} if method == "zip" and mode == "wb" else {}
    compression = {"method": method, **options}
    try:
        handles = get_handle(stream, mode, compression=compression, is_text=False)
    except (ImportError, ValueError) as error:
        raise ValueError(f"{path}: {error}. Use an uncompressed file of one table.") from None
    with handles:
        yield handles.handle
