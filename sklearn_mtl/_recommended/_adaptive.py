"""Transfer that learns how much to borrow from which external classes."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._corpus import resolve_external
from .._flat import BorrowingClassifier, Training
from .._labels import encode_external_labels
from .._typing import Matrix, MatrixLike, Seed, Sparse
from ._topics import learn_topics, with_profiles

_N_EXPLAINED = 5


class AdaptiveTransferClassifier(BorrowingClassifier):
    """The recommended classifier for rare classes when there is an external corpus.

    It fits a model of the external corpus, and describes each document by the external classes that
    it resembles. These *profiles* join ``X`` as further features of a one-vs-rest linear model, so
    each class learns which external classes speak for and against it. The profiles' strength is
    chosen on held-out rows, and is 0 for a corpus that does not help.

    Pass several corpora as one, through `concatenate_corpora`. Each gets its own strength. Without
    a corpus, the estimator warns and fits as `STLClassifier` does.

    Parameters
    ----------
    alpha : float, default=0.05
        Strength of the penalty on the target's weights.
    class_weight : dict, "balanced" or None, default="balanced"
        As in `STLClassifier`. The default favours rare classes; None may be a little more accurate
        where a few classes hold most of the rows.
    loss, tol, max_iter, prune, fit_intercept, intercept_scaling
        As in `STLClassifier`, for the target's model.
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
    coef_ : {ndarray, CSC array} of shape (n_classes, n_features + n_external_classes)
        The weights of the features, then of the profile.
    classes_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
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

    # The profiles' strength is chosen afresh in each fit, so old weights would not suit them.
    warm_start = False

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        class_weight: dict[Any, float] | str | None = "balanced",
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.class_weight = class_weight
        self.loss = loss
        self.tol = tol
        self.max_iter = max_iter
        self.prune = prune
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _train(self, training: Training, **data: Any) -> Sparse:
        n_features, corpus = training.X.shape[1], resolve_external(self, training.X, **data)
        self._topics, names = [], np.empty(0)
        if corpus is not None:
            self._topics = learn_topics(training, corpus, alpha=self.alpha, loss=self.loss)
            names = encode_external_labels(corpus.y).classes
        if not any(topics.scale for topics in self._topics):
            self._warn_of_nothing_to_borrow(corpus)
        self.strengths_ = np.array([topics.strength for topics in self._topics])
        training.X = with_profiles(training.X, self._topics)
        weights = super()._train(training)

        borrowed, self.neighbors_, self.neighbor_weights_ = weights[:, n_features:-1], [], []
        for start, stop in pairwise(borrowed.indptr):
            values = borrowed.data[start:stop]
            best = np.argsort(-values)[: min(_N_EXPLAINED, np.count_nonzero(values > 0))]
            self.neighbors_.append(names[borrowed.indices[start:stop][best]])
            self.neighbor_weights_.append(values[best])
        return weights

    def _check_input(self, X: MatrixLike) -> Matrix:
        return with_profiles(super()._check_input(X), self._topics)
