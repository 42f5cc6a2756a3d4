"""The best use that we know of a taxonomy for rare classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._corpus import resolve_external
from .._flat import BorrowingClassifier, Training
from .._hierarchy import Hierarchy
from .._labels import IndicatorFormat
from .._taxonomy import TaxonomyGuidedClassifier
from .._typing import Array, Matrix, MatrixLike, Seed
from .._validation import check_features
from ._evidence import KINDS, lineages
from ._parts import ROUGH_TOL
from ._scorer import Scorer
from ._topics import learn_topics, with_profiles


class TaxonomyClassifier(BorrowingClassifier, TaxonomyGuidedClassifier):
    """The recommended classifier for rare classes in a taxonomy, with calibrated probabilities.

    A class's score blends its own linear model, the models of its ancestors, the votes of the most
    similar training rows, and its size and theirs. The blend is learned on held-out rows, and so is
    the calibration. All classes share both, so a class of two examples needs none to spare.

    With an external corpus, the linear models also see `AdaptiveTransferClassifier`'s profiles.
    After a multi-label fit, ``predict`` uses the thresholds that had the best held-out macro-F1.

    Parameters
    ----------
    hierarchy : Hierarchy, default=None
        A tree, forest or DAG that holds every class, on a leaf or an inner node. With None, a tree
        is learned by clustering the classes.
    classes : array-like, default=None
        The node of each column of an indicator ``y``, such as ``MultiLabelBinarizer.classes_``.
        Ignored for one label a row.
    alpha : float, default=0.03
        Strength of the penalty on the classes' logistic models. It suits rows of unit length.
    prune, n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The given or learned hierarchy.
    evidence_weights_ : dict
        The weight of each kind of evidence in the blend.
    strengths_ : ndarray of shape (n_corpora,)
        As in `AdaptiveTransferClassifier`.
    classes_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    Notes
    -----
    The fitted model holds a copy of the training rows, which vote.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy, TaxonomyClassifier
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> X, y = [[1, 1, 0], [1, 0, 0], [0, 0, 1]], ["oak", "elm", "cat"]
    >>> TaxonomyClassifier(hierarchy).fit(X, y).predict([[0, 2, 0]]).tolist()
    ['oak']
    """

    # The base classes' options that are fixed here.
    loss, tol, max_iter, warm_start = "log_loss", ROUGH_TOL, 1000, False
    fit_intercept, intercept_scaling, class_weight = True, 1.0, None

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        alpha: float = 0.03,
        prune: float = 0.01,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.classes = classes
        self.alpha = alpha
        self.prune = prune
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _train(self, training: Training, **data: Any) -> None:
        nodes = self._place_classes(training)
        self._topics = []
        if (corpus := resolve_external(self, training.X, **data)) is not None:
            self._topics = learn_topics(training, corpus, alpha=self.alpha, class_weight="balanced")
        self.strengths_ = np.array([topics.strength for topics in self._topics])
        features = with_profiles(training.X, self._topics)
        self._scorer = Scorer(training, features, lineages(self.hierarchy_, nodes))
        self.evidence_weights_ = dict(zip(KINDS, self._scorer.weights.tolist(), strict=True))

    def _set_model(self, classes: Array, indicator_format: IndicatorFormat | None, *_: Any) -> None:
        self.classes_, self._indicator_format = classes, indicator_format

    def _check_input(self, X: MatrixLike) -> Matrix:
        check_is_fitted(self, "evidence_weights_")
        return with_profiles(check_features(self, X, reset=False), self._topics)

    def _ranks_on_card(self) -> bool:
        return False

    def _in_batches(self, X: Matrix, reduce: Callable[[Array, slice], Any]) -> list[Any]:
        votes = self._scorer.evidence.votes(X)

        def run(batch: Matrix, rows: slice) -> Any:
            scores = self._scorer.scores(batch, votes if batch is X else [v[rows] for v in votes])
            if self._is_binary():
                scores = (scores - scores[:, ::-1]) / 2
            return reduce(scores, rows)

        return self._for_each_batch(X, run)

    def _probabilities(self, scores: Array) -> Array:
        return self._scorer.probabilities(scores)
