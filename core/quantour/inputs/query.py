"""Checked query rows, and the warning for those outside the training data."""

import contextlib
import contextvars
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import attrs

from quantour.arrays import Array, Indices, Mask, Matrix
from quantour.errors import ExtrapolationWarning
from quantour.inputs import tables

if TYPE_CHECKING:
    from quantour.interfaces.region import Region

_quiet = contextvars.ContextVar("quiet", default=False)
_held_out = contextvars.ContextVar("held_out", default=False)


def ignore_extrapolation() -> contextlib.AbstractContextManager[None]:
    """Give no `ExtrapolationWarning` in this thread; ``region.extrapolated`` is still set."""
    return _switched_on(_quiet)


def accept_new_labels() -> contextlib.AbstractContextManager[None]:
    """Refuse no unknown label in this thread, since a split may leave one out of the fit."""
    return _switched_on(_held_out)


def new_labels_accepted() -> bool:
    """Tell whether `accept_new_labels` is in force."""
    return _held_out.get()


@contextlib.contextmanager
def _switched_on(switch: contextvars.ContextVar[bool]) -> Iterator[None]:
    token = switch.set(True)
    try:
        yield
    finally:
        switch.reset(token)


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
    row_labels : pandas index or None
    """

    X: Matrix
    extrapolated: Mask
    has_rows: bool
    row_labels: Any = None

    def take(self, rows: slice | Indices) -> Self:
        """Return some of the rows."""
        labels = None if self.row_labels is None else self.row_labels[rows]
        return attrs.evolve(
            self, X=self.X[rows], extrapolated=self.extrapolated[rows], row_labels=labels
        )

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

    def label(self, region: "Region", level: Array, names: tables.Names) -> "Region":
        """Name an (L, n) region, and drop the axes that the user did not ask for."""
        labels = {"extrapolated": self.extrapolated, "row_labels": self.row_labels}
        region = attrs.evolve(region.named(names), **labels)
        keep = slice(None)
        return region.take(level=keep if level.ndim else 0, row=keep if self.has_rows else 0)


def warn_of_level(level: Array, furthest: float) -> None:
    """Say so if a fit's highest level is beyond the furthest that its rows support."""
    if furthest < 1 and not _quiet.get():
        warnings.warn(
            f"The rows are too few for level {level.max()}: its region need have no row outside "
            f"it, so it may be a lower level's, and cover less. They support levels up to "
            f"{furthest}. Use more rows, a lower level or SuperlevelQuantile.",
            ExtrapolationWarning,
            stacklevel=_callers_level(),
        )


def _callers_level() -> int:
    """Return the stack level of the user's call: Python shows a warning once for each place."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("quantour"):
        frame, level = frame.f_back, level + 1
    return level
