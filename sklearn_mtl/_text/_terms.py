"""From texts to their terms: hashes, and the places where they are spelled."""

from typing import NamedTuple

import numpy as np

from .._runtime import Array
from . import _kernels
from ._characters import encode


class Terms(NamedTuple):
    """Terms in groups: group ``i`` has those from ``indptr[i]`` to ``indptr[i + 1]``."""

    #: Code points, in which each row of ``spans`` gives the start and the stop of a term.
    text: Array
    spans: Array
    hashes: Array
    indptr: Array


def _room(n_terms: int, n_groups: int) -> tuple[Array, Array, Array]:
    spans, hashes = np.empty((n_terms, 2), np.int32), np.empty(n_terms, np.uint64)
    return spans, hashes, np.empty(n_groups + 1, np.int64)


def _split(texts: list[str], keep_symbols: bool) -> tuple[Terms, bool]:
    codes = encode(texts)
    text = np.empty(2 * len(codes) + 2, np.uint32)
    spans, hashes, indptr = _room(len(codes), len(texts))
    size, n_words, touch = _kernels.split_words(codes, keep_symbols, text, spans, hashes, indptr)
    # One more, since `spell` reads past each term.
    return Terms(text[: size + 1], spans, hashes[:n_words], indptr), touch


def split_at_spaces(texts: list[str]) -> Terms:
    """Return what lies between each text's white space."""
    return _split(texts, True)[0]


def word_ngrams(texts: list[str], low: int, high: int) -> Terms:
    """Return each text's n-grams of words."""
    words, touch = _split(texts, False)
    if high == 1 and not touch:
        return words
    spans, hashes, indptr = _room(len(words.hashes) * max(high - low + 1, 2), len(texts))
    size = _kernels.word_ngrams(*words[1:], low, high, spans, hashes, indptr)
    return Terms(words.text, spans, hashes[:size], indptr)


def character_ngrams(texts: list[str], low: int, high: int) -> Terms:
    """Return each text's n-grams of characters."""
    return ngrams_within(split_at_spaces(texts), low, high)


def ngrams_within(words: Terms, low: int, high: int) -> Terms:
    """Return the n-grams of characters in each group of words."""
    text, word_spans, _, word_indptr = words
    spans, hashes, indptr = _room(most_ngrams(words, low, high), len(word_indptr) - 1)
    size = _kernels.character_ngrams(
        text, word_spans, word_indptr, low, high, spans, hashes, indptr
    )
    return Terms(text, spans, hashes[:size], indptr)


def most_ngrams(words: Terms, low: int, high: int) -> int:
    """Neighbouring words share a blank in the text, and each makes n-grams of it."""
    return (len(words.text) + len(words.hashes)) * (high - low + 1)


def gather(source: Array, spans: Array, picks: Array, most: int) -> tuple[Array, Array]:
    """Return the picked spans of ``source`` in one array, and their bounds in it."""
    values, indptr = np.empty(most, np.uint32), np.empty(len(picks) + 1, np.int64)
    _kernels.gather(source, spans, picks, values, indptr)
    return values[: indptr[-1]], indptr


def spell(terms: Terms, picks: Array) -> bytes:
    """Return the picked terms in UTF-8, each on a line."""
    spans = terms.spans.take(picks, axis=0).astype(np.int64)
    spans[:, 1] += 1
    size = int(spans[:, 1].sum() - spans[:, 0].sum())
    points, indptr = gather(terms.text, spans, np.arange(len(picks), dtype=np.uint32), size)
    points[indptr[1:] - 1] = ord("\n")
    return points.astype("<u4", copy=False).tobytes().decode("utf-32-le").encode()
