"""Laying out a study: every method on every split of every data set."""

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from quantour.arrays import Mask
from quantour.datasets.dataset import Dataset
from quantour.holdout import models
from quantour.holdout.rows import Rows
from quantour.holdout.splits import check_share, hold_out
from quantour.inputs.covariates import Covariates
from quantour.inputs.settings import check_choice, check_count, check_level, check_seed
from quantour.runtime.parallel import worker_count
from quantour.studies.running import run_trials
from quantour.studies.study import Study
from quantour.studies.trial import COLUMNS, TRUTH_COLUMNS, Trial


def compare(
    methods: Mapping[Any, Any],
    datasets: Mapping[Any, Any],
    *,
    level: Any = None,
    n_splits: int = 5,
    split: str = "random",
    test_size: float | None = None,
    n_jobs: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    random_state: Any = 0,
) -> Study:
    """Fit and measure every method on the same splits of every data set.

    Methods run as given, so wrap them in `Conformal` to compare sizes at equal coverage. One that
    cannot run, or that fails, leaves rows with the reason.

    Parameters
    ----------
    methods : dict of estimators or pipelines, by name
    datasets : dict, by name
        Each is ``(X, Y)``, ``Y`` alone, or a `datasets.Dataset`, which may have weights and groups.
        A row that was copied counts once.
    level : float or list of floats, optional
        Replaces each method's own.
    split : "random", "grouped" or "forward"
        Random splits keep any groups whole; ``"grouped"`` insists that there are some.
        ``"forward"`` takes the rows to be in time order, and tests each block on all before it.
    test_size : float or int, optional
        The share or the number of rows (or groups) in each test set: by default a quarter, or
        1 / (n_splits + 1) going forward.
    n_jobs : int, optional
        Worker processes, as in joblib, whose active backend is used. Each fit gets one thread.
    cache : directory, optional
        Keeps each result as it arrives, and reuses it while data, settings and code stay the same.
    random_state : int
        Seeds the splits, and every method that has no seed.

    Examples
    --------
    >>> import quantour as qt
    >>> methods = qt.grid(qt.EllipticalQuantile(), constraints=["c2", "spherical"])
    >>> study = compare(methods, {"normal": qt.datasets.simulate("figure1", random_state=0)})
    >>> study.summary()[["method", "rank"]].values.tolist()
    [['constraints=c2', 1], ['constraints=spherical', 2]]
    """
    check_choice(split, "split", ("random", "grouped", "forward"))
    n_splits, seed = check_count(n_splits, "n_splits"), check_seed(random_state)
    level = None if level is None else check_level(level).tolist()
    worker_count(n_jobs)
    methods = {name: models.check_model(model) for name, model in _named(methods, "methods")}
    seeds = np.random.SeedSequence(seed).generate_state(n_splits) >> 1
    labels, trials = [], []
    for dataset, given in _named(datasets, "datasets"):
        try:
            data = _as_dataset(given)
            strict = all(map(models.checks_covariates, methods.values()))
            if split == "grouped" and data.groups is None:
                raise ValueError("split='grouped' needs qt.datasets.Dataset(X, Y, groups=...).")
            every_label = any(map(models.has_pipeline, methods.values()))
            rows = _read(data, strict)
            parts = list(_split(rows, split, n_splits, test_size, seed, every_label))
        except ValueError as error:
            raise ValueError(f"In the data set {dataset!r}: {error}") from None
        for (method, model), index in itertools.product(methods.items(), range(n_splits)):
            labels.append({"dataset": dataset, "method": method, "split": index})
            train, test = parts[index]
            trials.append(Trial(model, rows, train, test, level, int(seeds[index]), data.design))
    results = run_trials(trials, n_jobs, cache)
    records = [label | row for label, found in zip(labels, results, strict=True) for row in found]
    table = pd.DataFrame(records, columns=["dataset", "method", "split", *COLUMNS])
    known = any(trial.design is not None for trial in trials)
    return Study(table if known else table.drop(columns=list(TRUTH_COLUMNS)))


def grid(estimator: Any, **settings: Any) -> dict[str, Any]:
    """Return a named copy of `estimator` for each combination of the listed settings.

    Examples
    --------
    >>> import quantour as qt
    >>> list(grid(qt.EllipticalQuantile(), constraints=["c2", "c4"], solver=["scs"]))
    ['constraints=c2, solver=scs', 'constraints=c4, solver=scs']
    """
    estimator = models.check_model(estimator)
    for key, values in settings.items():
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise ValueError(f"{key} must be a list of the values to try; got {values!r}.")
    methods: dict[str, Any] = {}
    for values in itertools.product(*settings.values()):
        chosen = dict(zip(settings, values, strict=True))
        name = ", ".join(f"{key}={_describe(value)}" for key, value in chosen.items())
        name = name or type(estimator).__name__
        name = f"{name} ({len(methods) + 1})" if name in methods else name
        methods[name] = clone(estimator).set_params(**clone(chosen, safe=False))
    return methods


def _describe(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(_describe, value))
    return " ".join(str(value).split())


def _named(items: Any, argument: str) -> list[tuple[str, Any]]:
    if not isinstance(items, Mapping) or not items:
        raise ValueError(f"{argument} must be a dictionary by name, with at least one entry.")
    if len(set(map(str, items))) < len(items):
        raise ValueError(f"{argument} has names that read alike: {list(items)}.")
    return [(str(name), item) for name, item in items.items()]


def _as_dataset(data: Any) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, tuple | list) and len(data) == 2:
        return Dataset(*data)
    if isinstance(data, tuple) and len(data) != 1:
        raise ValueError("give (X, Y), or qt.datasets.Dataset(X, Y, sample_weight=, groups=).")
    return Dataset(None, data[0] if isinstance(data, tuple) else data)


def _read(data: Dataset, strict: bool) -> Rows:
    rows = Rows.read(data.X, data.Y, data.sample_weight, data.groups)
    if strict and rows.X is not None:
        Covariates.read(rows.X)
    return rows.positive().without_copies().grouped()


def _split(
    rows: Rows, split: str, n_splits: int, size: float | None, seed: int, every_label: bool
) -> Iterator[tuple[Mask, Mask]]:
    """Yield the training and test rows of each split."""
    if split != "forward":
        for index in range(n_splits):
            share = 0.25 if size is None else size
            test = hold_out(rows, share, "test_size", [seed, index], every_label=every_label)
            if not test.any():
                raise ValueError("there are too few rows or groups to hold any out.")
            yield ~test, test
        return
    n, time = len(rows), np.arange(len(rows))
    block = n // (n_splits + 1) if size is None else round(n * check_share(size, "test_size", n))
    if not 0 < block * n_splits < n:
        raise ValueError(
            f"{n} rows cannot give {n_splits} test blocks of {block} and rows to train on; "
            "change n_splits or test_size."
        )
    for start in range(n - block * n_splits, n, block):
        yield time < start, (start <= time) & (time < start + block)
