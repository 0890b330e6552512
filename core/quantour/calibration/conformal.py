"""Conformal calibration of any estimator."""

import copy
import functools
import inspect
import math
from collections.abc import Iterator
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.calibration.calibrators import Expectation, Tolerance
from quantour.calibration.guarantees import exact_claim, qualified
from quantour.calibration.margins import held_out_margins
from quantour.calibration.regions import CrossBox, CrossRegion, relabel
from quantour.calibration.scores import Scores, require_size, rounded_up, weigh_rows
from quantour.holdout import models, splits
from quantour.holdout.layers import final_step, passed_on
from quantour.holdout.models import predict_region
from quantour.holdout.rows import Rows
from quantour.holdout.wrapper import Wrapper
from quantour.inputs import tables
from quantour.inputs.censored import Censored
from quantour.inputs.covariates import Covariates
from quantour.inputs.labels import read_labels
from quantour.inputs.query import accept_new_labels, ignore_extrapolation
from quantour.inputs.settings import check_choice, check_count, check_level, check_seed
from quantour.inputs.training import check_training, split_arguments
from quantour.interfaces.calibrator import Calibrator, Columns, CovariateCalibrator
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.region import ALL, Region
from quantour.part import READER, fitted
from quantour.registry import resolve
from quantour.repeats import Related

