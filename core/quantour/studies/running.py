"""Running a study's trials on whichever joblib backend is active."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from quantour import registry
from quantour.runtime.progress import progress
from quantour.studies.cache import Cache
from quantour.studies.trial import Records, Trial


def run_trials(trials: Sequence[Trial], n_jobs: int | None, cache: Cache | None) -> list[Records]:
    """Return each trial's records, from the cache where they are in it."""
    keys = [] if cache is None else cache.keys(trials)
    found = {} if cache is None else {index: cache.get(key) for index, key in enumerate(keys)}
    results = {index: records for index, records in found.items() if records}

    def pending() -> dict[int, Trial]:
        return {index: trial for index, trial in enumerate(trials) if index not in results}

    # The outer limit restores the caller's, which trials on threads would race to do.
    with progress("Comparing", len(pending())) as advance, threadpool_limits(1):

        def keep(index: int, records: Records) -> None:
            results[index] = records
            # A failure may be the machine's, so it is tried again next time.
            if cache is not None and records[0]["status"] == "ok":
                cache.put(keys[index], records)
            advance(1)

        while pending() and _crash(pending(), n_jobs, keep):
            # One of the trials under way took its worker down: find it by running each alone.
            for index, trial in list(pending().items())[: joblib.effective_n_jobs(n_jobs)]:
                if reason := _crash({index: trial}, n_jobs, keep):
                    keep(index, trial.without_result("failed", reason))
    return [results[index] for index in range(len(trials))]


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
