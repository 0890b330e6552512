"""Randomised regression trees as plain arrays, for the parts that find neighbours with them."""

from quantour.trees.forest import Forest

__all__ = ["Forest"]
