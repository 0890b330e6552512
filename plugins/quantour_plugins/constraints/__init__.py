"""Built-in constraints on ellipsoids."""

import quantour as qt
from quantour_plugins.constraints.center import FixedCenter, OrthogonalB, ZeroCenter
from quantour_plugins.constraints.normalisations import C1, C2, C3, C4
from quantour_plugins.constraints.shape import Diagonal, Spherical


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "c1": C1,
        "c2": C2,
        "c3": C3,
        "c4": C4,
        "spherical": Spherical,
        "diagonal": Diagonal,
        "zero_center": ZeroCenter,
        "fixed_center": FixedCenter,
        "orthogonal_b": OrthogonalB,
    }
