"""Models that leave Python: an ONNX file, or one web page."""

import os
from pathlib import Path

from quantour.files.atomic import replacing
from quantour.interfaces.estimator import Estimator
from quantour.portable.program import trace

__all__ = ["export"]


def export(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a distilled or elliptical model, calibrated or not, for use without Python.

    Parameters
    ----------
    model : a fitted estimator
    path : a name that ends in ``.onnx`` or ``.html``
        The ONNX model takes an (n,) tensor for each covariate and response, by name: strings for
        labels, and otherwise doubles. It gives ``centile`` and ``inside``, and needs the extra
        ``quantour[export]``. The page is a calculator that works offline.
    """
    path = Path(path)
    if path.suffix.lower() == ".html":
        from quantour.portable.page import page_bytes

        contents = page_bytes(trace(model), path.stem)
    elif path.suffix.lower() == ".onnx":
        try:
            from quantour.portable.onnx_file import onnx_bytes
        except ImportError as error:
            raise ValueError("ONNX files need the extra quantour[export]; install it.") from error
        contents = onnx_bytes(trace(model))
    else:
        raise ValueError(f"The name of an export must end in .onnx or .html; got {str(path)!r}.")
    with replacing(path) as stream:
        stream.write(contents)
