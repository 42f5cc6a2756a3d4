"""Counting the terms of texts, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import chain, pairwise

import numpy as np

from .._runtime import Array, local_workers, offsets
from . import _kernels
from ._terms import (
    Terms,
    character_ngrams,
    gather,
    most_ngrams,
    ngrams_within,
    split_at_spaces,
    word_ngrams,
)
from ._vocabulary import Numbering

#: Characters in a batch, times the lengths of n-gram: enough to hide Python, and to keep threads
#: from waiting for the GIL.
_BATCH_SIZE = 2**17
#: Roughly the fewest terms that are worth a call to sort. More take longer each.
_SORT_SIZE = 512
#: Fewer texts than this, with fewer characters than its square, are not worth planning for.
_FEW = 64
#: The most characters in a text. Positions in a batch have 32 bits.
_LONGEST = 10**8


#: The arrays of CSR with sorted columns: uint32 columns, float32 counts, and ``indptr``.
type Counts = tuple[Array, Array, Array]

#: Returns the terms' columns, their ``indptr``, and a number above all columns so far.
Columns = Callable[[Terms], tuple[Array, Array, int]]


def count_terms(
    texts: list[str], analyzer: str, low: int, high: int, columns: Columns, n_jobs: int | None
) -> Counts:
    """Return the counts of the texts' terms.

    Threads split the texts and count. Between those steps, this thread alone calls ``columns``,
    in the order of the texts, so the numbers do not depend on the threads.
    """
    split = word_ngrams if analyzer == "word" else character_ngrams
    if len(texts) < _FEW and sum(map(len, texts)) < _FEW**2:
        return _count(columns(split(texts, low, high)))

    # Until it has freed a block this large, glibc gives every batch's memory back to the system.
    np.empty(128 * _BATCH_SIZE, np.uint8)
    read: Callable[[list[str]], Terms] = partial(split, low=low, high=high)
    if analyzer == "char_wb":
        read, columns = split_at_spaces, _WordMemory(low, high, columns)
    n_threads = local_workers(n_jobs)
    batches = _batches(texts, max(_BATCH_SIZE // (high - low + 1), 1))
    if n_threads == 1 or len(batches) == 1:
        return _stacked((_count(columns(read(batch))) for batch in batches), len(batches))
    with ThreadPoolExecutor(n_threads) as pool:
        terms = _map_ahead(pool, read, batches, 2 * n_threads)
        return _stacked(_map_ahead(pool, _count, map(columns, terms), 2 * n_threads), len(batches))


class _WordMemory:
    """Gives the columns of words' character n-grams. Most words come again, so it keeps them."""

    def __init__(self, low: int, high: int, columns: Columns) -> None:
        self._range, self._columns = (low, high), columns
        self._words, self._size = Numbering(), 0
        self._known, self._spans = np.empty(0, np.uint32), np.empty((0, 2), np.int64)

    def __call__(self, words: Terms) -> tuple[Array, Array, int]:
        n_known = self._words.size
        numbers, new = self._words.add(words.hashes)
        unknown = words.spans.take(new, axis=0), words.hashes.take(new), np.arange(len(new) + 1)
        ngrams = ngrams_within(Terms(words.text, *unknown), *self._range)
        columns, bounds, width = self._columns(ngrams)

        spans = np.column_stack([bounds[:-1], bounds[1:]]) + self._size
        self._spans = _extended(self._spans, n_known, spans)
        self._known = _extended(self._known, self._size, columns)
        self._size += len(columns)

        most = most_ngrams(words, *self._range)
        columns, bounds = gather(self._known, self._spans, numbers, most)
        return columns, bounds[words.indptr], width


def _extended(array: Array, size: int, more: Array) -> Array:
    """Return an array that starts with ``array[:size]`` and ``more``, and may have room left."""
    if size + len(more) > len(array):
        array, old = np.empty((2 * (size + len(more)), *array.shape[1:]), array.dtype), array
        array[:size] = old[:size]
    array[size : size + len(more)] = more
    return array


def _map_ahead[T, U](
    pool: Executor, task: Callable[[T], U], batches: Iterable[T], n_ahead: int
) -> Iterator[U]:
    """Map in order, with at most ``n_ahead`` results waiting in memory."""
    jobs = []
    for batch in batches:
        jobs.append(pool.submit(task, batch))
        if len(jobs) > n_ahead:
            yield jobs.pop(0).result()
    yield from (job.result() for job in jobs)


def _batches(texts: list[str], size: int) -> list[list[str]]:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    if lengths.max() > _LONGEST:
        raise ValueError(
            f"Row {lengths.argmax()} has {lengths.max():,} characters, and a text may have at "
            f"most {_LONGEST:,}. Split or shorten it."
        )
    cuts = np.flatnonzero(np.diff(lengths.cumsum() // size)) + 1
    return [texts[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(texts)])]


def _count(terms: tuple[Array, Array, int]) -> Counts:
    # NumPy sorts 32-bit integers with vector instructions, several times as fast as a kernel.
    columns, indptr, width = terms
    n_rows, n_bits = len(indptr) - 1, width.bit_length()
    if n_rows == 1:
        columns.sort()
    else:
        _kernels.tag_rows(columns, indptr, n_bits)
        # A power of two, so that no sort sees the tags start again.
        step = 1 << min(32 - n_bits, (_SORT_SIZE * n_rows // (len(columns) + 1)).bit_length())
        for start, stop in pairwise([*indptr[::step].tolist(), len(columns)]):
            columns[start:stop].sort()
    counts = np.empty(len(columns), np.float32)
    size = _kernels.count_runs(columns, indptr, n_bits, counts)
    return columns[:size], counts[:size], indptr


def _stacked(batches: Iterator[Counts], n_batches: int) -> Counts:
    """Copy each batch as it arrives, so that the next can reuse its memory.

    Fresh memory costs as much as the counting, except in the huge pages of one large array. Room
    that stays untouched is free.
    """
    first = next(batches)
    room, size, lengths = 3 * len(first[0]) * n_batches // 2, 0, []
    all_columns, all_counts = np.empty(room, np.uint32), np.empty(room, np.float32)
    for columns, counts, indptr in chain([first], batches):
        all_columns = _extended(all_columns, size, columns)
        all_counts = _extended(all_counts, size, counts)
        size += len(columns)
        lengths.append(indptr[1:] - indptr[:-1])
    return all_columns[:size], all_counts[:size], offsets(np.concatenate(lengths))
