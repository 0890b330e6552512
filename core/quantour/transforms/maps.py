"""Increasing maps of one column onto the whole line."""

from typing import ClassVar

import numpy as np

from quantour.arrays import Array, Vector

# Exponentials are cut off here, so that a wild query gives a huge number and not an infinity.
LARGEST_EXPONENT = 600


def _exp(z: Array) -> Array:
    return np.exp(z.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))


class Identity:
    """Leaves a column as it is. Every map acts on u = (y − location) / scale, and has a shape."""

    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def learn(self, column: Vector) -> tuple[float, float, float]:
        """Return the location, scale and shape."""
        return 0.0, 1.0, 0.0

    def forward(self, u: Array, shape: float) -> Array:
        return u

    def inverse(self, z: Array, shape: float) -> Array:
        return z

    def log_stretch(self, z: Array, shape: float) -> Array | float:
        """Return log du/dz."""
        return 0.0


class Log(Identity):
    """log y."""

    support = (0.0, np.inf)

    def forward(self, u: Array, shape: float) -> Array:
        return np.log(u.clip(0))

    def inverse(self, z: Array, shape: float) -> Array:
        return _exp(z)

    def log_stretch(self, z: Array, shape: float) -> Array:
        return z


class Log1p(Log):
    """log(1 + y)."""

    support = (-1.0, np.inf)

    def learn(self, column: Vector) -> tuple[float, float, float]:
        return -1.0, 1.0, 0.0


class Logit(Identity):
    """log(y / (1 − y)), for shares."""

    support = (0.0, 1.0)

    def forward(self, u: Array, shape: float) -> Array:
        return np.log(u.clip(0)) - np.log1p(-u.clip(max=1))

    def inverse(self, z: Array, shape: float) -> Array:
        return 1 / (1 + _exp(-z))

    def log_stretch(self, z: Array, shape: float) -> Array:
        return z - 2 * np.logaddexp(0, z)


class Asinh(Identity):
    """asinh u: linear near the location, and like a logarithm on both sides of it."""

    def learn(self, column: Vector) -> tuple[float, float, float]:
        """Make the column as normal as can be, by likelihood on ever finer grids."""
        values = np.sort(column)[np.linspace(0, len(column) - 1, min(len(column), 500)).astype(int)]
        lower, middle, upper = np.quantile(values, [0.25, 0.5, 0.75])
        unit = upper - lower or float(column.std())
        values = (values - middle) / unit
        best, steps = np.array([0.0, -1.5]), np.array([0.5, 1.0])
        offsets = np.stack(np.meshgrid(range(-4, 5), range(-4, 5)), axis=-1).reshape(-1, 2)
        for _ in range(5):
            trials = (best + steps * offsets).clip([-5, -5.5], [5, 3])
            u = (values - trials[:, :1]) / np.exp(trials[:, 1:])
            loss = np.log(np.arcsinh(u).std(axis=1)) + np.log1p(u**2).mean(axis=1) / 2
            best, steps = trials[(loss + trials[:, 1]).argmin()], steps / 2.5
        return middle + unit * best[0], unit * np.exp(best[1]), 0.0

    def forward(self, u: Array, shape: float) -> Array:
        return np.arcsinh(u)

    def inverse(self, z: Array, shape: float) -> Array:
        return np.sinh(z.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))

    def log_stretch(self, z: Array, shape: float) -> Array:
        size = np.abs(z)
        return size + np.log(0.5 + 0.5 * np.exp(-2 * size))


class YeoJohnson(Identity):
    """The Yeo-Johnson map of the standardised column, with a power between 0 and 2."""

    def learn(self, column: Vector) -> tuple[float, float, float]:
        location, scale = float(np.median(column)), float(column.std())

        def loss(shape: float) -> float:
            z = self.forward((column - location) / scale, shape)
            return float(np.log(z.std()) + self.log_stretch(z, shape).mean())

        return location, scale, min(np.linspace(0.02, 1.98, 50), key=loss)

    def forward(self, u: Array, shape: float) -> Array:
        power = np.where(u >= 0, shape, 2 - shape)
        return np.sign(u) * np.expm1(power * np.log1p(np.abs(u))) / power

    def inverse(self, z: Array, shape: float) -> Array:
        power = np.where(z >= 0, shape, 2 - shape)
        return np.sign(z) * (_exp(np.log1p(power * np.abs(z)) / power) - 1)

    def log_stretch(self, z: Array, shape: float) -> Array:
        power = np.where(z >= 0, shape, 2 - shape)
        return (1 / power - 1) * np.log1p(power * np.abs(z))


class Straightened(Identity):
    """A map that goes on along its tangents, where its results are below `low` or above `high`."""

    def __init__(self, rule: Identity, low: float, high: float) -> None:
        self.rule, self.low, self.high = rule, low, high

    def forward(self, u: Array, shape: float) -> Array:
        inner = u.clip(*self.rule.inverse(np.array([self.low, self.high]), shape))
        z = self.rule.forward(inner, shape)
        return z + (u - inner) * self._slopes(u < inner, -1, shape)

    def inverse(self, z: Array, shape: float) -> Array:
        inner = z.clip(self.low, self.high)
        return self.rule.inverse(inner, shape) + (z - inner) * self._slopes(z < inner, 1, shape)

    def log_stretch(self, z: Array, shape: float) -> Array | float:
        return self.rule.log_stretch(z.clip(self.low, self.high), shape)

    def _slopes(self, below: np.ndarray, power: int, shape: float) -> Array:
        low, high = np.exp(
            power * self.rule.log_stretch(np.array([self.low, self.high]), shape) * np.ones(2)
        )
        return np.where(below, low, high)


MAPS = {
    "none": Identity(),
    "log": Log(),
    "log1p": Log1p(),
    "logit": Logit(),
    "asinh": Asinh(),
    "yeo-johnson": YeoJohnson(),
}
