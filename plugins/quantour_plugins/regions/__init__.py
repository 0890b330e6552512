"""Built-in shapes of regions."""

import quantour as qt
from quantour_plugins.regions.ellipsoid import Ellipsoid


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "ellipsoid": Ellipsoid,
    }
