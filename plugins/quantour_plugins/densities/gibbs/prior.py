"""The prior of the Gaussian mixture regression."""

import math
import numbers
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.gibbs.state import Hyperparameters

SLOPE_SPREAD = 0.03


def _positive(_: Any, field: Any, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{field.name} must be a positive, finite number; got {value!r}.")


_positive_or_none: Any = attrs.validators.optional(_positive)


def _plain(value: Any) -> Any:
    """Return an array as nested tuples, so that priors can be compared and hashed."""
    return tuple(map(_plain, value)) if np.ndim(value) else np.asarray(value).item()


def _positive_definite(_: Any, field: Any, value: Any) -> None:
    if not np.ndim(value):
        _positive_or_none(_, field, value)
        return
    matrix = qt.as_floats(value)
    symmetric = (
        matrix.ndim == 2 and matrix.shape == matrix.T.shape and np.allclose(matrix, matrix.T)
    )
    if not (symmetric and np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[0] > 0):
        raise ValueError(f"{field.name} must be a number or a positive definite matrix.")


@attrs.frozen(kw_only=True)
class MixturePrior(qt.Part):
    """The prior of `GibbsMixture`, for M components in K variables.

    It applies to columns with mean 0 and variance 1, so it does not depend on units. The K
    variables are the joint covariates, followed by the responses.

    Parameters
    ----------
    concentration_shape, concentration_rate : float
        a₁ and a₂: the weights are Dirichlet(ρ), with ρ_m ~ Gamma(a₁, rate a₂M). A small ρ empties
        the components that the data do not need.
    shrinkage_shape, shrinkage_rate : float
        b₁ and b₂: the intercepts are N(v₀, diag(R²λ)), with λ_k ~ Gamma(b₁, rate b₂).
    data_range : float, optional
        R. By default, each column's own range.
    center : float or (K,) array
    center_variance : float, optional
        v₀ ~ N(center, center_variance). By default it is flat, which takes no `center`.
    slope_variance : float
        The variance around 0 of the slopes, or of their common mean if they are pooled.
    slope_spread : float or None
        The components' slopes on a regressor differ from their common mean with a learnt variance,
        which is InverseGamma(1, slope_spread²). ``None`` makes them independent.
    degrees : float, optional
        s₀: the covariances are InverseWishart(s₀, S₀). By default K + 4.
    scale : float or (K, K) array, optional
        Fixes S₀, at scale·I for a number. By default S₀ is learnt, which lets a cluster be far
        tighter than the data: it is Wishart with mean `mean_scale`·I and `scale_degrees` degrees of
        freedom.
    mean_scale : float
    scale_degrees : float, optional
        By default K.

    Examples
    --------
    >>> import quantour as qt
    >>> sparser = qt.MixturePrior(concentration_rate=400)
    >>> qt.GibbsMixture(prior=sparser).prior.concentration_rate
    400
    """

    concentration_shape: float = attrs.field(default=10.0, validator=_positive)
    concentration_rate: float = attrs.field(default=40.0, validator=_positive)
    shrinkage_shape: float = attrs.field(default=0.5, validator=_positive)
    shrinkage_rate: float = attrs.field(default=0.5, validator=_positive)
    data_range: float | None = attrs.field(default=None, validator=_positive_or_none)
    center: Any = qt.added(0.0, converter=_plain)
    center_variance: float | None = attrs.field(default=None, validator=_positive_or_none)
    slope_variance: float = attrs.field(default=100.0, validator=_positive)
    slope_spread: float | None = attrs.field(default=SLOPE_SPREAD, validator=_positive_or_none)
    degrees: float | None = attrs.field(default=None, validator=_positive_or_none)
    scale: Any = attrs.field(default=None, converter=_plain, validator=_positive_definite)
    mean_scale: float = attrs.field(default=1.0, validator=_positive)
    scale_degrees: float | None = attrs.field(default=None, validator=_positive_or_none)

    def hyperparameters(self, ranges: qt.Vector) -> Hyperparameters:
        """Fill in what depends on the data, given the ranges of the K standardised columns."""
        size = len(ranges)
        for name in ("degrees", "scale_degrees"):
            if (getattr(self, name) or size) < size:
                raise ValueError(
                    f"The prior's {name} must be at least {size}, the number of responses and "
                    f"joint covariates; got {getattr(self, name)!r}."
                )
        center, scale = qt.as_floats(self.center), qt.as_floats(self.scale or self.mean_scale)
        if center.shape not in ((), (size,)) or scale.shape not in ((), (size, size)):
            raise ValueError(
                f"The prior's center and scale must be for {size} variables, the joint covariates "
                "and then the responses; set covariates='linear' or 'joint' to fix their number."
            )
        if not np.isfinite(center).all() or (center.any() and self.center_variance is None):
            raise ValueError("The prior's center must be finite, and needs a center_variance.")
        return Hyperparameters(
            concentration_shape=float(self.concentration_shape),
            concentration_rate=float(self.concentration_rate),
            shrinkage_shape=float(self.shrinkage_shape),
            shrinkage_rate=float(self.shrinkage_rate),
            ranges=np.full(size, self.data_range or ranges, dtype=float),
            center=np.full(size, center),
            center_precision=1 / float(self.center_variance or math.inf),
            slope_variance=float(self.slope_variance),
            slope_spread=float(self.slope_spread or 0),
            degrees=float(self.degrees or size + 4),
            scale=scale if scale.ndim else scale * np.eye(size),
            scale_degrees=0.0 if self.scale else float(self.scale_degrees or size),
        )


def resolve_prior(prior: str | MixturePrior, n_modelled: int, n_regressors: int) -> MixturePrior:
    """Return the prior that a name stands for."""
    if isinstance(prior, MixturePrior):
        return prior
    if prior == "paper":
        return MixturePrior(slope_spread=None, degrees=n_modelled + 2, scale=1.0)
    # Many regressors share what one may have, or each component would fit its own few rows.
    return MixturePrior(slope_spread=SLOPE_SPREAD / max(n_regressors, 1) ** 0.5)
