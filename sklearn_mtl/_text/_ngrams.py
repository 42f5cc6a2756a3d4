"""`NgramVectorizer`."""

import math
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._runtime import (
    Array,
    MatrixLike,
    Sparse,
    check_choice,
    check_integer,
    check_n_jobs,
    output_csr,
)
from . import _kernels
from ._counting import Counts, count_terms
from ._terms import Terms, spell
from ._texts import check_texts
from ._vocabulary import Numbering, Vocabulary

_LONGEST_NGRAM = 16


class NgramVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn texts in any script into sublinear TF-IDF rows of unit length.

    A term that occurs ``count`` times in a text weighs ``(1 + log(count)) * idf``. On plain Latin
    text the rows are those of ``TfidfVectorizer(sublinear_tf=True)``, in ``float32``, with the
    columns in the order in which their terms first occur. See :doc:`/vectorizing`.

    Parameters
    ----------
    analyzer : {"word", "char_wb"}, default="word"
        Whether terms are runs of words, or runs of characters within a word and the blanks
        around it. In scripts without spaces, each character and each pair counts as a word.
    ngram_range : tuple of (int, int), default=(1, 1)
        The fewest and the most words or characters in a term, up to 16.
    min_df : int, default=1
        Keep only the terms that occur in at least this many texts.
    n_jobs : int, default=None
        The number of threads. It does not change the result.

    Attributes
    ----------
    idf_ : ndarray of shape (n_terms,)
        ``1 + log((1 + n_texts) / (1 + n_texts_with_the_term))``.
    n_samples_fit_ : int
        The number of texts seen in ``fit``.

    Examples
    --------
    >>> from sklearn_mtl import NgramVectorizer
    >>> vectorizer = NgramVectorizer().fit(["Dental nurse", "Dental surgeon"])
    >>> vectorizer.get_feature_names_out().tolist()
    ['dental', 'nurse', 'surgeon']
    >>> vectorizer.transform(["NURSE"]).toarray().tolist()
    [[0.0, 1.0, 0.0]]
    """

    def __init__(
        self,
        analyzer: str = "word",
        ngram_range: tuple[int, int] = (1, 1),
        *,
        min_df: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.analyzer = analyzer
        self.ngram_range = ngram_range
        self.min_df = min_df
        self.n_jobs = n_jobs

    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        """Learn the terms and their weights.

        Parameters
        ----------
        X : sequence of str, or table with one column
            The texts. Missing values count as empty texts.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted vectoriser.
        """
        self._fit(X)
        return self

    def fit_transform(self, X: MatrixLike, y: Any = None) -> Sparse:
        """Learn the terms and return the texts' rows, reading the texts once.

        Parameters
        ----------
        X : sequence of str, or table with one column
            The texts. Missing values count as empty texts.
        y : None
            Ignored.

        Returns
        -------
        rows : sparse matrix of shape (n_samples, n_terms)
            CSR in ``float32``, with sorted indices.
        """
        return self._weigh(*self._fit(X))[0]

    def transform(self, X: MatrixLike) -> Sparse:
        """Return the texts' rows.

        Parameters
        ----------
        X : sequence of str, or table with one column
            The texts. Missing values count as empty texts.

        Returns
        -------
        rows : sparse matrix of shape (n_samples, n_terms)
            CSR in ``float32``, with sorted indices. A text without a known term has an empty row.
        """
        columns, (analyzer, low, high) = self._fitted().columns, self._analysis
        counts = count_terms(check_texts(X), analyzer, low, high, columns, self.n_jobs)
        return self._weigh(*counts)[0]

    def transform_with_coverage(self, X: MatrixLike) -> tuple[Sparse, Array]:
        """Return the texts' rows, and how much of each text they stand for.

        Parameters
        ----------
        X : sequence of str, or table with one column
            The texts. Missing values count as empty texts.

        Returns
        -------
        rows : sparse matrix of shape (n_samples, n_terms)
            What :meth:`transform` returns.
        coverage : ndarray of shape (n_samples,)
            The known terms' share of the squared length of the text's TF-IDF vector, in which
            unknown terms have the idf of a term seen in no text. It is 0 for an empty row.
        """
        vocabulary, unseen = self._fitted().numbering, Numbering()

        def columns(terms: Terms) -> tuple[Array, Array, int]:
            numbers, missing = vocabulary.find(terms.hashes)
            if len(missing):
                numbers.put(missing, unseen.add(terms.hashes.take(missing))[0] + vocabulary.size)
            return numbers, terms.indptr, vocabulary.size + unseen.size

        return self._weigh(*count_terms(check_texts(X), *self._analysis, columns, self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the term of every column.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        terms : ndarray of str objects, of shape (n_terms,)
            The terms, case-folded.
        """
        return np.array(self._fitted().all_terms(), dtype=object)

    def get_terms(self, columns: MatrixLike) -> Array:
        """Return ``get_feature_names_out()[columns]``, without naming the other columns.

        Parameters
        ----------
        columns : array-like of int, of shape (n_columns,)
            Such as the ``indices`` of a row.

        Returns
        -------
        terms : ndarray of str objects, of shape (n_columns,)
            The terms, case-folded.
        """
        vocabulary, columns = self._fitted(), np.asarray(columns)
        if columns.ndim != 1 or (columns.size and columns.dtype.kind not in "iu"):
            raise ValueError(f"columns must be a list of integers; got {columns!r}.")
        return np.array(vocabulary.terms(columns.astype(np.intp)), dtype=object)

    def _fitted(self) -> Vocabulary:
        if not hasattr(self, "idf_"):  # The check takes a third as long as a short text.
            check_is_fitted(self)
        return self._vocabulary

    def _check_parameters(self) -> tuple[str, int, int]:
        check_choice("analyzer", self.analyzer, ("word", "char_wb"))
        if not isinstance(self.ngram_range, tuple | list) or len(self.ngram_range) != 2:
            raise ValueError(f"ngram_range must be a pair of integers; got {self.ngram_range!r}.")
        low, high = self.ngram_range
        check_integer("ngram_range[0]", low, 1, _LONGEST_NGRAM)
        check_integer("ngram_range[1]", high, low, _LONGEST_NGRAM)
        check_integer("min_df", self.min_df)
        check_n_jobs(self.n_jobs)
        return self.analyzer, int(low), int(high)

    def _fit(self, X: MatrixLike) -> Counts:
        analysis, texts = self._check_parameters(), check_texts(X)
        vocabulary, lines = Numbering(), []

        def columns(terms: Terms) -> tuple[Array, Array, int]:
            numbers, new = vocabulary.add(terms.hashes)
            lines.append(spell(terms, new))
            return numbers, terms.indptr, vocabulary.size

        indices, counts, indptr = count_terms(texts, *analysis, columns, self.n_jobs)
        frequencies = np.zeros(vocabulary.size, np.uint32)
        _kernels.tally(indices, frequencies)
        kept = frequencies >= self.min_df
        if not kept.any():
            cause = f"no term is in min_df={self.min_df} of them" if len(kept) else "they have none"
            raise ValueError(f"Found no terms in the {len(texts)} texts: {cause}.")

        found = Vocabulary(vocabulary.hashes.copy(), np.frombuffer(b"".join(lines), np.uint8))
        if not kept.all():
            found = found.select(kept)
            moved = np.where(kept, kept.cumsum() - 1, len(kept)).astype(np.uint32)
            indices = moved[indices]
        self._analysis, self._vocabulary = analysis, found
        self.idf_ = (1 + np.log((1 + len(texts)) / (1.0 + frequencies[kept]))).astype(np.float32)
        self.n_samples_fit_ = len(texts)
        return indices, counts, indptr

    def _weigh(self, columns: Array, data: Array, indptr: Array) -> tuple[Sparse, Array]:
        """Return the rows, in the memory of these counts, and their coverage."""
        idf = self.idf_.view()
        idf.setflags(write=False)  # As it is after `load`, so that one compiled form serves.
        unseen_idf, coverage = 1 + math.log(1 + self.n_samples_fit_), np.empty(len(indptr) - 1)
        size = _kernels.weigh(columns, data, indptr, idf, unseen_idf, coverage)
        return _csr(data[:size], columns[:size].view(np.int32), indptr, len(idf)), coverage

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _csr(data: Array, indices: Array, indptr: Array, n_columns: int) -> Sparse:
    if len(indptr) != 2:
        return output_csr(data, indices, indptr, n_columns)
    # SciPy's constructor takes as long as all the rest of a short text.
    empty = _empty_row(get_config()["sparse_interface"], n_columns)
    row = object.__new__(type(empty))
    row.__dict__ = empty.__dict__.copy()
    row.data, row.indices, row.indptr = data, indices, indptr.astype(np.int32)
    return row


@lru_cache(maxsize=64)
def _empty_row(interface: str, n_columns: int) -> Sparse:
    return output_csr(np.empty(0), np.empty(0), np.zeros(2), n_columns)
