"""Pictures, on matplotlib axes that the caller may pass."""

from quantour.plots import style
from quantour.plots.regions import plot_region

__all__ = ["plot_region", "style"]
