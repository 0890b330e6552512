"""What the command says on standard error."""

import sys


def tell(message: str) -> None:
    """Print one line, without the control characters that a file's cells may bring."""
    line = " ".join(message.strip().splitlines())
    print("".join(c if c.isprintable() else " " for c in line), file=sys.stderr)
