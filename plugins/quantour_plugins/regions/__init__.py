"""Built-in shapes of regions."""

import quantour as qt
from quantour_plugins.regions.clipped import ClippedEllipsoid
from quantour_plugins.regions.ellipsoid import Ellipsoid
from quantour_plugins.regions.global_set import GlobalSet
from quantour_plugins.regions.grid_cells import GridCells
from quantour_plugins.regions.moved import MovedRegion
from quantour_plugins.regions.polytopes import Box, Polytope
from quantour_plugins.regions.quantile_box import QuantileBox
from quantour_plugins.regions.student_ellipsoid import StudentEllipsoid
from quantour_plugins.regions.superlevel_set import SuperlevelSet
from quantour_plugins.regions.transformed import TransformedRegion


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "ellipsoid": Ellipsoid,
        "student_ellipsoid": StudentEllipsoid,
        "grid_cells": GridCells,
        "superlevel_set": SuperlevelSet,
        "transformed_region": TransformedRegion,
        "moved": MovedRegion,
        "clipped": ClippedEllipsoid,
        "quantile_box": QuantileBox,
        "global_set": GlobalSet,
        "box": Box,
        "polytope": Polytope,
    }
