"""Built-in solvers."""

import quantour as qt
from quantour_plugins.solvers.conic import ClarabelSolver, MosekSolver, SCSSolver
from quantour_plugins.solvers.native import NativeSolver


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "native": NativeSolver,
        "clarabel": ClarabelSolver,
        "scs": SCSSolver,
        "mosek": MosekSolver,
    }
