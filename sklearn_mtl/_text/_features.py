"""What `TextClassifier` sees of a text: words, character n-grams, and an encoder's vector."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from .._blended import Embedded
from .._runtime import (
    Array,
    MatrixLike,
    Rows,
    Sparse,
    as_rows,
    csr_rows,
    index_dtype,
    inlined,
    lean_kernel,
)
from ._encoder import as_encoder
from ._ngrams import NgramVectorizer
from ._texts import check_texts


class TextFeatures(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Rows of unit length: the words, the character n-grams, and one column for all unknown terms.

    Without that column, a text of one known word among many would look just like that word.

    Character n-grams mend typos and inflections, which matters where there are few words. They
    come from the first ``n_characters`` only, and their ``share`` of the row's squared length
    falls as the root of the part of the text that this is.
    """

    def __init__(
        self,
        encoder: Any = None,
        *,
        share: float = 0.6,
        n_characters: int = 200,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.share = share
        self.n_characters = n_characters
        self.n_jobs = n_jobs

    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        self.fit_terms(check_texts(X))
        return self.fit_encoder(X)

    def fit_terms(self, texts: list[str]) -> Sparse:
        """Learn the terms from the distinct texts, and return the terms of all."""
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        distinct = list(numbers)
        self.words_ = NgramVectorizer(n_jobs=self.n_jobs)
        self.characters_ = NgramVectorizer("char_wb", (2, 4), n_jobs=self.n_jobs)
        characters = self.characters_.fit_transform(self._openings(distinct))
        try:
            words = self.words_.fit_transform(distinct)
        except ValueError:  # Single letters and emoji make no word.
            words = self.words_.fit(["none"]).transform(distinct)
        parts = [(rows, (np.diff(rows.indptr) > 0) * 1.0) for rows in (words, characters)]
        terms = self._join(distinct, *parts)
        return terms if len(distinct) == len(texts) else terms[[numbers[text] for text in texts]]

    def fit_encoder(self, X: MatrixLike) -> Self:
        self.encoder_ = (
            None if self.encoder is None else as_encoder(self.encoder, self.n_jobs).fit(X)
        )
        return self

    def transform(self, X: MatrixLike) -> Sparse | Embedded:
        texts = check_texts(X)
        words = self.words_.transform_with_coverage(texts)
        characters = self.characters_.transform_with_coverage(self._openings(texts))
        return self.with_vectors(self._join(texts, words, characters), texts)

    def with_vectors(self, terms: Sparse, texts: list[str]) -> Sparse | Embedded:
        return terms if self.encoder_ is None else Embedded(terms, self.encoder_.transform(texts))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the words, the character n-grams in square brackets, and "<unknown>"."""
        grams = "[" + self.characters_.get_feature_names_out() + "]"
        return np.concatenate([self.words_.get_feature_names_out(), grams, ["<unknown>"]])

    def _openings(self, texts: list[str]) -> list[str]:
        return [text.lstrip()[: self.n_characters] for text in texts]

    def _join(
        self, texts: list[str], words: tuple[Sparse, Array], characters: tuple[Sparse, Array]
    ) -> Sparse:
        """Take each vectoriser's rows and coverage."""
        (first, _), (second, _) = words, characters
        lengths = np.fromiter(map(len, texts), np.float64, len(texts))
        width, most = first.shape[1] + second.shape[1] + 1, first.nnz + second.nnz + len(texts)
        index = index_dtype(most, width)
        out: Rows = (
            np.empty(len(texts) + 1, index),
            np.empty(most, index),
            np.empty(most, np.float32),
        )
        parts = [(as_rows(rows), own, rows.shape[1]) for rows, own in (words, characters)]
        n = _join_rows(*parts, lengths, float(self.share), float(self.n_characters), out)
        return csr_rows(out[2][:n], out[1][:n], out[0], width)


#: One vectoriser's rows, their coverage, and their number of columns.
type _Part = tuple[Rows, Array, int]


@lean_kernel
def _join_rows(
    words: _Part, characters: _Part, lengths: Array, share: float, opening: float, out: Rows
) -> int:
    """Fill ``out`` with the rows of texts of these lengths, and return its number of entries."""
    indptr, indices, data = out
    n = indptr[0] = 0
    for i in range(len(lengths)):
        own_share = share * math.sqrt(opening / max(lengths[i], opening))
        masses = (1 - own_share) * words[1][i], own_share * characters[1][i]
        n = _append(words[0], i, masses[0], 0, out, n)
        n = _append(characters[0], i, masses[1], words[2], out, n)
        # A text with nothing known is an empty row.
        known = masses[0] + masses[1]
        if known and known < 1 - 1e-6:
            indices[n], data[n] = words[2] + characters[2], math.sqrt(1 - known)
            n += 1
        indptr[i + 1] = n
    return n


@inlined
def _append(rows: Rows, i: int, mass: float, shift: int, out: Rows, n: int) -> int:
    factor = np.sqrt(np.float32(mass))
    for p in range(rows[0][i], rows[0][i + 1]):
        out[1][n], out[2][n] = rows[1][p] + shift, rows[2][p] * factor
        n += 1
    return n
