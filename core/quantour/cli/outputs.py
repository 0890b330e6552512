"""What ``-o`` may replace: only a file of the kind that the command is about to write."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from quantour.files.atomic import STANDARD_OUTPUT, is_open_as, open_descriptor, replacing
from quantour.files.compression import inner_suffix

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = [".png", ".svg", ".pdf"]
MODEL, TABLE, WORKBOOK = "a model", "a table", "a workbook"
BY_SUFFIX = {
    ".qtr": MODEL,
    ".csv": TABLE,
    ".tsv": TABLE,
    ".xlsx": WORKBOOK,
    ".png": "a PNG picture",
    ".svg": "an SVG picture",
    ".pdf": "a PDF file",
    ".html": "a web page",
    ".onnx": "an ONNX model",
    ".tex": "a LaTeX table",
}
BY_CONTENT = {
    rb"PK\x03\x04.{26}model\.json": MODEL,
    rb"PK\x03\x04.*(xl/|docProps/|\[Content_Types\])": WORKBOOK,
    rb"\x89PNG": BY_SUFFIX[".png"],
    rb"%PDF": BY_SUFFIX[".pdf"],
    rb"PAR1": "a Parquet file",
    # Earlier predictions, under any name.
    rb"[^\n]*[,;\t](region_)*extrapolated\b": TABLE,
}
HEAD_BYTES = 2**16


def check_output(output: Path | None, kinds: Sequence[str], *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot or should not be written.

    `kinds` are the suffixes that the command writes, and then perhaps what any other name gets.
    """
    files = [path for path in inputs if path and path.is_file()]
    if output is None:
        for path in files:
            if is_open_as(path, STANDARD_OUTPUT):
                raise ValueError(f"Standard output goes to the input {path}; send it elsewhere.")
        return
    kind = BY_SUFFIX[output.suffix.lower()] if output.suffix.lower() in kinds else kinds[-1]
    if kind in BY_SUFFIX:
        raise ValueError(f"-o {output} must end in one of {', '.join(kinds)}.")
    if output.is_dir():
        raise ValueError(f"-o {output} is a folder; give a file's name.")
    if not output.parent.is_dir():
        raise ValueError(f"-o {output}: the folder {output.parent} does not exist.")
    if not output.is_file():
        return
    if any(output.samefile(path) for path in files):
        raise ValueError(f"-o {output} would overwrite the input; give another name.")
    if open_descriptor(output) is not None or not output.stat().st_size:
        return
    if not os.access(output, os.W_OK):
        raise ValueError(f"-o {output} is read-only; give another name.")
    if (found := _kind_of(output)) != kind:
        raise ValueError(
            f"-o {output} would replace {found} with {kind}; give another name, or delete it first."
        )


def save_figure(figure: "Figure", output: Path) -> None:
    """Write a picture whole or not at all, in the format that its name says."""
    with replacing(output) as stream:
        figure.savefig(stream, format=output.suffix[1:].lower(), dpi=150)


def _kind_of(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    found = (kind for mark, kind in BY_CONTENT.items() if re.match(mark, head, re.DOTALL))
    return next(found, BY_SUFFIX.get(inner_suffix(path), "another kind of file"))
