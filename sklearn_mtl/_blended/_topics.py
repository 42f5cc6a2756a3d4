"""Features that say which external classes a document resembles, and how much to trust them.

A logistic model of the external corpus scores every external class. A document's *profile* is a
softened softmax of its best scores. Two documents then look alike when they resemble the same
external classes, even if they share no word. The profile is longer where the best score stands out
more, so a document of words that the corpus has never seen has none.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._base import Training, typical_length
from .._data import ConcatenatedLabels, Corpus, Labels, encode_external_labels
from .._flat import STLClassifier
from .._runtime import Array, Matrix, Sparse, csr_rows, offsets, row_lengths, side_by_side
from ._examples import Examples
from ._kernels import soften
from ._parts import fit_part

# Chosen on validation data, for rows of unit length.
_EXTERNAL_ALPHA = 0.03
_TEMPERATURE = 4.0
PROFILE_SIZE = 100

_STRENGTHS = (0.0, 0.2, 0.45, 0.9, 1.8)
#: For a target that is too small to hold rows out.
_UNTESTED_STRENGTH = 0.45
#: Strengths are compared on a sample of the classes that has about this many rows.
_TUNING_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Topics:
    """One external corpus as a feature extractor."""

    classes: Array
    model: STLClassifier
    #: Gives a typical target document's profile the length of a typical target row.
    scale: float = 1.0
    #: The squared length of a typical profile, relative to that.
    strength: float = 1.0
    temperature: float = _TEMPERATURE
    #: The most external classes in a profile.
    size: int = PROFILE_SIZE

    @classmethod
    def learn(cls, training: Training, X: Matrix, labels: Labels, target: Matrix) -> Self:
        length = typical_length(X)
        units: dict[str, Any] = {"alpha": _EXTERNAL_ALPHA * length**2, "intercept_scaling": length}
        model = fit_part(training, X, labels.members, fit_intercept=True, **units)
        model.intercept_[:] = 0  # The sizes of external classes say nothing about the target's.
        topics = cls(labels.classes, model)
        sample = target[:: 1 + target.shape[0] // _TUNING_ROWS]
        unscaled = np.sqrt(np.mean(row_lengths(topics.profiles(sample)) ** 2))
        return replace(topics, scale=typical_length(sample) / unscaled if unscaled else 0.0)

    def profiles(self, X: Matrix) -> Sparse:
        """Return CSR rows x external classes."""
        if not self.strength:
            nothing = np.empty(0, X.dtype)
            return csr_rows(nothing, nothing, np.zeros(X.shape[0] + 1), len(self.classes))
        batches = self.model._in_batches(X, lambda scores, _: self._profiles(scores))
        whole = map(np.concatenate, zip(*batches, strict=True)) if batches[1:] else batches[0]
        shares, columns, lengths = whole
        return csr_rows(shares, columns, offsets(lengths), len(self.classes))

    def _profiles(self, scores: Array) -> tuple[Array, Array, Array]:
        """Return the values and columns of the rows' profiles, end to end, and their numbers."""
        n_rows, n_classes = scores.shape
        size = min(self.size, n_classes)
        parted = np.partition(scores, max(n_classes - size - 1, 0), axis=1)
        shares, columns = np.empty(n_rows * size, scores.dtype), np.empty(n_rows * size, np.int32)
        lengths, scale = np.empty(n_rows, np.int32), self.scale * self.strength**0.5
        n = soften(scores, parted, size, self.temperature, scale, shares, columns, lengths)
        return shares[:n], columns[:n], lengths


def learn_topics(
    training: Training, examples: Examples, corpus: Corpus, **target_model: object
) -> list[Topics]:
    """Model each part of ``corpus``, and choose its strength on held-out target rows.

    ``target_model`` holds the parameters of the flat model that will use the profiles.
    """
    if isinstance(corpus.y, ConcatenatedLabels):
        parts = list(corpus.y.parts.values())
    else:
        parts = [encode_external_labels(corpus.y)]
    bounds = offsets(np.array([part.members.shape[1] for part in parts]))
    learned = [
        Topics.learn(training, corpus.X[start:stop], part, examples.documents.terms)
        for part, start, stop in zip(parts, bounds, bounds[1:], strict=False)
    ]
    # Each corpus is judged by what it adds to those before it.
    chosen: list[Topics] = []
    for topics in learned:
        strength = _best_strength(training, examples, chosen, topics, target_model)
        chosen.append(replace(topics, strength=strength))
    return chosen


def with_profiles(X: Matrix, topics: list[Topics]) -> Matrix:
    """Append the profiles to X as further columns."""
    if not topics:
        return X
    return side_by_side([X, *(part.profiles(X) for part in topics)])


def _best_strength(
    training: Training,
    examples: Examples,
    others: list[Topics],
    topics: Topics,
    target_model: dict[str, Any],
) -> float:
    """Return the strength that ranks held-out rows best, or 0 unless it clearly helps."""
    members, random_state = examples.members, training.random_state
    classes = random_state.permutation(members.shape[0])
    n_classes = np.searchsorted(np.cumsum(members.sum(axis=1)[classes]), _TUNING_ROWS) + 1
    members = members[classes[: max(n_classes, 8)]]
    rows = np.sort(random_state.permutation(np.unique(members.indices))[: 2 * _TUNING_ROWS])
    examples = replace(examples, members=members)[rows]
    if members.shape[0] < 2 or not (folds := list(examples.folds())):
        return _UNTESTED_STRENGTH

    terms, members, weights = examples.documents.terms, examples.members, examples.weights
    own, profiles = sp.csr_array(with_profiles(terms, others)), topics.profiles(terms)
    results = []
    for strength in _STRENGTHS:
        X, ranks = sp.hstack([own, profiles * strength**0.5], "csr"), []
        for train, test in folds:
            model = fit_part(training, X[train], members[:, train], weights[train], **target_model)
            ranks.append(_reciprocal_ranks(model.decision_function(X[test]), members[:, test]))
        results.append(np.concatenate(ranks))

    tested = np.concatenate([test for _, test in folds])
    gains = (np.array(results) - results[0]) * examples.importance[tested]
    best = gains.mean(axis=1).argmax()
    standard_error = gains[best].std() / np.sqrt(gains.shape[1])
    return _STRENGTHS[best] if gains[best].mean() > 2 * standard_error else 0.0


def _reciprocal_ranks(scores: Array, members: Sparse) -> Array:
    """Return 1 over the rank of each row's best true class."""
    best_true = scores.max(axis=1, where=members.T.toarray() > 0, initial=-np.inf, keepdims=True)
    return 1 / np.count_nonzero(scores >= best_true, axis=1)
