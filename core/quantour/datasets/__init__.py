"""Data to try the methods on."""

from quantour.datasets.palmer import penguins

__all__ = ["penguins"]
