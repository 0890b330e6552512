"""The promises of a calibrator."""

from typing import Any

import numpy as np

from quantour import registry
from quantour.calibration import Conformal
from quantour.interfaces.calibrator import Calibrator, CovariateCalibrator
from quantour.testing.promises import check_copies, example, promise, require, require_close

LEVELS = np.array([0.3, 0.5, 0.8, 0.9])


def check_calibrator(calibrator: Calibrator, X: Any = None) -> None:
    """Check a rule's guarantee for exchangeable rows, and that its centiles match its regions.

    A rule that reads covariates answers for its own guarantee. If it needs certain names or units,
    give a table `X` of some hundreds of rows.

    Examples
    --------
    >>> import quantour as qt
    >>> check_calibrator(qt.calibration.Tolerance(0.9))
    """
    with promise(calibrator, "it must cover the level on average, and not much more"):
        for size in () if isinstance(calibrator, CovariateCalibrator) else (200, 1001):
            # The k-th smallest of n uniform scores covers k / (n + 1) on average.
            counts = np.arange(1.0, size + 1)
            coverage = calibrator.thresholds(counts / (size + 1), counts, LEVELS)
            found = f"With {size} scores it covers {coverage.round(4)} at the levels {LEVELS}."
            require((coverage >= LEVELS) & (coverage < LEVELS + 2 / np.sqrt(size)), found)
    X = example(1)[0] if X is None else X
    Y, new = np.random.default_rng(1).normal(size=(2, len(X), 2))
    density = registry.create("estimator", "superlevel").set_params(density="em")
    with promise(calibrator, "it must serve Conformal, with nested regions"):
        model = Conformal(density, level=LEVELS, calibration_size=0.5, calibrator=calibrator)
        inside = model.fit(X, Y).predict_region(X).contains(new)
        require((inside[:-1] <= inside[1:]).all() and inside[0].sum() < inside[-1].sum())
    with promise(calibrator, "a row's threshold must not depend on the other query rows"):
        require_close(
            model.predict_region(X[:9]).margin(new[:9]), model.predict_region(X).margin(new)[:, :9]
        )
    with promise(calibrator, "a row must be inside at just the levels from its centile up"):
        require(inside == (model.centile(X, new) <= LEVELS[:, None] + 1e-13))
    check_copies(model.calibrator_, lambda rule: model.with_state(calibrator_=rule).centile(X, new))
