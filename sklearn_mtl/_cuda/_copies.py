"""Copies that stay on the card between calls.

They are held here, not by their owners, so nothing that pickles, saves or clones an estimator can
meet one. A copy goes with its owner, or earlier if its room is needed.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._runtime import Array, Matrix, kernel
from . import _runtime


class _Entry(NamedTuple):
    owner: weakref.ref
    version: object
    copy: Any


#: By the owner's identity, since arrays have no hash. The most recently used is last.
_entries: dict[int, _Entry] = {}


def kept[T](owner: object, version: object, make: Callable[[], T]) -> T:
    """Return the owner's one copy, which ``make`` replaces unless it is of this ``version``."""
    key, version = id(owner), (_runtime.current_card(), version)
    entry = _entries.pop(key, None)
    if entry is None or entry.version != version:
        del entry  # The old copy must not take the new one's room.
        forget = _entries.pop  # The module's names may be gone when the last owner goes.
        entry = _Entry(weakref.ref(owner, lambda _: forget(key, None)), version, make())
    _entries[key] = entry
    return entry.copy


def make_room(n_bytes: float, spared: object = None) -> None:
    """Drop copies, the least recently used first, until this much is free or none is left."""
    for key in list(_entries):
        if _runtime.free_memory() >= n_bytes:
            return
        if key != id(spared):
            _entries.pop(key, None)


def fingerprint(matrix: Matrix) -> object:
    """Return a version of CSC, or of an array in Fortran order, that shows edits made in place."""
    arrays = (matrix.indptr, matrix.indices, matrix.data) if sp.issparse(matrix) else (matrix.T,)
    parts: list[object] = [matrix.shape]
    for array in arrays:
        content = array.ravel().view(np.uint8)
        words, rest = np.split(content, [len(content) // 8 * 8])
        parts += array.dtype.str, len(content), _checksum(words.view(np.uint64)), rest.tobytes()
    return parts


@kernel
def _checksum(words: Array) -> int:
    """Sum SplitMix64's permutation of each word plus a multiple of its place.

    A change to one word always shows, and any other fails to by a chance of about 2^-64. Unlike
    the standard library's digests, this nearly keeps up with memory, and so beats a new copy.
    """
    total = offset = np.uint64(0)
    for i in range(len(words)):
        offset += np.uint64(0x9E3779B97F4A7C15)
        h = words[i] + offset
        h = (h ^ (h >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        h = (h ^ (h >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        total += h ^ (h >> np.uint64(31))
    return int(total)
