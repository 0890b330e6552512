"""Text and numbers for LaTeX tables."""

import re

import numpy as np
from numpy.typing import ArrayLike

SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"−": "$-$"}
)


def escape(text: str, math: bool = False) -> str:
    """Return text that LaTeX prints as it is; with `math`, apart from what is between dollars."""
    pieces = re.split(r"(\$[^$]+\$)", text) if math else [text]
    return "".join(piece if i % 2 else piece.translate(SIGNS) for i, piece in enumerate(pieces))


def decimals(values: ArrayLike) -> int:
    """Return as many as give the typical value three significant digits."""
    sizes = np.abs(np.ravel(values))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return max(2 - int(np.floor(np.log10(np.median(sizes)))), 0) if len(sizes) else 3
