"""Built-in shapes of regions."""

import quantour as qt
from quantour_plugins.regions.box import Box
from quantour_plugins.regions.ellipsoid import Ellipsoid
from quantour_plugins.regions.polytope import Polytope


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "ellipsoid": Ellipsoid,
        "box": Box,
        "polytope": Polytope,
    }
