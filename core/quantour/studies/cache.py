"""A directory of finished trials, from which a study resumes."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from quantour.files.atomic import replacing
from quantour.studies.fingerprint import environment, fingerprint
from quantour.studies.trial import Records, Trial


class Cache:
    """One small JSON file for each trial, named after everything that decides its result."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).expanduser()
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ValueError(f"cache must be a directory that can be written: {error}") from None

    def keys(self, trials: Sequence[Trial]) -> list[str]:
        """Name the trials, reading each data set and method once however many share it."""
        fields = [attrs.astuple(trial, recurse=False) for trial in trials]
        distinct = {id(value): value for values in fields for value in values}
        prints = {key: fingerprint(value) for key, value in distinct.items()}
        return [fingerprint([environment(), *(prints[id(v)] for v in row)]) for row in fields]

    def get(self, key: str) -> Records | None:
        """Return a trial's records, or None if its file is missing or damaged."""
        try:
            stored = json.loads((self.directory / f"{key}.json").read_text(encoding="utf-8"))
            return stored["records"] if stored["key"] == key else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, key: str, records: Records) -> None:
        """Write a trial's records whole or not at all."""
        with replacing(self.directory / f"{key}.json") as file:
            file.write(json.dumps({"key": key, "records": records}).encode())
