"""The folds of a search. Each is prepared once, then trains and scores any number of candidates."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring, get_scorer

from ..._base import CoefMixin, Options, Training, list_folds
from ..._data import SPARSE_INDICATOR, LabelSets, row_weights, unboxed
from ..._engine import Candidate, Design, Settings, make_design
from ..._runtime import Array, Matrix, Sparse, check_integer
from ...model_selection import RareClassKFold

# Ranking candidates needs less precision than the final model. Pruning more would not do: it
# favours the candidates with few, large weights.
_MAX_LOOSENING, _LOOSEST_TOL = 100, 0.1
#: How the names of the scorers start that look at nothing but the predicted labels.
_OF_LABELS = ("accuracy", "balanced_accuracy", "f1", "jaccard", "matthews", "precision", "recall")


class Trial(NamedTuple):
    """The parameters of a plain estimator, and what they come to for each class."""

    penalties: dict[str, float]
    penalty: Array | float
    #: The factors on the classes' priors, if they have any.
    shares: Array | None = None


class _Answers(ClassifierMixin, BaseEstimator):
    """Stands in for a model whose predictions are known."""

    def __init__(self, classes: Array, columns: Array) -> None:
        self.classes_, self._columns = classes, columns

    def predict(self, X: Matrix) -> Array:
        return self.classes_[self._columns]


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on, and rows to score on."""

    training: Training
    design: Design
    #: Makes the plain estimator, from its penalties.
    plain: Callable[..., CoefMixin]
    scoring: Any
    label_sets: LabelSets
    X_test: Matrix
    y_test: Any
    test_weights: Array | None

    def evaluate(self, trials: list[Trial], prior: Sparse | None = None) -> list[float]:
        """Train and score each trial."""
        training, labels = self.training, self.training.labels
        tasks, candidates = training.one_vs_rest(1.0, prior), []
        for _, penalty, shares in trials:
            costs = training.row_weights / np.min(penalty)
            settings = rough_settings(training.options, self.design, costs)
            candidates.append(Candidate(np.full(len(tasks), penalty), settings, shares))
        if self._needs_only_labels():
            path = training.path("candidates", self.design, tasks, candidates)
            best = path.best_tasks(self.X_test, training.constant)
            if self.scoring in (None, "accuracy"):
                is_right = labels.classes[best] == self.y_test
                return np.average(is_right, axis=1, weights=self.test_weights).tolist()
            return [self._apply_scorer(_Answers(labels.classes, own)) for own in best]

        scores = []
        for trial, (penalty, settings, shares) in zip(trials, candidates, strict=True):
            own = replace(tasks, penalty=penalty)
            if shares is not None:
                own = replace(own, prior=sp.diags_array(shares, dtype=np.float32) @ prior)
            weights = training.solve("candidates", self.design, own, (), settings)
            scores.append(self.score(self.plain(**trial.penalties), weights))
        return scores

    def score(self, model: CoefMixin, weights: Sparse) -> float:
        """Give ``model`` these weights, and score it on the held-out rows."""
        labels = self.training.labels
        model._set_model(labels.classes, labels.indicator_format, weights, self.training.constant)
        model._label_sets = self.label_sets
        model.n_features_in_ = self.X_test.shape[1]
        return self._apply_scorer(model)

    def _needs_only_labels(self) -> bool:
        """Tell whether the best class of each held-out row will do, in place of a model."""
        name = "accuracy" if self.scoring is None else self.scoring
        if self.training.labels.indicator_format or self.training.options.device != "cpu":
            return False
        return isinstance(name, str) and name.startswith(_OF_LABELS)

    def _apply_scorer(self, model: BaseEstimator) -> float:
        scorer = get_scorer(self.scoring) or check_scoring(model)
        if self.test_weights is not None:
            try:
                return scorer(model, self.X_test, self.y_test, sample_weight=self.test_weights)
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
                message = "scoring takes no sample_weight, so all held-out rows count the same."
                warnings.warn(message, stacklevel=2)
        return scorer(model, self.X_test, self.y_test)


def rough_settings(options: Options, design: Design, costs: Array | float) -> Settings:
    """Return the search's settings, for rows whose weights over the penalty are ``costs``.

    Under a strong penalty the classes' scores lie so close together that a loose fit ranks them by
    its errors in the intercepts. Such fits are quick anyway, so tol rises only as the costs do.
    """
    loosening = min(float(np.mean(costs * design.squared_norms)), _MAX_LOOSENING)
    tol = max(options.tol, min(loosening * options.tol, _LOOSEST_TOL))
    return replace(options.settings, tol=tol)


def make_folds(
    training: Training,
    cv: Any,
    scoring: Any,
    plain: Callable[..., CoefMixin],
    label_sets: LabelSets,
) -> list[Fold]:
    """Split the rows of ``training``. Every fold keeps all classes, even those that it lacks."""
    labels, sample_weight = training.labels, training.sample_weight
    if labels.indicator_format and not labels.has_columns and isinstance(scoring, str):
        labels = replace(labels, indicator_format=SPARSE_INDICATOR)
    labels = replace(labels, classes=unboxed(labels.classes))  # Metrics refuse objects.
    X, y = training.X, labels.decode()
    weights = np.full(
        X.shape[0], 1.0 if sample_weight is None else np.asarray(sample_weight, float)
    )
    folds = []
    if cv is None or isinstance(cv, Integral):
        cv = 3 if cv is None else cv
        check_integer("cv", cv, low=2)
        cv = RareClassKFold(cv)
    for train, test in list_folds(cv, X, y):
        own = replace(labels, members=labels.members[:, train])
        costs = row_weights(own, weights[train], training.options.class_weight)
        part = replace(training, X=X[train], labels=own, row_weights=costs)
        design = make_design([part.X], part.constant)
        test_weights = None if sample_weight is None else weights[test]
        held_out = X[test], _rows(y, test), test_weights
        folds.append(Fold(part, design, plain, scoring, label_sets, *held_out))
    return folds


def _rows(y: Any, rows: Array) -> Any:
    return y.tocsr()[rows] if sp.issparse(y) else y[rows]
