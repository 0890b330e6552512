"""A batch of regions as a table."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from quantour.arrays import Array
from quantour.inputs.labels import check_aligned, row_labels
from quantour.inputs.tables import check_numbers

if TYPE_CHECKING:
    from quantour.interfaces.region import Region


def region_frame(region: "Region", Y: Any = None) -> pd.DataFrame:
    """Return what `Region.to_frame` does."""
    batch, levels = region.batched(), region.level.ravel().tolist()
    names = [f"y{k}" if isinstance(k, int) else k for k in region.names or range(batch.n_outputs)]
    tags = [f"_{level}" if len(levels) > 1 else "" for level in levels]
    (lower, upper), volume = batch.bounds(), batch.volume()
    columns: dict[str, Any] = {}
    for i, tag in enumerate(tags):
        for j, name in enumerate(names):
            columns[f"{name}_lower{tag}"] = lower[i, :, j]
            columns[f"{name}_upper{tag}"] = upper[i, :, j]
        columns[f"volume{tag}"] = volume[i]
    columns["extrapolated"] = batch.extrapolated
    if Y is None:
        return pd.DataFrame(columns, region.row_labels)
    inside = verdicts(region, Y)
    columns = {name: np.broadcast_to(column, len(inside)) for name, column in columns.items()}
    columns |= {f"inside{tag}": inside[i].array for i, tag in enumerate(tags)}
    return pd.DataFrame(columns, inside.index)


def verdicts(region: "Region", Y: Any) -> pd.DataFrame:
    """Tell whether each row is inside at each level, by what responses it has; NA if unknown."""
    check_aligned(region.row_labels, Y=Y)
    values = check_numbers(Y, "Y", region.names or tuple(range(region.n_outputs)), gaps=True)[0]
    if np.isnan(values).any() and not _has_marginals(region):
        values = np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)
    margins: Array = np.atleast_2d(region.margin(values, gaps=True))
    index = row_labels(Y, len(values)) if region.row_labels is None else region.row_labels
    columns = (pd.arrays.BooleanArray(margin <= 0, np.isnan(margin)) for margin in margins)
    return pd.DataFrame(dict(enumerate(columns)), index)


def _has_marginals(region: "Region") -> bool:
    try:
        region.batched().compute_marginal([0])
    except ValueError:
        return False
    return True
