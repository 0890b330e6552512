"""Running a study's trials on whichever joblib backend is active, and resuming from a cache."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

import attrs
import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from quantour import registry
from quantour.files.atomic import replacing
from quantour.runtime.progress import progress
from quantour.studies.fingerprint import environment, fingerprint
from quantour.studies.trial import Records, Trial


def run_trials(trials: Sequence[Trial], n_jobs: int | None, cache: Any) -> list[Records]:
    """Return each trial's records, from the directory `cache` where they are in it."""
    files = [] if cache is None else _cache_files(trials, Path(cache).expanduser())
    results = {index: records for index, file in enumerate(files) if (records := _stored(file))}

    def pending() -> dict[int, Trial]:
        return {index: trial for index, trial in enumerate(trials) if index not in results}

    # The outer limit restores the caller's, which trials on threads would race to do.
    with progress("Comparing", len(pending())) as advance, threadpool_limits(1):

        def keep(index: int, records: Records) -> None:
            results[index] = records
            # A failure may be the machine's, so it is tried again next time.
            if files and records[0]["status"] == "ok":
                with replacing(files[index]) as file:
                    file.write(json.dumps({files[index].stem: records}).encode())
            advance(1)

        while pending() and _crash(pending(), n_jobs, keep):
            # One of the trials under way took its worker down: find it by running each alone.
            for index, trial in list(pending().items())[: joblib.effective_n_jobs(n_jobs)]:
                if reason := _crash({index: trial}, n_jobs, keep):
                    keep(index, trial.without_result("failed", reason))
    return [results[index] for index in range(len(trials))]


def _cache_files(trials: Sequence[Trial], directory: Path) -> list[Path]:
    """Name a file after all that decides each trial, reading a shared data set or method once."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"cache must be a directory that can be written: {error}") from None
    fields = [attrs.astuple(trial, recurse=False) for trial in trials]
    distinct = {id(value): value for values in fields for value in values}
    prints = {key: fingerprint(value) for key, value in distinct.items()}
    keys = (fingerprint([environment(), *(prints[id(v)] for v in row)]) for row in fields)
    return [directory / f"{key}.json" for key in keys]


def _stored(file: Path) -> Records | None:
    try:
        return json.loads(file.read_bytes())[file.stem]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _crash(
    trials: dict[int, Trial], n_jobs: int | None, keep: Callable[[int, Records], None]
) -> str | None:
    """Run the trials, keeping results as they come; say why if they stopped short."""
    streams = get_active_backend()[0].supports_return_generator
    parallel = joblib.Parallel(
        n_jobs, batch_size=1, return_as="generator_unordered" if streams else "list"
    )
    try:
        tasks = (joblib.delayed(_run)(*item, registry.FILES) for item in trials.items())
        for index, records in parallel(tasks):
            keep(index, records)
    except Exception as error:
        # Dask is optional, so its exception is known by name.
        name = type(error).__name__
        if isinstance(error, BrokenExecutor) or name in ("KilledWorker", "PicklingError"):
            return f"{name}: {' '.join(str(error).split())}"
        raise
    return None


def _run(index: int, trial: Trial, plugins: list[Path]) -> tuple[int, Records]:
    registry.register_files(plugins)
    return index, trial.run()
