"""The core's own parts."""

from quantour.interfaces.part import Part
from quantour.registry import hookimpl


@hookimpl
def quantour_components() -> dict[str, type[Part]]:
    return {}
