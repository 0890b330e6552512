"""An elliptical fit's parameters as tables of text, by name."""

import numpy as np
import pandas as pd

import quantour as qt

MOST_ROWS, MOST_COLUMNS = 20, 8


def table(region: "qt.Ellipsoid", slopes: qt.Matrix, names: qt.Names, terms: list[str]) -> str:
    """Describe an ellipsoid at the mean covariates, and its centre's (p, m) slopes."""
    columns = [name if isinstance(name, str) else f"y[{name}]" for name in names]
    where = " at mean x" if terms else ""
    rows = [f"centre{where}", *(f"slope: {term}" for term in terms)]
    rows += [f"matrix: {name}" for name in columns]
    text = pd.DataFrame(np.vstack([region.center, slopes, region.matrix]), rows, columns).to_string(
        float_format="{:.5g}".format, max_rows=MOST_ROWS + len(names), max_cols=MOST_COLUMNS
    )
    return f"kappa {region.kappa:.5g}, volume {region.volume():.5g}{where}\n{text}"
