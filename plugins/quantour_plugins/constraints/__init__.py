"""Built-in constraints."""

import quantour as qt


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {}
