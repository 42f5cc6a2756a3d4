"""The best use that we know of a taxonomy for rare classes."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from .._base import (
    BatchScorer,
    ExternalCorpusMixin,
    HierarchyMixin,
    Options,
    ProportionsMixin,
    Training,
    typical_length,
)
from .._data import (
    Corpus,
    Hierarchy,
    Labels,
    as_labels,
    encode_external_labels,
    is_ready,
    make_ready,
    n_rows,
    resolve_external,
)
from .._runtime import Array, Matrix, MatrixLike, Seed, csr_rows
from ._documents import Documents, Embedded, directions, split_vectors
from ._evidence import Context, lineages
from ._examples import Examples
from ._familiarity import Familiarity
from ._names import Descriptions, Names, are_informative, with_classes
from ._parts import ROUGH_TOL
from ._scorer import Scorer
from ._topics import learn_topics, with_profiles


class TaxonomyClassifier(ProportionsMixin, ExternalCorpusMixin, HierarchyMixin):
    """The recommended classifier for rare classes in a taxonomy, with calibrated probabilities.

    A class's score blends its own linear model, the models of its ancestors, the votes of the most
    similar training rows, and its size and theirs. It also weighs whichever it is given of the
    classes' names, an encoder's vectors (see `Embedded`), and `AdaptiveTransferClassifier`'s
    profiles of an external corpus. The blend is learned on held-out rows, and so is the
    calibration. All classes share both, so a class of two examples needs none to spare.

    With one label a row, scores are log-probabilities. With several, they are log-odds less the
    threshold that had the best held-out F1.

    Parameters
    ----------
    hierarchy : Hierarchy, default=None
        A tree, forest or DAG that holds every class, on a leaf or an inner node. With None, a tree
        is learned by clustering the classes.
    classes : array-like, default=None
        The labels behind the columns, or the numbers, of an encoded ``y``, such as
        ``MultiLabelBinarizer.classes_``.
    alpha : float or "auto", default="auto"
        Strength of the penalty on the classes' logistic models. "auto" is 0.03 times the square of
        the rows' mean length. Rows that all sum to 1 are first given unit length.
    average : {"macro", "micro"}, default="macro"
        With several labels a row, the F1 that the threshold maximises. "macro" gives more labels,
        to find the rare ones.
    min_labels, max_labels : int, default=None
        With several labels a row, the least and the greatest number that `predict` gives. By
        default a row gets at least one if every training row had one. See :ref:`label-sets`.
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
    n_iter_, dual_gap_ : number
        The largest among its linear models. Their ``tol`` is 0.0005, or 0.05 for large ones.
    alpha_, classes_, n_features_in_, feature_names_in_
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

    __metadata_request__fit: ClassVar = {"descriptions": True}

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        alpha: float | str = "auto",
        prune: float = 0.01,
        average: str = "macro",
        min_labels: int | None = None,
        max_labels: int | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.classes = classes
        self._keep_options(locals())

    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: MatrixLike = None,
        *,
        descriptions: Corpus | None = None,
        external: Corpus | None = None,
        X_external: MatrixLike = None,
        y_external: MatrixLike = None,
    ) -> Self:
        """Train every class.

        Parameters
        ----------
        X : {array-like, sparse matrix, Embedded} of shape (n_samples, n_features)
            The documents. With ``descriptions``, there may be none.
        y : labels, an indicator matrix, or a list of labels for each row
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of 2 equals a repeated row. A distinct row with r times
            the median weight counts ``1 + log(r)`` times, if r is over 1.
        descriptions : Corpus, default=None
            Names or descriptions in the form of ``X``, and the label of each. A label may have
            several or none. Unless ``y`` is encoded, a named leaf without examples becomes a class.
        external, X_external, y_external
            As in `AdaptiveTransferClassifier.fit`. The rows of ``external`` may be `Embedded` too.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        names = None if descriptions is None else Descriptions.check(descriptions)
        X, vectors = split_vectors(X)
        if names is not None and not n_rows(X) and not n_rows(y, "y"):
            classes = names.new_classes([], self.hierarchy)
            if not classes:
                raise ValueError("X has no rows, and descriptions name no leaf of the hierarchy.")
            rows, owners = names.of_classes(classes)
            X, vectors, sample_weight = rows.terms, rows.vectors, None
            y = as_labels(classes)[owners.T.tocsr().indices]
        encoded = None
        if isinstance(external, Corpus) and isinstance(external.X, Embedded):
            terms, encoded = split_vectors(external.X, "external.X")
            external = Corpus(terms, external.y)
        corpus = {"external": external, "X_external": X_external, "y_external": y_external}
        return self._fit(
            X, y, sample_weight, names=names, vectors=vectors, corpus=corpus, encoded=encoded
        )

    def _options(self, **fixed: Any) -> Options:
        return super()._options(tol=ROUGH_TOL, intercept_scaling="auto", **fixed)

    def _automatic(self, X: Matrix, labels: Labels, weights: Array) -> tuple[float, float]:
        length = typical_length(X, weights)
        return 0.03 * length**2, length

    def _encode_with(self, y: MatrixLike, **data: Any) -> Labels:
        labels, names = self._encode(y), data["names"]
        if names is None:
            return labels
        new = names.new_classes(labels.classes.tolist(), self.hierarchy)
        is_encoded = labels.has_columns or labels.as_given is not labels.classes
        if is_encoded and new and self.hierarchy is None and self.classes is None:
            raise ValueError(
                f"{new[0]!r} has a name, but no column of y. Name those with classes=."
            )
        return labels if is_encoded else with_classes(labels, new)

    def _train(self, training: Training, **data: Any) -> None:
        vectors, names = data["vectors"], None
        self._n_dimensions = None if vectors is None else vectors.shape[1]
        examples = Examples.distinct(training, vectors)
        examples = replace(examples, weights=examples.importance)
        if data["names"] is not None:
            examples, names = self._add_names(training, examples, data["names"])
        terms, labels = examples.documents.terms, replace(training.labels, members=examples.members)
        nodes = self._place_classes(
            replace(training, X=terms, labels=labels, row_weights=examples.weights)
        )
        self._topics, landmarks = [], None
        if (corpus := resolve_external(self, training.X, **data["corpus"])) is not None:
            corpus = self._rescaled_corpus(corpus)
            self._topics = learn_topics(training, examples, corpus, class_weight="balanced")
            if vectors is not None and data["encoded"] is not None:
                self._check_vectors(data["encoded"], "external.X")
                landmarks = directions(encode_external_labels(corpus.y).members @ data["encoded"])
        self.strengths_ = np.array([topics.strength for topics in self._topics])
        examples = examples.with_features(with_profiles(terms, self._topics))
        training = replace(training, hierarchy=self.hierarchy_)
        context = Context(lineages(self.hierarchy_, nodes), names, landmarks, examples)
        self._scorer = Scorer(training, examples, context)
        self.evidence_weights_ = dict(self._scorer.weights)
        # Explanations say where in X each voter stood, unless it is a name, and give its classes.
        self._positions = np.where(examples.is_name, -1, examples.positions)
        self._members = examples.members.T.astype(bool).tocsr()
        # Only `TextClassifier` has one: other rows do not show what was unknown in their texts.
        self._familiarity: Familiarity | None = None

    def _add_names(
        self, training: Training, examples: Examples, descriptions: Descriptions
    ) -> tuple[Examples, Names | None]:
        """Return the examples with the names that help as further rows, and their evidence."""
        self._check_vectors(descriptions.documents.vectors, "descriptions.X")
        if (width := descriptions.documents.shape[1]) != self.n_features_in_:
            raise ValueError(
                f"descriptions.X has {width} features, but X has {self.n_features_in_}."
            )
        classes = training.labels.classes.tolist()
        rows, owners = descriptions.of_classes(classes)
        rows = replace(rows, terms=self._rescaled(rows.terms))
        if not are_informative(rows, owners, examples):
            needed = np.flatnonzero((examples.sizes == 0) @ owners)
            return examples.with_names(rows[needed], owners[:, needed]), None
        length = typical_length(examples.documents.terms)
        names = Names.learn(descriptions, classes, self.hierarchy, length)
        return examples.with_names(rows, owners), names

    def _check_vectors(self, vectors: Array | None, name: str) -> None:
        def describe(width: int | None) -> str:
            return "no vectors" if width is None else f"Embedded vectors of {width} dimensions"

        if (width := None if vectors is None else vectors.shape[1]) != self._n_dimensions:
            raise ValueError(
                f"{name} has {describe(width)}, but the training rows have "
                f"{describe(self._n_dimensions)}."
            )

    def _check_input(self, X: MatrixLike) -> Documents:
        if "evidence_weights_" not in vars(self):
            check_is_fitted(self, "evidence_weights_")
        X, vectors = split_vectors(X)
        self._check_vectors(vectors, "X")
        if not is_ready(self, X):
            X = make_ready(self, X)
        elif type(X) is not sp.csr_array:
            X = csr_rows(X.data, X.indices, X.indptr, X.shape[1])
        X = self._rescaled(X)
        return Documents(X, vectors, with_profiles(X, self._topics))

    def _empty_rows(self, X: Documents) -> Array:
        is_empty = super()._empty_rows(X.terms)
        return is_empty if X.vectors is None else is_empty & ~X.vectors.any(axis=1)

    def _score(self, X: Documents) -> BatchScorer:
        likeness, voters = self._scorer.evidence.voters(X)

        def score(batch: Documents, rows: slice) -> Array:
            scores = self._scorer.scores(batch, (likeness[rows], voters[rows]))
            if self._familiarity is not None:
                self._familiarity.doubt(scores, batch, self._indicator_format is not None)
            return scores

        return score

    def _best_columns(self, X: Documents) -> Array:
        likeness, voters = self._scorer.evidence.voters(X)

        def best(batch: Documents, rows: slice) -> Array:
            return self._scorer.uncalibrated(batch, (likeness[rows], voters[rows])).argmax(axis=1)

        return np.concatenate(self._for_each_batch(X, best))

    def _probabilities(self, scores: Array) -> Array:
        return self._scorer.probabilities(scores)
