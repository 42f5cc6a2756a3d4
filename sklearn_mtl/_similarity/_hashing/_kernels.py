"""The hash functions, and the loops that apply them to the rows of a CSR matrix.

All arithmetic is unsigned and wraps at 32 bits, so it gives the same bits on any device. With
``mix`` the finaliser of MurmurHash3, and lo and hi the halves of a 64-bit integer:

    hash(key, i)          mix(mix(lo(i) ^ lo(key)) + (hi(i) ^ hi(key))) | 1
    token of column f     x = hash(key, f)
    permutation j         x -> a_j * x,  with a_j = hash(~key, j)
    bin of a token        floor(x * k / 2^32), in which it is stored as x - 1
    code of a minimum z   the top b bits of mix(z)

Odd numbers form a group under multiplication, so each a_j permutes the tokens. The low bits of a
product depend only on the low bits of its factors, which is why z is mixed once more.

Saved models depend on these definitions: they must never change. numba widens integer arithmetic
to 64 bits, hence the casts, which also let it use 32-bit vector lanes.
"""

import numpy as np
from numpy import uint32, uint64

from ..._runtime import Array, kernel, trailing_zeros

#: The minimum of no tokens. Bins hold even numbers, so none is mistaken for it.
_EMPTY = uint32(0xFFFFFFFF)
#: Permutations are applied in whole multiples of this, as a scalar remainder would cost more.
_LANES = 32


