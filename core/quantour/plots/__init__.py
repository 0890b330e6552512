"""Pictures, on matplotlib axes that the caller may pass."""

from quantour.plots import style
from quantour.plots.along import plot_along, plot_centiles
from quantour.plots.bands import plot_contour_band
from quantour.plots.coverage import plot_coverage, plot_rolling_coverage
from quantour.plots.explanation import plot_explanation
from quantour.plots.fan import plot_fan
from quantour.plots.levels import plot_levels
from quantour.plots.probability import plot_probability
from quantour.plots.regions import plot_region

__all__ = [
    "plot_along",
    "plot_centiles",
    "plot_contour_band",
    "plot_coverage",
    "plot_explanation",
    "plot_fan",
    "plot_levels",
    "plot_probability",
    "plot_region",
    "plot_rolling_coverage",
    "style",
]
