"""What quantour raises besides ``ValueError``, which stands for bad input."""


class SolverError(RuntimeError):
    """A computation did not reach an answer that could be verified."""


class ExtrapolationWarning(UserWarning):
    """Some query rows lie outside the training data; ``region.extrapolated`` says which."""


class PluginWarning(UserWarning):
    """An installed plugin could not be loaded. The others still work."""
