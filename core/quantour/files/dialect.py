"""What a user says about how a file is written."""

import codecs

import attrs


def _separator(sep: str | None) -> str | None:
    return "\t" if sep in ("tab", r"\t") else sep


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown; try cp1252 or utf-16.") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


@attrs.frozen
class Dialect:
    """The settings behind the flags of the same names. Without `sep`, the header decides."""

    sep: str | None = attrs.field(default=None, converter=_separator)
    decimal: str = "."
    thousands: str | None = None
    encoding: str = attrs.field(default="utf-8", converter=_codec)
    sheet: str | None = None

    def __attrs_post_init__(self) -> None:
        if self.decimal not in (".", ","):
            raise ValueError(f"--decimal must be '.' or ','; got {self.decimal!r}.")
        for flag, mark in (("--sep", self.sep), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum()):
                raise ValueError(f"{flag} must be one character, such as ','; got {mark!r}.")
        if self.thousands == self.decimal:
            raise ValueError("--thousands and --decimal must differ; give both.")
