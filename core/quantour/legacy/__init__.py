"""Readers that make the files of earlier releases answer as they did. No new fit comes here."""

from quantour.legacy.fences import FencedLimits

__all__ = ["FencedLimits"]
