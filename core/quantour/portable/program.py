"""Tracing a model, from the user's columns to its verdict."""

from typing import Any, NamedTuple

import numpy as np

from quantour.arrays import Array
from quantour.calibration.calibrators import Expectation
from quantour.calibration.conformal import Conformal
from quantour.calibration.scores import Scores
from quantour.errors import RowError
from quantour.holdout.layers import layers
from quantour.inputs.covariates import Covariates
from quantour.inputs.dates import Dates
from quantour.inputs.encodings import Labels, Numbers
from quantour.inputs.query import accept_new_labels
from quantour.inputs.tables import column_position
from quantour.interfaces.calibrator import CovariateCalibrator
from quantour.interfaces.estimator import Estimator
from quantour.interfaces.shortcut import Verdict
from quantour.portable.graph import Graph
from quantour.portable.tracing import Traced

# It stands for any label that the fit never saw. Unicode keeps this code out of all text.
NEW_LABEL = "\uffff"


class Field(NamedTuple):
    """A column: of labels, among which a gap is "", of days since 1970, or of other numbers."""

    name: str
    labels: list[str]
    date: bool = False


class Program(NamedTuple):
    """A graph whose inputs are the covariates and then the responses, with its outputs by name."""

    graph: Graph
    fields: list[Field]
    n_covariates: int
    outputs: dict[str, int]
    level: Array
    # False if the centile can only be one of the fitted levels.
    graded: bool


def trace(model: Estimator) -> Program:
    """Return the arithmetic of a model's verdict on one row."""
    if not isinstance(model, Estimator) or not all(isinstance(e, Estimator) for e in layers(model)):
        raise ValueError(
            "Only quantour's own estimators can be exported, with no pipeline or search. They "
            "take labels and gaps as they are; of a search, export best_estimator_."
        )
    model.require_fitted()
    graph, fields, p = Graph(), _fields(model), len(model.covariates_.names)
    columns = [Traced(graph, graph.add("Input", (), 1, j)) for j in range(len(fields))]
    row, Y = _Row(fields[:p], columns[:p]), np.stack(columns[p:], axis=1)
    levels = model.level_.ravel()
    if isinstance(model, Conformal):
        verdict, centile = _calibrated(model, row, Y)
        inside = centile <= levels
    else:
        verdict = model.judge(row.encode(model.covariates_)[0], Y)
        inside, centile = verdict.margins.T <= 0, verdict.centile
        if centile is None:
            centile = -np.where(inside, -levels, -1).max(axis=1)
    known = np.isfinite(Y).all(axis=1) & ~np.isnan(verdict.margins[0]) & ~np.isnan(centile)
    known &= row.accepted_by(model.covariates_)
    outputs = {"centile": np.where(known, centile, np.nan), "inside": known & inside}
    outputs |= {"extrapolated": row.encode(model.covariates_)[1], "window": verdict.window}
    if verdict.own_centiles is not None:
        outputs["own"] = verdict.own_centiles
    nodes = {name: graph.gather(columns[0].slots_of(value)) for name, value in outputs.items()}
    graded = isinstance(model, Conformal) or verdict.centile is not None
    return Program(graph, fields, p, nodes, model.level_, graded)


def _fields(model: Estimator) -> list[Field]:
    covariates, fields = model.covariates_, []
    for name, labels in zip(covariates.names, covariates.categories, strict=False):
        known = [] if labels is None else sorted({"", *labels})
        fields.append(Field(_title(name, "x"), known, name in covariates.dates))
    fields += [Field(_title(name, "y"), []) for name in model.names_]
    names = [field.name for field in fields]
    if twice := [name for name in names if names.count(name) > 1 or not name]:
        raise ValueError(
            f"An export needs a name of its own for each column; {twice[0]!r} is none."
        )
    return fields


def _title(name: str | int, letter: str) -> str:
    return name if isinstance(name, str) else f"{letter}{name}"


