"""A data set, with what a study needs to know about it."""

from collections.abc import Iterator
from typing import Any

import attrs

from quantour.datasets.truth import Design


@attrs.frozen(eq=False)
class Dataset:
    """Covariates and responses, which unpack as ``X, Y = dataset``.

    Attributes
    ----------
    X : table or None
    Y : table
    sample_weight : (n,) array, optional
    groups : (n,) array, optional
        Rows with one label stay on one side of a random split.
    design : Design, optional
        The distribution that the rows were drawn from, if it is known.
    """

    X: Any
    Y: Any
    sample_weight: Any = attrs.field(default=None, kw_only=True)
    groups: Any = attrs.field(default=None, kw_only=True)
    design: Design | None = attrs.field(default=None, kw_only=True)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.Y))
