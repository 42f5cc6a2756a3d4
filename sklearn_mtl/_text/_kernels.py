"""The loops of `NgramVectorizer`. Callers allocate, which halves the time to compile."""

import math

import numpy as np

from .._engine import prefetch
from .._runtime import Array, inlined, lean_kernel

# A character's code holds the code point of its folded form, and above that its kind.
POINT = 2**21 - 1
END, SPACE, SYMBOL, LETTER, MARK, UNSPACED, INVISIBLE = (1 << bit for bit in range(21, 28))
#: Set if the folded form is one character, whatever its neighbours are.
SIMPLE = 1 << 28
#: Marks the sharp s, by far the commonest character that folds to two. It is written twice.
DOUBLE = 1 << 29

#: How many items ahead the loops start to fetch from large tables.
_AHEAD = 8
_BLANK = ord(" ")
_SEED, _MULTIPLIER = np.uint64(0x243F6A8885A308D3), np.uint64(0x9E3779B97F4A7C15)
_SUBLINEAR = 1 + np.log(np.arange(256).clip(1))

# numba tests every signed index for being negative.
at = np.uint64


@inlined
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    """Extend a hash. Stored vocabularies are made of these, so it must never change."""
    state = (state ^ value) * _MULTIPLIER
    return state ^ (state >> np.uint64(32))


@lean_kernel
def look_up_codes(points: Array, table: Array, codes: Array) -> tuple[int, int]:
    """Fill ``codes``. Return the bits that they all have, and the number of NULs."""
    common, n_nuls = -1, 0
    for i in range(len(points)):
        codes[i] = code = table[points[i]]
        common &= code
        n_nuls += points[i] == 0
    return common, n_nuls


@lean_kernel
def split_words(
    codes: Array, keep_symbols: bool, text: Array, spans: Array, hashes: Array, indptr: Array
) -> tuple[int, int, bool]:
    """Copy to ``text`` the words of texts that each close with an `END`.

    Each word has a blank on both sides, except between the characters of an unspaced script.
    Return the length of ``text``, the number of words, and whether any two of them touch.
    """
    opening = LETTER | UNSPACED | (SYMBOL | MARK if keep_symbols else 0)
    text[0], indptr[0] = _BLANK, 0
    i, size, n_words, n_texts, unspaced_end, touch = 0, 1, 0, 0, -1, False
    while i < len(codes):
        code = codes[at(i)]
        if not code & opening:
            if code & END:
                n_texts += 1
                indptr[at(n_texts)] = n_words
            i += 1
            continue
        is_unspaced = code & UNSPACED and not keep_symbols
        if is_unspaced and i == unspaced_end:
            size, touch = size - 1, True
        joining = opening if keep_symbols else MARK if is_unspaced else LETTER | MARK
        start, state = size, _SEED
        while True:
            point = np.uint64(code & POINT)
            if not code & (INVISIBLE | DOUBLE):
                text[at(size)], state, size = point, _mix(state, point), size + 1
            elif code & DOUBLE:
                text[at(size)] = text[at(size + 1)] = point
                state, size = _mix(_mix(state, point), point), size + 2
            i += 1
            code = codes[at(i)]
            if not code & (joining | INVISIBLE):
                break
        if is_unspaced:
            unspaced_end = i
        elif size - start == 1 and not keep_symbols:
            size = start
            continue
        spans[at(n_words), 0], spans[at(n_words), 1] = start, size
        hashes[at(n_words)] = state
        text[at(size)] = _BLANK
        size += 1
        n_words += 1
    return size, n_words, touch


@lean_kernel
def word_ngrams(
    word_spans: Array,
    word_hashes: Array,
    word_indptr: Array,
    low: int,
    high: int,
    spans: Array,
    hashes: Array,
    indptr: Array,
) -> int:
    """List each text's runs of words. Two characters with no blank between also count as one."""
    n_terms = indptr[0] = 0
    for row in range(len(word_indptr) - 1):
        last = word_indptr[row + 1]
        for first in range(word_indptr[row], last):
            state, longest = word_hashes[first], min(high, last - first)
            if high == 1 and first + 1 < last and word_spans[first, 1] == word_spans[first + 1, 0]:
                longest = 2
            for n in range(1, longest + 1):
                if n > 1:
                    state = _mix(_mix(_SEED, state), word_hashes[at(first + n - 1)])
                if n >= low:
                    spans[at(n_terms), 0] = word_spans[at(first), 0]
                    spans[at(n_terms), 1] = word_spans[at(first + n - 1), 1]
                    hashes[at(n_terms)] = state
                    n_terms += 1
        indptr[row + 1] = n_terms
    return n_terms


