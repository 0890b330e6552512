"""Checked query rows, and the warning for those outside the training data."""

import contextlib
import contextvars
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import attrs

from quantour.arrays import Array, Mask, Matrix
from quantour.errors import ExtrapolationWarning
from quantour.inputs import tables

if TYPE_CHECKING:
    from quantour.interfaces.region import Region

_quiet = contextvars.ContextVar("quiet", default=False)


@contextlib.contextmanager
def ignore_extrapolation() -> Iterator[None]:
    """Give no `ExtrapolationWarning` in this thread; ``region.extrapolated`` is still set."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@attrs.frozen(eq=False)
class Query:
    """Checked query rows.

    Attributes
    ----------
    X : (n, p) array
        Encoded as at fit. If the user gave no ``X``, one row without columns.
    extrapolated : (n,) array
    has_rows : bool
        Whether the user gave ``X``, so that results keep their row axis.
    """

    X: Matrix
    extrapolated: Mask
    has_rows: bool

    def flag(self, outside: Mask) -> Self:
        """Mark further rows as extrapolated, with a warning unless there has been one."""
        outside = self.extrapolated | outside
        if outside.any() and not self.extrapolated.any() and not _quiet.get():
            warnings.warn(
                f"{outside.sum()} of {len(outside)} query rows lie outside the training data, the "
                f"first being row {outside.argmax()}; region.extrapolated marks them.",
                ExtrapolationWarning,
                stacklevel=_callers_level(),
            )
        return attrs.evolve(self, extrapolated=outside)

    def label(self, region: "Region", level: Array, names: tables.Names) -> Any:
        """Name an (L, n) region, and drop the axes that the user did not ask for."""
        region = attrs.evolve(region, names=names, extrapolated=self.extrapolated)
        keep = slice(None)
        return region.take(level=keep if level.ndim else 0, row=keep if self.has_rows else 0)


def _callers_level() -> int:
    """Return the stack level of the user's call: Python shows a warning once for each place."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("quantour"):
        frame, level = frame.f_back, level + 1
    return level
