"""What ``-o`` may replace: only a file of the kind that the command is about to write."""

import os
import re
from pathlib import Path

from quantour.files.atomic import STANDARD_OUTPUT, is_open_as, open_descriptor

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


def kind_by_suffix(output: Path, suffixes: tuple[str, ...]) -> str:
    """Return the kind of file that `output` asks for, among those that a command writes."""
    if output.suffix.lower() not in suffixes:
        raise ValueError(f"-o {output} must end in one of {', '.join(suffixes)}.")
    return BY_SUFFIX[output.suffix.lower()]


def check_output(output: Path | None, kind: str, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot or should not be written."""
    files = [path for path in inputs if path and path.is_file()]
    if output is None:
        for path in files:
            if is_open_as(path, STANDARD_OUTPUT):
                raise ValueError(f"Standard output goes to the input {path}; send it elsewhere.")
        return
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
    found = _kind_of(output)
    if found != kind:
        raise ValueError(
            f"-o {output} would replace {found} with {kind}; give another name, or delete it first."
        )


def _kind_of(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    for signature, kind in BY_CONTENT.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    from quantour.files.compression import inner_name

    return BY_SUFFIX.get(inner_name(path).suffix.lower(), "another kind of file")
