"""Simulations whose true regions are known."""

import functools
from typing import Any

import numpy as np
from scipy import stats

from quantour.arrays import Matrix, Vector
from quantour.datasets.dataset import Dataset
from quantour.datasets.noises import Atom, Bent, Exponentiated, Mixture, Uniform
from quantour.datasets.truth import Design
from quantour.inputs.settings import check_choice, check_count, check_seed

DESIGNS = (
    *("figure1", "figure2", "figure3", "figure4", "figure5"),
    *("normal", "student", "lognormal", "heteroscedastic", "mixture"),
    *("bimodal", "banana"),
)


def simulate(design: str | Design, n: int | None = None, random_state: Any = None) -> Dataset:
    """Draw a data set from a known distribution.

    Parameters
    ----------
    design : str or Design
        ``"figure1"`` to ``"figure5"`` are those of Hlubinka and Šiman (2013). ``"normal"``,
        ``"student"``, ``"lognormal"``, ``"heteroscedastic"`` and ``"mixture"`` are those of
        Camehl, Fok and Gruber, with three responses. ``"bimodal"`` and ``"banana"`` have two.
    n : int, optional
        By default as in the source.

    Returns
    -------
    Dataset
        Its ``X`` is None, except in ``"figure5"`` and ``"heteroscedastic"``.

    Examples
    --------
    >>> data = simulate("figure5", n=500, random_state=0)
    >>> X, Y = data
    >>> print(data.design.true_region(X, level=0.5).contains(Y).mean().round(1))
    0.5
    """
    if not isinstance(design, Design):
        check_choice(design, "design", DESIGNS)
        design = _designs()[design]
    n = check_count(design.n if n is None else n, "n")
    return Dataset(*design.draw(n, np.random.default_rng(check_seed(random_state))), design=design)


@functools.cache
def _designs() -> dict[str, Design]:
    normal, student = stats.multivariate_normal, stats.multivariate_t
    mean, shape = np.full(3, 0.2), 0.25 + 0.15 * np.eye(3)
    three = [
        normal([2, 2, 2], shape),
        normal(np.zeros(3)),
        normal([-2, 0.5, 1], 0.5 + 0.2 * np.eye(3)),
    ]
    two = [normal([-2.5, -1.5], [[0.6, -0.3], [-0.3, 0.6]]), normal([2.5, 1.5], 0.5)]
    return {
        "figure1": Design(normal([0, 0], [1, 4])),
        "figure2": Design(normal([1, 1, 1], [[1, 0.5, 0], [0.5, 2, 0.5], [0, 0.5, 1]])),
        "figure3": Design(Mixture([Uniform([1, 2]), Atom([0.0, 2.0])], [138, 28]), 166),
        "figure4": Design(Mixture([Uniform([1, 0.1]), Uniform([0.1, 0.5])], [400, 1599]), 1999),
        "figure5": Design(normal([0, 0], 0.25), 100_000, _uniform, _parabola, _waves),
        "normal": Design(normal(mean, shape), 10_000),
        "student": Design(student(mean, shape, df=5), 10_000),
        "lognormal": Design(Exponentiated(normal(mean, shape)), 10_000),
        "heteroscedastic": Design(normal(cov=shape), 10_000, _gaussian, _constant, _exponential),
        "mixture": Design(Mixture(three, [1, 1, 1]), 10_000),
        "bimodal": Design(Mixture(two, [1, 1]), 2000),
        "banana": Design(Bent(normal([0, 0], [1, 0.16])), 2000),
    }


def _uniform(rng: np.random.Generator, n: int) -> Matrix:
    return rng.uniform(-2, 2, (n, 1))


def _gaussian(rng: np.random.Generator, n: int) -> Matrix:
    return rng.normal(size=(n, 1))


def _parabola(X: Matrix) -> Matrix:
    return np.hstack([X, X**2])


def _constant(X: Matrix) -> Matrix:
    return np.full((len(X), 3), 0.2)


def _waves(X: Matrix) -> Vector:
    return 1 + 3 * np.abs(np.sin(np.pi * X[:, 0] / 2))


def _exponential(X: Matrix) -> Vector:
    return np.exp(X[:, 0] / 2)