class _Row(NamedTuple):
    """The covariates. What becomes of each label is looked up in a table of all of them."""

    fields: list[Field]
    columns: list[Any]

    def encode(self, covariates: Covariates) -> tuple[Any, Any]:
        """Return the row as a fit sees it, and whether that is an extrapolation."""
        blocks: list[Any] = []
        unseen: Any = np.zeros(1, dtype=bool)
        for j, (column, encoding) in enumerate(
            zip(self.columns, covariates.encodings, strict=False)
        ):
            if self.fields[j].labels:
                with accept_new_labels():
                    block, new = covariates.encode_column(j, self._cells(j))
                blocks.append(_look_up(block, column))
                unseen = unseen | _look_up(np.broadcast_to(new, len(block)), column)
            elif isinstance(encoding, Numbers | Dates):
                blocks.append(encoding.filled(column))
            elif not isinstance(encoding, Labels):
                blocks.append(column)
        if covariates.support is None or not blocks:
            return np.zeros((1, 0)), unseen
        X, unforeseen = covariates.fill_gaps(np.column_stack(blocks))
        outside = unseen | unforeseen | covariates.support.excludes_columns(X.T)
        return X.take(covariates.kept, axis=1), outside

    def accepted_by(self, covariates: Covariates) -> Any:
        """Tell whether Python would answer: it refuses infinities, and some new labels."""
        accepted: Any = np.ones(1, dtype=bool)
        for j, (field, column) in enumerate(zip(self.fields, self.columns, strict=True)):
            if not field.labels:
                accepted &= ~(abs(column) == np.inf)
                continue
            try:
                covariates.encode_column(j, self._cells(j))
            except RowError:
                accepted &= column < len(field.labels)
        return accepted

    def equals(self, j: int, label: str) -> Any:
        """Tell whether a column holds one of the labels of `Conformal.by`."""
        if not self.fields[j].labels:
            return self.columns[j] == float(label)
        return _look_up(np.isin(self._cells(j), [label, f"{label}.0"]), self.columns[j])

    def _cells(self, j: int) -> np.ndarray:
        return np.array([*self.fields[j].labels, NEW_LABEL], dtype=object)


def _calibrated(model: Conformal, row: _Row, Y: Any) -> tuple[Verdict, Any]:
    """Return the uncalibrated verdict, and the calibrated centile."""
    if type(model) is not Conformal or isinstance(model.calibrator_, CovariateCalibrator):
        raise ValueError(
            "These thresholds cannot be exported. Calibrate anew, with a rule that does not read "
            "the covariates; by= does go with an export."
        )
    verdict, *folds = (
        fit.judge(row.encode(fit.covariates_)[0], Y)
        for fit in (model.estimator_, *model.estimators_)
    )
    margins = [fold.margins[model.base_level_] for fold in folds]
    each = [_centile(model, scores, margins) for scores in model.scores_]
    if model.by is None:
        return verdict, each[0]
    j, centile = column_position(model.by, model.covariates_.names, "by"), np.full(1, np.nan)
    for label, own in zip(model.categories_, each, strict=True):
        centile = np.where(row.equals(j, label), own, centile)
    return verdict, centile


def _centile(model: Conformal, scores: Scores, margins: list[Any]) -> Any:
    folds = zip(scores.sorted, margins, strict=True)
    places = [margin.step("Search", (1,), own) for (own, _), margin in folds]
    if not model.cross_fitted_:
        steps = np.r_[scores.sorted[0][0], np.inf]
        return _look_up(scores.centiles(model.calibrator_, steps), places[0])
    below: Any = sum(map(_look_up, (counts for _, counts in scores.sorted), places))
    return np.where(below < scores.size * (1 - 1e-9), Expectation().level(scores.size, below), 1)


def _look_up(table: np.ndarray, place: Any) -> Any:
    return place.step("Lookup", (1, *table.shape[1:]), table.reshape(len(table), table[0].size))
