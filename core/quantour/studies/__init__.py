"""Comparisons of methods across data sets, splits and levels."""

from quantour.studies.comparison import compare, grid
from quantour.studies.study import Study

__all__ = ["Study", "compare", "grid"]
