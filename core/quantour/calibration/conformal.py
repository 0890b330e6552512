"""Conformal calibration of any estimator."""

import copy
import functools
import math
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.calibration.calibrators import Expectation, Tolerance
from quantour.calibration.margins import held_out_margins, rounding_allowance
from quantour.calibration.regions import CrossRegion, relabel
from quantour.calibration.scores import Scores, require_size, weigh_rows
from quantour.holdout import models, splits
from quantour.holdout.pipelines import predict_region
from quantour.holdout.rows import Rows
from quantour.holdout.wrapper import Wrapper, passed_on
from quantour.inputs import tables
from quantour.inputs.covariates import Covariates
from quantour.inputs.labels import read_labels
from quantour.inputs.query import accept_new_labels, ignore_extrapolation
from quantour.inputs.settings import check_choice, check_count, check_level, check_seed
from quantour.inputs.training import check_training, split_arguments
from quantour.interfaces.calibrator import Calibrator
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.region import ALL, Region
from quantour.part import fitted
from quantour.registry import resolve

QUARTER, AUTOMATIC_FOLDS = 0.25, 5
# Below this many rows, cross-fitting makes a density's regions much smaller. With more responses
# than this, they would be slow to measure.
SHORT_TABLE, MOST_RESPONSES = 100, 4


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Conformal(Wrapper):
    """Expand or shrink an estimator's regions until they cover `level` of held-out rows.

    If the n calibration rows and a new row are exchangeable, the new row is inside with
    probability at least `level` and, unless margins tie, less than ``level + 1 / (n + 1)``.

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
    estimators_ : tuple
        The uncalibrated fits, one for each fold. ``estimator_`` is the first.
    categories_ : tuple of str
        The labels of `by`.
    scores_ : tuple of Scores
        The held-out margins in each category.
    anchors_ : array of int
        The places of the fitted levels whose regions are expanded. With one, all levels are nested.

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

    state_version = 2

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
    estimators_: tuple[Any, ...] = fitted()
    fitted_level_: Array = fitted()
    categories_: tuple[str, ...] = fitted()
    scores_: tuple[Scores, ...] = fitted()
    allowance_: Vector = fitted()
    anchors_: Indices = fitted()
    state_shapes = "estimators_: [K] m L=F, scores_: [_] L=F K, allowance_: F, anchors_: _ < F"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "scores_" in state:
            state["anchors_"] = np.arange(np.size(state["fitted_level_"]))
            state["calibrator_"] = Expectation()
        return state | {"group_weights": "size", "confidence": None, "calibrator": None}

    def fit_rows(self, rows: Rows) -> None:
        """Fit on some rows and calibrate on the others. A row that was copied counts once."""
        check_choice(self.group_weights, "group_weights", ("size", "equal"))
        model, seed = models.check_model(self.estimator), check_seed(self.random_state)
        level = models.level_of(model) if self.level is None else check_level(self.level)
        self.calibrator_ = self.pilot.calibrator_ if self.pilot else self._calibrator(rows)
        labelled = rows.groups is not None
        rows = rows.without_copies().grouped()
        if self.calibrator_.independent_rows and rows.groups is not None:
            rows = attrs.evolve(rows.take(np.unique(rows.groups)), groups=None)
        category = np.zeros(len(rows), dtype=int)
        self.categories_ = ()
        if self.by is not None:
            category, self.categories_ = self._read_categories(rows.X)
        n_folds = self._count_folds(model, rows, level, labelled)
        folds = self._folds(model, rows, category, n_folds, seed)
        members = [(folds >= 0) & (category == code) for code in range(category.max() + 1)]
        samples = [weigh_rows(rows, held, self.group_weights == "equal") for held in members]
        # A resample's weights are frequencies, and leave the number of rows as it was.
        sizes = [s.size for s in self.pilot.scores_] if self.pilot else [n for _, n in samples]
        # Refuse before the fit where the level is known by then, and after it otherwise.
        require = functools.partial(self._require_sizes, sizes, rows, labelled, n_folds)
        require(np.array(1e-9) if level is None else level)

        self.estimators_ = tuple(self._fit_without(model, rows, folds, seed))
        if isinstance(model, Wrapper) and not models.checks_covariates(model):
            self.covariates_ = self.estimator_.covariates_
        if not self.prefit and not models.checks_covariates(self):
            with accept_new_labels():
                self.admit_covariates(rows.take(folds == 0).X)
        self.fitted_level_, margins = held_out_margins(self.estimators_, rows, folds)
        # The upper median: a fit at an extreme level rests on few rows.
        order = np.argsort(self.fitted_level_.ravel(), kind="stable")
        self.anchors_ = order[[len(order) // 2]]
        self.level_ = self.fitted_level_ if self.level is None else check_level(self.level)
        require(self.level_)
        self.scores_ = tuple(
            Scores(margins[:, held], weights, folds[held], size, int(folds.max()) + 1)
            for held, (weights, _), size in zip(members, samples, sizes, strict=True)
        )
        self.allowance_ = np.zeros(len(margins))
        if not self.cross_fitted_:
            sources = self._sources(self.level_)
            thresholds = self._thresholds(self.level_)[:, category]
            self.allowance_ = rounding_allowance(
                self.estimator_, rows, margins, sources, thresholds
            )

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
        members, category = self._uncalibrated(X)
        sources = self._sources(levels)
        if not np.array_equal(sources, np.arange(len(members[0]))):
            members = [member.take(level=sources) for member in members]
        region = members[0]
        labels = region.labels()
        labels.update(level=levels.ravel(), names=self.names_)
        if self.cross_fitted_:
            limit = np.broadcast_to(levels.reshape(-1, 1), region.shape)
            region = CrossRegion(tuple(members), self.scores_, category, sources, limit, **labels)
        else:
            # Rounding was measured only at the calibrated levels.
            slack = self.allowance_[sources, None] + 1e-12 * self.scores_[0].spread
            t = self._thresholds(levels) + slack
            region = attrs.evolve(region.expand(t[:, category]), names=self.names_)
            region = relabel(region, levels.ravel())
        return region.take(ALL if levels.ndim else 0, 0 if X is None else ALL)

    @passed_on
    def centile(self, X: Any = None, Y: Any = None) -> Vector:
        """Return the smallest level whose calibrated region holds each row, or 1 if none does.

        A row with gaps is judged on the responses that it has.
        """
        self.require_fitted()
        X, Y = split_arguments(X, Y)
        members, category = self._uncalibrated(X)
        source, row = self.anchors_[0], 0 if X is None else ALL
        margins = np.stack([member.take(source, row).margin(Y, gaps=True) for member in members])
        centiles = np.empty(margins.shape[1])
        for code, scores in enumerate(self.scores_):
            rows = np.broadcast_to(category == code, centiles.shape)
            below = scores.below(source, margins[:, rows])
            found = self.calibrator_.level(scores.size, below)
            centiles[rows] = np.where(below < scores.size * (1 - 1e-12), found, 1)
        return np.where(np.isnan(margins[0]), np.nan, centiles)

    @property
    def estimator_(self) -> Any:  # type: ignore[override]
        """The fitted estimator, uncalibrated."""
        return self.estimators_[0]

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
        return {"calibration": how} | (super().summary_lines() if self.transparent else {})

    @property
    def transparent(self) -> bool:
        """Calibration changes only regions, so one fit answers, unless folds were asked for."""
        return self.n_folds in (None, "auto")

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if self.prefit:
            twin.estimator = copy.deepcopy(self.estimator)
        return twin

    def read_rows(self, X: Any, Y: Any, sample_weight: Any, groups: Any) -> Rows:
        """Check the input whole, so that messages count rows as the user does."""
        model = models.check_model(self.estimator)
        step = models.final_step(model)
        if self.prefit and isinstance(step, Estimator):
            step.require_fitted()
        names = getattr(step, "names_", None) if self.prefit else None
        rows = Rows.read(X, Y, sample_weight, groups, names)
        self.covariates_ = Covariates()
        if models.checks_covariates(model) and self.prefit:
            self.covariates_ = model.covariates_
            with ignore_extrapolation():
                model.check_query(rows.X)
        elif models.checks_covariates(model):
            self.covariates_ = check_training(X, Y, sample_weight, groups)[1]
        elif X is not None:
            self.covariates_ = Covariates(tuple(tables.table_columns(rows.X)))
        self.check_rows(rows)
        return rows

    def _calibrator(self, rows: Rows) -> Calibrator:
        if self.confidence is not None and self.calibrator is not None:
            raise ValueError("confidence stands for a calibrator, so give one or the other.")
        rule = Expectation() if self.confidence is None else Tolerance(self.confidence)
        rule = rule if self.calibrator is None else resolve(self.calibrator, Calibrator)
        obstacles = {
            "sample_weight": rows.weighted,
            "groups": rows.groups is not None,
            "n_folds": not self.transparent,
        }
        if rule.independent_rows and any(obstacles.values()):
            raise ValueError(
                f"{rule!r} has no guarantee with {max(obstacles, key=obstacles.__getitem__)}: it "
                "needs independent, equally weighted rows, held out of one fit."
            )
        if not self.transparent and rule != Expectation():
            raise ValueError("n_folds has its own rule, so it takes no calibrator.")
        return rule

    def _read_categories(self, X: Any) -> tuple[Indices, tuple[str, ...]]:
        position = tables.column_position(self.by, self.covariates_.names, "by")
        column = tables.read_columns(X, "X", self.covariates_.names)[0][position]
        return read_labels(column, f"X column {self.by!r}")

    def _count_folds(self, model: Any, rows: Rows, level: Array | None, labelled: bool) -> Any:
        """Settle "auto". Any other setting that shapes the calibration keeps the split."""
        if self.n_folds != "auto":
            return self.n_folds
        if self.pilot:
            return AUTOMATIC_FOLDS if self.pilot.cross_fitted_ else None
        shaped = self.prefit or self.by is not None or self.calibration_size != QUARTER
        if shaped or labelled or rows.weighted or self.calibrator_ != Expectation():
            return None
        held, step = math.ceil(QUARTER * len(rows)), models.final_step(model)
        too_few = level is not None and self.calibrator_.rank(held, level.max()) > held
        # An ellipsoid or a box would lose its shape, which a density's region does not have.
        shapeless = hasattr(step, "log_density") and not isinstance(step, Wrapper)
        short = len(rows) < SHORT_TABLE and len(rows.names) <= MOST_RESPONSES
        return AUTOMATIC_FOLDS if too_few or (short and shapeless) else None

    def _folds(self, model: Any, rows: Rows, category: Indices, n_folds: Any, seed: int) -> Indices:
        """Return the fit that each row is held out of, or -1 if it only trains."""
        if self.prefit and n_folds is not None:
            raise ValueError("n_folds refits the estimator, so it cannot go with prefit=True.")
        if self.prefit:
            return np.zeros(len(rows), dtype=int)
        # A pipeline's own encoder may refuse a label that it never saw.
        every_label = models.has_pipeline(model)
        if n_folds is not None:
            n_folds = check_count(n_folds, "n_folds", least=2)
            return splits.assign_folds(rows, n_folds, [seed], category, every_label)
        size = self.calibration_size
        held = splits.hold_out(rows, size, "calibration_size", [seed], category, every_label)
        return np.where(held, 0, -1)

    def _require_sizes(
        self, sizes: list[float], rows: Rows, labelled: bool, n_folds: Any, levels: Array
    ) -> None:
        unit = "calibration rows" if rows.groups is None else "calibration groups"
        if not labelled and rows.groups is not None:
            unit += " of rows with the same responses"
        if self.categories_:
            unit += f" with {self.by!r} = {self.categories_[np.argmin(sizes)]!r}"
        if rows.weighted or min(sizes) % 1:
            unit += " (by Kish's effective number)"
        remedy = "Add data or lower the level"
        if not self.prefit and n_folds is None:
            remedy += ", or raise calibration_size"
            remedy += (
                "" if self.calibrator_.independent_rows else ", or use every row with n_folds=10"
            )
        require_size(self.calibrator_, min(sizes), levels, unit, f"{remedy}.")

    def _fit_without(self, model: Any, rows: Rows, folds: Indices, seed: int) -> list[Any]:
        if self.prefit:
            # A copy, since refitting the user's object would void the calibration.
            nested = isinstance(model, Wrapper) or not isinstance(model, Estimator)
            return [copy.deepcopy(model) if nested else copy.copy(model)]
        parts = (rows.take(folds != fold) for fold in range(folds.max() + 1))
        if self.pilot:
            return list(map(models.reweighted, self.pilot.estimators_, parts))
        return [models.fit_model(models.fresh_copy(model, seed, self.level), p) for p in parts]

    def _sources(self, levels: Array) -> Indices:
        """Return the place of the fitted level whose regions each level expands."""
        gaps = np.abs(levels.reshape(-1, 1) - self.fitted_level_.ravel()[self.anchors_])
        return self.anchors_[gaps.argmin(axis=1)]

    def _thresholds(self, levels: Array) -> Matrix:
        """Return the expansion for each level and category."""
        rule, pairs = (
            self.calibrator_,
            zip(self._sources(levels), levels.reshape(-1, 1), strict=True),
        )
        return np.array([[s.thresholds(rule, *pair)[0] for s in self.scores_] for pair in pairs])

    def _uncalibrated(self, X: Any) -> tuple[list[Region], Indices]:
        """Return each fit's (L, n) regions, and each row's category."""
        if models.checks_covariates(self.estimator_):
            # The calibration rows are data too, so a query among them is no extrapolation.
            query = self.check_query(X)
            first = models.predict_quietly(self.estimator_, X).batched()
            first = attrs.evolve(
                first, extrapolated=query.extrapolated, row_labels=query.row_labels
            )
        else:
            first = predict_region(self.estimator_, X).batched()
        others = (models.predict_quietly(other, X).batched() for other in self.estimators_[1:])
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
