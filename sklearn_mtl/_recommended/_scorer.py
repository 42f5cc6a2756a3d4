"""`TaxonomyClassifier`'s model: evidence, blended and calibrated as held-out rows suggest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax
from sklearn.utils import gen_batches

from .._flat import Training
from .._linear._scoring import top_k
from .._typing import Array, Matrix, Sparse
from ._blending import best_tempering, best_thresholds, blend, logistic_weights, temper
from ._evidence import KINDS, Evidence
from ._parts import held_out_folds

#: Blends are compared on this many of a row's best classes.
_N_CANDIDATES = 60
#: Taken off the scores for each unit of log(class size). It buys macro-F1 for little accuracy.
_RARITY_BONUS = 0.5
_BATCH_SCORES = 2**19
#: The most scores of held-out rows that are kept for calibration.
_CALIBRATION_SCORES = 2**23


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """A batch of rows, and the evidence of models that have not seen them."""

    evidence: Evidence
    features: Matrix
    votes: list[Sparse]
    truth: Array
    row_weights: Array


class Scorer:
    """Scores are log-odds: of a softmax with one label a row, else less each class's threshold."""

    def __init__(self, training: Training, features: Matrix, lineage: Sparse) -> None:
        self._is_multi_label = training.labels.indicator_format is not None
        # These stand where no rows can be held out.
        self.weights = np.array(list(KINDS.values()))
        self._tempering, self._logistic = np.array([0.7, -0.55]), np.array([1.0, 0, 0, 0])
        self._thresholds = np.zeros(lineage.shape[0])
        if batches := list(_held_out(training, features, lineage)):
            self._blend(batches)
            (self._calibrate_labels if self._is_multi_label else self._calibrate_softmax)(batches)
        batches.clear()  # Their models are as large as the next.
        self.evidence = Evidence(training, features, lineage, np.flatnonzero(training.row_weights))

    def scores(self, features: Matrix, votes: list[Sparse]) -> Array:
        """Score a batch of rows."""
        own, total = self._sum(self.evidence, features, votes)
        if not self._is_multi_label:
            return temper(total, self._tempering)
        terms = zip(self._logistic, _logistic_inputs(own, total), strict=True)
        return sum(weight * term for weight, term in terms) - self._thresholds

    def probabilities(self, scores: Array) -> Array:
        return expit(scores + self._thresholds) if self._is_multi_label else softmax(scores, axis=1)

    def _sum(
        self, evidence: Evidence, features: Matrix, votes: list[Sparse]
    ) -> tuple[Array, Array]:
        """Return the classes' own scores, and the blend of all the evidence."""
        kinds = evidence.of(features, votes)
        own = next(kinds)
        total = self.weights[0] * own - _RARITY_BONUS * evidence.log_sizes
        for weight, kind in zip(self.weights[1:], kinds, strict=True):
            total += weight * kind
        return own, total

    def _candidates(self, batch: _HeldOut) -> tuple[Array, Array, tuple[Array, Array]]:
        """Return what `_sum` does, and the index of each row's best classes."""
        own, total = self._sum(batch.evidence, batch.features, batch.votes)
        columns = top_k(total, min(_N_CANDIDATES, total.shape[1]))[0]
        return own, total, (np.arange(len(total))[:, None], columns)

    def _blend(self, batches: list[_HeldOut]) -> None:
        parts = []
        for batch in batches:
            best, kinds = self._candidates(batch)[2], batch.evidence.of(batch.features, batch.votes)
            evidence = np.dstack([np.broadcast_to(kind, batch.truth.shape)[best] for kind in kinds])
            parts.append((evidence, batch.truth[best], batch.row_weights))
        evidence, truth, row_weights = map(np.concatenate, zip(*parts, strict=True))
        self.weights = blend(evidence, truth, row_weights, self.weights)

    def _calibrate_softmax(self, batches: list[_HeldOut]) -> None:
        # Every class counts here: thousands of unlikely ones add up.
        parts = [
            (self._candidates(batch)[1].astype(np.float32), batch.truth, batch.row_weights)
            for batch in batches[:: 1 + len(batches) * _BATCH_SCORES // _CALIBRATION_SCORES]
        ]
        scores, truth, row_weights = map(np.concatenate, zip(*parts, strict=True))
        self._tempering = best_tempering(scores, truth, row_weights, self._tempering)

    def _calibrate_labels(self, batches: list[_HeldOut]) -> None:
        parts = []
        for batch in batches:
            own, total, best = self._candidates(batch)
            inputs = np.column_stack([term[best].ravel() for term in _logistic_inputs(own, total)])
            parts.append((inputs, batch.truth[best].ravel(), best[1].ravel()))
        inputs, truth, columns = map(np.concatenate, zip(*parts, strict=True))
        self._logistic = logistic_weights(inputs, truth, self._logistic)
        log_sizes = batches[0].evidence.log_sizes
        self._thresholds = best_thresholds(inputs @ self._logistic, truth, columns, log_sizes)


def _logistic_inputs(own: Array, total: Array) -> tuple[Array, ...]:
    # Differences only: the blend's level moves with the number of training rows.
    best, mean = total.max(axis=1, keepdims=True), total.mean(axis=1, keepdims=True)
    return own, total - best, total - mean, np.ones_like(total)


def _held_out(training: Training, features: Matrix, lineage: Sparse) -> Iterator[_HeldOut]:
    members = training.labels.members
    for train, test in held_out_folds(training, np.arange(members.shape[1])):
        evidence = Evidence(training, features, lineage, train)
        votes = evidence.votes(features[test])
        for batch in gen_batches(len(test), max(1, _BATCH_SCORES // members.shape[0])):
            rows = test[batch]
            truth = members[:, rows].T.astype(bool).toarray()
            own_votes = [part[batch] for part in votes]
            yield _HeldOut(evidence, features[rows], own_votes, truth, training.row_weights[rows])
