"""Regions with flat faces."""

from quantour_plugins.regions.polytopes.box import Box
from quantour_plugins.regions.polytopes.polytope import Polytope

__all__ = ["Box", "Polytope"]
