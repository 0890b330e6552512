"""What a user says about how a file is written."""

import codecs

import attrs


def _separator(sep: str | None) -> str | None:
    return "\t" if sep in ("tab", r"\t") else sep


def _codec(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown; try cp1252 or utf-16.") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


@attrs.frozen
class Dialect:
    """The settings behind the flags of the same names. What is None, the file decides."""

    sep: str | None = attrs.field(default=None, converter=_separator)
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = attrs.field(default=None, converter=_codec)
    sheet: str | None = None
    date_format: str | None = None
    quotes: bool | None = None

    def __attrs_post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ','; got {self.decimal!r}.")
        for flag, mark in (("--sep", self.sep), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum()):
                raise ValueError(f"{flag} must be one character, such as ','; got {mark!r}.")
        if self.thousands and self.thousands == self.decimal:
            raise ValueError("--thousands and --decimal must differ.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(f"--date-format is written like %d/%m/%Y; got {self.date_format!r}.")

    @property
    def stated_mark(self) -> str | None:
        """The decimal mark, if the flags leave only one."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")

    @property
    def mark(self) -> str:
        """The decimal mark."""
        return self.stated_mark or "."