QUARTER, AUTOMATIC_FOLDS = 0.25, 5
# Below this many rows, cross-fitting makes a density's regions much smaller. With more responses
# than this, they would be slow to measure.
SHORT_TABLE, MOST_RESPONSES = 100, 4


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Conformal(Wrapper):
    """Expand or shrink an estimator's regions until they cover `level` of held-out rows.

    If the n calibration rows and a new row are exchangeable, the new row is inside with
    probability at least `level` and, unless margins tie, less than ``level + 1.4 / (n + 1)``.

    Parameters
    ----------
    estimator : estimator, its registered name, or a pipeline that ends in one
    level : float or list of floats, optional
        The estimator's own by default.
    calibration_size : float or int
        The share or the number of rows to hold out; of groups, if there are any.
    prefit : bool
        The estimator is fitted already, on other rows, and `fit` only calibrates.
    n_folds : "auto", int or None
        Cross-fit instead of splitting once, so that every row both fits and calibrates. Coverage
        is then near `level` in practice, and at least ``2·level - 1 - √(2/n)`` in theory. "auto"
        does so only where a quarter of the rows is too few for the level, or where a density has
        under 100 rows. None always splits.
    by : column of X, optional
        Calibrate within each of its categories, so that the guarantee holds in each.
    group_weights : {"size", "equal"}
        With groups, whether the level is the share of all rows that are inside, or the chance for
        one row of one new group. That is guaranteed in finite samples (Lee, Barber and Willett).
    confidence : float, optional
        Give tolerance regions: with this probability, they cover at least the level. With `by`,
        that holds in each category separately.
    calibrator : Calibrator or its name, optional
        Any other rule for the thresholds.
    random_state : int or None
        Seeds the split, and the estimator if that has no seed.

    Attributes
    ----------
    estimator_ : estimator
        The uncalibrated fit, which answers all but regions and centiles. With folds it is a fit to
        all the rows.
    estimators_ : tuple
        The fits whose regions are calibrated, one for each fold.
    guarantee_ : str
        What this fit's regions cover, in words.
    categories_ : tuple of str
        The labels of `by`.
    scores_ : tuple of Scores
        The held-out margins in each category.
    base_level_ : int
        The place of the fitted level whose regions are expanded, so that all levels are nested.

    Examples
    --------
    >>> import quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(199, 2))
    >>> fitted = qt.EllipticalQuantile(level=0.9).fit(Y[:100])
    >>> model = Conformal(estimator=fitted, prefit=True).fit(Y[100:])
    >>> print(model.predict_region().contains(Y[100:]).sum())
    90
    """

    calibrates = True

    state_version = 3

    estimator: Any = attrs.field(kw_only=False)
    level: Any = None
    calibration_size: float = QUARTER
    prefit: bool = False
    n_folds: int | str | None = "auto"
    by: str | int | None = None
    group_weights: str = "size"
    confidence: float | None = None
    calibrator: Any = None
    random_state: Any = 0
    calibrator_: Calibrator = fitted()
    estimator_: Any = fitted()
    estimators_: tuple[Any, ...] = fitted()
    boxes_: bool = fitted()
    guarantee_: str = fitted()
    fitted_level_: Array = fitted()
    categories_: tuple[str, ...] = fitted()
    scores_: tuple[Scores, ...] = fitted()
    base_level_: int = fitted()
    state_shapes = "estimator_: m, estimators_: [K] m L=F, scores_: [_] K, base_level_: _ < F"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            if "scores_" in state:
                state["anchors_"] = np.arange(np.size(state["fitted_level_"]))
                state["calibrator_"] = Expectation()
            return state | {"group_weights": "size", "confidence": None, "calibrator": None}
        if "scores_" in state:
            bases, allowance = state.pop("anchors_"), state.pop("allowance_")[:, None]
            if {len(s["margins"]) for s in state["scores_"]} != {len(allowance)} or not len(bases):
                raise ValueError("scores_ and allowance_ disagree")
            slack = allowance + 1e-12 * Scores.each_level(state["scores_"][0])[0].spread
            each = (s | {"margins": (s["margins"] + slack)[bases]} for s in state["scores_"])
            scores = tuple(zip(*map(Scores.each_level, each), strict=True))
            state |= {"base_level_": int(bases[0]), "scores_": scores[0]}
            if len(bases) > 1:
                state |= {"level_scores_": scores, READER: "conformal_by_level"}
            state |= {"estimator_": state["estimators_"][0], "boxes_": False}
            state["guarantee_"] = "not recorded, as an earlier release made this fit"
        return state

    def fit_rows(self, rows: Rows) -> None:
        """Fit on some rows, and calibrate on all the others, with the score as the fit left it."""
        self.refit_rows(rows, None)

    def refit_rows(self, rows: Rows, reference: Self | None) -> None:
        check_choice(self.group_weights, "group_weights", ("size", "equal"))
        model, seed = models.check_model(self.estimator), check_seed(self.random_state)
        level = models.level_of(model) if self.level is None else check_level(self.level)
        related = rows.related()
        grouped = not related.reason and related.units.max() < len(rows) - 1
        self.calibrator_ = reference.calibrator_ if reference else self._calibrator(rows, grouped)
        rows = attrs.evolve(rows, groups=related.units) if related.reason else rows
        category, self.categories_ = self._read_categories(rows.X)
        category = np.broadcast_to(category, len(rows))
        n_folds = self._count_folds(model, rows, related, level, grouped)
        if reference and self.n_folds == "auto":
            n_folds = AUTOMATIC_FOLDS if reference.cross_fitted_ else None
        weigh = functools.partial(self._weigh, rows, related, category, reference)

        def hold_out(every_label: bool) -> tuple[Indices, Matrix]:
            folds = self._folds(rows, category, n_folds, seed, every_label)
            # Refuse before the fit where the level is known by then, and after it otherwise.
            sizes = [size for _, _, size in weigh(folds)]
            self._require_sizes(sizes, rows, related, np.array(1e-9) if level is None else level)
            self.estimators_ = tuple(self._fit_without(model, rows, folds, seed, reference))
            self.fitted_level_, margins = held_out_margins(self.estimators_, rows, folds)
            self.level_ = self.fitted_level_ if self.level is None else check_level(self.level)
            self._require_sizes(sizes, rows, related, self.level_)
            return folds, margins

        try:
            folds, margins = hold_out(every_label=False)
        except ValueError:
            if self.prefit or not models.has_pipeline(model):
                raise
            # An encoder that refuses a held-out row's new label will refuse new rows' too. So only
            # known labels need covering, and it may see them all.
            folds, margins = hold_out(every_label=True)
        # The upper median: a fit at an extreme level rests on few rows.
        order = np.argsort(self.fitted_level_.ravel(), kind="stable")
        self.base_level_, K = int(order[len(order) // 2]), len(self.estimators_)
        self.scores_ = tuple(
            Scores.of(margins[self.base_level_, held], weights, folds[held], K, size)
            for held, weights, size in weigh(folds)
        )
        if isinstance(rule := self.calibrator_, CovariateCalibrator):
            ((held, weights, size),) = weigh(folds)
            X, scores = self._columns(rows.take(held).X), margins[self.base_level_, held]
            self.calibrator_ = rule.fit(X, rounded_up(scores), weights * size / weights.sum())
        self._finish(model, rows, folds, seed, reference)
        self.covariates_ = attrs.evolve(self.covariates_, related=related.describe())
        claim = exact_claim(self.calibrator_, self.scores_, self.level_.ravel(), self.by)
        self.guarantee_ = qualified(claim, rows, related, self.group_weights == "equal")

    def _finish(
        self, model: Any, rows: Rows, folds: Indices, seed: int, reference: Self | None
    ) -> None:
        """Set the fit that answers other questions, and count the calibration rows as data."""
        self.estimator_, self.boxes_ = self.estimators_[0], False
        if self.cross_fitted_:
            self.boxes_ = models.predict_quietly(self.estimator_, rows.take(slice(1)).X).is_box
            self.estimator_ = self._fit(model, rows, seed, reference and reference.estimator_)
        if isinstance(model, Wrapper) and not models.checks_covariates(model):
            self.covariates_ = self.estimator_.covariates_
        if not self.prefit and not models.checks_covariates(self):
            with accept_new_labels():
                self.admit_covariates(rows.take(folds == 0).X)

    def predict_region(self, X: Any = None, level: Any = None, **options: Any) -> Region:
        """Return the calibrated regions, at the fitted levels or at any others.

        All are expansions of the regions at the middle fitted level, so they are nested. For
        superlevel sets those are the regions that a refit would give.
        """
        self.require_fitted()
        if any(value is not None for value in options.values()):
            raise ValueError(
                f"Only the joint region is calibrated, so Conformal takes no {', '.join(options)}. "
                "Calibrate a fit to those responses, or ask the uncalibrated model.estimator_."
            )
        levels = self.level_ if level is None else check_level(level)
        smallest = min(scores.size for scores in self.scores_)
        require_size(
            self.calibrator_, smallest, levels, "calibration rows", "Ask for a lower level."
        )
        region = self._calibrated(X, levels.ravel())
        return region.take(ALL if levels.ndim else 0, 0 if X is None else ALL)

    @passed_on
    def centile(self, X: Any = None, Y: Any = None) -> Vector:
        """Return the smallest level whose calibrated region holds each row, or 1 if none does.

        A row with gaps is judged on the responses that it has.
        """
        self.require_fitted()
        X, Y = split_arguments(X, Y)
        row = 0 if X is None else ALL
        if self.cross_fitted_:
            # The margin at level 0 is the rank, which is n / (n + 1) beyond every calibration row.
            region: Any = self._calibrated(X, np.zeros(1))
            ranks = region.take(0, row).margin(Y, gaps=True)
            sizes = np.array([scores.size for scores in region.scores])[region.category[0]]
            return np.where(ranks >= sizes / (sizes + 1) * (1 - 1e-9), 1, ranks)
        (region,), category = self._uncalibrated(X)
        margins = region.take(self.base_level_, row).margin(Y, gaps=True)
        if isinstance(self.calibrator_, CovariateCalibrator):
            centiles = self.calibrator_.centiles(self._columns(X), margins)
        else:
            each = np.array([scores.centiles(self.calibrator_, margins) for scores in self.scores_])
            centiles = each[category, np.arange(len(margins))]
        return np.where(np.isnan(margins), np.nan, centiles)

    @property
    def cross_fitted_(self) -> bool:
        """Whether the fit used folds, in place of one split."""
        return len(self.estimators_) > 1

    def summary_lines(self) -> dict[str, str]:
        """Say how the model was calibrated, then what a single inner fit says of itself."""
        how = f"{sum(len(scores.weights) for scores in self.scores_):,} held-out rows"
        if self.cross_fitted_:
            how += f" in {len(self.estimators_)} folds"
        if self.by is not None:
            how += f", within each {self.by!r}"
        if self.calibrator_ != Expectation():
            how += f", by {self.calibrator_!r}"
        return {"calibration": how, "coverage": self.guarantee_} | super().summary_lines()

    def describe_region(self, level: int, t: float = 0.0) -> str:
        """Describe the calibrated region, where it is one expansion of the estimator's."""
        by_row = self.by is not None or isinstance(self.calibrator_, CovariateCalibrator)
        if self.cross_fitted_ or by_row:
            return ""
        (threshold,) = self.scores_[0].thresholds(self.calibrator_, self.level_.ravel()[[level]])
        return super().describe_region(self.base_level_, t + threshold)

    def describe_covariates(self) -> dict[str, str]:
        if isinstance(self.estimator_, Estimator):
            return self.estimator_.describe_covariates()
        return super().describe_covariates()

    @property
    def transparent(self) -> bool:
        """Calibration changes only regions and centiles."""
        return True

    def __getattr__(self, name: str) -> Any:
        """Offer any other method of the estimator, whose answers calibration does not change."""
        public = "_" not in (name[0], name[-1]) and "estimator" in vars(self)
        if public and inspect.ismethod(method := getattr(self.inner, name, None)):
            return method if self.wrapped is self.inner else functools.partial(self.ask, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if self.prefit:
            twin.estimator = copy.deepcopy(self.estimator)
        return twin

    def read_rows(self, X: Any, Y: Any, sample_weight: Any, groups: Any) -> Rows:
        """Check the input whole, so that messages count rows as the user does."""
        model = models.check_model(self.estimator)
        step = final_step(model)
        if self.prefit and isinstance(step, Estimator):
            step.require_fitted()
        names = getattr(step, "names_", None) if self.prefit else None
        rows = self.checked(Rows.read(X, Y, sample_weight, groups, names, gaps=True))
        self.covariates_ = Covariates()
        if models.checks_covariates(model) and self.prefit:
            self.covariates_ = model.covariates_
            with ignore_extrapolation():
                model.check_query(rows.X)
        elif models.checks_covariates(model):
            self.covariates_ = check_training(X, Y, sample_weight, groups)[1]
        elif X is not None:
            self.covariates_ = Covariates(tuple(tables.table_columns(rows.X)))
        return rows

    def check_incomplete(self, outcomes: Censored) -> None:
        if not self.prefit:
            super().check_incomplete(outcomes)

    def _calibrator(self, rows: Rows, grouped: bool) -> Calibrator:
        if self.confidence is not None and self.calibrator is not None:
            raise ValueError("confidence stands for a calibrator, so give one or the other.")
        rule = Expectation() if self.confidence is None else Tolerance(self.confidence)
        rule = rule if self.calibrator is None else resolve(self.calibrator, Calibrator)
        obstacles = {
            "sample_weight": rows.weighted,
            "groups": grouped,
            "n_folds": self.n_folds not in (None, "auto"),
        }
        if rule.independent_rows and any(obstacles.values()):
            raise ValueError(
                f"{rule!r} has no guarantee with {max(obstacles, key=obstacles.__getitem__)}: it "
                "needs independent, equally weighted rows, held out of one fit."
            )
        if obstacles["n_folds"] and rule != Expectation():
            raise ValueError("n_folds has its own rule, so it takes no calibrator.")
        if isinstance(rule, CovariateCalibrator) and (rows.X is None or self.by is not None):
            raise ValueError(f"{rule!r} reads the covariates itself, so it needs X, and no `by`.")
        return rule

    def _read_categories(self, X: Any) -> tuple[Indices, tuple[str, ...]]:
        if self.by is None:
            return np.zeros(1, dtype=int), ()
        position = tables.column_position(self.by, self.covariates_.names, "by")
        column = self._columns(X)[self.covariates_.names[position]]
        return read_labels(column, f"X column {self.by!r}")

    def _columns(self, X: Any) -> Columns:
        return tables.table_columns(X, self.covariates_.names)

    def _count_folds(
        self, model: Any, rows: Rows, related: Related, level: Array | None, grouped: bool
    ) -> Any:
        """Settle "auto". Any other setting that shapes the calibration keeps the split."""
        if self.n_folds != "auto":
            return self.n_folds
        shaped = self.prefit or self.by is not None or self.calibration_size != QUARTER
        if shaped or grouped or rows.weighted or self.calibrator_ != Expectation():
            return None
        size, step = weigh_rows(rows.weights, related, False)[1], final_step(model)
        # Unequal runs may leave a held-out quarter of them worth fewer rows than that.
        held = QUARTER * size / 2 if related.reason else math.ceil(QUARTER * size)
        too_few = level is not None and self.calibrator_.rank(held, level.max()) > held
        # An ellipsoid or a box would lose its shape, which a density's region does not have.
        shapeless = hasattr(step, "log_density") and not isinstance(step, Wrapper)
        short = len(rows) < SHORT_TABLE and len(rows.names) <= MOST_RESPONSES
        return AUTOMATIC_FOLDS if too_few or (short and shapeless) else None

    def _folds(
        self, rows: Rows, category: Indices, n_folds: Any, seed: int, every_label: bool
    ) -> Indices:
        """Return the fit that each row is held out of, or -1 if it only trains."""
        if self.prefit and n_folds is not None:
            raise ValueError("n_folds refits the estimator, so it cannot go with prefit=True.")
        if self.prefit:
            return np.zeros(len(rows), dtype=int)
        if n_folds is not None:
            n_folds = check_count(n_folds, "n_folds", least=2)
            return splits.assign_folds(rows, n_folds, [seed], category, every_label)
        size = self.calibration_size
        held = splits.hold_out(rows, size, "calibration_size", [seed], category, every_label)
        return np.where(held, 0, -1)

    def _weigh(
        self,
        rows: Rows,
        related: Related,
        category: Indices,
        reference: Self | None,
        folds: Indices,
    ) -> Iterator[tuple[Mask, Vector, float]]:
        """Yield each category's held-out rows, their weights and their effective number."""
        for code in range(category.max() + 1):
            held = (folds >= 0) & (category == code)
            own = related._replace(units=related.units[held])
            weights, size = weigh_rows(rows.weights[held], own, self.group_weights == "equal")
            # A resample's weights are frequencies, and leave the number of rows as it was.
            yield held, weights, reference.scores_[code].size if reference else size

    def _require_sizes(
        self, sizes: list[float], rows: Rows, related: Related, levels: Array
    ) -> None:
        unit = "calibration rows" if rows.groups is None else "calibration groups"
        if self.categories_:
            unit += f" with {self.by!r} = {self.categories_[np.argmin(sizes)]!r}"
        if rows.weighted or min(sizes) % 1:
            unit += " (by Kish's effective number)"
        remedy = "Add data or lower the level"
        if rows.n_weightless:
            total = len(rows) + rows.n_weightless
            remedy = (
                f"sample_weight is positive in only {len(rows):,} of the {total:,} rows. "
                "Give weight to more of them or lower the level"
            )
        if related.reason:
            remedy = (
                f"The table has {related.describe()}; if its rows are independent all the same, "
                f"pass groups that are all different. Otherwise {remedy[0].lower()}{remedy[1:]}"
            )
        if not self.prefit and self.n_folds in (None, "auto"):
            remedy += ", or raise calibration_size"
            remedy += (
                "" if self.calibrator_.independent_rows else ", or use every row with n_folds=10"
            )
        require_size(self.calibrator_, min(sizes), levels, unit, f"{remedy}.")

    def _fit_without(
        self, model: Any, rows: Rows, folds: Indices, seed: int, reference: Self | None
    ) -> list[Any]:
        if self.prefit:
            # A copy, since refitting the user's object would void the calibration.
            nested = isinstance(model, Wrapper) or not isinstance(model, Estimator)
            return [copy.deepcopy(model) if nested else copy.copy(model)]
        earlier = reference.estimators_ if reference else [None] * (folds.max() + 1)
        return [self._fit(model, rows.take(folds != k), seed, fit) for k, fit in enumerate(earlier)]

    def _fit(self, model: Any, rows: Rows, seed: int, earlier: Any) -> Any:
        if earlier is not None:
            return models.reweighted(earlier, rows)
        return models.fit_model(models.fresh_copy(model, seed, self.level), rows)

    def _calibrated(self, X: Any, levels: Vector) -> Region:
        """Return the (L, n) regions."""
        members, category = self._uncalibrated(X)
        bases, scores, category = self._bases(levels, category)
        if not np.array_equal(bases, np.arange(len(members[0]))):
            members = [member.take(level=bases) for member in members]
        if self.cross_fitted_:
            labels: dict[str, Any] = members[0].named(self.names_).labels() | {"level": levels}
            limit = np.broadcast_to(levels[:, None], members[0].shape)
            kind = CrossBox if self.boxes_ else CrossRegion
            return kind(tuple(members), scores, category, limit, **labels)
        if isinstance(rule := self.calibrator_, CovariateCalibrator):
            thresholds = rule.thresholds_at(self._columns(X), levels[:, None])
        else:
            each = np.column_stack([own.thresholds(rule, levels) for own in scores])
            thresholds = np.take_along_axis(each, category, axis=1)
        return relabel(members[0].expand(thresholds).named(self.names_), levels)

    def _bases(
        self, levels: Vector, category: Indices
    ) -> tuple[Indices, tuple[Scores, ...], Indices]:
        """Return the fitted level that each level expands, the scores, and their (L, n) places."""
        places = np.broadcast_to(category, (len(levels), len(category)))
        return np.full(len(levels), self.base_level_), self.scores_, places

    def _uncalibrated(self, X: Any) -> tuple[list[Region], Indices]:
        """Return each fit's (L, n) regions, and each row's category."""
        first, *others = self.estimators_
        if models.checks_covariates(first):
            # The calibration rows are data too, so a query among them is no extrapolation.
            query = self.check_query(X)
            flags = {"extrapolated": query.extrapolated, "row_labels": query.row_labels}
            first = attrs.evolve(models.predict_quietly(first, X).batched(), **flags)
        elif others:
            whole = predict_region(self.estimator_, X).batched()
            first = models.predict_quietly(first, X).batched()
            first = attrs.evolve(first, extrapolated=whole.extrapolated)
        else:
            first = predict_region(first, X).batched()
        others = [models.predict_quietly(other, X).batched() for other in others]
        if self.by is None:
            return [first, *others], np.zeros(first.shape[1], dtype=int)
        codes, labels = self._read_categories(X)
        for code, label in enumerate(labels):
            if label not in self.categories_:
                raise ValueError(
                    f"X column {self.by!r} has {label!r} at row {np.argmax(codes == code)}, which "
                    f"calibration never saw; its labels were {list(self.categories_[:20])}."
                )
        return [first, *others], np.searchsorted(self.categories_, labels)[codes]
