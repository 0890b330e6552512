"""Finding a table's header, and the user's columns in it."""

import functools
import unicodedata
from collections.abc import Sequence

# How far down a file the header may lie.
HEAD_ROWS = 100


@functools.lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Return a name or a label without its case, its spacing and a final full stop."""
    words = unicodedata.normalize("NFKC", name).replace("_", " ").split()
    return " ".join(words).casefold().removesuffix(".")


def find_header(
    rows: Sequence[Sequence[str]], wanted: Sequence[str]
) -> tuple[tuple[int, int], int]:
    """Return how well the likeliest header fits, and its position among `rows`.

    It is the first row with the most `wanted` names and then the most cells, so a title that
    happens to be a column's name does not pass for it.
    """
    keys = set(map(plain, wanted))
    cells = ([plain(cell) for cell in row if cell.strip()] for row in rows)
    merits = [(len(keys.intersection(row)), len(row)) for row in cells] or [(0, 0)]
    return max(merits), merits.index(max(merits))


def find_column(header: Sequence[str], name: str) -> list[int]:
    """Return the positions of a name: as it is spelt, or else in any case and spacing."""
    exact = [j for j, cell in enumerate(header) if cell.strip() == name.strip()]
    return exact or [j for j, cell in enumerate(header) if plain(cell) == plain(name)]
