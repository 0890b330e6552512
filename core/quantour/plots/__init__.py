"""Pictures, on matplotlib axes that the caller may pass."""

from quantour.plots import style
from quantour.plots.along import plot_along
from quantour.plots.coverage import plot_coverage
from quantour.plots.regions import plot_region

__all__ = ["plot_along", "plot_coverage", "plot_region", "style"]
