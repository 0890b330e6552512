"""The interface of constraints on an ellipsoid."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from quantour.interfaces.cones import Cone
from quantour.part import Part


class Constraint(Part, ABC):
    """A convex restriction of the ellipsoid y'Ay + y'b <= c.

    Attributes
    ----------
    n_auxiliary : int, or a method of the number of responses
        The number of free variables that `cones` wants; they come as a third argument, a vector.
    """

    kind = "constraint"
    n_auxiliary: ClassVar[Any] = 0

    @abstractmethod
    def cones(self, *args: Any, **kwargs: Any) -> list[Cone]:
        """Write this as ``cones(self, A, b)``: plain NumPy, affine, in the user's units."""
