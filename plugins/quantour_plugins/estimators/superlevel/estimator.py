"""Quantile regions as superlevel sets of a conditional density."""

import functools
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import FEW_RESPONSES, has_many_responses
from quantour.predictive import Limits, Predictive, RowDensities
from quantour.transforms import Transform
from quantour_plugins.estimators.superlevel.arguments import (
    read_box,
    read_given,
    read_outputs,
    require_support,
)
from quantour_plugins.estimators.superlevel.effect import Change, Effect, check_step, read_change
from quantour_plugins.estimators.superlevel.ellipsoids import (
    ellipsoid_centiles,
    ellipsoids,
)
from quantour_plugins.estimators.superlevel.explanation import explanation, response_centiles
from quantour_plugins.estimators.superlevel.preparation import (
    covariate_names,
    design_effect,
    prepare,
)
from quantour_plugins.estimators.superlevel.probability import box_probability
from quantour_plugins.estimators.superlevel.support import read_support
from quantour_plugins.estimators.superlevel.thresholds import LOGITS, global_thresholds

DRAWS_AT_ONCE = 2**16
MOST_RESPONSES, FEWEST_WIDE_ROWS = 200, 30


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class SuperlevelQuantile(qt.Estimator):
    """The smallest set of outcomes with a given probability: {y: f(y | x) ≥ t}.

    Regions follow the density, in any number of pieces, and are nested. One fit serves every
    level, every subset of the responses, and every response given the others.

    Parameters
    ----------
    level : float or list of floats
    select_covariates : bool
        Whether to choose among the covariates if they are too many for the rows.
    density : str or Density
        "gibbs", "em", "kde", "stacked", or any other. With many responses, up to 200, the name
        "gibbs" and the stack stand for a `ShrunkenStudent`, without "auto" transforms.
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

    def fit_arrays(self, sample: qt.Sample, levels: qt.Vector) -> None:
        qt.check_choice(self.level_set, "level_set", ("auto", "global", "grid", "even_grid"))
        if self.level_set == "global" and has_many_responses(sample.Y):
            raise ValueError(
                f"level_set='global' has no regions for {len(sample.names)} responses from "
                f"{len(sample.Y):,} rows; use level_set='auto'."
            )
        if self.n_grid is not None:
            qt.check_count(self.n_grid, "n_grid", least=2)
        self.seed_ = qt.check_seed(self.random_state)
        density, sample = self._seeded_density(), sample.without_copies()
        if self.density == "gibbs" and has_many_responses(sample.Y):
            density = qt.ShrunkenStudent(random_state=self.seed_)
        density = self.pilot.density_.settled() if self.pilot else density
        self.range_ = np.array([sample.Y.min(axis=0), sample.Y.max(axis=0)])
        self.limits_, self.design_effect_ = (
            read_support(self.support, sample),
            design_effect(sample),
        )
        self.density_, self.thresholds_ = self._fit_density(density, sample), None
        if self.level_set == "global":
            rows = self._encode(sample.X)
            self.thresholds_ = global_thresholds(self._predictive(), rows, sample.weights)

    def predict_arrays(self, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        return self._region(self._predictive(), self._encode(X), levels)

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
        query, known = self._query(self.check_query(X), given)
        wanted, levels = read_outputs(outputs, self.names_, known, "outputs"), self._levels(level)
        if self.thresholds_ is not None and len(wanted) < len(self.names_):
            raise ValueError("level_set='global' has a threshold for the joint region alone.")
        region = self._region(self._predictive(wanted, known), query.X, levels.ravel())
        return query.label(region, levels, tuple(self.names_[j] for j in wanted))

    def predict_quantile(
        self, X: Any = None, output: Any = None, level: Any = None, given: Any = None
    ) -> qt.Array:
        """Return ordinary quantiles of one response, with the axes of a region: (L, n)."""
        (query, known), levels = self._query(self.check_query(X), given), self._levels(level)
        predictive, position = self._response(output, known)
        predictive.require_levels(query.X, levels.ravel())
        quantiles = predictive.quantiles(query.X, [position], levels.reshape(1, -1))[..., 0]
        return quantiles.T.reshape(levels.shape + query.X.shape[: query.has_rows])[()]

    def quantile_table(self, X: Any, levels: qt.Matrix) -> qt.Array:
        """Return every response's quantiles at its own levels: (m, K) -> (n, K, m)."""
        rows = self._encode(self.check_query(X).X)
        return self._predictive().quantiles(rows, range(len(self.names_)), levels)

    def marginal_effect(
        self,
        X: Any,
        feature: Any = 0,
        step: Any = 1.0,
        output: Any = None,
        level: Any = None,
        given: Any = None,
    ) -> Effect:
        """Return the change in one response's quantiles when the covariate `feature` moves.

        It rises by `step`, or goes from the first of two values to the second, as a category must.
        """
        if np.ndim(step) == 1:
            self.require_fitted()
            change = read_change(X, self.covariates_.names, feature, step)
            return self.effect_of(change, output, level, given)
        checked, step = self.check_query(X), check_step(step)
        (query, known), position = self._query(checked, given), self.covariates_.position(feature)
        at, name = checked.X[:, position], covariate_names(self.covariates_)[position]
        transform, moved = self.covariate_transform_.take([position]), at[:, None] + step
        require_support(transform.maps, moved, "X + step", (name,))
        after = query.X.copy()
        after[:, [position]] = transform.forward(moved)
        return self._effect(Change(name, step, at.copy(), query.X, after), output, level, known)

    def effect_of(
        self, change: Change, output: Any = None, level: Any = None, given: Any = None
    ) -> Effect:
        """Return the change in one response's quantiles from one table of covariates to another."""
        before, known = self._query(self.check_query(change.before), given)
        after = self._query(self.check_query(change.after), given)[0]
        return self._effect(change._replace(before=before.X, after=after.X), output, level, known)

    def centile(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return the smallest level whose region holds each row: (n,).

        A row with gaps is judged on the responses that it has.
        """
        X, Y = qt.split_arguments(X, Y)
        # The margin is the centile's logit less the level's, which is 0 at a half.
        median = self.predict_region(X, level=0.5)
        logits = median.margin(Y, gaps=True)
        if isinstance(median, qt.MovedRegion | qt.TransformedRegion | qt.ClippedEllipsoid):
            return ellipsoid_centiles(median, logits)
        if self.thresholds_ is not None:
            known = LOGITS[: len(self.thresholds_)]
            margins = np.interp(0, known, self.thresholds_) - self.thresholds_
            logits = np.interp(logits, margins, known, -np.inf, np.inf)
        return 0.5 + 0.5 * np.tanh(logits / 2)

    def explain(self, X: Any = None, Y: Any = None) -> Any:
        """Return a data frame that says of each row which response is unusual, and which way.

        Its columns are ``centile``; ``reason``, the most extreme response, alone or given the rest;
        ``direction``, "high" or "low"; and each response's own centile, alone (``<name>_centile``)
        and given the others (``<name>_given_rest``). `Y` may have gaps.
        """
        X, Y = qt.split_arguments(X, Y)
        centiles, values = self.centile(X, Y), qt.check_numbers(Y, "Y", self.names_, gaps=True)[0]
        with qt.ignore_extrapolation():
            query = self._query(self.check_query(X), None)[0]
        rows = np.broadcast_to(query.X, (len(values), query.X.shape[1]))
        found = response_centiles(self._predictive, rows, values)
        index = qt.row_labels(Y, len(values)) if query.row_labels is None else query.row_labels
        return explanation(self.names_, centiles, found, index)

    def probability(
        self, X: Any = None, lower: Any = None, upper: Any = None, given: Any = None
    ) -> qt.Array:
        """Return the probability that the responses are all within limits: (n,).

        `lower` and `upper` map responses to one value, or to one for each row. The limits count
        as inside, and a response that neither names is free.
        """
        query, known = self._query(self.check_query(X), given)
        qt.check_aligned(query.row_labels, lower=lower, upper=upper)
        wanted, corners = read_box(
            lower, upper, self.names_, len(query.X) if query.has_rows else None
        )
        wanted = read_outputs(wanted, self.names_, known, "the limits")
        rows = np.broadcast_to(query.X, (corners.shape[1], query.X.shape[1]))
        found = box_probability(self._predictive(wanted, known), rows, corners.swapaxes(0, 1))
        return found if query.has_rows or len(found) > 1 else found[0]

    def log_density(self, X: Any = None, Y: Any = None) -> qt.Vector:
        """Return log f(y | x) of each row, in the user's units: (n,)."""
        X, Y = qt.split_arguments(X, Y)
        query, predictive = self._query(self.check_query(X), None)[0], self._predictive()
        qt.check_aligned(query.row_labels, Y=Y)
        Y, _ = qt.check_numbers(Y, "Y", self.names_)
        if query.has_rows:
            qt.check_lengths("Y", len(Y), "X", len(query.X))
        X = np.broadcast_to(query.X, (len(Y), query.X.shape[1]))
        return predictive.map(RowDensities.log_density, X, Y, most=1024)

    def sample(
        self,
        X: Any = None,
        size: int = 1,
        outputs: Any = None,
        given: Any = None,
        random_state: Any = None,
    ) -> qt.Array:
        """Draw outcomes: (n, size, m), or (size, m) without rows. Without a seed, the fit's."""
        query, known = self._query(self.check_query(X), given)
        predictive = self._predictive(read_outputs(outputs, self.names_, known, "outputs"), known)
        seed = self.seed_ if random_state is None else qt.check_seed(random_state)
        size, rng = qt.check_count(size, "size"), qt.random_stream(seed)

        def draw(rows: RowDensities, copies: qt.Matrix) -> qt.Array:
            Z = predictive.density.sample(rows.X, copies.shape[1] * size, rng)
            Y = rows.predictive.limits.clip_draws(predictive.transform.inverse(Z))
            return Y.reshape(*copies.shape, size, -1)

        # One worker, as the rows take turns at one stream.
        serial, most = attrs.evolve(predictive, n_jobs=1), 1 + DRAWS_AT_ONCE // size
        draws = serial.map(draw, query.X, np.arange(len(query.X)), most=most)
        return draws if query.has_rows else draws[0]

    def summary_lines(self) -> dict[str, str]:
        columns = [*self.names_, *covariate_names(self.covariates_)]
        maps = zip(columns, self.transform_.maps + self.covariate_transform_.maps, strict=True)
        used = ", ".join(f"{name}({column})" for column, name in maps if name != "none")
        density = f"{type(self.density_).__name__}\n{self.density_.summary()}".strip()
        masses = self.transform_.point_masses
        return {
            "support": self.limits_.describe(self.names_) or "no limits",
            "point masses": masses.describe(self.names_) if masses else "",
            "transforms": used or "none",
            "density": density,
        }

    def _seeded_density(self) -> qt.Density:
        density = qt.resolve(self.density, qt.Density)
        own, named = density.get_params(deep=False), isinstance(self.density, str)
        ours = {"random_state": self.seed_, "n_jobs": self.n_jobs}
        unset = {key: ours[key] for key in ours if key in own and (named or own[key] is None)}
        return density.with_params(**unset) if unset else density

    def _offers_student(self) -> bool:
        """Tell whether the density is, or turns into, a t if there are many responses."""
        density = qt.resolve(self.density, qt.Density)
        automatic = isinstance(density, qt.StackedDensity) and density.members == "auto"
        return automatic or self.density == "gibbs" or isinstance(density, qt.ShrunkenStudent)

    def _fit_density(self, density: qt.Density, sample: qt.Sample) -> qt.Density:
        return density.fit_sample(self._prepare(sample))

    def _prepare(self, sample: qt.Sample) -> qt.Sample:
        """Learn the transforms and limits, and return the sample as the density sees it."""
        for_x, for_y = self.covariate_transform, self.transform
        if plain := has_many_responses(sample.Y) and self._offers_student():
            # Without transforms or heaps the regions are ellipsoids, and need no cubature.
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
            self.pilot,
        )
        return prepared

    def _effect(self, change: Change, output: Any, level: Any, known: list[int]) -> Effect:
        levels, (predictive, response) = self._levels(level), self._response(output, known)
        return Effect(
            feature=change.feature,
            output=self.names_[read_outputs(output, self.names_, known, "output")[0]],
            step=change.step,
            level=levels,
            at=change.at,
            predictive=predictive,
            design_effect=self.design_effect_,
            position=response,
            rows=np.hstack([change.before, change.after]),
        )

    def _levels(self, level: Any) -> qt.Array:
        return self.level_ if level is None else qt.check_level(level)

    def _encode(self, X: qt.Matrix) -> qt.Matrix:
        require_support(self.covariate_transform_.maps, X, "X", covariate_names(self.covariates_))
        return self.covariate_transform_.forward(X)

    def _query(self, query: qt.Query, given: Any) -> tuple[qt.Query, list[int]]:
        """Return the rows as the density sees them, given responses last, and which those are."""
        known, values = read_given(given, self.names_, len(query.X) if query.has_rows else None)
        if not known:
            return attrs.evolve(query, X=self._encode(query.X)), known
        qt.check_aligned(query.row_labels, given=given)
        transform, n = self.transform_.take(known), max(len(query.X), len(values))
        require_support(transform.maps, values, "given", tuple(self.names_[j] for j in known))
        blocks = self._encode(query.X), transform.forward(self.limits_.take(known).seat(values))
        X = np.column_stack([np.broadcast_to(block, (n, block.shape[1])) for block in blocks])
        has_rows = query.has_rows or any(np.ndim(value) for value in given.values())
        lower, upper = self.range_[:, known]
        outside = ((values < lower) | (values > upper)).any(axis=1)
        labels = query.row_labels if len(query.X) == n else None
        return qt.Query(X, query.extrapolated, has_rows, labels).flag(outside), known

    def _predictive(self, wanted: list[int] | None = None, known: Any = ()) -> Predictive:
        """Return the distribution of the wanted responses given the known ones."""
        key = tuple(wanted or range(len(self.names_))), tuple(known)
        if key not in self._views:
            density, kept = self.density_, [*key[0], *known]
            if list(key[0]) != [j for j in range(len(self.names_)) if j not in known]:
                density, known = density.marginal(kept), range(len(key[0]), len(kept))
            density = density.condition(list(known)) if known else density
            self._views[key] = density, self.transform_.take(key[0])
        limits = self.limits_.take(key[0])
        return Predictive(*self._views[key], self.seed_, self.n_jobs, limits)

    @functools.cached_property
    def _views(self) -> dict[Any, tuple[qt.Density, Transform]]:
        return {}

    def _response(self, output: Any, known: list[int]) -> tuple[Predictive, int]:
        """Return the distribution of the responses that are not known, and this one's place."""
        wanted = read_outputs(output, self.names_, known, "output")
        if len(wanted) != 1:
            raise ValueError(f"output must name one of the responses {list(self.names_)}.")
        rest = read_outputs(None, self.names_, known, "output")
        return self._predictive(rest, known), rest.index(wanted[0])

    def _region(self, predictive: Predictive, X: qt.Matrix, levels: qt.Vector) -> qt.Region:
        cutoff = np.broadcast_to(np.log(levels / (1 - levels))[:, None], (len(levels), len(X)))
        predictive.require_levels(X, levels)
        if self.thresholds_ is not None:
            known = LOGITS[: len(self.thresholds_)]
            if cutoff.size and not known[0] <= cutoff.min() <= cutoff.max() <= known[-1]:
                raise ValueError(
                    f"With level_set='global' a level must be between {np.exp(known[0]):.2g} and "
                    f"1 - {np.exp(-known[-1]):.2g}; got {levels.tolist()}."
                )
            thresholds = np.interp(cutoff, known, self.thresholds_)
            return qt.GlobalSet(predictive, thresholds, X, level=levels, n_rows=len(X))
        if self.level_set in ("grid", "even_grid"):
            even = self.level_set == "even_grid"
            return qt.GridCells(
                predictive, cutoff, X, self.n_grid, even, level=levels, n_rows=len(X)
            )
        if (region := ellipsoids(predictive, X, levels)) is not None:
            return region
        return qt.SuperlevelSet(predictive, cutoff, X, level=levels, n_rows=len(X))
