"""Finding a row that sums up the others, and would pass for one wild observation."""

from pathlib import Path

import numpy as np
import pandas as pd

from quantour.arrays import Matrix
from quantour.files.cells import quoted

WORD = "(?:grand |sub-?)?(?:total[es]?|sum|average|mean)|summe|(?:ins)?gesamt|totaal|somme|suma"
# Without a label, fewer rows than this may add up by chance.
ENOUGH_ROWS = 10
# Totals are often rounded, or taken before the rows were.
TOLERANCE = 1e-3


def total_labels(cells: pd.DataFrame) -> pd.Series:
    """Return, by row, the cells that have a word such as "Total"."""
    pattern = rf"(?i)\b(?:{WORD})\b"
    return pd.concat([column[column.str.contains(pattern)] for _, column in cells.items()])


def refuse_totals(path: Path, responses: pd.DataFrame, labels: pd.Series) -> None:
    """Refuse a row whose label or whose responses show it to be a summary of the others."""
    Y = responses.dropna()
    if len(Y) < 2:
        return
    values, labels = Y.to_numpy(), labels[labels.index.isin(Y.index)].str.strip()
    places, running = Y.index.get_indexer(labels.index), values.cumsum(axis=0)
    own = values[places]
    above = running[places] - own
    alone = ~labels.duplicated(keep=False).to_numpy(bool)
    bare = labels.str.fullmatch(f"(?i)(?:{WORD}):?").to_numpy(bool)
    sums = _agree(own, above) | _agree(2 * own, running[-1])
    means = _agree(own * places[:, None], above)
    towering = (np.abs(own) == np.abs(values).max(axis=0)).all(axis=1)
    last = places == len(Y) - 1
    # Sums that repeat down the table are subtotals; any other summary is the only one so labelled.
    found = sums & (alone & (places != 1) | (places >= ENOUGH_ROWS))
    found |= alone & ((places > 1) & means | last & (bare | towering))
    if found.any():
        row, label = min(labels[found].items())
        raise ValueError(f"{path} row {row} ({quoted(label)}) sums up the others; delete it.")
    for end in (0, -1) if len(Y) >= ENOUGH_ROWS else ():
        several = (np.count_nonzero(values, axis=0) >= ENOUGH_ROWS).any()
        if several and _agree(2 * values[[end]], running[-1], TOLERANCE / 10)[0]:
            raise ValueError(f"{path} row {Y.index[end]} is the total of the others; delete it.")


def _agree(a: Matrix, b: Matrix, tolerance: float = TOLERANCE) -> np.ndarray:
    return np.logical_and(np.isclose(a, b, rtol=tolerance, atol=0).all(axis=1), a.any(axis=1))
