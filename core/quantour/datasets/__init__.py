"""Data to try the methods on."""

from quantour.datasets.dataset import Dataset
from quantour.datasets.designs import DESIGNS, simulate
from quantour.datasets.palmer import penguins
from quantour.datasets.tables import children, households, load, patients, power
from quantour.datasets.truth import Design

__all__ = [
    "DESIGNS",
    "Dataset",
    "Design",
    "children",
    "households",
    "load",
    "patients",
    "penguins",
    "power",
    "simulate",
]
