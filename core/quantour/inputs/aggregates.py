"""One number made from all the responses: a total, a peak or a portfolio."""

from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Vector
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.directions import check_direction
from quantour.inputs.settings import check_choice
from quantour.inputs.tables import Names
from quantour.part import Part


@attrs.frozen
class Aggregate(Part):
    """The sum, mean, greatest or least of the responses in `names`, or their weighted sum.

    Examples
    --------
    >>> Aggregate.read({"b": 2, "c": -1}, ("a", "b", "c"))(np.array([np.nan, 5, 3]))
    array([7.])
    """

    name: str
    names: Names
    weights: Vector = attrs.field(eq=attrs.cmp_using(np.array_equal), hash=False)
    state_shapes = "names: [k], weights: k"

    @classmethod
    def read(cls, of: Any, names: Names) -> Self:
        """Check "sum", "mean", "max", "min", or weights by response."""
        if not isinstance(of, str):
            return cls("weighted_sum", names, check_direction(of, names, argument="of").copy())
        check_choice(of, "of", ("sum", "mean", "max", "min"))
        return cls(of, names, np.full(len(names), 1 / len(names) if of == "mean" else 1.0))

    def __call__(self, Y: Array) -> Array:
        """Return (..., 1) values from (..., m) outcomes."""
        used = self.weights != 0
        reduce = {"max": np.max, "min": np.min}.get(self.name, np.sum)
        return np.asarray(reduce(Y[..., used] * self.weights[used], axis=-1))[..., None]

    def limits(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Return the least and the greatest value of the outcomes in some boxes."""
        rising = self.weights > 0
        return self(np.where(rising, lower, upper)), self(np.where(rising, upper, lower))

    def outcomes(self, Y: Any) -> Censored:
        """Check a table of the responses, and return its one column; a gap if a term is one."""
        given = read_outcomes(Y, "Y", self.names)[0]
        return Censored.of(*self.limits(given.lower, given.upper), (self.name,))
