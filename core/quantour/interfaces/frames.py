"""A batch of regions as a table."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from quantour.arrays import Array
from quantour.inputs.labels import row_labels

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
    margins: Array = np.atleast_2d(region.known_margin(Y))
    index = row_labels(Y, margins.shape[1]) if region.row_labels is None else region.row_labels
    columns = (pd.arrays.BooleanArray(margin <= 0, np.isnan(margin)) for margin in margins)
    return pd.DataFrame(dict(enumerate(columns)), index)
