"""Transfer that learns how much to borrow from which external classes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from .._base import (
    ExternalCorpusMixin,
    LinearMixin,
    ProportionsMixin,
    Training,
    by_feature,
    in_units,
)
from .._data import Labels, encode_external_labels, resolve_external
from .._runtime import Array, Matrix, MatrixLike, Seed
from ._calibration import (
    NO_LINK,
    best_link,
    best_tempering,
    best_threshold,
    level_confidence,
    log_odds,
    temper,
    with_tail,
)
from ._examples import Examples
from ._parts import fit_part
from ._scorer import candidates
from ._topics import learn_topics, with_profiles

_N_EXPLAINED = 5
#: Where no rows can be held out: without profiles, and with them.
_TEMPERINGS = (1.12, -0.45), (1.21, -0.45)
#: The most scores of a fold's held-out rows that are kept for calibration.
KEPT_SCORES = 2**23


class AdaptiveTransferClassifier(ProportionsMixin, ExternalCorpusMixin, LinearMixin):
    """The recommended classifier for rare classes when there is an external corpus.

    It fits a model of the external corpus, and describes each document by the external classes that
    it resembles. These *profiles* join ``X`` as further features of a one-vs-rest linear model, so
    each class learns which external classes speak for and against it. The profiles' strength is
    chosen on held-out rows, and is 0 for a corpus that does not help. Held-out rows also calibrate
    the probabilities and, with several labels a row, move the scores' 0 to the best F1.

    Pass several corpora as one, through `concatenate_corpora`. Each gets its own strength. Without
    a corpus, the estimator warns and fits as `STLClassifier` does.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        Strength of the penalty on the target's weights. "auto" is 0.05, or 1 for the losses but
        the logistic, times the square of the rows' mean length. If the mean weight is below 1, it
        is also times that. Rows that all sum to 1 are first given unit length.
    intercept_scaling : float or "auto", default="auto"
        The value of the constant feature. "auto" is the rows' mean length, or 1 if ``alpha`` is
        given.
    class_weight : dict, "balanced" or None, default="balanced"
        As in `STLClassifier`. The default favours rare classes; None may be a little more accurate
        where a few classes hold most of the rows.
    loss, tol, max_iter, prune, fit_intercept
        As in `STLClassifier`, for the target's model.
    average, min_labels, max_labels
        As in `TaxonomyClassifier`.
    n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    strengths_ : ndarray of shape (n_corpora,)
        The squared length of a typical profile, relative to that of a typical row of ``X``.
    neighbors_ : list of ndarray
        For each of ``classes_``, the external classes that speak most for it: up to five labels,
        the strongest first.
    neighbor_weights_ : list of ndarray
        Their weights in the class's model.
    feature_coef_ : {ndarray, CSC array} of shape (n_classes, n_features)
        The weights of the features. There is no ``coef_``, as the profiles are not linear in X.
    profile_coef_ : {ndarray, CSC array} of shape (n_classes, n_external_classes)
        The weights of the profile.
    feature_importances_ : ndarray of shape (n_features,)
        The summed absolute weights of each feature, as ``SelectFromModel`` takes them.
    alpha_, classes_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    Examples
    --------
    The target's cats never purr, but the external ones do.

    >>> from sklearn_mtl import AdaptiveTransferClassifier, Corpus
    >>> #                  cat purr dog bark
    >>> external = Corpus([[1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0]], ["lion", "wolf", "lion"])
    >>> model = AdaptiveTransferClassifier()
    >>> model = model.fit([[1, 0, 0, 0], [0, 0, 1, 0]], ["cat", "dog"], external=external)
    >>> [labels.tolist() for labels in model.neighbors_]
    [['lion'], ['wolf']]
    >>> model.predict([[0, 1, 0, 0], [0, 0, 0, 1]]).tolist()
    ['cat', 'dog']
    """

    loss: str

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        class_weight: dict[Any, float] | str | None = "balanced",
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float | str = "auto",
        average: str = "macro",
        min_labels: int | None = None,
        max_labels: int | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_options(locals())

    @property
    def feature_coef_(self) -> Matrix:
        return self._coef[:, : self.n_features_in_]

    @property
    def profile_coef_(self) -> Matrix:
        return self._coef[:, self.n_features_in_ :]

    @property
    def feature_importances_(self) -> Array:
        return abs(self.feature_coef_).sum(axis=0)

    def _automatic(self, X: Matrix, labels: Labels, weights: Array) -> tuple[float, float]:
        return in_units(X, weights, 0.05 if self.loss == "log_loss" else 1.0, 1.0)

    def _train(self, training: Training, **data: Any) -> None:
        n_features, corpus = training.X.shape[1], resolve_external(self, training.X, **data)
        self._topics, names, examples = [], np.empty(0), Examples.distinct(training, None)
        trials, labels = training.aside(), training.labels
        if corpus is not None:
            self._topics = learn_topics(
                trials, examples, self._rescaled_corpus(corpus), loss=self.loss
            )
            names = encode_external_labels(corpus.y).classes
        if not any(topics.scale for topics in self._topics):
            self._warn_of_nothing_to_borrow(corpus)
        self.strengths_ = np.array([topics.strength for topics in self._topics])
        is_distinct = examples.documents.terms is training.X
        X = with_profiles(training.X, self._topics)
        features = X if is_distinct else with_profiles(examples.documents.terms, self._topics)
        self._calibrate(trials, examples.with_features(features))
        weights = replace(training, X=X).solve_target(training.one_vs_rest(training.alpha))
        is_binary = len(labels.classes) == 2 and labels.indicator_format is None
        self._coef, self.intercept_ = by_feature(weights, training.constant, is_binary)
        self.intercept_ -= self._threshold

        borrowed, self.neighbors_, self.neighbor_weights_ = weights[:, n_features:-1], [], []
        for start, stop in pairwise(borrowed.indptr):
            values = borrowed.data[start:stop]
            best = np.argsort(-values)[: min(_N_EXPLAINED, np.count_nonzero(values > 0))]
            self.neighbors_.append(names[borrowed.indices[start:stop][best]])
            self.neighbor_weights_.append(values[best])

    def _calibrate(self, training: Training, examples: Examples) -> None:
        """Set the tempering of one label a row, or the log-odds' line and the threshold."""
        self._tempering: Array | None = np.array(_TEMPERINGS[bool(self.strengths_.any())])
        self._link, self._threshold = np.array(NO_LINK), 0.0
        if not (parts := list(self._held_out(training, examples))):
            return
        scores, truth, importance = map(np.concatenate, zip(*parts, strict=True))
        if training.labels.indicator_format is None:
            # Repeats would only add noise: a new text is as likely to resemble any distinct row.
            evenly = np.minimum(importance, 1)
            tempering = best_tempering(scores, truth, evenly, self._tempering)
            self._tempering = level_confidence(scores, truth, evenly, tempering)
            return
        best = candidates(scores)
        average = training.options.average
        self._threshold = best_threshold(scores[best], truth[best], best[1], average)
        places, counts = with_tail(best, truth)
        self._link = best_link(scores[places] - self._threshold, truth[places], counts)

    def _held_out(self, training: Training, examples: Examples) -> Iterator[tuple[Array, ...]]:
        """Yield each fold's scores, truth and importance."""
        X, members, weights = examples.documents.features, examples.members, examples.weights
        for train, test in examples.folds():
            model = fit_part(training, X[train], members[:, train], weights[train], loss=self.loss)
            test = test[:: 1 + len(test) * members.shape[0] // KEPT_SCORES]
            scores = model.decision_function(examples.held_out(train, test).features)
            truth = members[:, test].T.astype(bool)
            yield scores.astype(np.float32), truth.toarray(), examples.importance[test]

    def _weights(self) -> Matrix:
        return self._coef

    def _check_input(self, X: MatrixLike) -> Matrix:
        return with_profiles(self._rescaled(super()._check_input(X)), self._topics)

    def _probabilities(self, scores: Array) -> Array:
        if self._indicator_format is not None:
            return expit(log_odds(scores, self._link))
        if self._tempering is None:
            return super()._probabilities(scores)
        return softmax(temper(scores, self._tempering), axis=1)
