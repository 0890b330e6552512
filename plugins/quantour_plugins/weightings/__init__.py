"""Built-in weightings."""

import quantour as qt
from quantour_plugins.trees import Forest


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {"extra_trees": Forest}
