"""Quantile regions as superlevel sets of a conditional density."""

import functools
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import FEW_RESPONSES, has_many_responses
from quantour.predictive import Limits, Predictive
from quantour.transforms import Transform, read_maps, require_support
from quantour_plugins.estimators.superlevel.distribution import DensityDistribution, Steps
from quantour_plugins.estimators.superlevel.latent import fit_density
from quantour_plugins.estimators.superlevel.own_scale import StandardisedDensity
from quantour_plugins.estimators.superlevel.preparation import (
    covariate_names,
    design_effect,
    prepare,
)
from quantour_plugins.estimators.superlevel.support import read_support
from quantour_plugins.estimators.superlevel.thresholds import GlobalThresholds

MOST_RESPONSES, FEWEST_WIDE_ROWS = 200, 30


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class SuperlevelQuantile(qt.DensityEstimator):
    """The smallest set of outcomes with a given probability: {y: f(y | x) ≥ t}.

    Regions follow the density, in any number of pieces, and are nested. One fit serves every
    level, every subset of the responses, and every response given the others.

    Parameters
    ----------
    level : float or list of floats
    select_covariates : bool
        Whether to choose among the covariates if they are too many for the rows.
    density : str or Density
        "gibbs", "em", "kde", "stacked", "additive", "linear", or any other. With many responses,
        up to 200, the name "gibbs" and the stack stand for a `ShrunkenStudent`, without "auto"
        transforms.
    level_set : {"auto", "global", "grid", "even_grid"}
        Thresholds from draws, or the densest cells of a grid with `n_grid` cells along each axis.
        "global" gives all rows one threshold: the least mean volume, at the price of even coverage.
        An even grid's lines are equally spaced, as those of Camehl, Fok and Gruber are.
    transform, covariate_transform : str, None, list or dict
        "auto", None, "log", "log1p", "logit", "asinh" or "yeo-johnson", for all columns or for
        each. They only help the fit: all results are in the user's units.
    support : "auto", None or dict
        The values that are possible, which regions, quantiles and draws keep to. "auto" learns
        that a response is never negative, is cut off at 1 or 100 as a share is, or piles up at a
        floor or a ceiling. ``{"share": (0, 1), "dose": (0, None)}`` states some, and learns the
        others.
    point_masses : bool
        Whether a value that many rows share, amid continuous ones, keeps its probability.
    random_state, n_jobs
        Also handed to a density that is given by name, or whose own are None.

    Attributes
    ----------
    density_ : Density
        Fitted on the scale of ``transform_`` and ``covariate_transform_``.
    limits_ : Limits
        Its ``ends`` are each response's lower and upper limit: a (2, m) array.
    design_effect_ : float
        How many times the `groups` multiply a mean's variance; credible intervals allow for it.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(2000, 2)) + [[0, 0], [10, 0]] * 1000
    >>> region = qt.SuperlevelQuantile(level=0.9, density="em").fit(Y).predict_region()
    >>> region.contains([[0, 0], [5, 0], [10, 0]])
    array([ True, False,  True])
    """

    state_version = 3

    level: Any = 0.9
    select_covariates: bool = qt.added(True)
    density: Any = "gibbs"
    level_set: str = "auto"
    n_grid: int | None = None
    transform: Any = "auto"
    covariate_transform: Any = "auto"
    support: Any = "auto"
    point_masses: bool = qt.added(True)
    random_state: Any = 0
    n_jobs: int | None = None
    seed_: int = qt.fitted()
    range_: qt.Matrix = qt.fitted()
    covariate_transform_: Transform = qt.fitted()
    transform_: Transform = qt.fitted()
    density_: qt.Density = qt.fitted()
    limits_: Limits = qt.fitted()
    thresholds_: qt.Vector | None = qt.fitted()
    design_effect_: float = qt.fitted()
    state_shapes = (
        "range_: 2 m, covariate_transform_: m=p, transform_: m, density_: p m, limits_: m"
    )

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        from quantour.legacy import FencedLimits

        if version == 1 and "names_" in state:
            state["limits_"] = FencedLimits.of_format_1(len(state["names_"]))
            state["lattice_"] = state["limits_"].lattice
            state |= {"thresholds_": None, "reduced_": False, "design_effect_": 1.0}
        elif "names_" in state:
            moved = {"reduced": state.pop("reduced_"), "lattice": state.pop("lattice_")}
            state["limits_"] = attrs.evolve(state["limits_"], **moved)
        # A local fit refits its estimator, with the settings that came closest to that release's.
        return state | ({"support": None} if version == 1 else {"point_masses": False})

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        if n_outputs > MOST_RESPONSES:
            raise ValueError(
                f"Y has {n_outputs} responses, but the limit is {MOST_RESPONSES}; average "
                "neighbouring ones, or model fewer."
            )
        needed = n_outputs + n_covariates + 2
        structured = n_outputs > FEW_RESPONSES and self._offers_student()
        return min(needed, FEWEST_WIDE_ROWS) if structured else needed

    def check_incomplete(self, outcomes: qt.Censored) -> None:
        """Accept gaps and censored values."""

    def read_training(
        self, *arguments: Any, kept: qt.Indices | slice | None = None
    ) -> tuple[qt.Sample, qt.Covariates]:
        return super().read_training(*arguments, kept=slice(None) if self._as_given() else kept)

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        self.refit_arrays(sample, levels, None)

    def refit_arrays(self, sample: qt.Sample, levels: qt.Vector, reference: Self | None) -> None:
        qt.check_choice(self.level_set, "level_set", ("auto", "global", "grid", "even_grid"))
        if self.level_set == "global" and has_many_responses(sample.Y):
            raise ValueError(
                f"level_set='global' has no regions for {len(sample.names)} responses from "
                f"{len(sample.Y):,} rows; use level_set='auto'."
            )
        if self.n_grid is not None:
            qt.check_count(self.n_grid, "n_grid", least=2)
        self.seed_ = qt.check_seed(self.random_state)
        density = qt.Density.seeded(self.density, self.seed_, self.n_jobs)
        sample = sample if density.as_given else sample.without_copies()
        if self.density == "gibbs" and has_many_responses(sample.Y):
            density = qt.ShrunkenStudent(random_state=self.seed_)
        density = reference.density_.settled() if reference else density
        self.range_ = np.array([sample.Y.min(axis=0), sample.Y.max(axis=0)])
        self.limits_ = read_support(self.support, sample, learn=not density.as_given)
        self.design_effect_ = 1.0 if density.allows_for_groups else design_effect(sample)
        self.density_, self.thresholds_ = self._fit_density(density, sample, reference), None
        if self.level_set == "global":
            rows = self._encode(sample.X)
            (self.thresholds_,) = GlobalThresholds.of(self._predictive(), rows, sample.weights)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        return self._distribution(qt.Query(X, np.zeros(len(X), bool), True)).compute_region(levels)

    def judge(self, X: qt.Matrix, Y: qt.Matrix) -> qt.Verdict:
        if not (shortcut := self.density_.shortcut) or self.level_set != "auto":
            return super().judge(X, Y)
        X, possible = self.covariate_transform_.forward_where_defined(X)
        logits = np.where(possible, shortcut.logits(X, Y[:, None])[:, 0], np.nan)
        levels = self.level_.reshape(-1, 1)
        return qt.Verdict(
            margins=logits - np.log(levels / (1 - levels)),
            window=shortcut.window(X),
            centile=0.5 + 0.5 * np.tanh(logits / 2),
            own_centiles=shortcut.cdf(X, Y),
        )

    def predict_distribution(self, X: Any = None) -> qt.PredictiveDistribution:
        return self._distribution(self.check_query(X))

    def predict_region(
        self, X: Any = None, outputs: Any = None, given: Any = None, level: Any = None
    ) -> qt.Region:
        """Return joint, marginal or conditional regions.

        Parameters
        ----------
        outputs : list, optional
            The responses of the region; by default, all that are not given.
        given : dict, optional
            Responses that are known, each with one value or with one for each row.
        level : float or list of floats, optional
            In place of the estimator's.
        """
        law = self.predict_distribution(X).condition(given, outputs)
        return law.region(self.level_ if level is None else level)

    def summary_lines(self) -> dict[str, str]:
        columns = [*self.names_, *covariate_names(self.covariates_)]
        maps = zip(columns, self.transform_.maps + self.covariate_transform_.maps, strict=True)
        used = ", ".join(f"{name}({column})" for column, name in maps if name != "none")
        density = f"{type(self.density_).__name__}\n{self.density_.summary()}".strip()
        masses = self.transform_.point_masses
        return {
            "support": self.limits_.describe(self.names_) or "no limits",
            "whole values": ", ".join(map(str, np.compress(self.limits_.whole[0], self.names_))),
            "point masses": masses.describe(self.names_) if masses else "",
            "transforms": used or "none",
            "density": density,
        }

    def _as_given(self) -> bool:
        return qt.resolve(self.density, qt.Density).as_given

    def _offers_student(self) -> bool:
        """Tell whether the density is, or turns into, a t if there are many responses."""
        return self.density == "gibbs" or qt.resolve(self.density, qt.Density).becomes_student

    def _fit_density(
        self, density: qt.Density, sample: qt.Sample, reference: Self | None
    ) -> qt.Density:
        prepared = self._prepare(sample, reference, density.own_scale)
        fitted = fit_density(density, prepared, self.seed_)
        units = Predictive(fitted, self.transform_, self.seed_, self.n_jobs, self.limits_)
        # A shortcut reads every row's limits at the same place, which open ends do not allow.
        return fitted if self.limits_.open_ends.any() else fitted.with_shortcut(units, prepared)

    def _prepare(
        self, sample: qt.Sample, reference: Self | None, own_scale: bool = False
    ) -> qt.Sample:
        """Learn the transforms and limits, and return the sample as the density sees it."""
        for_x, for_y = self.covariate_transform, self.transform
        if as_given := self._as_given():
            maps = read_maps(for_x, self.covariates_.names, "covariate_transform")
            for_x = [None if name == "auto" else name for name in maps]
        if plain := has_many_responses(sample.Y) and self._offers_student():
            # Without transforms or piles the regions are ellipsoids, and need no cubature.
            for_x, for_y = (
                None if isinstance(s, str) and s == "auto" else s for s in (for_x, for_y)
            )
        self.covariate_transform_, self.transform_, self.limits_, prepared = prepare(
            sample,
            self.covariates_,
            for_x,
            for_y,
            self.limits_,
            plain,
            self.point_masses and not plain,
            own_scale or as_given,
            reference and (reference.covariate_transform_, reference.transform_),
        )
        centre, spread = self.transform_.parameters[:, 3:5].T
        return attrs.evolve(prepared, Y=(prepared.Y - centre) / spread) if as_given else prepared

    def _encode(self, X: qt.Matrix) -> qt.Matrix:
        require_support(self.covariate_transform_.maps, X, "X", covariate_names(self.covariates_))
        return self.covariate_transform_.forward(X)

    def _predictive(self) -> Predictive:
        density = self.density_
        if density.own_scale:
            density = StandardisedDensity(density, self.transform_.parameters[:, 3:5].T)
        return Predictive(density, self.transform_, self.seed_, self.n_jobs, self.limits_)

    def _distribution(self, query: qt.Query) -> DensityDistribution:
        return DensityDistribution(
            names=self.names_,
            query=attrs.evolve(query, X=self._encode(query.X)),
            seed=self.seed_,
            n_jobs=self.n_jobs,
            design_effect=self.design_effect_,
            predictive=self._predictive(),
            seen=self.range_,
            level_set=self.level_set,
            n_grid=self.n_grid,
            thresholds=None if self.thresholds_ is None else GlobalThresholds(self.thresholds_),
            derived=self._derived,
        )

    @functools.cached_property
    def _derived(self) -> dict[Steps, tuple[qt.Density, Transform]]:
        return {}