@lean_kernel
def character_ngrams(
    text: Array,
    word_spans: Array,
    word_indptr: Array,
    low: int,
    high: int,
    spans: Array,
    hashes: Array,
    indptr: Array,
) -> int:
    """List the n-grams of words with their two blanks. A word that is too short stays whole."""
    n_terms = indptr[0] = 0
    for group in range(len(word_indptr) - 1):
        for word in range(word_indptr[group], word_indptr[group + 1]):
            start, stop = word_spans[word, 0] - 1, word_spans[word, 1] + 1
            shortest = min(low, stop - start)
            for first in range(start, stop - shortest + 1):
                state = _SEED
                for i in range(first, min(first + high, stop)):
                    state = _mix(state, np.uint64(text[at(i)]))
                    if i + 1 - first >= shortest:
                        spans[at(n_terms), 0], spans[at(n_terms), 1] = first, i + 1
                        hashes[at(n_terms)] = state
                        n_terms += 1
        indptr[group + 1] = n_terms
    return n_terms


@lean_kernel
def number_hashes(
    hashes: Array, slots: Array, keys: Array, n_keys: int, add: bool, numbers: Array, new: Array
) -> int:
    """Find each hash's place in ``keys``, and return how many were missing.

    ``slots`` is a table with linear probing, which holds places plus one. A missing hash has its
    position listed in ``new``, and gets the next free place, which with ``add`` it keeps.
    """
    mask, n_new = at(len(slots) - 1), 0
    last = len(hashes) - 1
    for i in range(len(hashes)):
        prefetch(slots, hashes[at(min(i + 2 * _AHEAD, last))] & mask)
        prefetch(keys, np.int64(slots[hashes[at(min(i + _AHEAD, last))] & mask]) - 1)
        key = hashes[i]
        slot = key & mask
        while slots[slot] and keys[at(slots[slot] - 1)] != key:
            slot = (slot + at(1)) & mask
        if slots[slot]:
            numbers[i] = slots[slot] - 1
            continue
        numbers[i], new[at(n_new)] = n_keys, i
        n_new += 1
        if add:
            keys[at(n_keys)] = key
            n_keys += 1
            slots[slot] = n_keys
    return n_new


@lean_kernel
def gather(source: Array, spans: Array, picks: Array, values: Array, indptr: Array) -> None:
    """Copy the picked spans of ``source`` to ``values``, one after another."""
    size = indptr[0] = 0
    last = len(picks) - 1
    for k in range(len(picks)):
        prefetch(spans, 2 * np.int64(picks[at(min(k + 2 * _AHEAD, last))]))
        prefetch(source, spans[picks[at(min(k + _AHEAD, last))], 0])
        pick = picks[k]
        start, length = at(spans[pick, 0]), spans[pick, 1] - spans[pick, 0]
        for i in range(at(length)):
            values[at(size) + i] = source[start + i]
        size += length
        indptr[k + 1] = size


@lean_kernel
def tag_rows(columns: Array, indptr: Array, n_bits: int) -> None:
    """Put the low bits of each row's number above its columns, so that one sort serves many."""
    for row in range(len(indptr) - 1):
        for i in range(at(indptr[row]), at(indptr[row + 1])):
            columns[i] |= row << n_bits


@lean_kernel
def count_runs(columns: Array, indptr: Array, n_bits: int, counts: Array) -> int:
    """Turn sorted, tagged columns into distinct ones with counts, in place. Return their number."""
    size, start, mask = 0, 0, (1 << n_bits) - 1
    for row in range(len(indptr) - 1):
        stop, previous, count = indptr[row + 1], -1, 0
        for i in range(at(start), at(stop)):
            # Without a branch, which would be mispredicted half of the time.
            column = columns[i] & mask
            is_new = column != previous
            size += is_new
            count = (count & (is_new - 1)) + 1
            columns[at(size - 1)], counts[at(size - 1)] = column, count
            previous = column
        start, indptr[row + 1] = stop, size
    return size


@lean_kernel
def tally(columns: Array, totals: Array) -> None:
    for i in range(len(columns)):
        totals[columns[i]] += 1


@lean_kernel
def weigh(
    columns: Array, data: Array, indptr: Array, idf: Array, unseen_idf: float, coverage: Array
) -> int:
    """Turn counts into rows of ``(1 + log(count)) * idf``, of unit length, in place.

    Columns past the last of ``idf`` are left out, and lower the row's ``coverage``. Return the
    number of entries that remain.
    """
    size = first = 0
    for row in range(len(coverage)):
        start, stop, known, unknown = size, indptr[row + 1], 0.0, 0.0
        for i in range(first, stop):
            prefetch(idf, columns[at(min(i + 4 * _AHEAD, len(columns) - 1))])
            column, count = columns[at(i)], np.uint32(data[at(i)])
            weight = _SUBLINEAR[count] if count < len(_SUBLINEAR) else 1 + math.log(count)
            if column < len(idf):
                weight *= idf[column]
                known += weight * weight
                columns[at(size)], data[at(size)] = column, weight
                size += 1
            else:
                unknown += weight * weight
        scale = np.float32(1 / math.sqrt(known))
        for i in range(at(start), at(size)):
            data[i] *= scale
        first, indptr[row + 1] = stop, size
        coverage[row] = known / (known + unknown * unseen_idf * unseen_idf) if known else 0.0
    return size
