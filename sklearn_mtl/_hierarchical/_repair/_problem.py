"""The training data of a repair, and the rows held out from it to judge hierarchies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._base import score_batches, with_both_columns
from ..._data import Hierarchy, Label, Labels
from ..._runtime import Array, Matrix, MatrixLike, Sparse, safe_indexing
from ...model_selection import RareClassKFold

_N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Problem:
    X: Matrix
    labels: Labels
    #: None if the user gave none, since the estimator need not take them.
    sample_weight: Array | None
    #: The hierarchy before repair, and the label of each class in it.
    hierarchy: Hierarchy
    classes: list[Label]
    estimator: Any
    random_state: np.random.RandomState
    #: The parameter ``classes`` of the estimator.
    names: MatrixLike = None

    @property
    def weights(self) -> Array:
        return np.ones(self.X.shape[0]) if self.sample_weight is None else self.sample_weight

    @property
    def members(self) -> Sparse:
        """CSR, classes x rows: the weights of each class's own rows."""
        return (self.labels.members * self.weights).tocsr()

    @property
    def y(self) -> Any:
        return self.labels.decode()

    def hold_out(self) -> HoldOut | None:
        """Set a fifth of each class aside, or return None if there are too few rows for that."""
        rows = np.flatnonzero(self.weights)
        folds = RareClassKFold(_N_FOLDS, shuffle=True, random_state=self.random_state)
        try:
            train, held_out = next(folds.split(rows, self.labels.members.T.tocsr()[rows]))
        except ValueError:
            return None
        return HoldOut(self, rows[train], rows[held_out])

    def fit(self, estimator: Any, hierarchy: Hierarchy, X: Any, y: Any, weights: Any) -> Any:
        """Fit a copy of a hierarchical classifier on a hierarchy."""
        model = clone(estimator).set_params(hierarchy=hierarchy)
        if self.names is not None and "classes" in model.get_params():
            model.set_params(classes=self.names)
        return model.fit(X, y) if weights is None else model.fit(X, y, sample_weight=weights)


class HoldOut:
    """Fits on most rows. The attributes describe the others."""

    def __init__(self, problem: Problem, train: Array, held_out: Array) -> None:
        self._problem = problem
        self.X, self.weights = problem.X[held_out], problem.weights[held_out]
        #: CSR, rows x classes.
        self.truth: Sparse = problem.labels.members.T.tocsr()[held_out]
        weights = None if problem.sample_weight is None else problem.sample_weight[train]
        self._training = problem.X[train], safe_indexing(problem.y, train), weights
        # All fits share a seed, so that chance has less part in their differences.
        self._seed = problem.random_state.randint(2**31 - 1)

    def fit(self, estimator: Any, hierarchy: Hierarchy) -> Any:
        if estimator.get_params().get("random_state", 0) is None:
            estimator = clone(estimator).set_params(random_state=self._seed)
        return self._problem.fit(estimator, hierarchy, *self._training)

    def predict(self, hierarchy: Hierarchy) -> Array:
        """Fit the estimator on a hierarchy, and return the number of each row's best class."""
        model, labels = self.fit(self._problem.estimator, hierarchy), self._problem.labels
        if labels.indicator_format is None:
            return labels.as_given.searchsorted(model.predict(self.X))
        batches = score_batches(model, self.X, np.arange(len(self.weights)))
        best = np.concatenate([with_both_columns(scores).argmax(axis=1) for _, scores in batches])
        return best if labels.has_columns else labels.as_given.searchsorted(model.classes_[best])
