"""A Gaussian process for one response, which predicts from a query's neighbours alone."""

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.stacked.neighbours.time_axis import TimeAxis

STEPS, BATCH, RATE = (60, 200), 48, 0.2
# The mean squared distance between two rows, in each of the usual terms, starts at twice this.
FIRST_RATES = (1.0, 4.0)
FIRST_VARIANCE = 0.3


@attrs.frozen(eq=False)
class Kriging(qt.Part):
    """A covariance that is a sum of terms, each a function of its own weighted distance r.

    The second term is rough, e⁻ʳ, and the others are smooth, (1 + r) e⁻ʳ.

    Attributes
    ----------
    rates : (terms, d) array
        r² is the sum of these times the squared gaps.
    variances : (terms + 2,) array
        Of each term, of a constant, and of the noise.
    """

    rates: qt.Matrix
    variances: qt.Vector
    state_shapes = "rates: terms d finite, variances: terms+2 finite"

    @classmethod
    def learn(
        cls,
        points: qt.Matrix,
        examples: tuple[qt.Indices, qt.Indices],
        time_axis: TimeAxis | None,
        task: tuple[qt.Vector, np.random.Generator],
    ) -> "Kriging":
        """Choose the covariance under which rows are best predicted by their neighbours.

        `examples` holds some rows and their candidates, and `task` every row's value. Adam climbs
        the log parameters, each with a standard normal prior about its start.
        """
        (rows, candidates), (values, rng), d = examples, task, points.shape[1]
        sizes = np.array([*FIRST_RATES, *FIRST_RATES[: time_axis is not None]])
        rates = sizes[:, None] / max(d, 1) * np.exp(0.3 * rng.standard_normal((len(sizes), d)))
        if time_axis is not None:
            rates[-1, time_axis.column] = time_axis.gap**-2
        start = np.log(np.r_[rates.ravel(), np.full(len(sizes) + 2, FIRST_VARIANCE)])

        def at(logs: qt.Vector) -> "Kriging":
            return cls(np.exp(logs[: rates.size]).reshape(rates.shape), np.exp(logs[rates.size :]))

        logs, first, second = start, 0 * start, 0 * start
        steps = int(np.clip(len(rows) // 4, *STEPS))
        for step, batch in enumerate(rng.integers(len(rows), size=(steps, BATCH)), 1):
            own = rows[batch]
            slope = at(logs).predict(points[own], points, values, candidates[batch], values[own])[2]
            slope = slope * np.exp(logs) / BATCH - (logs - start) / len(values)
            shares = qt.adam.share(0.8, step), qt.adam.share(0.95, step)
            direction, first, second = qt.adam.update(slope, first, second, shares, 1e-3)
            logs = logs + RATE * min(1, 2 * (1 - step / steps) + 0.02) * direction
        return at(logs)

    def predict(
        self,
        queries: qt.Matrix,
        points: qt.Matrix,
        values: qt.Vector,
        candidates: qt.Indices,
        truths: qt.Vector | None = None,
    ) -> tuple[qt.Matrix, qt.Matrix, qt.Vector]:
        """Return the `moments`, `influence` and `gradient` that the kernel describes."""
        from quantour_plugins.densities.stacked.neighbours.kriging_kernel import krige

        size, truths = (
            self.rates.size + len(self.variances),
            np.empty(0) if truths is None else truths,
        )
        out = np.empty((len(queries), 3)), np.zeros(candidates.shape), np.zeros(size)
        krige(queries, points, values, candidates, self.rates, self.variances, truths, *out)
        return out
