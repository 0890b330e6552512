"""An example plugin: weighted conformal prediction (Tibshirani, Barber, Candès and Ramdas 2019)."""

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False)
class CovariateShift(qt.CovariateCalibrator):
    """For new rows whose covariates have exp(tilt × column) times the calibration rows' density.

    Each score counts by that ratio. The query counts by its own, with an infinite score.
    """

    column: str | int = 0
    tilt: float = 0.0
    scores_: qt.Vector = qt.learnt()
    totals_: qt.Vector = qt.learnt()

    def ratios(self, X):
        return np.exp(self.tilt * X[self.column].astype(float))

    def fit(self, X, scores, weights):
        order = scores.argsort()
        totals = (weights * self.ratios(X))[order].cumsum()
        return attrs.evolve(self, scores_=np.append(scores[order], np.inf), totals_=totals)

    def thresholds_at(self, X, levels):
        return self.scores_[self.totals_.searchsorted(levels * (self.totals_[-1] + self.ratios(X)))]

    def guarantee(self, size, level):
        return f"at least {level:g} on average, for rows that are shifted as stated"

    def holds_rows_unasked(self):
        return self.totals_ is not None  # The ratios give back one column of the calibration rows.


@qt.hookimpl
def quantour_components():
    return {"covariate_shift": CovariateShift}
