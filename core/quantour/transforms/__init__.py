"""Changes of scale, column by column, and the spreading of tied values."""

from quantour.transforms.maps import MAPS, Identity
from quantour.transforms.point_masses import PointMasses
from quantour.transforms.ties import HEIGHT, span_above, spread_ties
from quantour.transforms.transform import Transform

__all__ = ["HEIGHT", "MAPS", "Identity", "PointMasses", "Transform", "span_above", "spread_ties"]
