"""Finding a row that sums up the others, and would pass for one wild observation."""

from pathlib import Path

import numpy as np
import pandas as pd

from quantour.arrays import Mask, Matrix

WORD = "(?:grand |sub-?)?(?:total[es]?|sum|average|mean)|summe|(?:ins)?gesamt|totaal|somme|suma"
# Fewer rows than this may add up by chance.
ENOUGH_ROWS = 10
# Totals are often rounded, or taken before the rows were.
TOLERANCE = 1e-3


def total_labels(cells: pd.DataFrame) -> pd.Series:
    """Return, by row, the cells that have a word such as "Total"."""
    pattern = rf"(?i)\b(?:{WORD})\b"
    return pd.concat([column[column.str.contains(pattern)] for _, column in cells.items()])


def refuse_totals(path: Path, responses: pd.DataFrame, labels: pd.Series) -> None:
    """Refuse a row whose label or whose responses show it to be a summary of the others."""
    rows, Y = (complete := responses.dropna()).index, complete.to_numpy()
    if len(Y) < 2:
        return
    labels, place = labels[labels.index.isin(rows)].str.strip(), np.arange(len(Y))
    # Sums that repeat down the table are subtotals; any other summary is the only one so labelled.
    alone = labels[~labels.duplicated(keep=False)]
    bare = rows.isin(alone.index[alone.str.fullmatch(f"(?i)(?:{WORD}):?")])
    above, others, last = Y.cumsum(axis=0) - Y, Y.sum(axis=0) - Y, place == place[-1]
    sums, towering = _agree(Y, above) | _agree(Y, others), (abs(Y) == abs(Y).max(axis=0)).all(1)
    summary = sums & (place != 1) | _agree(Y * place[:, None], above) & (place > 1)
    found = rows.isin(alone.index) & (summary | last & (bare | towering))
    found |= rows.isin(labels.index) & sums & (place >= ENOUGH_ROWS)
    if np.count_nonzero(Y, axis=0).max() >= ENOUGH_ROWS:
        found |= (last | (place == 0)) & _agree(Y, others, TOLERANCE / 5)
    for row in rows[found]:
        label = "".join(f" ({cell[:40]!r})" for cell in labels[labels.index == row][:1])
        raise ValueError(f"{path} row {row}{label} sums up the others; delete it.")


def _agree(a: Matrix, b: Matrix, tolerance: float = TOLERANCE) -> Mask:
    return np.logical_and(np.isclose(a, b, rtol=tolerance, atol=0).all(axis=1), a.any(axis=1))
