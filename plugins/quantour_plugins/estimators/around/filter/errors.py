"""A multivariate t for the next errors, whose bias, scale and shape follow the recent ones.

The bias and the log scale are linear in summaries of the past, with coefficients that all responses
share. The shape is an average of covariances that forget at several rates, whole and banded. All
coefficients and weights climb the likelihood as outcomes arrive, so there is nothing to tune.
"""

import functools
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import MixtureDensity, RowStudents, banded, fit_tails
from quantour_plugins.estimators.around.filter.recursions import PENALTIES, Newton, Ridge

# The degrees of freedom of the likelihood that is climbed.
FREEDOM = 20.0
# The weights of the newest row in the running means, and in the covariances.
RATES = np.array([1, 0.3, 0.1, 0.02])[:, None]
SHAPE_RATES = np.array([0.002, 0.015, 0.08])[:, None, None]
BAND, WEIGHT_RATE = 2, 0.05
# An error counts as at most this many standard deviations, and its log size as this far off.
MOST_ERROR, MOST_SURPRISE = 5.0, 3.0
# Errors count as blurred by this share of their size at the fit, so that no scale can vanish; and
# they are followed until they are this many e-folds larger.
NUGGET, MOST_LOG_SCALE = 1e-4, 20.0
# An exact hit, as on a dry day, is blurred by far more. A run of them would shrink the scale to
# nothing, and the threshold that then held the first rain would be vast for all that followed.
HIT_NUGGET = 0.5
TRIM, LEAST_SIZE = 0.2, 0.1
TAIL_ROWS = 250
N_BIASES, N_SCALES = 2 * (2 * len(RATES) + len(PENALTIES) + 1), 3 * len(RATES) + 11


@attrs.frozen(eq=False)
class Forecast(qt.Part):
    """The distribution that was issued for a row, and the features that it was made from.

    The outcome is ``prediction + unit * e``, and e is ``bias + scale * t``, for a t of this shape.
    """

    prediction: qt.Vector
    unit: qt.Vector
    bias: qt.Vector
    scale: qt.Vector
    shape: qt.Matrix
    precision: qt.Matrix
    candidates: qt.Array
    log_size: float
    regressors: qt.Vector
    biases: qt.Matrix
    log_scales: qt.Matrix
    state_shapes = (
        "prediction: m, unit: m, bias: m, scale: m, shape: m m, precision: m m, regressors: _, "
        f"candidates: {2 * len(SHAPE_RATES)} m m, biases: {N_BIASES} m, log_scales: {N_SCALES} m"
    )

    @property
    def center(self) -> qt.Vector:
        """The expected outcome."""
        return self.prediction + self.unit * self.bias

    @property
    def widths(self) -> qt.Vector:
        """The proportions of a band: the standard deviations, drawn a little towards each other.

        A band of least mean width misses more often where it is widest.
        """
        logs = np.log(self.unit * self.scale * np.sqrt(self.shape.diagonal()))
        return np.exp(logs - _clip(TRIM * (logs - logs.sum() / len(logs)), TRIM))


