"""Laying out a study: every method on every split or replication of every data set."""

import itertools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from quantour.datasets import Dataset, Design, simulate
from quantour.holdout import models
from quantour.inputs.settings import check_choice, check_count, check_level, check_seed
from quantour.runtime.parallel import worker_count
from quantour.studies.columns import COLUMNS, STATISTICS, TRUTH_COLUMNS, is_entry
from quantour.studies.running import run_trials
from quantour.studies.sources import Replication, Split, splits, subsamples
from quantour.studies.study import Study
from quantour.studies.trial import Records, Trial

FIRST_DRAW = 256


def compare(
    methods: Mapping[Any, Any],
    datasets: Mapping[Any, Any],
    *,
    level: Any = None,
    n_splits: int = 5,
    split: str | None = None,
    test_size: float | None = None,
    n: int | Sequence[int] | None = None,
    replications: int | None = None,
    n_test: int | None = None,
    metrics: Mapping[str, Callable[[Any, Dataset], Any]] | None = None,
    n_jobs: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    random_state: Any = 0,
) -> Study:
    """Fit and measure every method on the same splits of data sets, or draws from designs.

    Methods run as given, so wrap them in `Conformal` if they are to reach the level. One that
    cannot run, or that fails, leaves rows with the reason.

    Parameters
    ----------
    methods : dict of estimators or pipelines, by name
    datasets : dict, by name
        Each is ``(X, Y)``, ``Y`` alone, or a `datasets.Dataset`, which may have weights and groups.
        A row that was copied counts once. A `datasets.Design`, or the name of one, is drawn
        afresh for each replication.
    level : float or list of floats, optional
        Replaces each method's own.
    split : "random", "grouped" or "forward", optional
        By default random, or forward if a method is online; that one learns from each test row.
        Random splits keep any groups whole; ``"grouped"`` insists that there are some.
        ``"forward"`` takes the rows to be in time order, and tests each block on all before it.
    test_size : float or int, optional
        The share or the number of rows (or groups) in each test set: by default a quarter, or
        1 / (n_splits + 1) going forward.
    n : int or list of ints, optional
        The number of training rows: by default a design's own, and all that a split leaves.
    replications, n_test : int, optional
        For designs: the independent samples of each size, 100, and the rows that test each, 2,000.
    metrics : dict of functions, by name
        Each takes the fitted model and the test `datasets.Dataset`, and returns a number, or one
        for each level. Less is better. An array or dictionary of errors, after any axis of levels,
        gives their length and a column for each; see `Study.errors`.
    n_jobs : int, optional
        Worker processes, as in joblib, whose active backend is used. Each fit gets one thread.
    cache : directory, optional
        Keeps each result as it arrives, and reuses it while data, settings and code stay the same.
    random_state : int
        Seeds the splits, the draws, and every method that has no seed.

    Examples
    --------
    >>> import quantour as qt
    >>> methods = qt.grid(qt.EllipticalQuantile(), constraints=["c2", "spherical"])
    >>> study = compare(methods, {"normal": qt.datasets.simulate("figure1", random_state=0)})
    >>> study.summary()[["method", "rank"]].values.tolist()
    [['constraints=c2', 1], ['constraints=spherical', 2]]
    """
    n_splits, seed = check_count(n_splits, "n_splits"), check_seed(random_state)
    level = None if level is None else check_level(level).tolist()
    worker_count(n_jobs)
    methods = {name: models.check_model(model) for name, model in _named(methods, "methods")}
    metrics, named = _check_metrics(metrics), _named(datasets, "datasets")
    simulated = any(isinstance(given, str | Design) for _, given in named)
    if not simulated and any(setting is not None for setting in (replications, n_test)):
        raise ValueError(
            "replications and n_test are for designs, such as {'normal': 'normal'}; "
            "given data are split as n_splits and test_size say."
        )
    sizes = [] if n is None else [check_count(size, "n") for size in np.ravel(n).tolist()]
    if n is not None and not sizes:
        raise ValueError("n must hold at least one sample size.")
    online = [name for name, model in methods.items() if models.is_online(model)]
    split = ("forward" if online else "random") if split is None else split
    check_choice(split, "split", ("random", "grouped", "forward"))
    if online and split != "forward":
        raise ValueError(f"The method {online[0]!r} is online, so it needs split='forward'.")
    labels, trials = [], []
    for dataset, given in named:
        sources: Sequence[Split | Replication]
        try:
            if isinstance(given, str | Design):
                sources = _replications(given, sizes, replications, n_test, seed)
            else:
                sources = splits(given, split, n_splits, test_size, seed, list(methods.values()))
                if sizes:
                    sources = list(subsamples(sources, sizes, split == "forward", seed))
        except ValueError as error:
            raise ValueError(f"In the data set {dataset!r}: {error}") from None
        seeds = np.random.SeedSequence(seed).generate_state(len(sources)) >> 1
        for (method, model), source in itertools.product(methods.items(), sources):
            labels.append({"dataset": dataset, "method": method} | source.labels())
            trials.append(Trial(model, source, level, int(seeds[source.index]), metrics))
    table = _tabulate(labels, trials, run_trials(trials, n_jobs, cache))
    unused = {"replication": not simulated, "n": not (simulated or sizes)}
    unused["n_unused"] = not table["n_unused"].any()
    return Study(table.drop(columns=[name for name in unused if unused[name]]))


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


def _check_metrics(metrics: Any) -> dict[str, Any]:
    named = {} if metrics is None or metrics == {} else dict(_named(metrics, "metrics"))
    for name, metric in named.items():
        if name in COLUMNS or name in STATISTICS:
            raise ValueError(f"A study has a column {name!r} already; rename that metric.")
        if is_entry(name):
            raise ValueError(f"Brackets mark the entries of an array; rename the metric {name!r}.")
        if not callable(metric):
            raise ValueError(f"The metric {name!r} must be a function of (model, test data).")
    return named


def _replications(
    given: str | Design, sizes: list[int], replications: int | None, n_test: int | None, seed: int
) -> list[Replication]:
    # A design that cannot be drawn from is the study's fault, and not each method's.
    design: Any = simulate(given, n=FIRST_DRAW, random_state=0).design
    count = check_count(100 if replications is None else replications, "replications")
    n_test = check_count(2000 if n_test is None else n_test, "n_test")
    runs = itertools.product(dict.fromkeys(sizes or [design.n]), range(count))
    return [Replication(design, size, n_test, seed, index) for size, index in runs]


def _tabulate(labels: list[dict[str, Any]], trials: list[Trial], results: list[Records]) -> Any:
    records = [label | row for label, found in zip(labels, results, strict=True) for row in found]
    columns = dict.fromkeys(itertools.chain(COLUMNS, trials[0].metrics, *records))
    table = pd.DataFrame(records, columns=list(columns))
    for reason in table["reason"][(table["status"] == "ok") & (table["reason"] != "")][:1]:
        warnings.warn(f"{reason} It is left blank there; see table['reason'].", stacklevel=3)
    if all(trial.source.design is None for trial in trials):
        table = table.drop(columns=list(TRUTH_COLUMNS))
    return table.astype({"replication": "Int64"}) if table["replication"].hasnans else table
