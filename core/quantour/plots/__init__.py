"""Pictures, on matplotlib axes that the caller may pass."""

from quantour.plots import style
from quantour.plots.coverage import plot_coverage
from quantour.plots.regions import plot_region

__all__ = ["plot_coverage", "plot_region", "style"]
