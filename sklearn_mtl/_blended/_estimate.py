"""The memory of a blended fit: trials of its linear models, and counts of what lies beside them.

The factors count arrays. ``tests/blended/test_estimate.py`` holds them to measurements.
"""

from dataclasses import replace
from typing import Any

import scipy.sparse as sp
from sklearn.base import clone

from .._base import Training
from .._data import Corpus, check_features, encode_external_labels, resolve_external
from .._engine import ENTRY_BYTES
from .._flat import MemoryEstimate, STLClassifier, estimate
from .._runtime import Matrix, MatrixLike, Sparse
from ._adaptive import KEPT_SCORES, AdaptiveTransferClassifier
from ._documents import Embedded, split_vectors
from ._evidence import ANCESTOR_PENALTY, lineages
from ._examples import Examples
from ._parts import ROUGH_TOL
from ._scorer import N_CANDIDATES
from ._taxonomy import TaxonomyClassifier
from ._topics import PROFILE_SIZE
from ._vectors import MOST_POINTS

#: What calibration needs for each score of a held-out row that it keeps.
_SCORE_BYTES = 24
#: Learning the blend takes this for each candidate class of a held-out row.
_CANDIDATE_BYTES = 550


@estimate.register(AdaptiveTransferClassifier)
def _adaptive(
    estimator: Any, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None, **external: Any
) -> MemoryEstimate:
    model, training = _prepared(estimator, X, y, sample_weight)
    parameters = {"loss": training.options.loss, "tol": training.options.tol}
    own = _part(training, training.X, training.labels.members, training.row_weights, **parameters)
    calibration = _SCORE_BYTES * min(
        sum(_held_out(training)) * len(training.labels.classes), KEPT_SCORES
    )
    own = replace(own, peak=_size(training.X) + max(own.peak, calibration))
    return _with_corpus(own, model, training, **external)


@estimate.register(TaxonomyClassifier)
def _taxonomy(
    estimator: Any,
    X: MatrixLike,
    y: MatrixLike,
    sample_weight: MatrixLike = None,
    *,
    descriptions: Corpus | None = None,
    **external: Any,
) -> MemoryEstimate:
    X, vectors = split_vectors(X)
    model, training = _prepared(estimator, X, y, sample_weight)
    X, members, weights = training.X, training.labels.members, training.row_weights
    parts = [_part(training, X, members, weights, class_weight="balanced")]
    nodes = model._place_classes(training)
    if (lineage := lineages(model.hierarchy_, nodes)).shape[1]:
        above = (lineage.T @ members).sign()
        penalty = {"alpha": ANCESTOR_PENALTY * training.alpha, "loss": "squared_hinge"}
        parts.append(_part(training, X, above, weights, **penalty))

    (n_classes, n_rows), kept = members.shape, sum(part.weights for part in parts)
    sizes = _held_out(training)
    n_held_out, n_folds = sum(sizes), len(sizes)
    # Each fold's models and rows stay until the blend is learned.
    folds = n_folds * 2 / 3 * (kept + 3 * _size(X)) + n_held_out * n_classes
    calibration = _SCORE_BYTES * min(n_held_out * n_classes, KEPT_SCORES)
    blend = _CANDIDATE_BYTES * n_held_out * min(n_classes, N_CANDIDATES)
    solving = max(part.peak - part.weights for part in parts)
    peak = max(folds + max(solving, blend, calibration), kept + solving + 3 * _size(X))
    if vectors is not None:
        n_points = min(n_rows, MOST_POINTS)
        peak += 3 * vectors.nbytes + 4 * n_points * (2 * n_points + 2 * (n_folds + 1) * n_classes)
    return _with_corpus(replace(parts[0], weights=kept, peak=peak), model, training, **external)


def _prepared(
    estimator: Any, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike
) -> tuple[Any, Training]:
    model = clone(estimator).set_params(verbose=0)
    model._check_parameters()
    X = check_features(model, X, reset=True)
    return model, model._prepare(X, model._encode(y), sample_weight, None)


def _held_out(training: Training) -> list[int]:
    """Return how many rows each fold holds out."""
    return [len(test) for _, test in Examples.distinct(training, None).folds()]


def _part(
    training: Training, X: Matrix, members: Sparse, weights: Any, **parameters: Any
) -> MemoryEstimate:
    model = STLClassifier(
        alpha=training.alpha,
        tol=ROUGH_TOL,
        prune=training.options.prune,
        intercept_scaling=training.constant or 1.0,
        n_jobs=training.options.n_jobs,
    )
    return estimate(model.set_params(**parameters), X, members.T, weights)


def _with_corpus(
    target: MemoryEstimate,
    model: Any,
    training: Training,
    external: Corpus | None = None,
    X_external: MatrixLike = None,
    y_external: MatrixLike = None,
) -> MemoryEstimate:
    """Add the model of an external corpus, and the profiles as if it proved useful."""
    if isinstance(external, Corpus) and isinstance(external.X, Embedded):
        external = Corpus(external.X.terms, external.y)
    if (corpus := resolve_external(model, training.X, external, X_external, y_external)) is None:
        return target
    members = encode_external_labels(corpus.y).members
    topics = _part(training, corpus.X, members, None)
    profiles = ENTRY_BYTES * training.X.shape[0] * min(members.shape[0], PROFILE_SIZE)
    borrowed = 4 * len(training.labels.classes) * members.shape[0]
    peak = max(topics.peak, topics.weights + target.peak + 6 * profiles + 4 * borrowed)
    weights = target.weights + topics.weights + borrowed
    return replace(target, data=target.data + profiles, weights=weights, peak=peak)


def _size(X: Matrix) -> int:
    return X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes
