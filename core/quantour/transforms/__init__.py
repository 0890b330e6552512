"""Changes of scale, column by column, and the spreading of tied values."""

from quantour.transforms.maps import MAPS, Identity
from quantour.transforms.point_masses import PointMasses
from quantour.transforms.settings import read_maps, require_support
from quantour.transforms.ties import HEIGHT, span_above, spread_ties
from quantour.transforms.transform import Transform

__all__ = [
    "HEIGHT",
    "MAPS",
    "Identity",
    "PointMasses",
    "Transform",
    "read_maps",
    "require_support",
    "span_above",
    "spread_ties",
]
