"""The ``quantour`` command: a thin layer over the library."""

import io
import signal
import sys
import warnings
from collections.abc import Sequence

import rich_click as click

from quantour.cli.commands import app
from quantour.cli.messages import tell
from quantour.errors import SolverError
from quantour.files.atomic import naming_full_disk


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. A user's mistake costs one line."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console may lack the letters of a column's name. Standard error escapes them already.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Python would die of this signal without removing its half-written files.
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(), naming_full_disk("standard output"):
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            status = app(arguments, prog_name="quantour", standalone_mode=False) or 0
            sys.stdout.flush()
            return status
    except OSError as error:
        tell(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except (ValueError, SolverError) as error:
        tell(f"Error: {error}")
    except MemoryError:
        tell("Error: there is not enough memory; use fewer rows, levels or responses.")
    except click.ClickException as error:
        tell(f"Error: {error.format_message()} (see --help)")
        return 2
    except click.Abort:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, usual)
    return 1
