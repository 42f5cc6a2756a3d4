"""Counting the terms of texts, a batch at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._parallel import local_workers
from .._typing import Array
from . import _kernels
from ._terms import (
    Terms,
    character_ngrams,
    gather,
    most_character_ngrams,
    split_words,
    word_ngrams,
)
from ._vocabulary import Numbering

#: Characters in a batch: enough to hide Python's overhead, few enough to stay in cache.
_BATCH_SIZE = 2**17
#: The most characters in a text. Positions in a batch have 32 bits.
_LONGEST = 10**8


class Counts(NamedTuple):
    """The arrays of a CSR matrix with sorted columns."""

    columns: Array
    counts: Array
    indptr: Array


#: Returns a column for each term, and a number above all columns so far.
Columns = Callable[[Terms], tuple[Array, int]]


class WordCounter:
    """Counts n-grams of words. Only `number` has state, and must get the batches in order."""

    def __init__(self, low: int, high: int, columns: Columns) -> None:
        self._range, self._columns = (low, high), columns

    def split(self, texts: list[str]) -> Terms:
        return word_ngrams(split_words(texts, False), *self._range)

    def number(self, terms: Terms) -> tuple[Array, Array, int]:
        """Return the texts' columns, their bounds, and a number above them all."""
        columns, width = self._columns(terms)
        return columns, terms.indptr, width


class CharacterCounter(WordCounter):
    """Counts n-grams of characters. Most words come again, so it remembers their columns."""

    def __init__(self, low: int, high: int, columns: Columns) -> None:
        super().__init__(low, high, columns)
        self._words, self._size = Numbering(), 0
        self._known, self._spans = np.empty(0, np.uint32), np.empty((0, 2), np.int64)

    def split(self, texts: list[str]) -> Terms:
        return split_words(texts, True)

    def number(self, terms: Terms) -> tuple[Array, Array, int]:
        n_known = self._words.size
        words, new = self._words.add(terms.hashes)
        ngrams = character_ngrams(terms, new, *self._range)
        columns, width = self._columns(ngrams)

        spans = np.empty((len(new), 2), np.int64)
        spans[:, 0], spans[:, 1] = ngrams.indptr[:-1], ngrams.indptr[1:]
        self._spans = _extended(self._spans, n_known, spans + self._size)
        self._known = _extended(self._known, self._size, columns)
        self._size += len(columns)

        most = most_character_ngrams(terms, *self._range)
        columns, bounds = gather(self._known, self._spans, words, most)
        return columns, bounds[terms.indptr], width


def _extended(array: Array, size: int, more: Array) -> Array:
    """Return an array that starts with ``array[:size]`` and ``more``, and may have room left."""
    if not size:
        return more
    if size + len(more) > len(array):
        array, old = np.empty((2 * (size + len(more)), *array.shape[1:]), array.dtype), array
        array[:size] = old[:size]
    array[size : size + len(more)] = more
    return array


def count_terms(texts: list[str], counter: WordCounter, n_jobs: int | None) -> list[Counts]:
    """Return the counts of consecutive batches of texts."""
    batches = _batches(texts)
    n_threads = min(len(batches), local_workers(n_jobs)) if len(batches) > 1 else 1
    if n_threads == 1:
        return [_count(*counter.number(counter.split(batch))) for batch in batches]
    with ThreadPoolExecutor(n_threads) as pool:
        split = _map_ahead(pool, counter.split, batches, 2 * n_threads)
        jobs = [pool.submit(_count, *counter.number(terms)) for terms in split]
        return [job.result() for job in jobs]


def _map_ahead(pool: Any, function: Any, items: list[Any], n_ahead: int) -> Iterator[Any]:
    """Map in order, with at most ``n_ahead`` results waiting in memory."""
    jobs = []
    for item in items:
        jobs.append(pool.submit(function, item))
        if len(jobs) > n_ahead:
            yield jobs.pop(0).result()
    yield from (job.result() for job in jobs)


def _batches(texts: list[str]) -> list[list[str]]:
    if len(texts) < 100 and sum(map(len, texts)) <= _BATCH_SIZE:
        return [texts]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    if lengths.max() > _LONGEST:
        raise ValueError(
            f"Row {lengths.argmax()} has {lengths.max():,} characters, and a text may have at "
            f"most {_LONGEST:,}. Split or shorten it."
        )
    cuts = np.flatnonzero(np.diff(lengths.cumsum() // _BATCH_SIZE)) + 1
    return [texts[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(texts)])]


def _count(columns: Array, indptr: Array, width: int) -> Counts:
    # NumPy sorts 32-bit integers with vector instructions, several times as fast as a kernel.
    n_rows, n_bits = len(indptr) - 1, width.bit_length()
    _kernels.tag_rows(columns, indptr, n_bits)
    step = 1 << (32 - n_bits)
    for row in range(0, n_rows, step):
        columns[indptr[row] : indptr[min(row + step, n_rows)]].sort()
    counts = np.empty(len(columns), np.uint32)
    size = _kernels.count_runs(columns, indptr, n_bits, counts)
    return Counts(columns[:size].copy(), counts[:size].copy(), indptr)
