"""What the meta-estimators around one classifier share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import _safe_indexing, gen_batches, indexable

from ._corpus import n_rows
from ._typing import Array, MatrixLike

_BATCH_MEBIBYTES = 16


class WrappingClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Base class. ``fit`` sets ``estimator_``, which sees the features as they are."""

    estimator_: Any

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_


def score_batches(
    classifier: Any, X: MatrixLike, rows: Array | None = None
) -> Iterator[tuple[Array, Array]]:
    """Yield batches of ``rows``, or of all, with their scores, which are never all held at once."""
    memory = min(_BATCH_MEBIBYTES, get_config()["working_memory"]) * 2**20
    size = max(1, int(memory) // (8 * len(classifier.classes_)))
    if rows is None:
        rows = np.arange(n_rows(X))
        if len(rows) <= size:  # Indexing would take longer than scoring.
            yield rows, classifier.decision_function(X)
            return
        (X,) = indexable(X)
    for batch in gen_batches(len(rows), size):
        yield rows[batch], classifier.decision_function(_safe_indexing(X, rows[batch]))
