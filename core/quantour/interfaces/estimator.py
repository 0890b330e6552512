"""The interface of estimators: from data to regions."""

import itertools
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import TransformerTags

from quantour import registry
from quantour.arrays import Indices, Mask, Matrix, Vector
from quantour.errors import WindowError
from quantour.inputs.censored import Censored
from quantour.inputs.covariates import Covariates
from quantour.inputs.labels import row_labels
from quantour.inputs.query import Query, ignore_extrapolation, warn_of_level
from quantour.inputs.sample import Sample
from quantour.inputs.settings import check_choice, check_level
from quantour.inputs.tables import Names
from quantour.inputs.training import check_training, split_arguments
from quantour.interfaces.region import Region
from quantour.interfaces.shortcut import Verdict
from quantour.part import Part, with_settings

LEVELS_DESCRIBED = 3


class Estimator(BaseEstimator, Part, ABC):
    """A scikit-learn estimator that predicts regions.

    A subclass has a `level` setting and writes `fit_arrays` and `predict_arrays`. Declare it with
    ``@attrs.define(slots=False, eq=False, repr=False, kw_only=True)``.

    Attributes
    ----------
    level_ : array of shape () or (L,)
    names_ : tuple
        The responses' names, or their positions.
    covariates_ : Covariates
        How the covariates are encoded, and where they lay.
    covers : "exactly", "at least", "less" or None
        Declares what share of its training rows a region holds, relative to `level`.
        `LocalQuantile` resizes the first two kinds by hundreds of trial fits, which must be quick.
    """

    kind = "estimator"
    covers: ClassVar[str | None] = None
    # False if X may be anything that some other code takes, such as a user's own model.
    reads_covariates: ClassVar[bool] = True
    # True if `fit_arrays` takes responses that are read-only or not C-ordered, which spares a copy.
    reads_any_order: ClassVar[bool] = False
    # With scikit-learn's metadata routing, whatever a pipeline or a search is given comes here.
    __metadata_request__fit: ClassVar[Any] = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar[Any] = {"sample_weight": True}

    # A subclass may make this a setting. If False, no covariate is left out for want of rows.
    select_covariates: bool = True
    level: Any
    level_: Vector
    names_: Names
    covariates_: Covariates
    state_shapes = "names_: [m], covariates_: p"

    @abstractmethod
    def fit_arrays(self, sample: Sample, levels: Vector) -> None:
        """Learn from checked data at (L,) levels, into attributes that end in an underscore."""

    @abstractmethod
    def predict_arrays(self, X: Matrix, levels: Vector) -> Region:
        """Return the (L, n) regions at checked (n, p) covariates; p is 0 if the fit had none."""

    def refit_arrays(self, sample: Sample, levels: Vector, reference: Self) -> None:
        """Do as `fit_arrays` does, but keep the automatic choices of an earlier fit."""
        self.fit_arrays(sample, levels)

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        """Return the fewest distinct rows that a fit needs, or raise if the sizes are too large."""
        return n_outputs + n_covariates + 1

    def check_size(self, n_outputs: int, has_covariates: bool) -> None:
        """Refuse too many responses, before any work is done on the rows."""
        self.rows_needed(n_outputs, int(has_covariates))

    def window_rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        """Return the same for a window of `fit_local`, with slopes in so many covariates."""
        return self.rows_needed(n_outputs, n_covariates)

    def quantile_rows(self, n_rows: float) -> float | None:
        """Return of how many of the training rows a region is a quantile; None if of a model."""
        return n_rows if self.covers else None

    def furthest_level(self) -> float:
        """Return the highest level that the rows support, if the fit went beyond it, or else 1."""
        return 1.0

    def far_rows(self, sample: Sample) -> Mask:
        """Mark the rows that a robust fit would ignore; they must not tune a local one either."""
        return np.zeros(len(sample.Y), dtype=bool)

    def fit_local(
        self, sample: Sample, windows: Any, at: Matrix, levels: Vector, degree: int = 0
    ) -> Region:
        """Return the (L, k) regions at the (k, p) points `at`, without changing this estimator.

        Row i of the (k, n) CSR array `windows` weighs the sample for point i. The default fits a
        copy to each window's responses. An override can batch the work, and offer `degree` 1.

        Raises
        ------
        WindowError
            If some windows cannot be fitted.
        """
        if degree:
            raise ValueError(f"{type(self).__name__} has no local linear form; use degree=0.")
        regions, errors = [], {}
        for i, (start, stop) in enumerate(itertools.pairwise(windows.indptr)):
            try:
                model = self.fit_window(
                    sample, windows.indices[start:stop], windows.data[start:stop]
                )
            except ValueError as error:
                errors[i] = error
            else:
                regions.append(model.predict_region())
        if errors:
            raise WindowError(str(errors[min(errors)]), list(errors))
        return Region.concatenate(regions).batched()

    def fit_window(self, sample: Sample, rows: Indices, weights: Vector) -> Self:
        """Return a copy that is fitted to these rows' responses alone."""
        Y = dict(zip(sample.names, sample.Y[rows].T, strict=True))
        with ignore_extrapolation():
            return clone(self).fit(Y, sample_weight=weights)

    def fit(
        self,
        X: Any = None,
        Y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        y: Any = None,
    ) -> Self:
        """Fit to covariates and responses, or, as ``fit(Y)``, to responses alone.

        Parameters
        ----------
        X : (n, p) array or data frame
            Numbers, Booleans, text, categories or dates, with or without gaps.
        Y : (n, m) array or data frame
            `y` is another name for it. For a density it may have gaps, and text such as "<0.5", or
            be `Censored`.
        sample_weight : (n,) array, optional
            Relative weights.
        groups : (n,) array, optional
            Labels of related rows, such as a household's. Whatever is tuned on held-out rows holds
            out whole groups.
        """
        return self.fit_like(None, *split_arguments(X, Y, y), sample_weight, groups)

    def fit_like(self, reference: Self | None, *data: Any) -> Self:
        """Fit to X, Y, weights and groups, keeping the automatic choices of any `reference` fit.

        A bootstrap needs that, since a fit would read its uneven weights as fewer rows, and choose
        a simpler model.
        """
        level = check_level(self.level)
        sample, covariates = self.read_training(
            *data, kept=reference and reference.covariates_.kept
        )
        m, p = sample.Y.shape[1], sample.X.shape[1]
        needed, sizes = self.rows_needed(m, p), f"responses: {m}; covariates and dummies: {p}"
        sample.require_rows(needed, f"{type(self).__name__} ({sizes})")
        # A fit that fails must leave the previous one whole.
        fresh: Any = object.__new__(type(self))
        vars(fresh).update((k, v) for k, v in vars(self).items() if not _is_fitted_state(self, k))
        fresh.level_, fresh.names_, fresh.covariates_ = level, sample.names, covariates
        with sample.blaming_weights(needed):
            fresh.check_responses(sample)
            if reference is None:
                fresh.fit_arrays(sample, level.ravel())
            else:
                fresh.refit_arrays(sample, level.ravel(), reference)
        if sample.source and sample.source.found:
            related = sample.source.found.describe()
            fresh.covariates_ = attrs.evolve(fresh.covariates_, related=related)
        self.__dict__ = vars(fresh)
        warn_of_level(level, self.furthest_level())
        return self

    def check_incomplete(self, outcomes: Censored) -> None:
        """Refuse gaps and censored values. One that reads ``sample.intervals`` does not."""
        outcomes.refuse(
            outcomes.gaps | outcomes.censored, f"{type(self).__name__} needs exact values"
        )

    def check_responses(self, sample: Sample) -> None:
        """Refuse responses that no region of this kind can fit."""
        sample.require_spread()

    def read_training(
        self, *arguments: Any, kept: Indices | slice | None = None
    ) -> tuple[Sample, Covariates]:
        """Check and encode the covariates, responses, weights and groups that `fit` was given."""
        check_choice(self.select_covariates, "select_covariates", (True, False))
        options = {"any_order": self.reads_any_order, "select": self.select_covariates}
        return check_training(
            *arguments,
            kept=kept,
            check_size=self.check_size,
            check_incomplete=self.check_incomplete,
            **options,
        )

    def reweighted(self, X: Any, Y: Any, sample_weight: Any, groups: Any = None) -> Self:
        """Return a fit like this one to the same rows, weighted as in a bootstrap's resample."""
        if type(self).fit is not Estimator.fit:
            return clone(self).fit(X, Y, sample_weight, groups)
        return clone(self).fit_like(self, X, Y, sample_weight, groups)

    def with_state(self, **state: Any) -> Self:
        """Return a copy with other fitted attributes, and without what was cached from them."""
        twin = object.__new__(type(self))
        twin.__dict__ = {k: v for k, v in vars(self).items() if not _is_cached(self, k)} | state
        return twin

    def predict_region(self, X: Any = None) -> Region:
        """Return the region for each row of `X`, or the one region of a fit without covariates."""
        query = self.check_query(X)
        region = self.predict_arrays(query.X, self.level_.ravel())
        return query.label(region, self.level_, self.names_)

    def judge(self, X: Matrix, Y: Matrix) -> Verdict:
        """Judge (n, m) outcomes at checked covariates, in plain NumPy that `export` can trace."""
        raise ValueError(
            f"This {type(self).__name__} cannot be exported. Fit an EllipticalQuantile, or a "
            "SuperlevelQuantile with density='distilled' (--density distilled), level_set='auto' "
            "and few responses, none censored. Transformed and then Conformal may go around either."
        )

    def check_query(self, X: Any) -> Query:
        """Check query rows against the fit, and encode them."""
        self.require_fitted()
        query = self.covariates_.query(X)
        return attrs.evolve(query, row_labels=row_labels(X, len(query.X)))

    def admit_covariates(self, X: Any) -> None:
        """Count calibration rows as data, so that a query among them is no extrapolation."""
        self.covariates_ = self.covariates_.including(X)

    def require_fitted(self) -> None:
        """Refuse to go on before `fit`."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def score(
        self, X: Any = None, Y: Any = None, sample_weight: Any = None, *, y: Any = None
    ) -> float:
        """Rate the regions on held-out rows, higher being better; see `metrics.score`."""
        from quantour.metrics import score

        return score(self, *split_arguments(X, Y, y), sample_weight)

    def summary(self) -> str:
        """Describe the fit in a few lines of text."""
        self.require_fitted()
        lines = {
            "responses": ", ".join(map(str, self.names_)),
            **self.describe_covariates(),
            "level": ", ".join(f"{level:.15g}" for level in self.level_.flat),
            "related rows": self.covariates_.related,
        } | self.summary_lines()
        order = self.level_.ravel().argsort()
        for i in order[np.linspace(0, len(order) - 1, LEVELS_DESCRIBED).round().astype(int)]:
            lines[f"at {self.level_.flat[i]:.15g}"] = self.describe_region(int(i))
        lines = {label: text for label, text in lines.items() if text}
        if (furthest := self.furthest_level()) < 1:
            lines["level"] += f"; too far out for the rows, which support levels up to {furthest}"
        width = max(map(len, lines))
        rows = (f"  {label:{width}}  {text}" for label, text in lines.items())
        indented = (row.replace("\n", "\n" + " " * (width + 4)) for row in rows)
        return "\n".join([type(self).__name__, *indented])

    def describe_covariates(self) -> dict[str, str]:
        """Return the lines of `summary` on which covariates are used, and which are not."""
        used = ", ".join(map(str, self.covariates_.used)) or "none"
        return {"covariates": used, "left out": self.covariates_.describe_unused()}

    def summary_lines(self) -> dict[str, str]:
        """Return what `summary` should add about this kind of fit, as text by label."""
        return {}

    def describe_region(self, level: int, t: float = 0.0) -> str:
        """Return what `summary` should say of the region of a fitted level, given by its place.

        Calibration expands that region by `t`, so whatever depends on its size belongs here.
        """
        return ""

    def set_params(self, **params: Any) -> Self:
        """Change settings. ``weighting__k=50`` replaces a frozen part, or a part's name."""
        nested: dict[str, dict[str, Any]] = {}
        for key in [key for key in params if "__" in key]:
            name, _, inner = key.partition("__")
            holder = params.get(name, getattr(self, name, None))
            if holder is not None and not hasattr(holder, "set_params"):
                nested.setdefault(name, {})[inner] = params.pop(key)
        for name, settings in nested.items():
            part = params.get(name, getattr(self, name))
            if isinstance(part, str):
                part = registry.create(name.removesuffix("s"), part)
            params[name] = with_settings(part, name, settings)
        return super().set_params(**params)

    def set_output(self, *, transform: Any = None) -> Self:
        """Do nothing, as regions are no table. A pipeline's ``set_output`` asks every step."""
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `X` had at fit."""
        return len(self.covariates_.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those columns, if they had any."""
        names = self.covariates_.names
        if not names or not isinstance(names[0], str):
            raise AttributeError("X had no column names at fit.")
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        # scikit-learn takes a setting of this name for a transformer's method, and insists.
        tags.transformer_tags = TransformerTags() if hasattr(self, "transform") else None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "names_" in vars(self)

    def state_sizes(self) -> dict[str, int]:
        return {"L": self.level_.size} if hasattr(self, "level_") else {}


def _is_fitted_state(estimator: Estimator, name: str) -> bool:
    """Tell whether an attribute came from a fit: directly, or as a cached property."""
    return name.endswith("_") or _is_cached(estimator, name)


def _is_cached(estimator: Estimator, name: str) -> bool:
    return hasattr(getattr(type(estimator), name, None), "attrname")
