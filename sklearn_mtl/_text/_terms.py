"""From texts to their terms: hashes, and the places where they are spelled."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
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
    spans, hashes = np.empty((n_terms, 2), np.int64), np.empty(n_terms, np.uint64)
    return spans, hashes, np.empty(n_groups + 1, np.int64)


def _filled(text: Array, spans: Array, hashes: Array, indptr: Array) -> Terms:
    return Terms(text, spans, hashes[: indptr[-1]], indptr)


def split_words(texts: list[str], keep_symbols: bool) -> Terms:
    """Return the words of each text. With ``keep_symbols``, only white space ends a word."""
    codes, starts, stops = encode(texts)
    text, room = np.empty(2 * len(codes) + 1, np.uint32), _room(len(codes), len(texts))
    size = _kernels.split_words(codes, starts, stops, keep_symbols, text, *room)
    return _filled(text[:size], *room)


def word_ngrams(words: Terms, low: int, high: int) -> Terms:
    """Return the n-grams of each group of words."""
    room = _room(len(words.hashes) * max(high - low + 1, 2), len(words.indptr) - 1)
    _kernels.word_ngrams(words.spans, words.hashes, words.indptr, low, high, *room)
    return _filled(words.text, *room)


def most_character_ngrams(words: Terms, low: int, high: int) -> int:
    return (len(words.text) + len(words.hashes)) * (high - low + 1)


def character_ngrams(words: Terms, picks: Array, low: int, high: int) -> Terms:
    """Return a group of n-grams for each of the picked words."""
    room = _room(most_character_ngrams(words, low, high), len(picks))
    _kernels.character_ngrams(words.text, words.spans, picks, low, high, *room)
    return _filled(words.text, *room)


def gather(source: Array, spans: Array, picks: Array, most: int) -> tuple[Array, Array]:
    """Return the picked spans of ``source`` in one array, and their bounds in it."""
    values, indptr = np.empty(most, np.uint32), np.empty(len(picks) + 1, np.int64)
    _kernels.gather(source, spans, picks, values, indptr)
    return values[: indptr[-1]], indptr


def spell(terms: Terms, picks: Array) -> bytes:
    """Return the picked terms in UTF-8, each on a line."""
    spans = terms.spans.take(picks, axis=0)
    spans[:, 1] += 1
    size = int(spans[:, 1].sum() - spans[:, 0].sum())
    text = np.append(terms.text, np.uint32(0))
    points, indptr = gather(text, spans, np.arange(len(picks), dtype=np.uint32), size)
    points[indptr[1:] - 1] = ord("\n")
    return points.astype("<u4", copy=False).tobytes().decode("utf-32-le").encode()
