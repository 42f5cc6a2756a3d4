"""The folds of a search. Each is prepared once, then trains and scores any number of candidates."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._base import CoefMixin, Options, Training, list_folds
from ..._data import SPARSE_INDICATOR, LabelSets, row_weights, unboxed
from ..._engine import Design, Settings, Tasks, make_design
from ..._runtime import Array, Matrix, Sparse, check_integer
from ...model_selection import RareClassKFold

# Ranking candidates needs less precision than the final model. Pruning more would not do: it
# favours the candidates with few, large weights.
_MAX_LOOSENING, _LOOSEST_TOL = 100, 0.1


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on, and rows to score on."""

    training: Training
    design: Design
    scorer: Callable[..., float]
    label_sets: LabelSets
    X_test: Matrix
    y_test: Any
    test_weights: Array | None

    def evaluate(self, models: list[CoefMixin], tasks: list[Tasks]) -> list[float]:
        """Solve the tasks of all candidates as one batch, and score each candidate's model."""
        training, priors = self.training, [own.prior for own in tasks]
        batch = Tasks(
            positives=sp.vstack([own.positives for own in tasks], "csr"),
            negative_costs=training.row_weights,
            penalty=np.concatenate([own.penalty for own in tasks]),
            prior=None if priors[0] is None else sp.vstack(priors, "csr"),
        )
        costs = training.row_weights / batch.penalty.min()
        settings = rough_settings(training.options, self.design, costs)
        weights = training.solve("candidates", self.design, batch, (), settings)
        size = len(training.labels.classes)
        return [
            self.score(model, weights[number * size : (number + 1) * size])
            for number, model in enumerate(models)
        ]

    def score(self, model: CoefMixin, weights: Sparse) -> float:
        """Give ``model`` these weights, and score it on the held-out rows."""
        labels = self.training.labels
        model._set_model(labels.classes, labels.indicator_format, weights, self.training.constant)
        model._label_sets = self.label_sets
        model.n_features_in_ = self.X_test.shape[1]
        if self.test_weights is not None:
            try:
                return self.scorer(model, self.X_test, self.y_test, sample_weight=self.test_weights)
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
                message = "scoring takes no sample_weight, so all held-out rows count the same."
                warnings.warn(message, stacklevel=2)
        return self.scorer(model, self.X_test, self.y_test)


def rough_settings(options: Options, design: Design, costs: Array | float) -> Settings:
    """Return the search's settings, for rows whose weights over the penalty are ``costs``.

    Under a strong penalty the classes' scores lie so close together that a loose fit ranks them by
    its errors in the intercepts. Such fits are quick anyway, so tol rises only as the costs do.
    """
    loosening = min(float(np.mean(costs * design.squared_norms)), _MAX_LOOSENING)
    tol = max(options.tol, min(loosening * options.tol, _LOOSEST_TOL))
    return replace(options.settings, tol=tol)


def make_folds(
    training: Training, cv: Any, scoring: Any, scorer: Callable[..., float], label_sets: LabelSets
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
        folds.append(Fold(part, design, scorer, label_sets, X[test], _rows(y, test), test_weights))
    return folds


def _rows(y: Any, rows: Array) -> Any:
    return y.tocsr()[rows] if sp.issparse(y) else y[rows]