@kernel
def _mix(h: uint32) -> uint32:
    h = uint32(uint32(h ^ (h >> uint32(16))) * uint32(0x85EBCA6B))
    h = uint32(uint32(h ^ (h >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(h ^ (h >> uint32(16)))


@kernel
def _code(z: uint32, b: int) -> uint32:
    return uint32(_mix(z) >> uint32((32 - b) & 31))


@kernel
def are_positive(values: Array) -> bool:
    """Tell whether all values are finite and above zero, in one pass where NumPy needs two."""
    n_positive = 0
    for i in range(len(values)):
        n_positive += (values[i] > 0) & (values[i] < np.inf)
    return n_positive == len(values)


@kernel
def hash_integers(key: uint64, integers: Array) -> Array:
    hashes = np.empty(len(integers), uint32)
    for i in range(len(integers)):
        keyed = uint64(integers[i]) ^ key
        hashes[i] = _mix(uint32(_mix(uint32(keyed)) + uint32(keyed >> uint64(32)))) | uint32(1)
    return hashes


def draw_multipliers(key: uint64, k: int) -> Array:
    """Return a_j for ``k`` permutations, and for the spare lanes after them."""
    return hash_integers(~key, np.arange(k + _LANES, dtype=np.int32))


@kernel
def _permuted_minima(row: Array, multipliers: Array, k: int, minima: Array) -> None:
    """Find the smallest token of ``row`` under each of the first ``k`` permutations."""
    k = (k + _LANES - 1) // _LANES * _LANES
    for j in range(k):
        minima[j] = _EMPTY
    last = len(row) - 1
    # Four tokens share each load and store. Repeating the last one changes no minimum.
    for i in range(0, len(row), 4):
        x0, x1, x2, x3 = row[i], row[min(i + 1, last)], row[min(i + 2, last)], row[min(i + 3, last)]
        for j in range(k):
            a = multipliers[j]
            lowest = min(min(uint32(a * x0), uint32(a * x1)), min(uint32(a * x2), uint32(a * x3)))
            minima[j] = min(minima[j], lowest)


@kernel
def minwise_signatures(
    indptr: Array, tokens: Array, multipliers: Array, b: int, out: Array
) -> None:
    """Write each row's code under every permutation, or -1 throughout for an empty row."""
    k = out.shape[1]
    minima = np.empty(len(multipliers), uint32)
    for i in range(len(out)):
        row, codes = tokens[indptr[i] : indptr[i + 1]], out[i]
        _permuted_minima(row, multipliers, k, minima)
        for j in range(k):
            codes[j] = np.int32(_code(minima[j], b)) if len(row) else -1


@kernel
def _bin_minima(row: Array, n_bins: int, minima: Array) -> None:
    """Lower each bin to the smallest of the row's tokens that fall in it."""
    for i in range(len(row)):
        j = (uint64(row[i]) * uint64(n_bins)) >> uint64(32)
        minima[j] = min(minima[j], uint32(row[i] - uint32(1)))


@kernel
def bin_signatures(
    indptr: Array, tokens: Array, multipliers: Array, b: int, densify: bool, out: Array
) -> None:
    """Write each row's code in every bin. Empty bin j gets -1, or the code of permutation j."""
    k = out.shape[1]
    minima, permuted = np.empty(k, uint32), np.empty(len(multipliers), uint32)
    for i in range(len(out)):
        row, codes = tokens[indptr[i] : indptr[i + 1]], out[i]
        for j in range(k):
            minima[j] = _EMPTY
        _bin_minima(row, k, minima)
        if not (densify and len(row)):
            for j in range(k):
                codes[j] = -1 if minima[j] == _EMPTY else np.int32(_code(minima[j], b))
            continue
        if len(row) < k:  # Many bins are empty, so apply all permutations side by side.
            _permuted_minima(row, multipliers, k, permuted)
        else:
            for j in range(k):
                if minima[j] == _EMPTY:
                    a, lowest = multipliers[j], _EMPTY
                    for p in range(len(row)):
                        lowest = min(lowest, uint32(a * row[p]))
                    permuted[j] = lowest
        for j in range(k):
            in_bin, filler = minima[j], permuted[j]
            codes[j] = _code(filler if in_bin == _EMPTY else in_bin, b)


@kernel
def bin_columns(indptr: Array, tokens: Array, b: int, n_bins: int, out: Array) -> Array:
    """Write the output columns of each row's occupied bins end to end, and return their counts.

    This overwrites ``tokens``.
    """
    counts = np.empty(len(indptr) - 1, np.int64)
    n_words = (n_bins + 63) // 64
    minima = np.empty(64 * n_words, uint32)
    minima[:] = _EMPTY
    n = uint64(0)
    for i in range(len(counts)):
        _bin_minima(tokens[indptr[i] : indptr[i + 1]], n_bins, minima)
        start = n
        for word in range(n_words):
            # Most bins are empty: test 64 at once, and visit only the others.
            first, occupied = uint64(64 * word), uint64(0)
            for bit in range(uint64(64)):
                occupied |= uint64(minima[first + bit] != _EMPTY) << bit
            while occupied:
                j = first + trailing_zeros(occupied)
                # The minima take the place of spent tokens, to be coded later in vector lanes.
                out[n], tokens[n], minima[j] = j, minima[j], _EMPTY
                n += uint64(1)
                occupied &= occupied - uint64(1)
        counts[i] = n - start
    for p in range(n):
        out[p] = (out[p] << b) + _code(tokens[p], b)
    return counts


@kernel
def signature_columns(signatures: Array, b: int, out: Array) -> None:
    """Write the output columns of the signatures end to end. Each is full, or -1 throughout."""
    n, k = 0, signatures.shape[1]
    for i in range(len(signatures)):
        if signatures[i, 0] >= 0:
            codes, columns = signatures[i], out[n : n + k]
            for j in range(k):
                columns[j] = (j << b) + codes[j]
            n += k


@kernel
def fill_rows(indptr: Array, normalize: bool, data: Array) -> None:
    """Set the entries of some rows to 1 or, with ``normalize``, to what gives them unit length."""
    for i in range(len(indptr) - 1):
        value = 1 / np.sqrt(indptr[i + 1] - indptr[i]) if normalize else 1.0
        for p in range(uint64(indptr[i]), uint64(indptr[i + 1])):
            data[p] = value


@kernel
def chain_columns(columns: Array, n_buckets: int) -> tuple[Array, Array]:
    """Return the first position in ``columns`` of each bucket, and the next after each, or -1."""
    heads, links = np.empty(n_buckets, np.int32), np.empty(len(columns), np.int32)
    heads[:] = -1
    for slot in range(len(columns)):
        bucket = columns[slot] % n_buckets
        links[slot], heads[bucket] = heads[bucket], slot
    return heads, links


@kernel
def find_columns(
    indptr: Array, indices: Array, columns: Array, heads: Array, links: Array
) -> tuple[Array, Array, Array]:
    """Find the equal pairs among some rows' ``indices`` and ``columns``.

    Return the number of pairs in each row, and their positions in those two arrays.
    """
    mask = uint64(len(heads) - 1)  # The number of buckets is a power of two.
    # Set aside the few entries whose bucket is in use, without a branch to mispredict.
    candidates = np.empty((indptr[-1] - indptr[0], 2), np.int64)
    n = uint64(0)
    for i in range(len(indptr) - 1):
        for p in range(uint64(indptr[i]), uint64(indptr[i + 1])):
            candidates[n, 0], candidates[n, 1] = i, p
            n += uint64(heads[uint64(indices[p]) & mask] >= 0)
    counts, entries, slots = np.zeros(len(indptr) - 1, np.int64), [], []
    for candidate in range(n):
        row, entry = candidates[candidate, 0], candidates[candidate, 1]
        slot = heads[uint64(indices[entry]) & mask]
        while slot >= 0:
            if columns[slot] == indices[entry]:
                counts[row] += 1
                entries.append(entry)
                slots.append(slot)
            slot = links[slot]
    return counts, np.array(entries), np.array(slots)
