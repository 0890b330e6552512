"""The model file: a zip of one JSON document and plain arrays."""

import functools
import json
import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

import quantour
from quantour.files.atomic import replacing
from quantour.part import Part
from quantour.storage.decoding import Decoder, ModelFileError
from quantour.storage.encoding import PLAIN_KINDS, Encoder

VERSION = 3
DOCUMENT = "model.json"
# `save` does not compress. A file that somebody has zipped again may unpack to this many bytes,
# plus this multiple of its own size.
ALLOWANCE, EXPANSION = 2**24, 50
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
)
FOREIGN = "is not a quantour model file; those are written by qt.save or `quantour fit`."


def save(model: Part, path: str | os.PathLike[str], keep_rows: bool = False) -> None:
    """Write an estimator, a region or any other registered part to a file, without pickle.

    The file appears whole or not at all. State other than arrays, JSON values and registered
    parts, such as a scikit-learn regressor, raises a ``ValueError`` that names it. So does a
    stack that holds training rows, unless `keep_rows` allows them into the file.

    Examples
    --------
    >>> import quantour as qt, tempfile
    >>> disc = qt.Ellipsoid(center=[0, 0], matrix=np.eye(2), kappa=4)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     qt.save(disc, f"{folder}/disc.qtr")
    ...     qt.load(f"{folder}/disc.qtr").contains([[2, 0], [2, 1]])
    array([ True, False])
    """
    if not isinstance(model, Part):
        raise ValueError(
            f"A {type(model).__name__} cannot be saved: save(model, path) takes one of quantour's "
            "estimators, regions or other parts."
        )
    encoder = Encoder(keep_rows)
    root = encoder.encode(model, "model")
    document = {"format": "quantour", "version": VERSION, "written_by": quantour.__version__}
    document |= {"root": root, "parts": encoder.parts}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo has a fixed date, so that one model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(DOCUMENT), json.dumps(document, allow_nan=False))
        for index, array in enumerate(encoder.arrays):
            entry = zipfile.ZipInfo(_member(index))
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def load(path: str | os.PathLike[str], predictor: Any = None) -> Any:
    """Read what `save` wrote. `predictor` is that of an `Around`, which no file holds.

    A ``ValueError`` says whether the file is foreign, truncated or damaged, from a newer format,
    in need of a plugin or of another predictor, or has a part whose fields are not its class's.
    """
    with Path(path).open("rb") as stream:
        try:
            return _read(stream, predictor)
        except ModelFileError as error:
            raise ValueError(f"{path} {error}") from None
        except DAMAGE as error:
            raise ValueError(
                f"{path} is truncated or damaged ({type(error).__name__}: {error}); "
                "copy or save it again."
            ) from error


def _member(index: int) -> str:
    return f"arrays/{index}.npy"


def _read(stream: IO[bytes], predictor: Any) -> Part:
    # A zip's directory is at its end, so a truncated one is known only by its first bytes.
    if not b"PK\x03\x04".startswith(stream.read(4)):
        raise ModelFileError(FOREIGN)
    limit = ALLOWANCE + EXPANSION * stream.seek(0, os.SEEK_END)
    with zipfile.ZipFile(stream) as archive:
        if DOCUMENT not in archive.namelist():
            raise ModelFileError(FOREIGN)
        unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > limit:
            raise ValueError(f"it unpacks to {unpacked:,} bytes; the limit is {limit:,}")
        with archive.open(DOCUMENT) as member:
            document = json.loads(member.read(unpacked))
        if not isinstance(document, dict) or document.get("format") != "quantour":
            raise ModelFileError(FOREIGN)
        if document["version"] > VERSION:
            raise ModelFileError(
                f"is in a newer format, version {document['version']}, and this quantour reads "
                f"up to version {VERSION}; upgrade quantour."
            )
        array = functools.cache(functools.partial(_read_array, archive))
        model = Decoder(document["parts"], array, predictor).decode(document["root"])
    if not isinstance(model, Part):
        raise TypeError("it holds no model")
    return model


def _read_array(archive: zipfile.ZipFile, index: int) -> np.ndarray:
    entry = archive.getinfo(_member(index))
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in PLAIN_KINDS:
            raise TypeError(f"{entry.filename} holds {dtype} values")
        # NumPy allocates whatever the header asks for before it reads any data.
        if member.tell() + math.prod(shape) * dtype.itemsize != entry.file_size:
            raise ValueError(f"{entry.filename} is not the size that its shape {shape} needs")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
