"""The classifier of raw texts."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags

from .._base import DelegatingClassifier
from .._blended import Familiarity, TaxonomyClassifier
from .._data import (
    Corpus,
    Hierarchy,
    OmittedCorpus,
    check_corpus,
    check_hierarchy,
    encode_external_labels,
)
from .._runtime import Array, MatrixLike, Seed, callback_context
from ._features import TextFeatures
from ._texts import check_texts

#: The characters of each training text that are kept for explanations.
_OPENING = 100
#: The most texts of an external class that are encoded.
_MOST_ENCODED = 20


class TextClassifier(CallbackSupportMixin, DelegatingClassifier):
    """The recommended classifier: raw texts in, calibrated probabilities out.

    It gives words and character n-grams from `NgramVectorizer` to a `TaxonomyClassifier`, with
    whichever it has of a taxonomy, the classes' names, an external corpus and an encoder. Held-out
    rows decide how far to trust each. Without an encoder it needs no further package or network.

    Parameters
    ----------
    hierarchy : Hierarchy, default=None
        A tree, forest or DAG that holds every class. With None, a tree is learned.
    label_names : dict, default=None
        A text, or a list of texts, for any of the classes and inner nodes. By default,
        ``hierarchy.names``. A named leaf without examples becomes a class, unless ``y`` is an
        indicator matrix. Pass ``{}`` for no names.
    external : Corpus, default=None
        Texts with labels of their own, from a related task. See also `concatenate_corpora`.
    encoder : str, path or object, default=None
        A model's name or folder for `SentenceEncoder`, or any object whose ``transform`` or
        ``encode`` turns texts into vectors.
    classes, alpha, average, min_labels, max_labels, n_jobs, device, random_state, verbose
        As in `TaxonomyClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    hierarchy_ : Hierarchy
        The given or learned hierarchy.
    features_ : transformer
        Turns texts into what ``estimator_`` takes.
    estimator_ : TaxonomyClassifier
        Its ``evidence_weights_`` and ``strengths_`` say what was trusted.

    Notes
    -----
    A text that is unlike the training texts gets flatter probabilities, in the same order. That
    takes at least 30 distinct training texts. See :doc:`/explaining`.

    The fitted model holds the first 100 characters of each training text, for `inspection.explain`.

    Examples
    --------
    No example is about teeth, but a name is.

    >>> from sklearn_mtl import TextClassifier
    >>> names = {"2141": "baker", "2253": "dentist", "5314": "plumber"}
    >>> model = TextClassifier(label_names=names, random_state=0)
    >>> model = model.fit(["bakes bread", "mends pipes"], ["2141", "5314"])
    >>> model.predict(["bread bakery", "dentists"]).tolist()
    ['2141', '2253']
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        label_names: Mapping[Any, Any] | None = None,
        external: Corpus | None = None,
        encoder: Any = None,
        classes: MatrixLike = None,
        alpha: float | str = "auto",
        average: str = "macro",
        min_labels: int | None = None,
        max_labels: int | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.label_names = label_names
        self.external = external
        self.encoder = encoder
        self.classes = classes
        self.alpha = alpha
        self.average = average
        self.min_labels = min_labels
        self.max_labels = max_labels
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @with_callbacks
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None) -> Self:
        """Train every class.

        Parameters
        ----------
        X : sequence of str, or table with one column
            The texts. Missing values count as empty texts. With names, there may be none.
        y : labels, an indicator matrix, or a list of labels for each row
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            As in `TaxonomyClassifier`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_hierarchy(self.hierarchy)
        check_corpus(self.external)
        estimator = self._unfitted()
        estimator._check_parameters()
        texts, (names, named) = check_texts(X), self._names()
        if not (texts or names):
            raise ValueError("X has no texts, and there are no label_names to learn from instead.")
        external = [] if self.external is None else check_texts(self.external.X, "external.X")

        context = callback_context(self, max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        self._say(f"reading {len(texts) + len(names) + len(external):,} texts")
        features = TextFeatures(self.encoder, n_jobs=self.n_jobs).fit_encoder(texts + names)
        terms, n_own = features.fit_terms(texts + names + external), len(texts) + len(names)
        if self.encoder is not None:
            self._say(f"encoding {n_own:,} texts")
        rows = features.with_vectors(terms[:n_own], texts + names)
        corpus = None if self.external is None else Corpus(terms[n_own:], self.external.y)
        # The corpus's vectors repay their time only where the names must do most of the work.
        if corpus is not None and self.encoder is not None and len(texts) <= len(names):
            corpus = Corpus(features.with_vectors(corpus.X, _few(external, corpus.y)), corpus.y)
        sources = {
            "descriptions": Corpus(rows[len(texts) :], named) if names else None,
            "external": corpus,
        }
        del terms
        with context.subcontext("classes").propagate_callback_context(estimator):
            estimator.fit(rows[: len(texts)], y, sample_weight, **sources)
        positions = estimator._positions
        distinct, idf = rows[positions[positions >= 0]], _idf(features)
        estimator._familiarity = Familiarity.learn(distinct, rows[len(texts) :], idf)
        self.features_, self.estimator_ = features, estimator
        self._openings = ["" if row < 0 else texts[row][:_OPENING] for row in positions]
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def without_corpus(self) -> Self:
        """Return a classifier to pickle or deploy, which shares all but the external corpus.

        It predicts as this one does, and refuses to fit until it is given a corpus again.
        """
        model = copy.copy(self)
        if isinstance(self.external, Corpus):
            model.set_params(external=OmittedCorpus(repr(self.external)))
        return model

    @property
    def hierarchy_(self) -> Hierarchy:
        return self.estimator_.hierarchy_

    @property
    def n_features_in_(self) -> int:
        raise AttributeError("TextClassifier takes texts, which have no features.")

    def _names(self) -> tuple[list[str], list[Any]]:
        """Return the names that are not blank, and the label of each."""
        given = self.label_names
        if given is None:
            given = {} if self.hierarchy is None else self.hierarchy.names
        if not hasattr(given, "items"):
            raise TypeError(
                f"label_names must map each label to a text or a list of texts; got {given!r:.80}."
            )
        names, labels = [], []
        for label, own in given.items():
            own = [own] if isinstance(own, str) or not hasattr(own, "__iter__") else list(own)
            kept = [name for name in check_texts(own, f"label_names[{label!r}]") if name.strip()]
            names += kept
            labels += [label] * len(kept)
        return names, labels

    def _say(self, message: str) -> None:
        if self.verbose:
            print(f"[{type(self).__name__}] {message}", flush=True)

    def _unfitted(self) -> TaxonomyClassifier:
        shared = ["classes", "alpha", "average", "min_labels", "max_labels"]
        shared += ["n_jobs", "device", "random_state", "verbose"]
        return TaxonomyClassifier(self.hierarchy, **{name: getattr(self, name) for name in shared})

    def _input(self, X: MatrixLike) -> MatrixLike:
        return self.features_.transform(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags


def _few(texts: list[str], y: MatrixLike) -> list[str]:
    """Return the texts, with blanks for all but a few of each class."""
    members = encode_external_labels(y).members
    ranks = np.arange(members.nnz) - members.indptr[:-1].repeat(np.diff(members.indptr))
    kept = set(members.indices[ranks < _MOST_ENCODED].tolist())
    return [text if row in kept else "" for row, text in enumerate(texts)]


def _idf(features: TextFeatures) -> Array:
    """Return the idf of each column. That of the unknown terms is of a term in no text."""
    unseen = 1 + np.log1p(features.words_.n_samples_fit_)
    return np.r_[features.words_.idf_, features.characters_.idf_, unseen]
