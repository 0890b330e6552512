"""What quantour raises besides ``ValueError``, which stands for bad input."""

from collections.abc import Sequence


class _AtRows(Exception):
    def __init__(self, message: str, rows: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


class SolverError(_AtRows, RuntimeError):
    """A computation did not reach an answer that could be verified."""


class IterationLimitError(SolverError):
    """A solver stopped at its limit of iterations."""


class RowError(_AtRows, ValueError):
    """Some rows of a table cannot be used; `rows` says which, and the message describes one."""


class WindowError(RowError):
    """The data around some query points cannot be fitted; `rows` says which points."""


class RowOrderError(RowError):
    """Rows that must come in time order do not; `rows` says which are early."""


class RepeatedRowError(RowError):
    """Rows that must each come once have dates that were seen before; `rows` says which."""


class ExtrapolationWarning(UserWarning):
    """A level, or some query rows, lie beyond the data; ``region.extrapolated`` marks the rows."""


class PluginWarning(UserWarning):
    """An installed plugin could not be loaded. The others still work."""
