"""What the checks of all interfaces share."""

import contextlib
import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import attrs
import joblib
import numpy as np
from numpy.typing import ArrayLike

from quantour import registry
from quantour.arrays import Matrix
from quantour.inputs.query import ignore_extrapolation
from quantour.part import Part
from quantour.storage import load, save

N_ROWS = 400
P = TypeVar("P", bound=Part)


class BrokenPromise(AssertionError):
    """A part does not do what its interface says."""


@contextlib.contextmanager
def promise(part: Part, text: str) -> Iterator[None]:
    """Report any failure in the block as a breach of this promise."""
    try:
        with ignore_extrapolation():
            yield
    except BrokenPromise:
        raise
    except Exception as error:
        detail = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
        raise BrokenPromise(f"{type(part).__name__}: {text}. {detail}{error}".strip()) from error


def require(condition: ArrayLike, detail: str = "") -> None:
    """Fail unless the condition holds everywhere; unlike ``assert``, under ``python -O`` too."""
    if not np.all(condition):
        raise AssertionError(detail)


def require_shape(values: ArrayLike, shape: tuple[int, ...]) -> None:
    """Fail unless the values have this shape."""
    require(np.shape(values) == shape, f"Expected shape {shape}; got {np.shape(values)}.")


def require_close(
    actual: ArrayLike, expected: ArrayLike, rtol: float = 1e-6, atol: float = 1e-6
) -> None:
    """Fail unless the values have one shape and agree."""
    require_shape(actual, np.shape(expected))
    np.testing.assert_allclose(
        np.asarray(actual), np.asarray(expected), rtol, atol, equal_nan=False
    )


@contextlib.contextmanager
def unchanged(*values: object) -> Iterator[None]:
    """Fail if the block modifies any of these arrays or parts."""

    def snapshot() -> str:
        return joblib.hash([v.get_params() if isinstance(v, Part) else v for v in values])

    before = snapshot()
    yield
    require(snapshot() == before, "It modified its arguments or its settings.")


def check_copies(part: P, observe: Callable[[P], ArrayLike]) -> None:
    """Check that a part behaves alike after pickling and, if it is registered, after saving."""
    with promise(part, "it must survive pickling, as parallel work needs"):
        require_close(observe(pickle.loads(pickle.dumps(part))), observe(part), 0, 0)
    # A region may hold the wrapper that made it.
    fields = attrs.astuple(part, recurse=False) if part.kind == "region" else ()  # type: ignore[arg-type]
    classes = {type(value) for value in (part, *fields) if isinstance(value, Part)}
    if classes - {component.cls for component in registry.components()}:
        return
    with promise(part, "it must survive save and load"), tempfile.TemporaryDirectory() as folder:
        save(part, Path(folder, "part.qtr"), keep_rows=True)
        require_close(observe(load(Path(folder, "part.qtr"))), observe(part), 1e-12, 1e-12)


def example(n_covariates: int, n_outputs: int = 2, seed: int = 0) -> tuple[Matrix, Matrix]:
    """Return roughly standardised covariates, and correlated responses that depend on them."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (N_ROWS, n_covariates))
    noise = rng.normal(size=(N_ROWS, n_outputs))
    return X, 0.7 * noise + 0.3 * noise[:, :1] + 0.4 * X[:, :1].sum(axis=1, keepdims=True)
