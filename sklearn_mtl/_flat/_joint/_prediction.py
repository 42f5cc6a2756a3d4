"""Predictions in several hierarchies, whose classes stand side by side in the scores."""

from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from ..._base import check_top_k, normalised_sigmoids
from ..._data import Hierarchy, encode_labels
from ..._runtime import Array, MatrixLike, check_integer
from ._base import JointClassifier
from ._label_tables import as_table


class MultiHierarchyPredictor(JointClassifier):
    """Base class. ``fit`` sets the hierarchies, and the position of each class's."""

    hierarchies_: list[Hierarchy]
    class_hierarchies_: Array

    def predict(self, X: MatrixLike) -> Any:
        """Predict labels in every hierarchy, in the form that ``y`` had in `fit`.

        A table gets each hierarchy's best class, and an indicator matrix a set from each, which is
        chosen as in `STLClassifier`.
        """
        check_is_fitted(self, "coef_")
        if not self._is_table():
            return super().predict(X)

        def best(scores: Array, _: slice) -> Array:
            return np.transpose(
                [own.start + scores[:, own].argmax(axis=1) for own in self._columns()]
            )

        return self.classes_[np.concatenate(self._in_batches(self._check_input(X), best))]

    def predict_top_k(
        self, X: MatrixLike, k: int = 5, hierarchy: int = 0, *, probabilities: bool = False
    ) -> tuple[Array, Array]:
        """Rank the best classes of the hierarchy at this position, as `STLClassifier` does."""
        X = self._check_input(X)
        check_top_k(self, k, probabilities)
        check_integer("hierarchy", hierarchy, 0, len(self.hierarchies_) - 1)
        own = self._columns()[hierarchy]
        columns, scores = self._rank_among(own, X, min(k, own.stop - own.start), probabilities)
        return self.classes_[own][columns], scores

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None) -> float:
        """Return how often a row's labels in a hierarchy are exactly right, where it has any."""
        predicted, n_hierarchies = self.predict(X), len(self.hierarchies_)
        check_consistent_length(predicted, y, sample_weight)
        if self._is_table():
            table, is_known = as_table(y, n_hierarchies)
            table[~is_known] = None  # pandas.NA cannot be compared.
            is_right = table == predicted
        elif n_hierarchies == 1 and not (self._has_columns() and encode_labels(y).has_columns):
            return super().score(X, y, sample_weight)
        else:
            true, predicted = (encode_labels(sets).members.T for sets in (y, predicted))
            by_hierarchy = np.eye(n_hierarchies)[self.class_hierarchies_]
            is_known = true @ by_hierarchy > 0
            is_right = (true != predicted) @ by_hierarchy == 0
        weights = np.ones(len(is_known)) if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(is_right, weights=is_known * weights[:, None]))

    def _probabilities(self, scores: Array) -> Array:
        """For a table, each hierarchy's classes sum to 1."""
        if not self._is_table():
            return super()._probabilities(scores)
        parts = [scores[:, own].copy() for own in self._columns()]
        return np.hstack([normalised_sigmoids(part) for part in parts])

    def _columns(self) -> list[slice]:
        bounds = self.class_hierarchies_.searchsorted(np.arange(len(self.hierarchies_) + 1))
        return [slice(*pair) for pair in pairwise(bounds.tolist())]

    def _has_columns(self) -> bool:
        return self._indicator_format is not None and not self._indicator_format.is_listed

    def _is_table(self) -> bool:
        return len(self.hierarchies_) > 1 and self._indicator_format is None

    def _is_binary(self) -> bool:
        return super()._is_binary() and not self._is_table()
