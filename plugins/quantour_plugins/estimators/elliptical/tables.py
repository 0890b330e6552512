"""An elliptical fit's parameters as tables of text, by name."""

from typing import Any

import numpy as np

import quantour as qt

MOST_LEVELS, MOST_ROWS, MOST_COLUMNS = 3, 20, 8


def tables(region: Any, slopes: qt.Array, names: qt.Names, terms: list[str]) -> dict[str, str]:
    """Describe (L,) ellipsoids at the mean covariates, and their centres' (L, p, m) slopes."""
    import pandas as pd

    columns = [name if isinstance(name, str) else f"y[{name}]" for name in names]
    places = np.linspace(0, len(region) - 1, min(len(region), MOST_LEVELS)).round().astype(int)
    where, lines = " at mean x" if terms else "", {}
    for i in region.level.argsort()[places]:
        rows = [f"centre{where}", *(f"slope: {term}" for term in terms)]
        rows += [f"matrix: {name}" for name in columns]
        table = pd.DataFrame(
            np.vstack([region.center[i], slopes[i], region.matrix[i]]), rows, columns
        )
        text = table.to_string(
            float_format="{:.5g}".format, max_rows=MOST_ROWS + len(names), max_cols=MOST_COLUMNS
        )
        size = f"kappa {region.kappa[i]:.5g}, volume {region[i].volume():.5g}{where}"
        lines[f"at {region.level[i]:g}"] = f"{size}\n{text}"
    return lines
