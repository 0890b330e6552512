"""Saving estimators and regions without pickle."""

from quantour.storage.archive import load, save

__all__ = ["load", "save"]
