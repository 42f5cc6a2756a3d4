"""The predictions of a top-down classifier: searches and descents, on batches of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.utils.metaestimators import available_if

from ..._base import BatchScorer, HierarchyMixin, ProportionsMixin
from ..._runtime import Array, Matrix, MatrixLike, check_integer, check_share
from ._model import Model

#: Beyond this, ranking all classes is faster than keeping the best in order.
_LARGEST_RUNNING_K = 64
_ROWS_PER_JOB = 512


def _has_orphan_rate(classifier: TopDownPredictor) -> bool:
    if classifier.orphan_rate is None:
        raise AttributeError("Orphan detection needs orphan_rate to be set before fit.")
    return True


class TopDownPredictor(ProportionsMixin, HierarchyMixin):
    """Base class. ``fit`` sets the model and the detector.

    With one label a row, the best classes come from a search that stops once they are certain.
    """

    beam_width: int | None
    orphan_rate: float | None
    _model: Model
    #: The second model of `predict_orphans`, and the threshold of each fork.
    _detector: tuple[Model, Array] | None

    def predict_node(self, X: MatrixLike, min_probability: float = 0.5) -> Array:
        """Descend greedily, and stop at an inner node where no child is likely enough.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.
        min_probability : float, default=0.5
            What the best child needs. The root always passes a document on. Only the logistic
            loss gives real probabilities; with the others, 0.5 is still a score of 0.

        Returns
        -------
        nodes : ndarray of shape (n_samples,)
            Labels of ``hierarchy_``, which need not be in ``classes_``.
        """
        check_share("min_probability", min_probability, allow_zero=True)
        X, model = self._check_input(X), self._model
        at_root = model.tree.hierarchy.is_root[model.tree.forks]
        thresholds = np.where(at_root, -np.inf, logit(min_probability) / model.sharpness)
        return self._descend(X, model, thresholds)[0]

    @available_if(_has_orphan_rate)
    def predict_orphans(self, X: MatrixLike) -> tuple[Array, Array]:
        """Descend greedily, and flag documents that belong under a node but to no child of it.

        This uses second models, fitted without the rows on which their thresholds were measured.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.

        Returns
        -------
        nodes : ndarray of shape (n_samples,)
            The node where each orphan was flagged, or else the class reached. The roots of a
            forest lie under ``"<root>"``.
        is_orphan : ndarray of shape (n_samples,)
            Whether the best child of that node scored under its threshold.
        """
        X = self._check_input(X)
        if self._detector is None:
            raise ValueError("orphan_rate was set after fit. Fit again.")
        return self._descend(X, *self._detector)

    def _beam_width(self) -> int | None:
        if self.beam_width is not None:
            check_integer("beam_width", self.beam_width)
        return self.beam_width

    def _check_input(self, X: MatrixLike) -> Matrix:
        # Rounding to float32 would make ties of scores that the search tells apart.
        return self._rescaled(super()._check_input(X)).astype(np.float64, copy=False)

    def _score(self, X: Matrix, only_likely: bool = False) -> BatchScorer:
        beam = self._beam_width()
        return lambda batch, _: self._model.search(batch, beam, only_likely=only_likely)[1]

    def _predict_sets(self, X: Matrix, score: BatchScorer | None = None) -> Any:
        return super()._predict_sets(X, score or self._score(X, self._label_sets.threshold >= 0))

    def _best_columns(self, X: Matrix) -> Array:
        return self._search(X, 1)[0].ravel()

    def _ranked_columns(self, X: Matrix, k: int, probabilities: bool) -> tuple[Array, ...]:
        # A probability is a share of all classes' scores, so the search cannot stop early.
        if probabilities or k > _LARGEST_RUNNING_K or self._is_binary():
            return super()._ranked_columns(X, k, probabilities)
        return self._search(X, k)

    def _search(self, X: Matrix, k: int) -> tuple[Array, ...]:
        beam = self._beam_width()
        return self._gather(X, lambda rows, _: self._model.search(rows, beam, k)[:2])

    def _descend(self, X: Matrix, model: Model, thresholds: Array) -> tuple[Array, Array]:
        if model.multi_label:
            raise ValueError("A descent ends at one node, so it needs a fit with one label a row.")
        nodes, stopped = self._gather(X, lambda rows, _: model.descend(rows, thresholds))
        return nodes, stopped

    def _gather(self, X: Matrix, function: Callable[..., Any]) -> tuple[Array, ...]:
        parts = self._for_each_batch(X, function, _ROWS_PER_JOB)
        return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