@attrs.frozen(eq=False, slots=False)
class ErrorFilter(MixtureDensity):
    """The density of the next outcome. Its rows are covariates, m predictions and m spreads.

    Attributes
    ----------
    size : (m,) array
        The typical errors at the fit, in which the rest is measured.
    origin, reach : (m,) arrays
        The mean and the standard deviation of the predictions at the fit.
    recent : (4, rates, m) array
        Running means of the errors, the predictions, the squared residuals and their log size.
    ridge : Ridge
        Regresses the errors, and their log sizes, on the row and on the last row.
    bias, log_scale : Newton
    covariances : (rates, m, m) array
        Of the residuals over their scales.
    weights : (2 rates,) array
        Those of the covariances, and of their banded forms.
    forms : array
        The latest squared Mahalanobis distances, which give the tails.
    """

    kind = "value"

    size: qt.Vector
    origin: qt.Vector
    reach: qt.Vector
    recent: qt.Array
    ridge: Ridge
    bias: Newton
    log_scale: Newton
    covariances: qt.Array
    weights: qt.Vector
    forms: qt.Vector
    state_shapes = (
        f"size: m, origin: m, reach: m, recent: 4 {len(RATES)} m, ridge: q=m+m, bias: k={N_BIASES},"
        f" log_scale: k={N_SCALES}, covariances: R m m, weights: R+R, forms: _"
    )

    @classmethod
    def start(cls, X: qt.Matrix, Y: qt.Matrix) -> Self:
        """Return a filter that knows the units of these rows, and has learnt from none."""
        m, k = Y.shape[1], 2 * len(SHAPE_RATES)
        predictions, spreads = np.hsplit(X[:, -2 * m :], 2)
        errors = np.abs(Y - predictions) / np.where(spreads > 0, spreads, 1)
        usual = np.quantile(errors, 0.68, axis=0)
        size = np.where(usual > 0, usual, errors.mean(axis=0))
        # A step that was seldom wrong, such as an hour near dawn, may be so in another season.
        size = np.where(usual > 0, size, size.clip(LEAST_SIZE * np.median(size[size > 0])))
        origin, reach = predictions.mean(axis=0), predictions.std(axis=0)
        reach = np.where(reach > 1e-9 * size, reach, size)
        recent = np.zeros((4, len(RATES), m))
        recent[1], recent[2] = predictions[0], 1
        learners = Ridge.start(X.shape[1], 2 * m), Newton.start(N_BIASES, 100.0)
        shapes = np.tile(np.eye(m), (len(SHAPE_RATES), 1, 1)), np.full(k, 1 / k)
        log_scale = Newton.start(N_SCALES, 50.0)
        return cls(size, origin, reach, recent, *learners, log_scale, *shapes, np.full(1, 1.0 * m))

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self

    def components(self, X: qt.Matrix) -> Any:
        forecasts, (freedom, factor) = [self.forecast(row) for row in X], self._tails
        centers, scales = np.array([(f.center, f.unit * f.scale) for f in forecasts]).swapaxes(0, 1)
        return RowStudents(centers, factor * scales, self._shapes[1], freedom)

    def summary(self) -> str:
        return f"a t with {self._tails[0]:.0f} degrees of freedom, after {self.ridge.n_rows} rows"

    def forecast(self, row: qt.Vector) -> Forecast:
        """Return the distribution of one row's outcome."""
        m, p, mean = len(self.size), len(row), self.ridge.mean
        covariates, prediction, spread = row[: -2 * m], row[-2 * m : -m], row[-m:]
        errors, predictions, squares, log_sizes = self.recent
        unit, usual = self.size * np.where(spread > 0, spread, 1), np.sqrt(squares[-1])
        last = (predictions[0] - self.origin) / self.reach
        regressors = _clip(np.concatenate([covariates, errors[0], last]) - mean[:p], 10)
        fitted = regressors @ self.ridge.slopes
        changes = _clip((prediction - predictions) / unit, 50 * usual)
        biases = np.concatenate([errors, changes, fitted[:, :m], mean[None, p : p + m]])
        smooth = biases @ _smoother(m)
        biases = np.concatenate([smooth, biases - smooth])
        bias = self.bias.coefficients @ biases

        candidates, shape, precision = self._shapes
        height = np.arcsinh((prediction - predictions[-1]) / self.reach)
        jump = np.log(0.5 + np.abs(changes[0] + bias - errors[0]) / usual)
        own = np.log(squares + 0.05 * squares[-1]) / 2 - log_sizes[-1]
        # Errors are often in proportion to the prediction.
        floor = unit * usual
        growth = _clip(np.log((np.abs(prediction) + floor) / (np.abs(predictions[-1]) + floor)), 5)
        own = np.concatenate(
            [own, [height, np.abs(height), growth, jump, _clip(fitted[-1, m:], 3)]]
        )
        novelty = changes[1] / usual
        novelty = np.log(1 + novelty @ precision @ novelty / m) / 2
        shared = [own.sum(axis=1) / m, log_sizes[:-1, 0] - log_sizes[-1, 0], [novelty, 1]]
        log_scales = np.concatenate([own, np.concatenate(shared)[:, None].repeat(m, axis=1)])
        features = candidates, float(log_sizes[-1, 0]), regressors + mean[:p], biases, log_scales
        scale = self._scale(log_sizes[-1, 0], log_scales)
        return Forecast(prediction, unit, bias, scale, shape, precision, *features)

    def learn(self, issued: Forecast, outcome: qt.Vector) -> Self:
        """Return the filter after a row's outcome, which may have gaps."""
        m, shape, precision = len(outcome), issued.shape, issued.precision
        # The coefficients have moved since a delayed forecast was issued.
        bias = self.bias.coefficients @ issued.biases
        scale = self._scale(issued.log_size, issued.log_scales)
        seen, deviation = ~np.isnan(outcome), np.sqrt(shape.diagonal())
        x = _clip(((outcome - issued.prediction) / issued.unit - bias) / scale, 1e50)
        unknown, k = np.zeros((m, m)), seen.sum()
        if k < m:
            # As in EM, a gap gets its conditional mean and variance.
            gaps = np.ix_(~seen, ~seen)
            unknown[gaps], x[~seen] = np.linalg.inv(precision[gaps]), 0
            x -= unknown @ precision @ x
        nugget = np.where(outcome == issued.prediction, HIT_NUGGET, NUGGET)
        noise = np.square(nugget / scale)
        parts = x * (precision @ x) + noise * precision.diagonal()
        form = parts.sum()
        weight = (FREEDOM + k) / (FREEDOM + form)
        square = weight * (x[:, None] * x + np.diag(noise)) + unknown
        square += 1e-9 * np.diag(square.diagonal() + shape.diagonal())

        gradient = precision @ square @ precision - precision
        slopes = issued.candidates.reshape(-1, m * m) @ gradient.ravel()
        weights = self.weights * np.exp(_clip(WEIGHT_RATE * slopes / m**0.5, 0.5))
        rates = np.maximum(SHAPE_RATES, 1 / (self.ridge.n_rows + 4))

        # A little weight on each response alone keeps the bias right for bands too.
        biases, logs = issued.biases / scale, issued.log_scales
        pulls = weight * biases @ (0.8 * precision + np.diag(0.2 / shape.diagonal()))
        totals, information = logs.sum(axis=1), logs @ (precision * shape) @ logs.T + logs @ logs.T
        information -= 2 / (FREEDOM + m + 2) * totals[:, None] * totals

        residual = scale * _clip(x, MOST_ERROR * deviation)
        surprise = _clip(np.log(form / k + 0.01) / 2, MOST_SURPRISE)
        log_size = min(np.log(scale).sum() / m + surprise, MOST_LOG_SCALE)
        squares = residual**2 + scale**2 * unknown.diagonal() + nugget**2
        newest = np.array([bias + residual, issued.prediction, squares, np.full(m, log_size)])
        targets = [issued.regressors, newest[0], np.log(0.1 + squares / self.recent[2, -1]) / 2]
        variance = np.square(scale * deviation).sum() / m
        return type(self)(
            self.size,
            self.origin,
            self.reach,
            self.recent + RATES * (newest[:, None] - self.recent),
            self.ridge.step(np.concatenate(targets), (weight / variance) ** 0.5),
            self.bias.step(pulls @ x, pulls @ biases.T),
            self.log_scale.step(logs @ (weight * parts - seen), information),
            self.covariances + rates * (square - self.covariances),
            0.999 * weights / weights.sum() + 0.001 / len(weights),
            np.append(self.forms[1 - TAIL_ROWS :], form * m / k),
        )

    def _scale(self, log_size: float, log_scales: qt.Matrix) -> qt.Vector:
        return np.exp(log_size + _clip(self.log_scale.coefficients @ log_scales, 10))

    @functools.cached_property
    def _shapes(self) -> tuple[qt.Array, qt.Matrix, qt.Matrix]:
        """The candidates, their average and its inverse, in the unit that makes its volume 1."""
        from scipy.linalg.lapack import dtrtri

        m = len(self.size)
        candidates = np.concatenate([self.covariances, banded(self.covariances, BAND)])
        shape = (self.weights @ candidates.reshape(-1, m * m)).reshape(m, m)
        whitener = dtrtri(np.linalg.cholesky(shape), lower=True)[0]
        unit = np.exp(-2 * np.log(whitener.diagonal()).sum() / m)
        return candidates / unit, shape / unit, whitener.T @ whitener * unit

    @functools.cached_property
    def _tails(self) -> tuple[float, float]:
        return fit_tails(self.forms, len(self.size))


def _clip(values: Any, most: Any) -> Any:
    """Do as ``np.clip`` does, several times as fast on short arrays."""
    return np.minimum(np.maximum(values, -most), most)


@functools.lru_cache(maxsize=4)
def _smoother(m: int) -> qt.Matrix:
    """Return the matrix whose columns average each response with its neighbours."""
    kernel = np.exp(-np.square(np.subtract.outer(range(m), range(m))) / 2)
    return kernel / kernel.sum(axis=0)
