"""A small neural network whose outputs are the parameters of a Gaussian mixture."""

import math
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import RowMixtures

# Limits on the logarithm of a component's precision, where the residuals have unit spread.
LEAST_LOG_PRECISION, MOST_LOG_PRECISION = -2.5, 6.0
# The compiled product takes columns this many at a time.
LANES = 16
SCORED_AT_ONCE = 128


@attrs.frozen(eq=False)
class Perceptron(qt.Part):
    """Turns d features, of which the first is 1, into `run` Gaussian components in m dimensions.

    A component is a logit, a shift μ, log precisions s, and the lower part of a unit triangular
    matrix T. Then eˢ T (y − μ) is standard normal; or eˢ T y − μ is, if shifts are `relative`,
    which lets a narrow component keep its place while the network learns.

    Attributes
    ----------
    hidden : (d + (depth − 1) w, w) float32 array
        The hidden layers, one below the other.
    last : (w + d, outputs) float32 array
        Reads the last hidden layer, and then the features themselves.
    """

    hidden: qt.Matrix
    last: qt.Matrix
    m: int
    run: int
    relative: bool
    log_precision_limits: tuple[float, float] = (LEAST_LOG_PRECISION, MOST_LOG_PRECISION)
    state_version = 2
    state_shapes = "hidden: d+16*u*more 16*u packed, last: 16*u+d 16*v packed, m: m"

    @classmethod
    def start(
        cls,
        shape: tuple[int, int, int],
        m: int,
        run: int,
        relative: bool,
        rng: np.random.Generator,
        silent: int = 0,
    ) -> Self:
        """Return a network of `shape` (d, w, depth), with random hidden layers and outputs of 0.

        The last `silent` features start without any effect.
        """
        d, w, depth = shape
        w, outputs = (LANES * math.ceil(size / LANES) for size in (w, run * _n_parameters(m)))
        sizes = [d - silent, *[w] * (depth - 1)]
        layers = [rng.standard_normal((size, w)) / np.sqrt(size) for size in sizes]
        layers.insert(1, np.zeros((silent, w)))
        last = np.zeros((w + d, outputs), np.float32)
        return cls(np.vstack(layers, dtype=np.float32), last, m, run, relative)

    def skip_weights(self, feature: int) -> tuple[qt.Matrix, qt.Matrix, qt.Matrix, qt.Matrix]:
        """Return views of what a feature adds to each component's logit, μ, s and T."""
        row = self.last[self.hidden.shape[1] + feature, : self.run * _n_parameters(self.m)]
        return _split(row.reshape(self.run, -1), self.m)

    def scatter_components(self, targets: qt.Matrix) -> None:
        """Start the components near (run, m) targets. If they started alike, they would stay so."""
        _, shifts, log_precisions, _ = self.skip_weights(0)
        shifts[:] = 0.5 * targets.clip(-2, 2)
        log_precisions[:] = np.linspace(0.6, -0.3, self.run)[:, None]

    def plain_pass(self, features: qt.Matrix) -> tuple[qt.Matrix, qt.Array]:
        """Map (d, k) features to what the last layer reads, and (run, parameters, k) components.

        It compiles nothing, and in double precision no row's answer depends on the others.
        """
        units, w = features, self.hidden.shape[1]
        for layer in np.split(self.hidden, range(len(features), len(self.hidden), w)):
            x = layer[:, 1:].T.astype(float) @ units
            squares = x * x
            units = np.vstack([features[:1], 0.5 * (x + squares / np.sqrt(squares + 2))])
        units, size = np.vstack([units, features]), _n_parameters(self.m)
        outputs = self.last[:, : self.run * size].T.astype(float) @ units
        return units, outputs.reshape(self.run, size, -1)

    def space(self, rows: int) -> tuple[qt.Matrix, qt.Array, qt.Array, qt.Matrix]:
        """Return room for the inputs, units, slopes and outputs of a pass."""
        w, aligned = self.hidden.shape[1], qt.kernels.aligned_zeros
        d = len(self.last) - w
        units, slopes = aligned(2, 1 + (len(self.hidden) - d) // w, rows, w)
        return aligned(rows, d), units, slopes, aligned(rows, self.last.shape[1])

    def components(self, features: qt.Array) -> qt.Array:
        """Map (k, slots, d) features to (k, slots × run, parameters) components."""
        from quantour_plugins.densities.stacked.network.layer_kernels import forward

        size = _n_parameters(self.m)
        inputs, *space = self.space(features.shape[0] * features.shape[1])
        inputs[:] = features.reshape(inputs.shape)
        forward(self.hidden, self.last, inputs, *space)
        outputs = space[-1][:, : self.run * size]
        return outputs.astype(float).reshape(len(features), features.shape[1] * self.run, size)

    def mixtures(self, components: qt.Array, anchors: qt.Array, root: qt.Matrix) -> RowMixtures:
        """Read components as mixtures of ``anchors + root @ y``."""
        logits, shifts, log_precisions, triangle = _split(components, self.m)
        # Forward substitution inverts eˢ T. The small axes come first, so that loops are long.
        scales = np.exp(-np.moveaxis(log_precisions, 2, 0).clip(*self.log_precision_limits))
        factors, triangle = np.zeros((self.m, *scales.shape)), np.moveaxis(triangle, 2, 0)
        for a in range(self.m):
            for b in range(a):
                factors[a, : b + 1] -= triangle[a * (a - 1) // 2 + b] * factors[b, : b + 1]
            factors[a, a] = scales[a]
        factors = np.einsum("ab,bjkc->ajkc", root, factors)
        shifts = np.moveaxis(shifts, 2, 0).copy()
        moves = np.einsum("ab...,b...->a...", factors if self.relative else root, shifts)
        covariances = np.einsum("ajkc,bjkc->abkc", factors, factors).transpose(2, 3, 0, 1)
        return RowMixtures.from_logs(
            logits[..., 0], anchors + moves.transpose(1, 2, 0), covariances
        )

    def score(self, features: qt.Array, targets: qt.Array) -> qt.Vector:
        """Return the log likelihood of each of k rows, whose targets are (k, slots, m) float32."""
        from quantour_plugins.densities.stacked.network.descent_kernel import descend

        n, slots, _ = targets.shape
        size = min(n, max(1, SCORED_AT_ONCE // slots))
        batches = np.arange(-(-n // size) * size).reshape(-1, size) % n
        layers, examples = (self.hidden[None], self.last[None]), (features, targets, np.empty(0))
        scores, form = np.empty(batches.shape), (self.run, self.relative, self.space(size * slots))
        descend(layers, examples, batches, np.empty(0), 0, 0.0, *form, scores)
        return scores.ravel()[:n]

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"log_precision_limits": (-2.5, 6.0)}


def _n_parameters(m: int) -> int:
    return 1 + m + m * (m + 1) // 2


def _split(values: qt.Array, m: int) -> tuple[qt.Array, qt.Array, qt.Array, qt.Array]:
    shifts, log_precisions = values[..., 1 : 1 + m], values[..., 1 + m : 1 + 2 * m]
    return values[..., :1], shifts, log_precisions, values[..., 1 + 2 * m :]
