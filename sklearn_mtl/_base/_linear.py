"""Classifiers whose scores are one product with stored weights."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _cuda
from .._data import IndicatorFormat, Labels
from .._runtime import Array, Matrix, Sparse
from . import _scoring
from ._fitting import BaseClassifier
from ._layout import by_feature
from ._prediction import BatchScorer, Reduction
from ._training import TARGET, Stages, Training


class LinearMixin(BaseClassifier):
    """Scores are linear in what `_check_input` returns, and may be computed on a GPU."""

    device: str
    intercept_: Array

    def _weights(self) -> Matrix:
        """Return classes x features or, for two classes and one label a row, one row."""
        raise NotImplementedError

    def _score(self, X: Matrix) -> BatchScorer:
        coef = self._coef_by_feature(X)
        return lambda batch, _: _scoring.scores(batch, coef, self.intercept_)

    def _in_batches(
        self, X: Matrix, reduce: Reduction, score: BatchScorer | None = None
    ) -> list[Any]:
        if score or not self._is_on_card(X):
            return super()._in_batches(X, reduce, score)
        batches = _cuda.scores(X, self._coef_by_feature(X), self.intercept_)
        return [reduce(self._opposed(scores), rows) for scores, rows in batches]

    def _best_columns(self, X: Matrix) -> Array:
        if self._is_on_card(X):
            return self._ranked_columns(X, 1, False)[0][:, 0]
        return super()._best_columns(X)

    def _ranked_columns(self, X: Matrix, k: int, probabilities: bool) -> tuple[Array, ...]:
        if probabilities or self._is_binary() or not self._is_on_card(X):
            return super()._ranked_columns(X, k, probabilities)
        return _cuda.best_scores(X, self._coef_by_feature(X), self.intercept_, k)

    def _coef_by_feature(self, X: Matrix) -> Matrix:
        # These copy nothing, unless the user has replaced the weights.
        coef = self._weights()
        coef = coef.tocsc() if sp.issparse(coef) else np.asfortranarray(coef)
        if coef.shape != (len(self.intercept_), X.shape[1]):
            raise ValueError(f"coef_ has shape {coef.shape}, which does not fit intercept_ and X.")
        return coef

    def _is_on_card(self, X: Matrix) -> bool:
        has_card = self.device != "cpu" and _cuda.usable_device(self.device) == "cuda"
        return has_card and _cuda.scoring_pays(X, self._coef_by_feature(X))


class CoefMixin(LinearMixin):
    """Scores are ``X @ coef_.T + intercept_``. By default each class is trained alone."""

    coef_: Matrix
    _stages: Stages

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        """Return CSR weights with a row a class, whose last column is the constant feature's."""
        return training.solve_target(training.one_vs_rest(training.alpha))

    def _train(self, training: Training, **data: Any) -> None:
        classes, form = training.labels.as_given, training.labels.indicator_format
        self._set_model(classes, form, self._learn_weights(training, **data), training.constant)
        self._stages = training.log.solved

    def _set_model(
        self, classes: Array, form: IndicatorFormat | None, weights: Sparse, constant: float
    ) -> None:
        self.classes_, self._indicator_format = classes, form
        self.coef_, self.intercept_ = by_feature(
            weights, constant, self._is_binary(), self._options().n_jobs
        )

    def _weights(self) -> Matrix:
        return self.coef_

    def _previous_stages(self, labels: Labels, constant: float) -> Stages:
        if not hasattr(self, "coef_"):
            return {}
        behind = dict(zip(labels.as_given.tolist(), labels.classes.tolist(), strict=True))
        names = [behind.get(label) for label in self.classes_.tolist()]
        return self._stages | {TARGET: (names, self._get_weights(constant))}

    def _get_weights(self, constant: float) -> Sparse:
        """Return the weights as `_set_model` takes them."""
        last = sp.csr_array(self.intercept_[:, None] / (constant or np.inf))
        weights = sp.hstack([sp.csr_array(self.coef_), last], "csr", np.float32)
        weights.eliminate_zeros()
        return sp.vstack([-weights, weights], "csr") if self._is_binary() else weights
