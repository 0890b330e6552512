"""A progress bar that appears only when somebody is waiting."""

import contextlib
import shutil
import sys
import threading
from collections.abc import Callable, Iterator

PATIENCE, LOOK = 2.0, "{l_bar}{bar}| {remaining}"

_showing = threading.Lock()


@contextlib.contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that records work done.

    A bar goes to standard error once the work has lasted two seconds, in a terminal or a notebook,
    and only for the outermost piece of work.
    """
    if not _watched() or not _showing.acquire(blocking=False):
        yield lambda amount: None
        return
    from tqdm import tqdm

    try:
        with tqdm(None, description, total, delay=PATIENCE, leave=False, bar_format=LOOK) as bar:
            yield bar.update
    finally:
        _showing.release()


def status(text: str) -> None:
    """Show a line in a terminal or a notebook, until the next takes its place."""
    if _watched():
        # The whole width is covered, since a bar may be there.
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{text:<{width}.{width}}\r", end="", file=sys.stderr, flush=True)


def _watched() -> bool:
    return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
